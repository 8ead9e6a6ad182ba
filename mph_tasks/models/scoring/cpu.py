"""The CPU's capabilities, and the settings of the C heap."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# torch uses MKL for float32 matmuls, which runs at under half of oneDNN's rate on AMD CPUs with AVX-512.
HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith(
    "AVX"
)

# oneDNN and torch each cache compiled kernels for 1,024 shapes, which would take most of a gigabyte in a
# long run. They read these variables at the first matmul, so they must be set on import.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -2, -3, -4  # from malloc.h
DEFAULT_MMAP_MAX = 65536


def _detect_native_dtypes() -> set[torch.dtype]:
    dtypes = {torch.float32}
    if torch.backends.mkldnn.is_available():
        # oneDNN also reports bfloat16 on the first AVX-512 CPUs, where it only emulates it.
        has_instructions = not HAS_ONEDNN or torch.cpu._is_avx512_bf16_supported()
        if has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported():
            dtypes.add(torch.bfloat16)
        if torch.ops.mkldnn._is_mkldnn_fp16_supported():
            dtypes.add(torch.float16)
    return dtypes


# The dtypes that the CPU has instructions for. torch emulates any other, at an eighth of float32's rate.
NATIVE_DTYPES = _detect_native_dtypes()


def is_cpu(device: torch.device) -> bool:
    """Selects between the CPU's and the GPU's code. Tests override it, to run the latter on a CPU."""
    return device.type == "cpu"


def trim_heap() -> None:
    """Make glibc release the memory that was freed so far, and retain what is freed next.

    By default, it would release each layer's tensors, and the next layer would incur page faults.
    """
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        _GLIBC.mallopt(M_TOP_PAD, 64 << 20)  # a thread's heap grows by this much, and so keeps a spare one
        _GLIBC.malloc_trim(0)  # passes differ in size, so the heap would fragment


@contextmanager
def retain_heap() -> Iterator[None]:
    """For tuning, whose steps each free gigabytes. Their page faults would take a quarter of the time."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_MAX, 0)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        if _GLIBC:
            _GLIBC.mallopt(M_MMAP_MAX, DEFAULT_MMAP_MAX)
        trim_heap()
