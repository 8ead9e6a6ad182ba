"""Escapes a chat's texts, so that none is read as a section tag or as a model's special token."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from mph_tasks.core.conversation import MAX_CACHED_TURNS, Turn
from mph_tasks.core.tags import TAG_PATTERN

SECTION_NAMES = ("CONVERSATION", "INTERACTION", "SUMMARY", "DESCRIPTION", "WRITES", "ANSWER")
SECTION_TAG_PATTERN = re.compile(r"\[/?[^\W\d_a-z]{2,}\]")  # finds a user's own section tags in a template


class Escaper:
    def __init__(self, tokens: frozenset[str]) -> None:
        first_characters = re.escape("".join({token[0] for token in tokens}))
        alternatives = "|".join(map(re.escape, tokens))
        self._pattern = re.compile(f"(?=[{first_characters}])(?={alternatives}).", re.DOTALL)
        # The items of a stretch share most of their turns.
        self.escape_turn = lru_cache(MAX_CACHED_TURNS)(self._escape_turn)

    def escape_markup(self, text: str) -> str:
        """Insert a space after the first character of each of `tokens` in `text`."""
        return self._pattern.sub(r"\g<0> ", text)

    def escape_line(self, text: str) -> str:
        """Like `escape_markup`, but also collapse whitespace, so that the result is one line."""
        return self.escape_markup(" ".join(text.split()))

    def _escape_turn(self, turn: Turn) -> Turn:
        """Return `turn` as templates get it: on one line, and without its reply link."""
        return Turn(turn.speaker, turn.addressee, turn.inferred, self.escape_line(turn.text))


@cache
def get_escaper(
    template_source: str, speaker_tags: tuple[str, ...], special_tokens: tuple[str, ...]
) -> Escaper:
    """Templates with the same section tags share an escaper, and so its cache."""
    tokens = {f"[{slash}{name}]" for name in SECTION_NAMES for slash in ("", "/")}
    tokens |= {*SECTION_TAG_PATTERN.findall(template_source), *special_tokens}
    return _create_escaper(
        frozenset(
            token
            for token in tokens - {*speaker_tags}
            if len(token.strip()) > 1 and not TAG_PATTERN.fullmatch(token)
        )
    )


@cache
def get_token_escaper(special_tokens: tuple[str, ...]) -> Callable[[str], str]:
    """Return a function that escapes only `special_tokens`, for a prompt that has none of our tags."""
    tokens = frozenset(token for token in special_tokens if len(token.strip()) > 1)
    return Escaper(tokens).escape_markup if tokens else str


_create_escaper = cache(Escaper)
