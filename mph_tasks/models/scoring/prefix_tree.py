"""The prefix tree of a set of requests: a node for each distinct prefix of their input tokens.

Nodes are numbered in depth-first order. So node k is node q or one of its ancestors exactly if
`k <= q < subtree_ends[k]`, and that one array is the whole attention mask.

A *target* is a token of a continuation. The logits of one node predict it.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mph_tasks.models.scoring.requests import Request, count_shared_tokens

ROOT = -1  # the parent of a sequence's first token


@dataclass(frozen=True)
class PrefixTree:
    # By node
    token_ids: np.ndarray
    positions: np.ndarray  # in the node's own sequence
    subtree_ends: np.ndarray
    # By target, in the order of the requests and their continuations
    target_nodes: np.ndarray
    target_ids: np.ndarray

    @classmethod
    def from_requests(cls, requests: Iterable[Request]) -> "PrefixTree":
        builder = PrefixTreeBuilder()
        for request in requests:
            builder.add_request(request)
        return builder.build_tree()

    def __len__(self) -> int:
        return len(self.token_ids)

    @cached_property
    def target_order(self) -> np.ndarray:
        """The targets' indices, sorted by node."""
        return np.argsort(self.target_nodes, kind="stable")

    def list_ancestors(self, node: int) -> np.ndarray:
        """Return the ancestors of `node`, from position 0 on."""
        return np.flatnonzero(self.subtree_ends[:node] > node)


class PrefixTreeBuilder:
    """Accepts requests in any order, but is fastest in that of `argsort_contexts`."""

    def __init__(self) -> None:
        # Here, nodes are numbered in order of insertion.
        self._token_ids = array("i")
        self._parents = array("i")
        # By parent and token id. It omits a child that was inserted together with its parent.
        self._children: dict[tuple[int, int], int] = {}
        self._target_nodes: list[int] = []
        self._target_ids: list[int] = []
        self._previous_context = np.empty(0, np.int32)
        self._previous_path = [ROOT]

    def __len__(self) -> int:
        return len(self._token_ids)

    def add_request(self, request: Request) -> None:
        path = self._previous_path
        shared_count = count_shared_tokens(self._previous_context, request.context)
        path[shared_count + 1 :] = self._insert_tokens(
            path[shared_count], request.context[shared_count:].tolist()
        )
        self._previous_context = request.context
        for continuation in request.continuations:
            self._target_nodes += [path[-1], *self._insert_tokens(path[-1], continuation[:-1])]
            self._target_ids += continuation

    def build_tree(self) -> PrefixTree:
        """Renumber the nodes depth first. Siblings keep their order of insertion."""
        parents = self._parents
        # Each of these has one extra element, at the index ROOT.
        sizes, depths, indices, next_child_indices = (
            array("i", [initial_value]) * (len(self) + 1) for initial_value in (1, -1, 0, 0)
        )
        for node in reversed(range(len(self))):
            sizes[parents[node]] += sizes[node]
        for node, parent in enumerate(parents):
            indices[node] = next_child_indices[parent]
            next_child_indices[parent] += sizes[node]
            next_child_indices[node] = indices[node] + 1
            depths[node] = depths[parent] + 1
        order = np.argsort(indices[:ROOT])
        return PrefixTree(
            token_ids=np.asarray(self._token_ids)[order],
            positions=np.asarray(depths)[order],
            subtree_ends=np.add(indices, sizes)[order],
            target_nodes=np.asarray(indices)[self._target_nodes],
            target_ids=np.array(self._target_ids),
        )

    def _insert_tokens(self, parent: int, token_ids: Sequence[int]) -> list[int]:
        """Return the path of `token_ids` below `parent`, and create its missing nodes."""
        path: list[int] = []
        for offset, token_id in enumerate(token_ids):
            child = self._find_child(parent, token_id)
            if child is None:
                new_nodes = range(len(self), len(self) + len(token_ids) - offset)
                self._children[parent, token_id] = new_nodes[0]
                self._token_ids.extend(token_ids[offset:])
                self._parents.extend([parent, *new_nodes[:-1]])
                return [*path, *new_nodes]
            path.append(child)
            parent = child
        return path

    def _find_child(self, parent: int, token_id: int) -> int | None:
        node = parent + 1
        if node < len(self) and self._parents[node] == parent and self._token_ids[node] == token_id:
            return node
        return self._children.get((parent, token_id))
