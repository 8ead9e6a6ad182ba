"""Tokenizes text for every backend as lm-eval's `hf` model does.

lm-eval's own models differ: they start a prompt with zero, one or two BOS tokens.
"""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache, cached_property
from typing import Any, override

import numpy as np
from lm_eval.utils import RemoteTokenizer
from transformers import PreTrainedTokenizerBase
from transformers.utils.chat_template_utils import render_jinja_template

from mph_tasks.core.prompt import ChatMessage
from mph_tasks.errors import MphError
from mph_tasks.models.declarations import TokenizerOptions
from mph_tasks.models.scoring.requests import Request
from mph_tasks.models.word_cache import WordCache
from mph_tasks.utils.introspection import get_class_names

FIXED_DATE = date(2025, 1, 1)  # replaces the current date in chat templates, so that prompts are reproducible
STRFTIME_NOW_CALL = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
TEMPLATE_TOKEN = re.compile(r"<\|[^\s<>|'\"]+\|>")
MAX_CACHED_LINES = 4096


class Tokenizer:
    """Encodes through the lm-eval model. This base class serves tokenizers without a template: tiktoken's."""

    def __init__(self, lm: Any, tokenizer: Any, options: TokenizerOptions, model_config: Any) -> None:
        self.model_config = model_config
        self._lm = lm
        self._tokenizer = tokenizer
        self._options = options
        self._ids_by_line: dict[str, Sequence[int]] = {}

    @cached_property
    def special_tokens(self) -> tuple[str, ...]:
        """The strings that would be encoded as control tokens instead of as text."""
        return tuple(sorted(getattr(self._tokenizer, "special_tokens_set", ())))

    @property
    def has_template(self) -> bool:
        return False

    def render_chat(self, messages: list[ChatMessage], *, is_prefilled: bool) -> str:
        """Apply the chat template. Leave the last message open if `is_prefilled`, or else start a reply."""
        raise NotImplementedError

    def encode_text(self, text: str) -> Sequence[int]:
        """Encode `text` without adding special tokens."""
        return self._lm.tok_encode(text, add_special_tokens=False)

    def encode_prompt(self, text: str) -> Sequence[int]:
        """Encode `text` with a BOS token, if the model uses one and `text` does not start with it."""
        return self._lm.tok_encode(text)

    def encode_request(self, context: str, continuations: Sequence[str]) -> Request:
        """Match lm-eval's tokens, but encode `context` once: only its last line affects a continuation."""
        stripped_context = context.rstrip()
        trailing_space = context[len(stripped_context) :]
        texts = [trailing_space + continuation for continuation in continuations]
        context_ids = self.encode_prompt(stripped_context) if stripped_context else [self._lm.prefix_token_id]
        if self._lm.backend == "seq2seq" or not stripped_context:
            continuation_ids = [self.encode_text(text) for text in texts]
        else:
            last_line = stripped_context.rpartition("\n")[2]
            line_ids = self._encode_line(last_line)
            if context_ids[-1] == self._lm.eot_token_id and line_ids[-1] != self._lm.eot_token_id:
                context_ids = context_ids[:-1]  # the tokenizer appends EOS to every text
            continuation_ids = [self._encode_continuation(last_line, line_ids, text) for text in texts]
        for continuation, token_ids in zip(continuations, continuation_ids, strict=True):
            if not token_ids:
                raise MphError(f"The continuation {continuation!r} has no tokens. Start it with a space.")
        return Request(np.array(context_ids, np.int32), tuple(map(tuple, continuation_ids)))

    def _encode_continuation(self, line: str, line_ids: Sequence[int], text: str) -> Sequence[int]:
        """If a token spans the boundary after `line`, encode `text` alone, so that all of it is scored."""
        joined_ids = self._encode_line(line + text)
        if joined_ids[: len(line_ids)] == line_ids:
            return joined_ids[len(line_ids) :]
        return self.encode_text(text)

    def _encode_line(self, line: str) -> Sequence[int]:
        """Like `encode_text`, but cached, since many prompts have the same last line and candidates.

        An `lru_cache` of a method would form a reference cycle, which delays freeing the model.
        """
        if line not in self._ids_by_line:
            if len(self._ids_by_line) >= MAX_CACHED_LINES:
                self._ids_by_line.clear()
            self._ids_by_line[line] = self.encode_text(line)
        return self._ids_by_line[line]


class TransformersTokenizer(Tokenizer):
    @cached_property
    @override
    def special_tokens(self) -> tuple[str, ...]:
        return tuple(
            token.content
            for token in self._tokenizer.added_tokens_decoder.values()
            if token.special or token.content.startswith(("<", "["))
        )

    @property
    @override
    def has_template(self) -> bool:
        return bool(self._options.chat_template or self._tokenizer.chat_template)

    @override
    def render_chat(self, messages: list[ChatMessage], *, is_prefilled: bool) -> str:
        """`lm.apply_chat_template` would drop a rejected system message, and cannot fix the date."""
        template = self._tokenizer.get_chat_template(self._options.chat_template)
        arguments: dict[str, Any] = {"chat_template": _freeze_date(template)}
        if self._options.enable_thinking is not None:
            arguments["enable_thinking"] = self._options.enable_thinking
        arguments.update(self._options.chat_template_args)
        return self._tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            continue_final_message=is_prefilled,
            add_generation_prompt=not is_prefilled,
            **arguments,
        )

    @override
    def encode_text(self, text: str) -> Sequence[int]:
        return self._word_cache.encode_text(text, add_special_tokens=False)

    @override
    def encode_prompt(self, text: str) -> Sequence[int]:
        return self._word_cache.encode_text(text, add_special_tokens=self._needs_bos(text))

    @cached_property
    def _word_cache(self) -> WordCache:
        return WordCache(self._tokenizer)

    def _needs_bos(self, text: str) -> bool:
        return self._options.allows_bos and not text.startswith(self._bos_text)

    @cached_property
    def _bos_text(self) -> str:
        return self._tokenizer.decode([self._lm.prefix_token_id])


class MistralTokenizer(TransformersTokenizer):
    """mistral-common's tokenizer. Its chat format is code, and it encodes a special token's text as text."""

    @cached_property
    @override
    def special_tokens(self) -> tuple[str, ...]:
        return tuple(self._tokenizer.all_special_tokens)

    @property
    @override
    def has_template(self) -> bool:
        return True

    @override
    def render_chat(self, messages: list[ChatMessage], *, is_prefilled: bool) -> str:
        token_ids = self._tokenizer.apply_chat_template(
            messages, continue_final_message=is_prefilled, return_dict=False
        )
        return self._tokenizer.decode(token_ids)

    @override
    def encode_text(self, text: str) -> Sequence[int]:
        token_ids: list[int] = []
        for index, segment in enumerate(self._special_token_pattern.split(text)):
            if index % 2 == 1:  # a special token
                token_ids.append(self._tokenizer.convert_tokens_to_ids(segment))
            else:
                token_ids += super().encode_text(segment)
        return token_ids

    @override
    def encode_prompt(self, text: str) -> Sequence[int]:
        return self.encode_text(self._bos_text + text if self._needs_bos(text) else text)

    @cached_property
    def _special_token_pattern(self) -> re.Pattern[str]:
        return re.compile(f"({'|'.join(map(re.escape, self.special_tokens))})")


class ServerTokenizer(Tokenizer):
    """The tokenizer endpoints of a vLLM server, which lm-eval uses whenever a server has them."""

    @cached_property
    @override
    def special_tokens(self) -> tuple[str, ...]:
        info = self._tokenizer.tokenizer_info
        tokens = [
            *(info.get("added_tokens_decoder") or {}).values(),
            *self._named_tokens.values(),
            *(info.get("additional_special_tokens") or ()),
            *(info.get("extra_special_tokens") or ()),
        ]
        texts = (token["content"] if isinstance(token, dict) else token for token in tokens)
        # Not every server lists the tokens that its template emits.
        template_tokens = TEMPLATE_TOKEN.findall(info.get("chat_template") or "")
        return (*(text for text in texts if text.startswith(("<", "["))), *template_tokens)

    @property
    @override
    def has_template(self) -> bool:
        return bool(self._tokenizer.tokenizer_info.get("chat_template"))

    @override
    def render_chat(self, messages: list[ChatMessage], *, is_prefilled: bool) -> str:
        (text,), _ = render_jinja_template(
            [messages],
            chat_template=_freeze_date(self._tokenizer.tokenizer_info["chat_template"]),
            continue_final_message=is_prefilled,
            add_generation_prompt=not is_prefilled,
            **self._named_tokens,
        )
        return text

    @override
    def encode_prompt(self, text: str) -> Sequence[int]:
        """Call the endpoint directly, because lm-eval's client never sets `add_special_tokens`."""
        bos_token = self._tokenizer.bos_token
        payload = {"prompt": text, "add_special_tokens": not bos_token or not text.startswith(bos_token)}
        url = f"{self._tokenizer.base_url}/tokenize"
        return self._tokenizer._request_with_retries("POST", url, json=payload).json()["tokens"]

    @property
    def _named_tokens(self) -> dict[str, str]:
        info = self._tokenizer.tokenizer_info
        return {
            name: text for name, text in info.items() if name.endswith("_token") and isinstance(text, str)
        }


def create_tokenizer(lm: Any, options: TokenizerOptions, model_config: Any) -> Tokenizer:
    tokenizer = getattr(lm.tokenizer, "transformers_tokenizer", lm.tokenizer)  # vllm wraps Mistral's
    tokenizer_class = Tokenizer
    if "MistralCommonBackend" in get_class_names(tokenizer):
        tokenizer_class = MistralTokenizer
    elif isinstance(tokenizer, PreTrainedTokenizerBase):
        tokenizer_class = TransformersTokenizer
    elif isinstance(tokenizer, RemoteTokenizer):
        tokenizer_class = ServerTokenizer
    return tokenizer_class(lm, tokenizer, options, model_config)


@cache
def _freeze_date(template: str) -> str:
    return STRFTIME_NOW_CALL.sub(lambda call: repr(FIXED_DATE.strftime(call[2])), template)
