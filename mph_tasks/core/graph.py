"""Interaction graphs, and the next speaker's centrality in them."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from mph_tasks.core.conversation import OUTSIDER, Conversation, Person, Turn


class GraphStatistics(NamedTuple):
    """Statistics of the unweighted, undirected graph. All but `is_connected` describe one person's node."""

    is_connected: bool
    degree: int
    closeness: float
    clustering: float


def compute_graph_measures(conversation: Conversation) -> dict[str, float]:
    person = conversation.next_speaker
    edge_weights = _count_interactions(conversation.turns)
    out_weights = [weight for (speaker, _), weight in edge_weights.items() if speaker == person]
    statistics = compute_graph_statistics(conversation.turns, person)
    return {
        "degree": statistics.degree,
        "avg_out_weight": sum(out_weights) / len(out_weights) if out_weights else 0.0,
        "closeness": statistics.closeness,
        "clustering": statistics.clustering,
    }


def compute_graph_statistics(turns: Sequence[Turn], person: Person) -> GraphStatistics:
    edges = {
        (first, second) if first < second else (second, first) for first, second in _count_interactions(turns)
    }
    return _compute_node_statistics(person, frozenset(turn.speaker for turn in turns), frozenset(edges))


def _count_interactions(turns: Sequence[Turn]) -> Counter[tuple[Person, Person]]:
    """Return the weight of each (speaker, addressee) edge. A turn to oneself or to OUTSIDER adds none."""
    return Counter(
        (turn.speaker, turn.addressee) for turn in turns if turn.addressee not in (turn.speaker, OUTSIDER)
    )


@lru_cache(maxsize=1 << 16)  # enough for every graph of six people
def _compute_node_statistics(
    person: Person, speakers: frozenset[Person], edges: frozenset[tuple[Person, Person]]
) -> GraphStatistics:
    """Computed here because the floats enter `data_hash`, so their rounding must never change."""
    neighbors: dict[Person, set[Person]] = {node: set() for node in chain([person], speakers, *edges)}
    for first, second in edges:
        neighbors[first].add(second)
        neighbors[second].add(first)
    distances = _compute_distances(neighbors, person)
    reachable_count = len(distances) - 1
    degree = len(neighbors[person])
    if not degree:
        return GraphStatistics(len(neighbors) == 1, 0, 0.0, 0.0)
    # Wasserman and Faust's closeness, which is scaled by the reachable fraction of the graph.
    closeness = reachable_count / sum(distances.values()) * (reachable_count / (len(neighbors) - 1))
    linked_pair_count = sum(len(neighbors[node] & neighbors[person]) for node in neighbors[person])
    clustering = linked_pair_count / (degree * (degree - 1)) if degree > 1 else 0.0
    return GraphStatistics(len(distances) == len(neighbors), degree, closeness, clustering)


def _compute_distances(neighbors: Mapping[Person, set[Person]], source: Person) -> dict[Person, int]:
    """Return the shortest path length to each node that is reachable from `source`."""
    distances = {source: 0}
    queue = deque([source])
    while queue:
        node = queue.popleft()
        for neighbor in neighbors[node] - distances.keys():
            distances[neighbor] = distances[node] + 1
            queue.append(neighbor)
    return distances
