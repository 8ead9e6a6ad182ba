"""Changes the kernels and the precision of a model's operations, without modifying the model."""

import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from mph_tasks.models.scoring import cpu, matmul
from mph_tasks.models.scoring.model_access import Model, disable_dropout, get_input_device

HALF_DTYPES = (torch.bfloat16, torch.float16)
PLAIN_TENSOR_TYPES = (torch.Tensor, torch.nn.Parameter)  # neither quantized nor sharded
# Their dtype argument reinterprets bytes, and is not a cast.
REINTERPRETING_FUNCTIONS = (torch.Tensor.view, torch.frombuffer, torch.asarray)


class ComputeMode(TorchFunctionMode):
    """If `use_fast_linear` is true, linear layers in float32 call `matmul.compute_linear`.

    If `upcast` is true, activations are in float32 from the embedding on. The weights stay in half
    precision, and each is upcast only while it is in use.
    """

    def __init__(self, *, use_fast_linear: bool, upcast: bool) -> None:
        super().__init__()
        self._use_fast_linear = use_fast_linear
        self._upcast = upcast

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._use_fast_linear and not kwargs and not torch.is_autocast_enabled("cpu"):
            if func is F.linear and self._supports_operands(args[0], args[1]):
                return matmul.compute_linear(*args)
            is_gpt2_layer = func is torch.addmm and args[0].shape == args[2].shape[1:]
            if is_gpt2_layer and self._supports_operands(args[1], args[2]):
                return matmul.compute_linear(args[1], args[2].T, args[0])
        return _call_in_float32(func, args, kwargs) if self._upcast else func(*args, **kwargs)

    def _supports_operands(self, input: torch.Tensor, weight: torch.Tensor) -> bool:
        """For an `input` in half precision, torch's own kernel is as fast."""
        is_plain = type(weight) in PLAIN_TENSOR_TYPES and weight.dim() == 2
        return is_plain and input.dtype == torch.float32 and (self._upcast or weight.dtype == torch.float32)


def create_fastest_mode(model: Model) -> AbstractContextManager[Any]:
    """On a CPU, use the fast linear kernel, and avoid an emulated dtype. On a GPU, change nothing."""
    if not cpu.is_cpu(get_input_device(model)):
        return nullcontext()
    return ComputeMode(use_fast_linear=True, upcast=not get_half_dtypes(model) <= cpu.NATIVE_DTYPES)


def run_inference[Result](
    model: Model, results: Iterator[Result], *, use_torch_kernels: bool = False
) -> Generator[Result]:
    """Advance `results` without gradients or dropout. The caller's code between them is not affected."""
    mode = nullcontext() if use_torch_kernels else create_fastest_mode(model)
    while True:
        with torch.no_grad(), disable_dropout(model), mode:
            result = next(results, None)
        if result is None:
            return
        yield result


def get_half_dtypes(model: Model) -> set[torch.dtype]:
    return {weight.dtype for weight in model.parameters() if weight.dtype in HALF_DTYPES}


def _call_in_float32(func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Upcast any operand that is combined with an activation, and ignore casts to half precision.

    An operation on weights alone, such as selecting one expert's, is unchanged.
    """
    if func is F.embedding:
        return func(*args, **kwargs).float()
    arguments = (*args, *kwargs.values())
    dtypes = {argument.dtype for argument in arguments if isinstance(argument, torch.Tensor)}
    if dtypes.isdisjoint(HALF_DTYPES):
        is_downcast = any(map(_is_half_dtype, arguments)) and func not in REINTERPRETING_FUNCTIONS
        needs_upcast = is_downcast and not _is_loading_weights()
    else:
        needs_upcast = torch.float32 in dtypes
    if not needs_upcast:
        return func(*args, **kwargs)
    mutated_args = args[:1] if _is_in_place(func) else ()
    upcast_kwargs = {name: _upcast_argument(argument) for name, argument in kwargs.items()}
    return func(*mutated_args, *map(_upcast_argument, args[len(mutated_args) :]), **upcast_kwargs)


def _is_loading_weights() -> bool:
    """accelerate casts an offloaded weight to its layer's dtype. Ignoring that would change the layer."""
    frames = traceback.walk_stack(None)
    return any(frame.f_code.co_name == "set_module_tensor_to_device" for frame, _ in frames)


def _is_in_place(func: Callable[..., Any]) -> bool:
    name = func.__name__
    return name in ("__setitem__", "__set__") or (name.endswith("_") and not name.endswith("__"))


def _is_half_dtype(argument: Any) -> bool:
    return isinstance(argument, torch.dtype) and argument in HALF_DTYPES


def _upcast_argument(argument: Any) -> Any:
    if isinstance(argument, torch.Tensor) and argument.dtype in HALF_DTYPES:
        return argument.float()
    return torch.float32 if _is_half_dtype(argument) else argument
