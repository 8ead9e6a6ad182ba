"""Matrix multiplication at the CPU's best rate, and a benchmark of a device's rate."""

import time
from typing import Any

import torch
import torch.nn.functional as F

from mph_tasks.models.scoring import cpu

UPCAST_CHUNK_SIZE = 1 << 21  # weights; upcasting a whole output layer could take gigabytes
MAX_BENCHMARK_SECONDS = 1.0  # on a CPU, no further round starts after this, once each kernel has run twice


def compute_linear(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """Like `F.linear`, for an `input` in float32. A `weight` in half precision is upcast temporarily."""
    bias = None if bias is None else bias.to(input.dtype)
    if torch.is_grad_enabled():
        output = _DifferentiableLinear.apply(input, weight)
        return output if bias is None else output + bias
    if weight.dtype != input.dtype:
        return _compute_upcast_linear(input, weight, bias)
    if _supports_onednn(input, weight):
        return compute_onednn_linear(input, weight, bias)
    return F.linear(input, weight, bias)


def compute_onednn_linear(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """The caller must ensure that oneDNN supports the operands."""
    return torch.ops.mkldnn._linear_pointwise.default(input, weight, bias, "none", [], "")


def measure_matmul_rate(dtype: torch.dtype) -> float:
    """Return the FLOP/s of a large matmul with the fastest of torch's kernels, on a GPU if there is one.

    A CPU that only emulates `dtype` is measured in float32.
    """
    device = torch.accelerator.current_accelerator(check_available=True)
    if not device and dtype not in cpu.NATIVE_DTYPES:
        dtype = torch.float32
    size = 8192 if device else 2048
    row_count = size if device else 512
    input = torch.randn(row_count, size, dtype=dtype, device=device)
    weight = torch.randn(size, size, dtype=dtype, device=device)
    kernels = [lambda: input @ weight.T]
    if not device and torch.backends.mkldnn.is_available():
        packed_weight = torch.ops.mkldnn._reorder_linear_weight(weight, row_count)
        kernels.append(lambda: compute_onednn_linear(input, packed_weight))
    durations: list[float] = []
    for round_index in range(8):
        if not device and round_index >= 2 and sum(durations) > MAX_BENCHMARK_SECONDS:
            break
        for kernel in kernels:
            start_time = time.perf_counter()
            kernel()[0, 0].item()  # synchronizes with a GPU
            durations.append(time.perf_counter() - start_time)
    return 2 * row_count * size**2 / min(durations)


def _supports_onednn(input: torch.Tensor, weight: torch.Tensor) -> bool:
    is_dense = weight.is_contiguous() or weight.T.is_contiguous()
    return cpu.HAS_ONEDNN and input.is_cpu and is_dense and input.numel() > 0


def _compute_upcast_linear(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    row_count = max(UPCAST_CHUNK_SIZE // weight.shape[1], 256)
    outputs = [compute_linear(input, chunk.to(input.dtype)) for chunk in weight.split(row_count)]
    output = torch.cat(outputs, -1) if len(outputs) > 1 else outputs[0]
    return output if bias is None else output.add_(bias)


class _DifferentiableLinear(torch.autograd.Function):
    """For tuning. torch's own function would save each upcast weight for the backward pass."""

    @staticmethod
    def forward(context: Any, input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(input if weight.requires_grad else None, weight)
        return compute_linear(input, weight)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        input, weight = context.saved_tensors
        input_gradient = weight_gradient = None
        if context.needs_input_grad[0]:
            input_gradient = compute_linear(gradient, weight.T)
        if context.needs_input_grad[1]:
            weight_gradient = compute_linear(
                gradient.reshape(-1, len(weight)).T, input.reshape(-1, weight.shape[1]).T
            )
        return input_gradient, weight_gradient
