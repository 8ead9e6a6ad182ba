import random

import networkx as nx
import pytest

from mph_tasks.core import graph
from mph_tasks.core.conversation import Turn


def test_statistics_match_networkx():
    rng = random.Random(0)
    for _ in range(500):
        people = "abcdefghi"[: rng.randint(2, 9)]
        turns = [Turn(*rng.choices(people, k=2), inferred=False) for _ in range(rng.randint(1, 20))]
        expected = nx.Graph(
            (turn.speaker, turn.addressee) for turn in turns if turn.speaker != turn.addressee
        )
        expected.add_nodes_from(["a", *(turn.speaker for turn in turns)])
        assert graph.compute_graph_statistics(turns, "a") == (
            nx.is_connected(expected),
            expected.degree("a"),
            pytest.approx(nx.closeness_centrality(expected, "a")),
            pytest.approx(nx.clustering(expected, "a")),
        )
