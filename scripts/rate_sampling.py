"""Measures a CPU's matmul rate while a model runs. On a shared machine, it can halve within a minute."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

SAMPLE_INTERVAL_SECONDS = 1.0  # of other work in a thread, between two of its samples
ROW_COUNT = 512
MATRIX_SIZE = 2048


class RateSampler:
    """Times a matmul with pre-packed weights after some of the model's layers, in the layer's thread."""

    def __init__(self, dtype: torch.dtype) -> None:
        self._input = torch.randn(ROW_COUNT, MATRIX_SIZE, dtype=dtype)
        weight = torch.randn(MATRIX_SIZE, MATRIX_SIZE, dtype=dtype)
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, ROW_COUNT)
        self._thread_count = torch.get_num_threads()
        self._last_times_by_thread: dict[int, float] = defaultdict(lambda: -SAMPLE_INTERVAL_SECONDS)
        self._durations: list[float] = []  # scaled to all threads

    @property
    def overhead_seconds(self) -> float:
        """The wall time that sampling added."""
        return sum(self._durations)

    @property
    def flops_per_second(self) -> float:
        """The mean rate of all threads together."""
        return 2 * ROW_COUNT * MATRIX_SIZE**2 * len(self._durations) / self.overhead_seconds

    @contextmanager
    def attach_to(self, model: Any) -> Iterator[None]:
        with ExitStack() as stack:
            for name, module in model.named_modules():
                if name.rpartition(".")[2].isdigit():  # an element of the list of layers
                    stack.enter_context(module.register_forward_hook(self._take_sample))
            yield

    def _take_sample(self, *_: Any) -> None:
        start_time = time.perf_counter()
        if start_time - self._last_times_by_thread[threading.get_ident()] >= SAMPLE_INTERVAL_SECONDS:
            torch.ops.mkldnn._linear_pointwise(self._input, self._weight, None, "none", [], "")
            end_time = self._last_times_by_thread[threading.get_ident()] = time.perf_counter()
            self._durations.append((end_time - start_time) * torch.get_num_threads() / self._thread_count)
