"""Limits the size of a forward pass, by its tokens and by its estimated memory."""

from dataclasses import dataclass

import numpy as np
import torch

from mph_tasks.models.scoring import cpu
from mph_tasks.models.scoring.model_access import Model, get_embedding_shape, get_input_device

MAX_CPU_TOKENS = 2048
MAX_GPU_TOKENS = 16384
MIN_PASS_TOKENS = 64  # if even such a pass runs out of memory, its size is not the cause
DEFAULT_MEMORY_BUDGET = 2 << 30  # bytes, for a device whose free memory is unknown

# These estimates assume float32, in which verification runs.
ACTIVATION_BYTES_PER_UNIT = 96  # of the hidden size, for each token: one layer's temporaries
BYTES_PER_LOGIT = 8  # a soft cap or a scale makes a copy
BYTES_PER_MASK_ELEMENT = 32  # for each query and key: the bias is repeated for a group's query heads


@dataclass(frozen=True)
class PassLimits:
    max_tokens: int
    memory_budget: int  # in bytes, as are the next two
    bytes_per_token: int
    bytes_per_logit_row: int

    def count_fitting_nodes(self, positions: np.ndarray, has_target: np.ndarray) -> int:
        """Return how many leading nodes fit in one pass, which is at least one. The arrays are by node."""
        node_bytes = (
            self.bytes_per_token
            + self.bytes_per_logit_row * has_target.astype(np.int64)
            + BYTES_PER_MASK_ELEMENT * positions.astype(np.int64)
        )
        return int(np.clip(np.searchsorted(node_bytes.cumsum(), self.memory_budget), 1, self.max_tokens))


def get_pass_limits(model: Model, max_tokens: int | None = None, worker_count: int = 1) -> PassLimits:
    """`max_tokens` is the user's own limit, if any. `worker_count` passes run at the same time."""
    if cpu.is_cpu(get_input_device(model)):
        device_max_tokens = MAX_CPU_TOKENS
        memory_budget = get_cpu_memory_budget(model) // worker_count
    else:
        device_max_tokens = MAX_GPU_TOKENS
        memory_budget = get_gpu_memory_budget(model)
    vocab_size, hidden_size = get_embedding_shape(model)
    bytes_per_token = ACTIVATION_BYTES_PER_UNIT * hidden_size
    fitting_token_count = max(memory_budget // bytes_per_token, 1)
    return PassLimits(
        max_tokens=min(max_tokens or device_max_tokens, device_max_tokens, fitting_token_count),
        memory_budget=memory_budget,
        bytes_per_token=bytes_per_token,
        bytes_per_logit_row=BYTES_PER_LOGIT * vocab_size,
    )


def get_cpu_memory_budget(model: Model) -> int:
    """Return the bytes that all workers' passes may use together."""
    weight_bytes = sum(weight.nbytes for weight in model.parameters() if not weight.is_meta)
    return max(DEFAULT_MEMORY_BUDGET, weight_bytes // 2)


def get_gpu_memory_budget(model: Model, reserved_bytes: int = 0) -> int:
    """Return the bytes that a pass may use on each of the model's GPUs, leaving `reserved_bytes` free.

    It is a power of two, so that small changes in the free memory do not change the passes' rounding errors.
    """
    devices = {weight.device for weight in model.parameters()} | {get_input_device(model)}
    free_bytes = [_get_free_bytes(device) for device in devices if device.type == "cuda"]
    if not free_bytes:
        return DEFAULT_MEMORY_BUDGET
    usable_bytes = max((min(free_bytes) - reserved_bytes) * 3 // 4, 1)
    return 1 << (usable_bytes.bit_length() - 1)


def _get_free_bytes(device: torch.device) -> int:
    """Include the memory that torch's allocator holds but does not use."""
    driver_free_bytes, _ = torch.cuda.mem_get_info(device)
    return driver_free_bytes + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
