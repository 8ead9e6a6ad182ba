"""The "packed" strategy: each node of the requests' prefix tree goes through the model once."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np

from mph_tasks.models.scoring import workers
from mph_tasks.models.scoring.attention_interface import IMPLEMENTATION_NAME
from mph_tasks.models.scoring.compute_mode import run_inference
from mph_tasks.models.scoring.model_access import Model, disable_dropout, use_attention_implementation
from mph_tasks.models.scoring.pass_limits import get_pass_limits
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request, argsort_contexts
from mph_tasks.models.scoring.tree_pass import KVCache, TreePass
from mph_tasks.models.scoring.tree_runner import OutputFunction, PassOutput, copy_outputs_to_cpu, run_passes

NAME = "packed"


def score_requests(
    model: Model, requests: Sequence[Request], max_tokens: int | None = None, kv_cache: KVCache | None = None
) -> Generator[tuple[int, list[float]]]:
    """Yield each request's index and its continuations' log-probabilities, in order of completion.

    `max_tokens` limits a pass. If `kv_cache` is given, it is reused and updated.
    """
    order = argsort_contexts([request.context for request in requests])
    sorted_requests = [requests[index] for index in order]
    tree = PrefixTree.from_requests(sorted_requests)
    with closing(run_tree(model, tree, TreePass.compute_logprobs, max_tokens, kv_cache)) as outputs:
        for sorted_index, logprobs in sum_logprobs(sorted_requests, outputs):
            yield order[sorted_index], logprobs


def run_tree(
    model: Model,
    tree: PrefixTree,
    compute_output: OutputFunction,
    max_tokens: int | None = None,
    kv_cache: KVCache | None = None,
) -> Generator[PassOutput]:
    """Yield the output of each pass, on the CPU."""
    worker_count, shards = (1, [range(len(tree))]) if kv_cache else workers.partition_tree(model, tree)
    limits = get_pass_limits(model, max_tokens, worker_count)
    outputs_by_shard = [
        run_inference(model, run_passes(model, tree, compute_output, limits, shard, kv_cache))
        for shard in shards
    ]
    if worker_count == 1:
        yield from copy_outputs_to_cpu(*outputs_by_shard)
        return
    # These last for the whole job, so that the end of one worker's pass does not undo them for the others.
    with disable_dropout(model), use_attention_implementation(model, IMPLEMENTATION_NAME):
        yield from workers.run_in_parallel(outputs_by_shard, worker_count)


def sum_logprobs(
    requests: Sequence[Request], outputs: Iterable[PassOutput]
) -> Iterator[tuple[int, list[float]]]:
    """Yield a request's index and its continuations' log-probabilities once all its targets have arrived.

    `outputs` are those of `TreePass.compute_logprobs`, for the prefix tree of `requests`.
    """
    pending_counts = np.array([sum(map(len, request.continuations)) for request in requests])
    request_starts = pending_counts.cumsum() - pending_counts
    target_logprobs = np.empty(pending_counts.sum())
    for target_indices, values in outputs:
        target_logprobs[target_indices] = values.numpy()
        request_indices, target_counts = np.unique(
            np.searchsorted(request_starts, target_indices, "right") - 1, return_counts=True
        )
        pending_counts[request_indices] -= target_counts
        for index in request_indices[pending_counts[request_indices] == 0].tolist():
            bounds = np.cumsum([request_starts[index], *map(len, requests[index].continuations)])
            yield index, np.add.reduceat(target_logprobs[: bounds[-1]], bounds[:-1]).tolist()
