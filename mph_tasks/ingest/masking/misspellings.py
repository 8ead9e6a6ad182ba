"""Finds misspelt names."""

import re

from mph_tasks.ingest.masking.hits import Hit, HitKind
from mph_tasks.ingest.masking.name_index import NameIndex

MIN_MISSPELT_NAME_LENGTH = 6  # letters of the correct spelling
REPEATED_LETTER = re.compile(r"(.)\1{2,}")
HONORIFIC_SUFFIX = re.compile(r"(?:ji|bhai|san|chan|kun|sama)$")


class MisspellingMatcher:
    """Matches a name with a letter deleted, inserted, replaced, moved or repeated.

    It also matches one that is truncated, or has an honorific suffix.
    """

    def __init__(self, index: NameIndex) -> None:
        self._index = index
        keys = [key for key in index.primary_keys if len(key) >= MIN_MISSPELT_NAME_LENGTH]
        self._key_by_deletion = {deletion: key for key in keys for deletion in _list_deletions(key)}
        self._key_by_prefix = {
            key[:length]: key for key in keys for length in range(MIN_MISSPELT_NAME_LENGTH - 1, len(key))
        }

    def find_hits(self, word_key: str, start: int, end: int) -> list[Hit]:
        """Return at most one hit, with the span `start:end`, for a word that has `word_key`."""
        variants = [word_key, *_list_deletions(word_key)]
        if REPEATED_LETTER.search(word_key):
            variants += [REPEATED_LETTER.sub(r"\1", word_key), REPEATED_LETTER.sub(r"\1\1", word_key)]
        variants += [HONORIFIC_SUFFIX.sub("", word_key), self._key_by_prefix.get(word_key, word_key)]
        entries = self._index.entries
        for variant in variants:
            key = self._key_by_deletion.get(variant, variant)
            if (
                key in entries
                and len(key) >= MIN_MISSPELT_NAME_LENGTH
                and self._index.classify_key(key) is HitKind.NAME
            ):
                return [Hit(start, end, entries[key], HitKind.MISSPELT)]
        return []


def _list_deletions(word: str) -> list[str]:
    """Return each string that lacks one letter of `word`."""
    return [word[:index] + word[index + 1 :] for index in range(len(word))]
