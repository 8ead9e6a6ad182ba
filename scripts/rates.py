"""Shared by the benchmarks: timing, a temporary cache, lm-eval's scoring, and the FLOPs of a prefix tree."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from mph_tasks.models.scoring.model_access import Model
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request, argsort_contexts


def time_call[Result](function: Callable[..., Result], *args: Any) -> tuple[float, Result]:
    """Return the duration of `function(*args)` in seconds, including queued GPU work, and its result."""
    start_time = time.perf_counter()
    result = function(*args)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start_time, result


@contextmanager
def use_temporary_cache() -> Iterator[None]:
    """Point MPH_CACHE at an empty directory, so that no cached result shortens a measurement."""
    previous_directory = os.environ.get("MPH_CACHE")
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["MPH_CACHE"] = cache_directory
        try:
            yield
        finally:
            if previous_directory is None:
                del os.environ["MPH_CACHE"]
            else:
                os.environ["MPH_CACHE"] = previous_directory


def build_tree(requests: Sequence[Request]) -> PrefixTree:
    order = argsort_contexts([request.context for request in requests])
    return PrefixTree.from_requests(requests[index] for index in order)


def count_min_flops(model: Model, tree: PrefixTree) -> int:
    """Return the FLOPs of the layers' matmuls and attention for `tree`. The output layer is not counted."""
    weight_count = sum(weight.numel() for weight in model.base_model.parameters() if weight.dim() == 2)
    weight_count -= model.get_input_embeddings().weight.numel()
    attended_count = int(tree.positions.sum(dtype=np.int64)) + len(tree)
    attention_flops = 4 * model.config.num_hidden_layers * model.config.hidden_size * attended_count
    return 2 * weight_count * len(tree) + attention_flops


def count_lm_eval_tokens(requests: Sequence[Request]) -> int:
    """Return the input tokens of lm-eval's own scoring, which shares a pass only among equal inputs."""
    input_lengths = {
        (request.context.tobytes(), continuation[:-1]): len(request.context) + len(continuation) - 1
        for request in requests
        for continuation in request.continuations
    }
    return sum(input_lengths.values())


def sample_indices(count: int, sample_size: int) -> list[int]:
    return np.random.default_rng(0).permutation(count)[:sample_size].tolist()


def score_with_lm_eval(lm: Any, requests: Sequence[Request]) -> list[np.ndarray]:
    """Return each request's log-probabilities, from the `HFLM` `lm`'s own scoring."""
    inputs = [
        (None, request.context.tolist(), list(continuation))
        for request in requests
        for continuation in request.continuations
    ]
    logprobs = (logprob for logprob, _ in lm._loglikelihood_tokens(inputs, disable_tqdm=True))
    return [np.array([next(logprobs) for _ in request.continuations]) for request in requests]
