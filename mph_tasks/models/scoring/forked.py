"""The "forked" and "stepwise" strategies, which share prefixes by copying the model's own cache."""

import copy
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from mph_tasks.models.scoring.model_access import (
    Model,
    create_batch,
    get_logits_kwargs,
    list_forward_parameters,
)
from mph_tasks.models.scoring.plain import sum_token_logprobs
from mph_tasks.models.scoring.requests import Request, count_shared_tokens

CACHE_PARAMETER_NAMES = ("cache", "past_key_values", "cache_params", "state")


class CachedPrefix(NamedTuple):
    length: int = 0
    cache: Any = None


def score_requests(model: Model, requests: Sequence[Request]) -> Iterator[list[float]]:
    """Keep a copy of the cache wherever a later context branches off."""
    # A context's last token is always computed, for its logits.
    shared_counts = [
        0,
        *(
            count_shared_tokens(previous.context, request.context[:-1])
            for previous, request in pairwise(requests)
        ),
    ]
    stack = [CachedPrefix()]
    for index, request in enumerate(requests):
        while stack[-1].length > shared_counts[index]:
            stack.pop()
        for length in _list_branch_lengths(shared_counts[index + 1 :], min_length=stack[-1].length + 1):
            if length < len(request.context):
                _, prefix = _extend_prefix(model, stack[-1], request.context[stack[-1].length : length])
                stack.append(prefix)
        logits, prefix = _extend_prefix(model, stack[-1], request.context[stack[-1].length :])
        yield [
            _score_continuation(model, logits, prefix, token_ids, step_size=len(token_ids))
            for token_ids in request.continuations
        ]


def score_requests_stepwise(model: Model, requests: Sequence[Request]) -> Iterator[list[float]]:
    """For a cache that accepts only one new token at a time. Only a context's continuations share it."""
    for request in requests:
        logits, prefix = _extend_prefix(model, CachedPrefix(), request.context)
        yield [
            _score_continuation(model, logits, prefix, token_ids, step_size=1)
            for token_ids in request.continuations
        ]


def _score_continuation(
    model: Model,
    context_logits: torch.Tensor,
    prefix: CachedPrefix,
    continuation: Sequence[int],
    step_size: int,
) -> float:
    logit_rows = [context_logits]
    for start in range(0, len(continuation) - 1, step_size):
        token_ids = continuation[:-1][start : start + step_size]
        logits, prefix = _extend_prefix(model, prefix, token_ids, logit_count=len(token_ids))
        logit_rows.append(logits)
    return sum_token_logprobs(torch.cat(logit_rows), continuation).item()


def _list_branch_lengths(later_shared_counts: Sequence[int], min_length: int) -> list[int]:
    """Return the prefix lengths at which later contexts branch off the current one, in ascending order."""
    lengths: list[int] = []
    for shared_count in later_shared_counts:
        if shared_count < min_length:
            break
        if not lengths or shared_count < lengths[-1]:
            lengths.append(shared_count)
    return lengths[::-1]


def _extend_prefix(
    model: Model, prefix: CachedPrefix, token_ids: Sequence[int] | np.ndarray, logit_count: int = 1
) -> tuple[torch.Tensor, CachedPrefix]:
    """Return the last `logit_count` rows of logits, and the longer prefix. `prefix` is not modified."""
    parameter_names = list_forward_parameters(model)
    length = prefix.length + len(token_ids)
    kwargs = get_logits_kwargs(model, logit_count)
    if prefix.length:
        cache_name = next(name for name in CACHE_PARAMETER_NAMES if name in parameter_names)
        kwargs[cache_name] = copy.deepcopy(prefix.cache)
    if "position_ids" in parameter_names:  # not every model derives them from its cache
        kwargs["position_ids"] = create_batch(model, range(prefix.length, length))
    output = model(input_ids=create_batch(model, token_ids), use_cache=True, **kwargs)
    cache = next(output[name] for name in CACHE_PARAMETER_NAMES if name in output)
    return output.logits[0, -logit_count:], CachedPrefix(length, cache)
