"""Computes one hidden state for each layer from a sequence of token ids."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch

from mph_tasks.models.scoring import packed, scorer
from mph_tasks.models.scoring.compute_mode import run_inference
from mph_tasks.models.scoring.model_access import Model, create_padded_batch, get_logits_kwargs
from mph_tasks.models.scoring.pass_limits import get_pass_limits
from mph_tasks.models.scoring.prefix_tree import PrefixTree
from mph_tasks.models.scoring.requests import Request, argsort_contexts
from mph_tasks.models.scoring.tree_pass import TreePass


class StateInput(NamedTuple):
    token_ids: np.ndarray
    # The token whose states are returned. None means a decoder's last token, or an encoder's mean.
    token_index: int | None = None

    def to_request(self) -> Request:
        """In a decoder, later tokens cannot affect `token_index`."""
        end = None if self.token_index is None else self.token_index + 1
        return Request.from_context(self.token_ids[:end])


def extract_states(
    model: Model, inputs: Sequence[StateInput], strategy: str, max_tokens: int | None = None
) -> Generator[tuple[int, np.ndarray]]:
    """Yield each input's index and its states, of shape [layer, unit]. Layer 0 is the embedding."""
    if strategy == packed.NAME:
        results = _extract_packed(model, inputs, max_tokens)
    else:
        results = run_inference(
            model, _extract_padded(model, inputs, max_tokens), use_torch_kernels=strategy == scorer.REFERENCE
        )
    with closing(results):
        for index, states in results:
            yield index, states.float().numpy().copy()


def _extract_packed(
    model: Model, inputs: Sequence[StateInput], max_tokens: int | None
) -> Generator[tuple[int, torch.Tensor]]:
    requests = [state_input.to_request() for state_input in inputs]
    order = argsort_contexts([request.context for request in requests])
    tree = PrefixTree.from_requests(requests[index] for index in order)
    with closing(packed.run_tree(model, tree, TreePass.compute_hidden_states, max_tokens)) as outputs:
        for target_indices, states in outputs:  # each request has one target
            yield from zip([order[index] for index in target_indices], states, strict=True)


def _extract_padded(
    model: Model, inputs: Sequence[StateInput], max_tokens: int | None
) -> Iterator[tuple[int, torch.Tensor]]:
    """Batch inputs of similar length. The padding is on the right, where no decoder attends to it."""
    has_encoder = model.config.is_encoder_decoder
    max_tokens = get_pass_limits(model, max_tokens).max_tokens
    pending_indices = sorted(range(len(inputs)), key=lambda index: len(inputs[index].token_ids))
    while pending_indices:
        batch_size = max(max_tokens // len(inputs[pending_indices[-1]].token_ids), 1)
        batch_indices = pending_indices[-batch_size:]
        del pending_indices[-batch_size:]
        layers = (model.get_encoder() if has_encoder else model)(
            **create_padded_batch(model, (inputs[index].token_ids for index in batch_indices)),
            output_hidden_states=True,
            **({} if has_encoder else {"use_cache": False, **get_logits_kwargs(model, 1)}),
        ).hidden_states
        for row, index in enumerate(batch_indices):
            token_ids, token_index = inputs[index]
            states = torch.stack([layer[row, : len(token_ids)].cpu() for layer in layers]).float()
            if token_index is not None:
                yield index, states[:, token_index]
            else:
                yield index, states.mean(1) if has_encoder else states[:, -1]
