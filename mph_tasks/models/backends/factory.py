"""Selects the backend for a --backend name or an lm-eval model."""

from collections.abc import Iterable, Sequence
from typing import Any

from mph_tasks.core.scores import Score
from mph_tasks.errors import MphError
from mph_tasks.models.backends.base import BACKEND_ADVICE, Backend
from mph_tasks.models.backends.chat import (
    AnthropicBackend,
    AzureBackend,
    ChatBackend,
    LiteLlmBackend,
    OpenAiBackend,
)
from mph_tasks.models.backends.completions import CompletionsBackend
from mph_tasks.models.backends.generic import GenericBackend
from mph_tasks.models.backends.huggingface import CustomHuggingFaceBackend, HuggingFaceBackend
from mph_tasks.models.backends.sglang import SGLangBackend
from mph_tasks.models.backends.vllm import VllmBackend

# If two declare the same lm-eval class, the first that supports the model serves it.
BACKEND_CLASSES: tuple[type[Backend], ...] = (
    HuggingFaceBackend,
    CustomHuggingFaceBackend,
    VllmBackend,
    SGLangBackend,
    CompletionsBackend,
    ChatBackend,
    OpenAiBackend,
    AzureBackend,
    AnthropicBackend,
    LiteLlmBackend,
)


def get_backend_class(cli_name: str) -> type[Backend]:
    """Return the backend that declares `cli_name`, or else `GenericBackend`."""
    for backend_class in BACKEND_CLASSES:
        if cli_name in backend_class.cli_names:
            return backend_class
    return GenericBackend


def select_backend_class(lm: Any) -> type[Backend]:
    """Return the backend that declares the most specific class of `lm`, or else `GenericBackend`."""
    for lm_class in type(lm).__mro__:
        for backend_class in BACKEND_CLASSES:
            if lm_class.__name__ in backend_class.lm_class_names and backend_class.supports_model(lm):
                return backend_class
    return GenericBackend


def create_backend(lm: Any) -> Backend:
    from lm_eval.api.model import CachingLM, TemplateLM

    if isinstance(lm, CachingLM):
        lm = lm.lm
    backend_class = select_backend_class(lm)
    has_tokenizer = isinstance(lm, TemplateLM) and lm.tokenizer is not None
    if backend_class.gives_scores and not has_tokenizer:
        raise MphError(f"{type(lm).__name__} cannot count tokens, which CPPL divides by. {BACKEND_ADVICE}")
    return backend_class(lm)


def score(lm: Any, pairs: Iterable[tuple[str, Sequence[str]]]) -> list[list[Score]]:
    """For each `(context, continuations)`, return each continuation's `.logprob`, `.tokens` and `.cppl`."""
    backend = create_backend(lm)
    requests = [backend.encode_request(context, continuations) for context, continuations in pairs]
    for index, request in enumerate(requests):
        if (token_count := backend.count_tokens(request)) > backend.context_window:
            raise MphError(
                f"pairs[{index}] has {token_count} tokens; the context window has {backend.context_window}."
            )
    with backend.create_progress_bar("Scoring", len(requests)) as progress:
        return [result.scores for result in backend.score_requests(requests, progress)]
