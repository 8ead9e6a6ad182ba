"""Completes prefilled prompts with a local model. Each result is cached as it arrives, so a run resumes."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mph_tasks.core.prompt import Prompt
from mph_tasks.errors import MphError
from mph_tasks.models.backends.huggingface import HuggingFaceBackend
from mph_tasks.models.cache import ResultCache, compute_key, open_table
from mph_tasks.models.chat_template import should_use_chat_template
from mph_tasks.models.generation.greedy import GreedyDecoder
from mph_tasks.models.scoring import generation
from mph_tasks.models.truncation import truncate_prompt


class CompletionRequest(NamedTuple):
    # Takes the tokenizer's special tokens, and the number of oldest turns to drop.
    render_prompt: Callable[[tuple[str, ...], int], Prompt]
    max_dropped_turns: int


class CompletionOutput(NamedTuple):
    text: str
    is_cut_off: bool


class CompletionGenerator:
    def __init__(
        self, lm: Any, use_chat_template: bool | None, max_new_tokens: int, batch_slots: int
    ) -> None:
        self.backend = HuggingFaceBackend(lm)
        self.use_chat_template = should_use_chat_template(self.backend.tokenizer, use_chat_template)
        self.truncated_count = 0  # the number of prompts that were truncated
        self._max_new_tokens = max_new_tokens
        self._batch_slots = batch_slots
        self._cache = ResultCache(self.backend.identity, open_table("texts", str(lm.pretrained), lm.rank))

    def generate_texts(
        self, title: str, requests: Sequence[CompletionRequest], stop: str
    ) -> list[CompletionOutput]:
        """Decode greedily until `stop` or an end token. `title` labels the progress bar."""
        decoder = GreedyDecoder(self.backend, stop)
        contexts = list(map(self._encode_context, requests))

        def generate_tokens(indices: list[int]) -> Generator[tuple[int, list[int]]]:
            uncached_contexts = [contexts[index] for index in indices]
            return decoder.generate_tokens(uncached_contexts, self._max_new_tokens, self._batch_slots)

        model_settings = generation.get_generation_settings(self.backend.lm.model)
        settings = (self._max_new_tokens, stop, sorted(decoder.end_token_ids), model_settings)
        keys = [compute_key(context, settings) for context in contexts]
        with self.backend.create_progress_bar(title, len(requests), "text") as progress:
            outputs = self._cache.get_or_compute(keys, generate_tokens, progress)
        return [
            CompletionOutput(decoder.decode_text(token_ids).rstrip(), not decoder.is_finished(token_ids))
            for token_ids in outputs
        ]

    def _encode_context(self, request: CompletionRequest) -> np.ndarray:
        backend = self.backend

        def render_context(dropped_turns: int) -> Prompt:
            return replace(request.render_prompt(backend.special_tokens, dropped_turns), continuations=())

        reserved_tokens = 0 if backend.lm.backend == "seq2seq" else self._max_new_tokens
        prompt = truncate_prompt(
            backend, render_context, self.use_chat_template, request.max_dropped_turns, reserved_tokens
        )
        if not prompt.fits or self._max_new_tokens >= backend.context_window:
            raise MphError(
                f"The context window of {backend.context_window} tokens cannot hold the instructions and "
                f"{self._max_new_tokens} new tokens. Lower --max-tokens or raise max_length= in --model-args."
            )
        if prompt.dropped_turns:
            self.truncated_count += 1
        return prompt.request.token_ids.context
