"""Generators for a model whose tokenizer we have: batched, and within its context window."""

import math
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, override

import numpy as np
from lm_eval.api.instance import Instance

from mph_tasks.core.prompt import ChatPrompt
from mph_tasks.core.question import BEYOND_WINDOW
from mph_tasks.core.reply import CUT_OFF, FINISHED, Reply
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.chat_template import OPEN_REASONING_TAG, render_generation_prompt
from mph_tasks.models.generation.base import GenerationRequest, TextGenerator
from mph_tasks.models.generation.greedy import GreedyDecoder
from mph_tasks.models.generation.options import GenerationSettings
from mph_tasks.models.settings import format_settings
from mph_tasks.models.truncation import count_turns_to_drop

MIN_NEW_TOKENS = 32  # that a prompt must leave of the context window
# Replies that our decoder generates at once. Long ones get fewer slots, to bound the memory.
BATCH_SLOTS = 16
LONG_REPLY_BATCH_SLOTS = 4
LONG_REPLY_TOKENS = 512
PROMPTS_PER_CALL = 256  # of `generate_until`, whose replies can be cached only when it returns
CUT_OFF_FRACTION = 0.95  # of the token limit; encoding a reply again may give fewer tokens


class EncodedPrompt(NamedTuple):
    text: str
    tokens: np.ndarray
    is_joined: bool


class GenerationOutput(NamedTuple):
    prompt_index: int
    text: str
    token_count: int
    is_cut_off: bool


class LocalGenerator(TextGenerator):
    def __init__(self, backend: Backend, settings: GenerationSettings, *, use_chat_template: bool) -> None:
        super().__init__(backend, settings)
        self._use_chat_template = use_chat_template
        self._stop = None if use_chat_template else "\n"  # a base model would continue the chat

    @override
    def truncate_prompt(self, request: GenerationRequest) -> tuple[ChatPrompt, int]:
        render_prompt = cache(request.render_prompt)

        def fits_window(dropped_turns: int) -> bool:
            return self._fits_window(self._encode_prompt(render_prompt(dropped_turns)))

        dropped_turns = count_turns_to_drop(fits_window, request.max_dropped_turns)
        return render_prompt(dropped_turns), dropped_turns

    @override
    def get_applied_settings(self) -> Sequence[str]:
        return format_settings(self.settings.to_dict())

    @override
    def _get_key_fields(self, prompt: ChatPrompt) -> list[Any]:
        return [self._render_text(prompt)[0], (*self.settings.token_limits, self.backend.context_window)]

    @override
    def _generate_uncached(self, prompts: Sequence[ChatPrompt]) -> Generator[tuple[int, Reply]]:
        encoded = list(map(self._encode_prompt, prompts))
        pending_indices = []
        for index, prompt in enumerate(encoded):
            if self._fits_window(prompt):
                pending_indices.append(index)
            else:
                yield index, Reply("", BEYOND_WINDOW)
        cut_off_replies: dict[int, Reply] = {}
        for token_limit in self.settings.token_limits:
            indices_by_limit = defaultdict(list)
            for index in pending_indices:
                indices_by_limit[self._clamp_limit(encoded[index], token_limit)].append(index)
            pending_indices = []
            for max_new_tokens, indices in indices_by_limit.items():
                batch = [encoded[index] for index in indices]
                for position, reply in self._generate_timed_replies(batch, max_new_tokens):
                    index = indices[position]
                    if index in cut_off_replies:
                        reply = reply.add_usage(cut_off_replies[index])
                    highest_limit = self._clamp_limit(encoded[index], self.settings.token_limits[-1])
                    if reply.needs_more_tokens and highest_limit > max_new_tokens:
                        pending_indices.append(index)
                        cut_off_replies[index] = reply
                    else:
                        yield index, reply

    def _clamp_limit(self, prompt: EncodedPrompt, token_limit: int) -> int:
        """Near the window's end, round down to a power of two, so that prompts can share a batch."""
        available = self.backend.context_window - len(prompt.tokens)
        return token_limit if available >= token_limit else 2 ** int(math.log2(available))

    def _generate_timed_replies(
        self, prompts: Sequence[EncodedPrompt], max_new_tokens: int
    ) -> Iterator[tuple[int, Reply]]:
        start_time = time.monotonic()
        for output in self._decode_prompts(prompts, max_new_tokens):
            end_time = time.monotonic()
            reply = _build_reply(prompts[output.prompt_index], output, end_time - start_time)
            yield output.prompt_index, reply
            start_time = end_time

    @abstractmethod
    def _decode_prompts(
        self, prompts: Sequence[EncodedPrompt], max_new_tokens: int
    ) -> Iterator[GenerationOutput]:
        """Yield each prompt's continuation, in order of completion."""

    def _render_text(self, prompt: ChatPrompt) -> tuple[str, bool]:
        """Return the model's input, and whether its chat template required messages to be joined."""
        if self._use_chat_template:
            return render_generation_prompt(self.backend.tokenizer, prompt.chat_messages)
        return prompt.text, False

    def _encode_prompt(self, prompt: ChatPrompt) -> EncodedPrompt:
        text, is_joined = self._render_text(prompt)
        return EncodedPrompt(text, np.array(self.backend.tokenizer.encode_prompt(text), np.int32), is_joined)

    def _fits_window(self, prompt: EncodedPrompt) -> bool:
        return len(prompt.tokens) + MIN_NEW_TOKENS <= self.backend.context_window


def _build_reply(prompt: EncodedPrompt, output: GenerationOutput, seconds: float) -> Reply:
    """A reasoning tag that the chat template opened counts as the start of the reply."""
    match = OPEN_REASONING_TAG.search(prompt.text)
    open_tag = match[0] if match else ""
    finish_reason = CUT_OFF if output.is_cut_off else FINISHED
    return Reply(
        open_tag + output.text,
        finish_reason,
        len(prompt.tokens),
        output.token_count,
        seconds,
        prompt.is_joined,
    )


class GreedyGenerator(LocalGenerator):
    """Our own greedy decoder, for a plain `HFLM`."""

    @override
    def _decode_prompts(
        self, prompts: Sequence[EncodedPrompt], max_new_tokens: int
    ) -> Iterator[GenerationOutput]:
        decoder = GreedyDecoder(self.backend, self._stop, keep_reasoning_tags=True)
        contexts = [prompt.tokens for prompt in prompts]
        batch_slots = LONG_REPLY_BATCH_SLOTS if max_new_tokens > LONG_REPLY_TOKENS else BATCH_SLOTS
        for index, token_ids in decoder.generate_tokens(contexts, max_new_tokens, batch_slots):
            is_cut_off = not decoder.is_finished(token_ids)
            yield GenerationOutput(index, decoder.decode_text(token_ids), len(token_ids), is_cut_off)


class HarnessGenerator(LocalGenerator):
    """The model's own `generate_until`. That gives no finish reason, so it is inferred from the length."""

    @override
    def _decode_prompts(
        self, prompts: Sequence[EncodedPrompt], max_new_tokens: int
    ) -> Iterator[GenerationOutput]:
        lm = self.backend.lm
        gen_kwargs = {
            "until": [self._stop] if self._stop else [],
            "max_gen_toks": max_new_tokens,
            "do_sample": bool(self.settings.parameters.get("temperature")),
            **self.settings.parameters,
        }
        for start in range(0, len(prompts), PROMPTS_PER_CALL):
            requests = [
                Instance("generate_until", {}, (prompt.text, dict(gen_kwargs)), 0)
                for prompt in prompts[start : start + PROMPTS_PER_CALL]
            ]
            with self.backend.call_lm("Generation failed"):
                texts = lm.generate_until(requests, disable_tqdm=True)
            for index, text in enumerate(texts, start):
                token_count = len(self.backend.tokenizer.encode_text(text))
                yield GenerationOutput(
                    index, text, token_count, token_count >= CUT_OFF_FRACTION * max_new_tokens
                )
