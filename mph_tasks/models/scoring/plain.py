"""The "plain" strategy: one forward pass for each continuation. It defines the correct score."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from mph_tasks.models.scoring.model_access import Model, create_batch, get_logits_kwargs
from mph_tasks.models.scoring.requests import Request


def score_requests(model: Model, requests: Sequence[Request]) -> Iterator[list[float]]:
    for request in requests:
        yield [_score_continuation(model, request.context, token_ids) for token_ids in request.continuations]


def compute_logits(
    model: Model, context: np.ndarray, continuation: Sequence[int], wrapped_model: Model = None
) -> torch.Tensor:
    """Return the logits that predict each token of `continuation`. `wrapped_model` has any DDP wrapper."""
    if model.config.is_encoder_decoder:
        inputs = {"input_ids": create_batch(model, context), "labels": create_batch(model, continuation)}
    else:
        input_ids = create_batch(model, [*context, *continuation[:-1]])
        inputs = {"input_ids": input_ids, **get_logits_kwargs(model, len(continuation))}
    return (wrapped_model or model)(**inputs, use_cache=False).logits[0, -len(continuation) :]


def sum_token_logprobs(logits: torch.Tensor, token_ids: Sequence[int]) -> torch.Tensor:
    """Each row of `logits` predicts one of `token_ids`. It sums in float32, since bfloat16 would tie."""
    return logits.float().log_softmax(-1)[torch.arange(len(token_ids)), list(token_ids)].sum()


def _score_continuation(model: Model, context: np.ndarray, continuation: Sequence[int]) -> float:
    max_positions = getattr(model.config, "max_position_embeddings", np.inf)
    if not model.config.is_encoder_decoder and len(context) + len(continuation) > max_positions:
        # Dynamic RoPE keeps the scale of the longest sequence so far, until it gets a short one.
        model(input_ids=create_batch(model, context[:1]), use_cache=False)
    return sum_token_logprobs(compute_logits(model, context, continuation), continuation).item()
