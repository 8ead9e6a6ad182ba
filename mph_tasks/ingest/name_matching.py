"""Finds and replaces exact names in texts, without dictionaries, so the results are stable."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from pathlib import Path

import regex

from mph_tasks.core.tags import TAG_PATTERN

Span = tuple[int, int, str]  # start, end, and a replacement or label

# Nicknames that are used as ordinary words far more often than as names.
ORDINARY_WORDS = frozenset(Path(__file__).with_name("ordinary_words.txt").read_text().split())
# These scripts put no space after a name, so each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
SPACED = rf"[\w--[{UNSPACED}]]"
_WORD_CHARACTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}\p{{Variation_Selector}}]]"
_WORD = regex.compile(rf"(?V1)[{_WORD_CHARACTER}--\p{{M}}]{_WORD_CHARACTER}*|[{UNSPACED}]")
_WORD_CONTINUATION = regex.compile(rf"(?V1)(?<![{UNSPACED}]){_WORD_CHARACTER}")
_CHARACTER_VARIANTS = str.maketrans("\u0130\u0131\u2019", "ii'")


class NameMatcher:
    """Finds any of many names, in time that depends only on the text.

    A name matches in any case, wherever no letter or digit is adjacent to it, as in `~name/` or `name's`.
    """

    def __init__(self, replacements: Mapping[str, str]) -> None:
        """`replacements` is keyed by name."""
        self._replacements: dict[str, str] = {}
        layouts: dict[str, set[tuple[int, int]]] = {}
        for name, replacement in replacements.items():
            if word := _WORD.search(name):
                self._replacements.setdefault(fold_case(name), replacement)
                layouts.setdefault(fold_case(word[0]), set()).add((len(name), word.start()))
        # Each layout is a name's length and the offset of its first word. The longest name comes first.
        self.layouts_by_first_word = {word: sorted(layouts[word], reverse=True) for word in layouts}

    def match_name(self, text: str, first_word: regex.Match[str]) -> Span | None:
        """Return the span and replacement of the longest name that has `first_word`, a match in `text`."""
        for length, word_offset in self.layouts_by_first_word.get(fold_case(first_word[0]), ()):
            start = first_word.start() - word_offset
            end = start + length
            name = fold_case(text[start:end])
            is_in_bounds = start >= 0 and end <= len(text)
            if is_in_bounds and name in self._replacements and not _WORD_CONTINUATION.match(text, end):
                return start, end, self._replacements[name]
        return None

    def find_prefixed_names(self, text: str, prefix: str) -> Iterator[Span]:
        """Yield the names that start with `prefix`. This is faster than `find_names`."""
        start = text.find(prefix)
        while start >= 0:
            word = _WORD.search(text, start, start + 100)
            if word and (span := self.match_name(text, word)) and span[0] == start:
                yield span
            start = text.find(prefix, start + 1)


def fold_case(text: str) -> str:
    """Return `text` in lower case, with the same length. The Turkish i's and the apostrophes are unified."""
    return (text if text.isascii() else text.translate(_CHARACTER_VARIANTS)).lower()


def split_words(text: str) -> list[str]:
    return _WORD.findall(fold_case(text))


def find_word_spans(text: str) -> list[Span]:
    return [(*word.span(), word[0]) for word in _WORD.finditer(text)]


def find_names(text: str, *matchers: NameMatcher) -> Iterator[Span]:
    """The longest name has precedence, and then the earliest of `matchers`. A tag is not a name."""
    words = split_words(text)
    first_words = {word for matcher in matchers for word in matcher.layouts_by_first_word.keys() & words}
    if not first_words:
        return
    previous_end = 0
    for word in compress(_WORD.finditer(text), map(first_words.__contains__, words)):
        if word.start() < previous_end or (word.start() > 0 and TAG_PATTERN.match(text, word.start() - 1)):
            continue
        if spans := [span for matcher in matchers if (span := matcher.match_name(text, word))]:
            start, end, replacement = max(spans, key=lambda span: span[1] - span[0])
            start, end = include_brackets(text, start, end, previous_end)
            yield start, end, replacement
            previous_end = end


def include_brackets(text: str, start: int, end: int, min_start: int) -> tuple[int, int]:
    """Extend a name's span over enclosing square brackets, so that `[name]` does not become `[[TAG]]`."""
    if start > min_start and text[start - 1] + text[end : end + 1] == "[]":
        return start - 1, end + 1
    return start, end


def replace_spans(text: str, spans: Iterable[Span]) -> str:
    """`spans` must be ordered and disjoint."""
    parts = []
    previous_end = 0
    for start, end, replacement in spans:
        parts += [text[previous_end:start], replacement]
        previous_end = end
    return "".join(parts) + text[previous_end:]


def replace_names(text: str, *matchers: NameMatcher) -> str:
    return replace_spans(text, find_names(text, *matchers))


def list_spellings(nickname: str) -> list[str]:
    """Return `nickname` and any base form, case-folded: people type `sam` for `sam_` and `sam|away`."""
    full_form = fold_case(nickname.strip("<>"))
    base_form = full_form.partition("|")[0].strip("_-^`[]")
    return [full_form, base_form] if len(base_form) > 2 and base_form not in ORDINARY_WORDS else [full_form]
