"""Decides how much of a training step fits in a GPU's memory."""

import torch

from mph_tasks.models.scoring import cpu, pass_limits
from mph_tasks.models.scoring.model_access import Model
from mph_tasks.tuning.passes import DEFAULT_PASS_TOKENS

MAX_STATIC_MEMORY_FRACTION = 1 / 3  # of a GPU's memory; above it, activations are recomputed by default
TRAINABLE_WEIGHT_COPIES = 4  # the weight, its gradient, and Adam's two moments
# What the backward pass needs for one token. These are upper estimates, for LoRA under autocast.
SAVED_BYTES_PER_UNIT = 128  # of the hidden size, in each layer that is not recomputed
SAVED_BYTES_PER_UNIT_AND_KEY = 1 / 16  # likewise, for the gathered keys and any materialized scores
CHECKPOINT_BYTES_PER_UNIT = 4  # of the hidden size, in each layer that is recomputed
BYTES_PER_LOGIT = 16


def is_memory_constrained(model: Model, device: torch.device) -> bool:
    """Return whether weights, gradients and optimizer state exceed their share of `device`'s memory."""
    total_bytes = torch.cuda.get_device_properties(device).total_memory
    return _count_static_bytes(model) > MAX_STATIC_MEMORY_FRACTION * total_bytes


def get_max_pass_tokens(model: Model, max_request_length: int) -> int:
    """Return the token limit of a training pass. Call it before the optimizer's state is allocated."""
    if cpu.is_cpu(model.device):
        return DEFAULT_PASS_TOKENS
    config = model.config.get_text_config()
    saved_bytes_per_unit = SAVED_BYTES_PER_UNIT + int(SAVED_BYTES_PER_UNIT_AND_KEY * max_request_length)
    if model.is_activation_checkpointing:
        bytes_per_unit = saved_bytes_per_unit + CHECKPOINT_BYTES_PER_UNIT * config.num_hidden_layers
    else:
        bytes_per_unit = saved_bytes_per_unit * config.num_hidden_layers
    bytes_per_token = bytes_per_unit * config.hidden_size + BYTES_PER_LOGIT * config.vocab_size
    unallocated_bytes = _count_static_bytes(model) - sum(weight.nbytes for weight in model.parameters())
    token_count = pass_limits.get_gpu_memory_budget(model, unallocated_bytes) // bytes_per_token
    return min(max(token_count, DEFAULT_PASS_TOKENS), pass_limits.MAX_GPU_TOKENS)


def _count_static_bytes(model: Model) -> int:
    return sum(
        weight.nbytes * (TRAINABLE_WEIGHT_COPIES if weight.requires_grad else 1)
        for weight in model.parameters()
    )
