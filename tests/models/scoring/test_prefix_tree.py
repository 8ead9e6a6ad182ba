import numpy as np
import pytest
from support.families import generate_requests

from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request


def get_prefix(tree, node):
    return tuple(tree.token_ids[[*tree.list_ancestors(node), node]].tolist())


def generate_binary_requests(seed):
    """With two token ids, a continuation often coincides with another request's context."""
    rng = np.random.default_rng(seed)

    def draw_tokens():
        return rng.integers(2, size=rng.integers(1, 7))

    return [
        Request(draw_tokens().astype(np.int32), tuple(tuple(draw_tokens().tolist()) for _ in range(3)))
        for _ in range(20)
    ]


@pytest.mark.parametrize("generate", [generate_binary_requests, generate_requests])
@pytest.mark.parametrize("seed", range(15))
def test_nodes_are_distinct_prefixes(generate, seed):
    requests = generate(seed)
    tree = PrefixTree.from_requests(requests)
    expected_targets = [
        ((*request.context.tolist(), *continuation[:index]), token_id)
        for request in requests
        for continuation in request.continuations
        for index, token_id in enumerate(continuation)
    ]
    expected_prefixes = {prefix[:end] for prefix, _ in expected_targets for end in range(1, len(prefix) + 1)}

    prefixes = [get_prefix(tree, node) for node in range(len(tree))]
    assert sorted(prefixes) == sorted(expected_prefixes)
    assert tree.positions.tolist() == [len(prefix) - 1 for prefix in prefixes]
    target_prefixes = [prefixes[node] for node in tree.target_nodes]
    assert list(zip(target_prefixes, tree.target_ids.tolist(), strict=True)) == expected_targets
