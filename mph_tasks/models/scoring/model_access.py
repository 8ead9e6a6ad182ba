"""Builds the inputs of a transformers model, and temporarily overrides its settings."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

Model = Any  # a transformers model, optionally wrapped by PEFT


def get_input_device(model: Model) -> torch.device:
    """Return the device on which the first layer runs, even if its weights are offloaded."""
    embedding = model.get_input_embeddings()
    weight = next(embedding.parameters())
    return torch.device(embedding._hf_hook.execution_device) if weight.is_meta else weight.device


def get_embedding_shape(model: Model) -> tuple[int, int]:
    """Return the vocabulary size and the hidden size, whose names differ among configurations."""
    shape = next(model.get_input_embeddings().parameters()).shape
    return shape[0], shape[-1]


def copy_to_device(values: Sequence[int] | np.ndarray, device: torch.device) -> torch.Tensor:
    """Return `values` as an int64 tensor. On CUDA, the copy does not wait for the queued kernels."""
    tensor = torch.from_numpy(np.array(values, np.int64))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def create_batch(model: Model, token_ids: Sequence[int] | np.ndarray) -> torch.Tensor:
    """Return a batch of one sequence, on the model's input device."""
    return copy_to_device(token_ids, get_input_device(model))[None]


def create_padded_batch(model: Model, sequences: Iterable[np.ndarray]) -> dict[str, torch.Tensor]:
    """Return the keyword arguments of a forward pass over `sequences`, padded on the right."""
    rows = [create_batch(model, token_ids)[0] for token_ids in sequences]
    return {
        "input_ids": pad_sequence(rows, batch_first=True),
        "attention_mask": pad_sequence(list(map(torch.ones_like, rows)), batch_first=True),
    }


def list_forward_parameters(model: Model) -> list[str]:
    """Return the parameter names of the model's `forward`, inside any PEFT wrapper."""
    base_model = model.get_base_model() if hasattr(model, "get_base_model") else model
    return list(inspect.signature(base_model.forward).parameters)


def get_logits_kwargs(model: Model, logits_to_keep: int | np.ndarray) -> dict[str, Any]:
    """Return the keyword argument that limits the logits to some rows, if the model accepts one.

    `logits_to_keep` is a number of trailing rows, or the rows' indices.
    """
    if "logits_to_keep" not in list_forward_parameters(model):
        return {}
    # accelerate would move a tensor of indices to the first device, which need not be the last layer's.
    if isinstance(logits_to_keep, int) or len({weight.device for weight in model.parameters()}) > 1:
        return {"logits_to_keep": logits_to_keep}
    return {"logits_to_keep": copy_to_device(logits_to_keep, get_input_device(model))}


@contextmanager
def use_attention_implementation(model: Model, implementation: str) -> Iterator[None]:
    config = model.config.get_text_config()
    previous_implementation = config._attn_implementation
    config._attn_implementation = implementation
    try:
        yield
    finally:
        config._attn_implementation = previous_implementation


@contextmanager
def disable_dropout(model: Model) -> Iterator[None]:
    """Put all modules in evaluation mode. A caller's model object may be in the middle of training."""
    training_modules = [module for module in model.modules() if module.training]
    for module in training_modules:
        module.training = False
    try:
        yield
    finally:
        for module in training_modules:
            module.training = True
