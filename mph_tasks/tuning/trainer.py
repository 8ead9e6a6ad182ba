"""Adapts transformers' `Trainer` to steps that take several forward passes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
import transformers

from mph_tasks.models.scoring.compute_mode import create_fastest_mode
from mph_tasks.tuning.memory import is_memory_constrained
from mph_tasks.tuning.passes import ForwardPass


class MultiPassTrainer(transformers.Trainer):
    """A batch is `{"passes": [...]}`. A step accumulates the gradients of its passes."""

    _current_pass: ForwardPass

    def training_step(
        self, model: Any, inputs: dict[str, list[ForwardPass]], *_: Any, **__: Any
    ) -> torch.Tensor:
        losses = []
        for forward_pass in inputs["passes"]:
            self._current_pass = forward_pass
            # All processes must synchronize gradients equally often, however many passes each one has.
            is_last = forward_pass is inputs["passes"][-1]
            with nullcontext() if is_last else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, inputs))
        return torch.stack(losses).sum()

    def compute_loss(self, model: Any, *_: Any, **__: Any) -> torch.Tensor:
        with self._use_pass_kernels():
            return self._current_pass.compute_loss(self.model, model)

    def configure_activation_checkpointing(self, enabled: bool | None) -> None:
        """Recompute activations instead of storing them. If `enabled` is None, decide by the GPU's memory."""
        if enabled is None:
            enabled = self.args.device.type == "cuda" and is_memory_constrained(self.model, self.args.device)
        if enabled and self.model.supports_gradient_checkpointing:
            options = {"use_reentrant": False, "context_fn": self._create_checkpoint_contexts}
            self.model.activation_checkpointing_enable(options)

    def _create_checkpoint_contexts(
        self,
    ) -> tuple[AbstractContextManager[None], AbstractContextManager[None]]:
        """Return the contexts of a layer's forward pass and of its recomputation.

        Only the former runs inside `compute_loss`, and both must use the same kernels.
        """
        return nullcontext(), self._use_pass_kernels()

    @contextmanager
    def _use_pass_kernels(self) -> Iterator[None]:
        """Use the pass's attention and, on a CPU, the scorer's fast matmul and no emulated half dtype."""
        with create_fastest_mode(self.model), self._current_pass.use_attention(self.model):
            yield
