"""Splits a prefix tree into shards for worker threads, each of which runs its own forward passes on a CPU.

If all threads shared one pass, they would wait for each other after every operation, and then for Python.
"""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch

from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.model_access import Model, get_embedding_shape
from mph_tasks.models.scoring.pass_limits import get_cpu_memory_budget
from mph_tasks.models.scoring.prefix_tree import PrefixTree

# Workers share the GIL, and each needs the memory of a pass. With more threads, each worker gets several.
MAX_WORKERS = 16
MIN_NODES_PER_WORKER = 256  # smaller passes are bound by reading the weights
MIN_NODES_PER_SHARD = 2048  # if there are more shards than workers
# A shard recomputes the ancestors of its first node. These limit that work, relative to the whole tree.
MAX_OVERHEAD_OF_WORKERS = 0.08
MAX_OVERHEAD_OF_EXTRA_SHARDS = 0.02
# The modules of these packages keep no state from a pass, so several threads can run them at once.
STATELESS_PACKAGES = ("torch.", "transformers.", "peft.")


class Partition(NamedTuple):
    worker_count: int
    shards: list[range]  # of nodes


def partition_tree(model: Model, tree: PrefixTree) -> Partition:
    """Make several shards for each worker if that is cheap, because cores can differ in speed.

    A shard's results do not depend on which worker computes it.
    """
    thread_count = torch.get_num_threads()
    max_workers = min(thread_count, MAX_WORKERS, len(tree) // MIN_NODES_PER_WORKER)
    if max_workers > 1 and _is_thread_safe(model):
        kv_cache_bytes = (int(tree.positions.max()) + 1) * _estimate_kv_bytes_per_token(model)
        max_workers = min(max_workers, get_cpu_memory_budget(model) // kv_cache_bytes)  # each has a KV cache
        cumulative_costs = _estimate_node_costs(model, tree).cumsum()
        for worker_count in range(max_workers, 1, -1):
            if thread_count % worker_count > thread_count // 8:  # too many threads would be idle
                continue
            starts = _find_shard_starts(tree, cumulative_costs, worker_count)
            overhead = tree.positions[starts].sum() / len(tree)
            if overhead <= MAX_OVERHEAD_OF_WORKERS:
                shards = [range(*bounds) for bounds in pairwise([0, *starts, len(tree)])]
                return Partition(worker_count, sorted(shards, key=len, reverse=True))
    return Partition(1, [range(len(tree))])


def run_in_parallel[Result](shards: Iterable[Iterator[Result]], worker_count: int) -> Generator[Result]:
    """Advance `worker_count` of `shards` at a time, and yield their results as they arrive."""
    thread_count = torch.get_num_threads()
    pending_shards = iter(shards)
    try:
        with ThreadPoolExecutor(
            worker_count, initializer=_set_thread_count, initargs=(thread_count // worker_count,)
        ) as pool:
            shards_by_future = {
                pool.submit(next, shard, None): shard for shard in islice(pending_shards, worker_count)
            }
            while shards_by_future:
                for future in wait(shards_by_future, return_when=FIRST_COMPLETED).done:
                    shard = shards_by_future.pop(future)
                    result = future.result()
                    next_shard = next(pending_shards, None) if result is None else shard
                    if next_shard is not None:
                        shards_by_future[pool.submit(next, next_shard, None)] = next_shard
                    if result is not None:
                        yield result
    finally:
        torch.set_num_threads(thread_count)


def _find_shard_starts(tree: PrefixTree, cumulative_costs: np.ndarray, worker_count: int) -> list[int]:
    """Return the first node of each shard except the first. The shards have about equal costs."""

    def split_evenly(shard_count: int) -> np.ndarray:
        return np.searchsorted(
            cumulative_costs, np.arange(1, shard_count) * cumulative_costs[-1] / shard_count
        )

    shards_per_worker = len(tree) // (MIN_NODES_PER_SHARD * worker_count)
    while shards_per_worker > 1:
        shard_count = shards_per_worker * worker_count
        # Move each start to the nearby node with the fewest ancestors, such as the start of a chat.
        offsets = np.arange(-MIN_NODES_PER_SHARD // 4, MIN_NODES_PER_SHARD // 4)
        candidates = (split_evenly(shard_count)[:, None] + offsets).clip(1, len(tree) - 1)
        starts = np.unique(np.take_along_axis(candidates, tree.positions[candidates].argmin(1)[:, None], 1))
        if tree.positions[starts].sum() <= MAX_OVERHEAD_OF_EXTRA_SHARDS * len(tree):
            return starts.tolist()
        shards_per_worker //= 2
    starts = split_evenly(worker_count)
    # The first shard recomputes nothing, so it takes more nodes.
    starts += tree.positions[starts] * np.arange(worker_count - 1, 0, -1) // worker_count
    return np.unique(starts.clip(max=len(tree) - 1)).tolist()


def _estimate_node_costs(model: Model, tree: PrefixTree) -> np.ndarray:
    """Return each node's FLOPs, relative to those of the linear layers, with 12 × hidden² weights each."""
    vocab_size, hidden_size = get_embedding_shape(model)
    layer_count = model.config.get_text_config().num_hidden_layers
    costs = 1 + tree.positions / (6 * hidden_size)
    costs[tree.target_nodes] += vocab_size / (12 * hidden_size * layer_count)
    return costs


def _estimate_kv_bytes_per_token(model: Model) -> int:
    """Assume float32."""
    config = model.config.get_text_config()
    _, hidden_size = get_embedding_shape(model)
    key_head_count = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    return 2 * 4 * config.num_hidden_layers * hidden_size * key_head_count // config.num_attention_heads


def _set_thread_count(thread_count: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its count to that of the process
    torch.set_num_threads(thread_count)


def _is_thread_safe(model: Model) -> bool:
    """Offloaded weights are loaded and released during a pass. Their device is "meta"."""
    is_stateless = all(type(module).__module__.startswith(STATELESS_PACKAGES) for module in model.modules())
    return is_stateless and all(cpu.is_cpu(weight.device) for weight in model.parameters())
