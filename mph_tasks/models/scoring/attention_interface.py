"""Replaces a model's attention through transformers' attention interface. All else is its own code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.overrides import wrap_torch_function
from transformers import AttentionInterface, AttentionMaskInterface

from mph_tasks.models.scoring.model_access import Model, use_attention_implementation

IMPLEMENTATION_NAME = "mph_packed"


@dataclass(frozen=True)
class PositionMask:
    """Passed to the layers instead of a mask tensor. A model that uses it as one fails verification.

    It applies the model's own mask function to true positions, which covers sliding windows and chunks.
    """

    mask_function: Callable[..., torch.Tensor]

    def is_visible(self, query_positions: torch.Tensor, key_positions: torch.Tensor) -> torch.Tensor:
        """The arguments are broadcast against each other."""
        batch_index = head_index = torch.tensor(0)
        return self.mask_function(batch_index, head_index, query_positions, key_positions)


class ScoreParameters(NamedTuple):
    """How a layer computes attention scores."""

    scaling: float
    softcap: float | None
    sinks: torch.Tensor | None  # [key head, query head of its group]; scores that have no value


# Takes queries, keys and values of shape [batch, head, token, dim]. Returns [batch, token, head, dim].
AttentionFunction = Callable[
    [torch.Tensor, torch.Tensor, torch.Tensor, PositionMask, ScoreParameters], torch.Tensor
]
_current_attention = ContextVar[AttentionFunction]("current_attention")


@contextmanager
def use_attention(model: Model, attention: AttentionFunction) -> Iterator[None]:
    """Make this thread's forward passes call `attention`. Afterwards, other tasks get the model unchanged."""
    AttentionInterface.register(IMPLEMENTATION_NAME, _dispatch_attention)
    AttentionMaskInterface.register(IMPLEMENTATION_NAME, _create_mask)
    token = _current_attention.set(attention)
    try:
        with use_attention_implementation(model, IMPLEMENTATION_NAME):
            yield
    finally:
        _current_attention.reset(token)


def _create_mask(mask_function: Callable[..., torch.Tensor], **_: Any) -> PositionMask:
    return PositionMask(mask_function)


@wrap_torch_function(lambda module, query, *_, **__: (query,))  # so that `ComputeMode` sees one operation
def _dispatch_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: PositionMask,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """transformers calls this in each layer."""
    sinks = None if s_aux is None else s_aux.view(key.shape[1], -1).float()
    parameters = ScoreParameters(query.shape[-1] ** -0.5 if scaling is None else scaling, softcap, sinks)
    return _current_attention.get()(query, key, value, attention_mask, parameters), None
