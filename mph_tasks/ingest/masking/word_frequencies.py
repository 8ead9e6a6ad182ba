"""Loads wordfreq's lists. wordfreq is slow to import, so that waits until a list is needed."""

import gzip
from functools import cache
from itertools import chain, islice, repeat
from pathlib import Path

import msgspec

TOP_WORD_COUNT = 150


@cache
def load_frequencies(language: str) -> dict[str, float]:
    """Map each word to its Zipf frequency. Only English has rare words, which include all jargon."""
    import wordfreq

    path = wordfreq.available_languages("large" if language == "en" else "small")[language]
    frequencies: dict[str, float] = {}
    for centibels, words in enumerate(wordfreq.read_cBpack(path)):
        frequencies.update(zip(words, repeat(wordfreq.cB_to_zipf(-centibels))))
    return frequencies


@cache
def load_top_words() -> dict[str, list[str]]:
    """Return the TOP_WORD_COUNT most frequent words of each language, ordered by language code."""
    import wordfreq

    return {
        language: list(islice(chain.from_iterable(wordfreq.read_cBpack(path)), TOP_WORD_COUNT))
        for language, path in sorted(wordfreq.available_languages("small").items())
    }


@cache
def load_simplification_table() -> dict[int, str]:
    """Return a `str.translate` table from traditional Chinese to the simplified characters of the lists.

    wordfreq's own converter would need a word segmenter.
    """
    from wordfreq.util import data_path

    content = gzip.decompress(Path(data_path("_chinese_mapping.msgpack.gz")).read_bytes())
    return msgspec.msgpack.decode(content, type=dict[int, str])
