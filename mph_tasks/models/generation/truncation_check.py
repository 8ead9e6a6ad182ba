"""Detects a server that truncates a long prompt without an error, as Ollama does.

Without the server's tokenizer, a token count alone cannot prove truncation. So a suspect prompt is sent again
with padding at its start: if the server reports the same count, it discards that start.
"""

import re
from collections.abc import Sequence

from mph_tasks.core.prompt import ChatMessage
from mph_tasks.core.reply import Reply
from mph_tasks.models.backends.api.errors import ApiError
from mph_tasks.models.generation.client import ChatClient
from mph_tasks.models.generation.options import PROBE_TOKEN_LIMIT

PADDING = "1 2 3 4 5 6 7 8\n"
MIN_TRUNCATED_COUNT = 250  # half of the smallest context window in use
BYTES_PER_MESSAGE = 16  # what a chat template's tokens are equivalent to
# Tokenizers split text at least this finely, with few exceptions.
PRETOKEN = re.compile(r"\w+|[^\w\s]+")
MIN_TOKENS_PER_PRETOKEN = 0.9
NEAR_WINDOW_FRACTION = 0.8  # of the largest prompt that was not truncated


def measure_prompt(messages: Sequence[ChatMessage]) -> int:
    """Return a size in bytes that orders prompts about as their token counts do."""
    return sum(len(message["content"].encode()) + BYTES_PER_MESSAGE for message in messages)


class TruncationCheck:
    """Check the longest prompt first. If that is not truncated, few others need a probe."""

    def __init__(self, client: ChatClient) -> None:
        self._client = client
        # The extremes among the prompts that were not truncated.
        self._max_intact_size = 0
        self._max_intact_count = 0
        self._min_intact_ratio = MIN_TOKENS_PER_PRETOKEN
        self._min_truncated_size: int | None = None
        self._has_constant_counts = False

    def is_truncated(self, messages: list[ChatMessage], reply: Reply) -> bool:
        if not (token_count := reply.tokens_in) or self._has_constant_counts:
            return False
        size = measure_prompt(messages)
        ratio = token_count / max(sum(len(PRETOKEN.findall(message["content"])) for message in messages), 1)
        is_implausible = ratio < self._min_intact_ratio
        if self._min_truncated_size is None:
            is_largest = size > self._max_intact_size or token_count > self._max_intact_count
            needs_probe = is_implausible or (is_largest and token_count >= MIN_TRUNCATED_COUNT)
        elif is_implausible and size >= self._min_truncated_size:
            return True
        else:  # the window is near, and sizes only approximate token counts
            needs_probe = (
                is_implausible
                or token_count > NEAR_WINDOW_FRACTION * self._max_intact_count
                or size > NEAR_WINDOW_FRACTION * self._max_intact_size
            )
        if not needs_probe:
            return False

        if self._count_tokens(_pad_messages(messages)) != token_count:
            self._max_intact_size = max(self._max_intact_size, size)
            self._max_intact_count = max(self._max_intact_count, token_count)
            self._min_intact_ratio = min(self._min_intact_ratio, ratio)
            return False
        # Some proxies and mocks report one count for every prompt.
        if (
            self._min_truncated_size is None
            and self._count_tokens([{"role": "user", "content": PADDING}]) == token_count
        ):
            self._has_constant_counts = True
            return False
        self._min_truncated_size = min(self._min_truncated_size or size, size)
        return True

    def _count_tokens(self, messages: list[ChatMessage]) -> int | None:
        """Return None if the server rejects the request. One that rejects a long prompt truncates none."""
        try:
            return self._client.request_reply(messages, PROBE_TOKEN_LIMIT).tokens_in
        except ApiError as error:
            if error.is_transient:
                raise
            return None


def _pad_messages(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Pad the first message that a server would drop, which is never the system message."""
    index = next(index for index, message in enumerate(messages) if message["role"] != "system")
    padded = messages[index] | {"content": PADDING + messages[index]["content"]}
    return [*messages[:index], padded, *messages[index + 1 :]]
