"""The backends of lm-eval's `HFLM` and its subclasses."""

from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, override

from mph_tasks.models.backends.base import Backend, ScoringRequest
from mph_tasks.models.backends.generic import GenericBackend
from mph_tasks.models.declarations import ModelDescription, TokenizerOptions
from mph_tasks.utils.overrides import override_attribute

if TYPE_CHECKING:
    from mph_tasks.models.scoring.requests import Request


class HuggingFaceBackend(Backend):
    """A plain `HFLM`, whose torch model our own scorer calls."""

    lm_class_names = ("HFLM",)
    cli_names = ("hf",)
    runs_in_process = True
    has_own_scorer = True
    window_margin = 0

    @classmethod
    @override
    def supports_model(cls, lm: Any) -> bool:
        from lm_eval.models.huggingface import HFLM

        return type(lm) is HFLM and lm.mixed_precision_dtype is None

    @classmethod
    @override
    def get_default_arguments(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        import torch

        accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        return {"device": accelerator.type if accelerator else "cpu"}

    @override
    def describe_model(self) -> ModelDescription:
        lm = self.lm
        return ModelDescription(
            name=lm.pretrained,
            adapter_paths=(lm.peft, lm.delta),
            config=lm._config,
            model=lm.model,
            revision=lm.revision,
            mixed_precision_dtype=lm.mixed_precision_dtype,
        )

    @override
    def get_tokenizer_options(self) -> TokenizerOptions:
        return TokenizerOptions(
            allows_bos=self.lm.add_bos_token is not False,
            enable_thinking=self.lm.enable_thinking,
            chat_template_args=self.lm.chat_template_args or {},
        )

    @override
    def select_strategy(self, longest_request: Request) -> str:
        from mph_tasks.models.strategy_selection import select_strategy

        return select_strategy(self.identity, longest_request, self._get_max_pass_tokens(longest_request))

    @override
    def _compute_logprobs(
        self, requests: Sequence[ScoringRequest], strategy: str, longest_request: Request
    ) -> Generator[tuple[int, list[float]]]:
        from mph_tasks.models.scoring import scorer

        token_ids = [request.token_ids for request in requests]
        return scorer.score_requests(
            self.lm.model, token_ids, strategy, self._get_max_pass_tokens(longest_request)
        )

    def _get_max_pass_tokens(self, longest_request: Request) -> int | None:
        """Return the tokens of lm-eval's largest batch. Its default batch size of 1 means no limit."""
        return None if self.lm.batch_size in (1, "auto") else self.lm.batch_size * longest_request.length


class CustomHuggingFaceBackend(GenericBackend):
    """A subclass of `HFLM`, or one with mixed precision. Our scorer would bypass its forward pass."""

    lm_class_names = ("HFLM",)

    @override
    def _call_loglikelihood(self, requests: Sequence[ScoringRequest]) -> list[float]:
        import torch

        # By default, it sums log-probabilities in the model's own dtype.
        with override_attribute(self.lm, "softmax_dtype", torch.float32):
            return super()._call_loglikelihood(requests)
