"""Runs a model over a prefix tree of any size, in as many forward passes as the limits require."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.scoring.pass_limits import MIN_PASS_TOKENS, PassLimits
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import count_shared_tokens
from mph_tasks.models.scoring.tree_pass import KVCache, TreePass

HEAP_TRIM_INTERVAL_TOKENS = 8192  # the pass after each trim incurs page faults

# One of the `compute_` methods of `TreePass`.
OutputFunction = Callable[[TreePass, Model], torch.Tensor]


class PassOutput(NamedTuple):
    target_indices: np.ndarray
    values: torch.Tensor  # what the `OutputFunction` returned


def run_passes(
    model: Model,
    tree: PrefixTree,
    compute_output: OutputFunction,
    limits: PassLimits,
    node_range: range | None = None,
    kv_cache: KVCache | None = None,
) -> Generator[PassOutput]:
    """Yield the outputs for the targets in `node_range`, or for all. They may still be queued on a GPU.

    It also computes the ancestors of the range that are not in `kv_cache`. If a pass runs out of memory, it
    is repeated at half the size.
    """
    if node_range is None:
        node_range = range(len(tree))
    kv_cache = kv_cache or KVCache()
    sorted_target_nodes = tree.target_nodes[tree.target_order]
    # The nodes before the first target are its ancestors, since every leaf has a target.
    start = max(node_range.start, int(sorted_target_nodes[0]))
    untrimmed_token_count = HEAP_TRIM_INTERVAL_TOKENS
    while start < node_range.stop:
        ancestors = tree.list_ancestors(start)
        cached_count = count_shared_tokens(kv_cache.token_ids, tree.token_ids[ancestors])
        nodes = np.concatenate(
            [ancestors[cached_count:], np.arange(start, min(start + limits.max_tokens, node_range.stop))]
        )
        has_target = (nodes >= start) & np.isin(nodes, sorted_target_nodes, kind="table")
        nodes = nodes[: limits.count_fitting_nodes(tree.positions[nodes], has_target)]
        stop = max(start, int(nodes[-1]) + 1)
        target_indices = tree.target_order[slice(*np.searchsorted(sorted_target_nodes, [start, stop]))]

        untrimmed_token_count += len(nodes)
        if untrimmed_token_count >= HEAP_TRIM_INTERVAL_TOKENS:
            cpu.trim_heap()
            untrimmed_token_count = 0
        try:
            values = _run_pass(model, TreePass(tree, nodes, target_indices, kv_cache), compute_output)
        except torch.OutOfMemoryError:
            if len(nodes) <= MIN_PASS_TOKENS:
                raise
            limits = replace(limits, max_tokens=len(nodes) // 2)
            kv_cache.clear()
            continue
        start = stop
        yield PassOutput(target_indices, values)


def copy_outputs_to_cpu(outputs: Generator[PassOutput]) -> Iterator[PassOutput]:
    """On CUDA, wait for an output only after the next pass is queued, so that the GPU is never idle."""
    pending_copies: list[tuple[PassOutput, torch.cuda.Event]] = []
    with closing(outputs):
        for target_indices, values in outputs:
            if not values.is_cuda:
                yield PassOutput(target_indices, values.cpu())
                continue
            output = PassOutput(target_indices, values.to("cpu", non_blocking=True))
            pending_copies.append((output, torch.cuda.current_stream(values.device).record_event()))
            if len(pending_copies) > 1:
                yield _wait_for_copy(*pending_copies.pop(0))
    for pending_copy in pending_copies:
        yield _wait_for_copy(*pending_copy)


def _wait_for_copy(output: PassOutput, event: torch.cuda.Event) -> PassOutput:
    event.synchronize()
    return output


def _run_pass(model: Model, tree_pass: TreePass, compute_output: OutputFunction) -> torch.Tensor:
    with tree_pass.use_attention(model):
        return compute_output(tree_pass, model)
