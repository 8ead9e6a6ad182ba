"""Loads the masker's word lists from `word_lists.toml`."""

import tomllib
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def get_words(table: str, *keys: str) -> frozenset[str]:
    """Return the union of the lists `keys` in `table`."""
    return frozenset(word for key in keys for word in _LISTS[table][key].split())


def get_word_classes(table: str) -> dict[str, str]:
    """Map each word in `table` to the key of the first list that has it."""
    return {word: key for key, words in reversed(_LISTS[table].items()) for word in words.split()}


def create_pattern(table: str, key: str) -> str:
    """Return a case-insensitive regular expression for the words of one list, longest first."""
    words = sorted(get_words(table, key), key=lambda word: (-len(word), word))
    return f"(?i:{'|'.join(words)})"
