"""Finds many values in many texts, as whole words and ignoring case."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched, chain, pairwise

from mph_tasks.ingest.name_matching import fold_case

# Translating and splitting bytes is several times faster than a regular expression.
KEEP_ASCII_ALPHANUMERIC = bytes(code if code < 128 and chr(code).isalnum() else 32 for code in range(256))
ASCII_ALPHANUMERIC = re.compile(r"[a-z0-9]")
DIGIT_GROUP_END = re.compile(r"\d[.,]")
DIGIT_GROUP_START = re.compile(r"[.,]\d")
BATCH_SIZE = 20_000  # texts between two updates of the index


def find_texts(max_counts: Mapping[str, float], texts: Iterable[str]) -> dict[str, list[str]]:
    """Map each lower-case value in `max_counts` to the texts that contain it.

    A value that is in more texts than its maximum is omitted, and so is one that is in none.
    """
    texts_by_value: dict[str, list[str]] = {value: [] for value in max_counts}
    for batch in batched(texts, BATCH_SIZE, strict=False):
        if not texts_by_value:
            break
        for value, text in _iter_matches(texts_by_value, batch):
            texts_by_value[value].append(text)
        # Most matches are of a few ordinary words, so dropping those makes the later batches faster.
        texts_by_value = {
            value: matches for value, matches in texts_by_value.items() if len(matches) <= max_counts[value]
        }
    return {value: matches for value, matches in texts_by_value.items() if matches}


def _iter_matches(values: Iterable[str], texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each value with each text that contains it."""
    # A value is indexed by its only word, or by its last two words.
    values_by_key: dict[bytes | tuple[bytes, bytes], list[str]] = {}
    non_ascii_values = []
    for value in values:
        match _split_words(value):
            case []:
                non_ascii_values.append(value)
            case [word]:
                values_by_key.setdefault(word, []).append(value)
            case [*_, first, second]:
                values_by_key.setdefault((first, second), []).append(value)
    keys = set(values_by_key)
    for text in texts:
        folded_text = fold_case(text)
        words = _split_words(folded_text)
        matched_keys = keys.intersection(chain(words, pairwise(words)))
        if not matched_keys and text.isascii():
            continue
        for value in chain(*map(values_by_key.__getitem__, matched_keys), non_ascii_values):
            if value in folded_text:
                yield value, text


def find_occurrences(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield each span of `value` that is not a part of a longer word or number, such as `55,427,123`."""
    folded_text = fold_case(text)
    start = folded_text.find(value)
    while start >= 0:
        end = start + len(value)
        is_in_word = ASCII_ALPHANUMERIC.search(folded_text[start - 1 : start] + folded_text[end : end + 1])
        is_in_number = DIGIT_GROUP_END.fullmatch(text, max(start - 2, 0), start) or DIGIT_GROUP_START.match(
            text, end
        )
        if not is_in_word and not (is_in_number and value.isdigit() and len(value) <= 4):
            yield start, end
        start = folded_text.find(value, end)


def _split_words(text: str) -> list[bytes]:
    return text.encode().translate(KEEP_ASCII_ALPHANUMERIC).split()
