"""A generated reply, with its finish reason and its token usage."""

import re
from typing import Any, NamedTuple, Self

# Finish reasons. A fourth is BEYOND_WINDOW: the prompt did not fit the context window.
FINISHED = "finished"
CUT_OFF = "cut_off"
REFUSED = "refused"
REPETITION_SUFFIX_LENGTH = 40  # characters

_REASONING_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
# gpt-oss separates its channels with special tokens, which a server may or may not strip.
_FINAL_CHANNEL = r"assistantfinal|<\|channel\|>final(?:\s*<\|constrain\|>\w+)?<\|message\|>"
_REASONING_BLOCK = re.compile(rf"<({_REASONING_TAG})>(?:(?!<\1>).)*?</\1>", re.S)
# A chat template may have opened the block, so that the reply has only its end.
_CLOSED_REASONING = re.compile(rf"\A.*(?:</{_REASONING_TAG}>|\[/THINK\]|{_FINAL_CHANNEL})", re.S)
_OPEN_REASONING = re.compile(rf"(?:<{_REASONING_TAG}>|\[THINK\]|<\|channel\|>analysis).*", re.S)
_SPECIAL_TOKEN = re.compile(r"<\|\w+\|>")


class Reply(NamedTuple):
    text: str
    finish_reason: str = FINISHED
    tokens_in: int | None = None  # None if the server does not report it
    tokens_out: int | None = None  # including reasoning tokens
    seconds: float = 0
    joined: bool = False  # consecutive messages of one role were merged, because the model requires it
    max_new_tokens: int = 0
    parameters: tuple[str, ...] = ()  # `name=value`, as sent to an endpoint

    def serialize(self) -> tuple[Any, ...]:
        """Return its cache entry. Users' caches hold paid replies, so fields can only be appended."""
        return (
            self.text,
            self.finish_reason,
            self.tokens_in,
            self.tokens_out,
            self.seconds,
            self.joined,
            self.max_new_tokens,
            *self.parameters,
        )

    @classmethod
    def deserialize(cls, entry: tuple[Any, ...]) -> Self:
        text, finish_reason, tokens_in, tokens_out, seconds, joined, max_new_tokens, *parameters = entry
        return cls(
            text=text,
            finish_reason=finish_reason,
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            seconds=seconds,
            joined=joined,
            max_new_tokens=max_new_tokens,
            parameters=tuple(parameters),
        )

    @property
    def needs_more_tokens(self) -> bool:
        """Whether it was cut off, other than in a repetition loop, which a higher limit would not end."""
        suffix = self.text[-REPETITION_SUFFIX_LENGTH:]
        is_repeating = len(self.text) > REPETITION_SUFFIX_LENGTH and self.text.count(suffix) > 2
        return self.finish_reason == CUT_OFF and not is_repeating

    def add_usage(self, other: Reply) -> Self:
        """Return this reply, with the tokens and seconds of another request for the same item added."""
        return self._replace(
            tokens_in=_add_counts(self.tokens_in, other.tokens_in),
            tokens_out=_add_counts(self.tokens_out, other.tokens_out),
            seconds=self.seconds + other.seconds,
        )


def _add_counts(first: int | None, second: int | None) -> int | None:
    return first if second is None else (first or 0) + second


def strip_reasoning(text: str) -> str:
    """Return `text` without its reasoning and its special tokens."""
    text = _REASONING_BLOCK.sub("\n", text)
    return _SPECIAL_TOKEN.sub("", _OPEN_REASONING.sub("", _CLOSED_REASONING.sub("", text)))
