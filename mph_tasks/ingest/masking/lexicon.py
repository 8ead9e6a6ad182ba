"""Looks up a word's frequency in published word lists, and whether it is a dictionary word or a name.

Frequencies are wordfreq's, on the Zipf scale: 3 is once in a million words, and 6 once in a thousand.
Dictionaries are simplemma's, and names are Faker's. Each is loaded when it is first needed.
"""

import pkgutil
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from mph_tasks.ingest.masking.spelling import WORD, compute_key, detect_script, normalize_word
from mph_tasks.ingest.masking.word_frequencies import (
    load_frequencies,
    load_simplification_table,
    load_top_words,
)

if TYPE_CHECKING:
    from nicknames import NickNamer

RARE = 3.0
COMMON = 4.0
VERY_COMMON = 5.5
# A word in one of these scripts is looked up in these languages, in addition to those of the chat.
SCRIPT_LANGUAGES = {
    "Cyrillic": ("ru",),
    "Arabic": ("ar",),
    "Hebrew": ("he",),
    "Greek": ("el",),
    "Devanagari": ("hi",),
    "Han": ("ja", "zh"),
    "Kana": ("ja",),
    "Hangul": ("ko",),
}
MAX_LANGUAGES = 3  # in addition to English, which every chat borrows from
MIN_LANGUAGE_SHARE = 0.02  # of a chat's words that must be a language's top words
DICTIONARY_CODES = {"sh": "hbs", "fil": "tl"}  # where simplemma's differ from wordfreq's


class Lexicon:
    """The methods take words as `spelling.normalize_word` returns them."""

    def __init__(self, sample_texts: Iterable[str] = ()) -> None:
        self.languages = ("en", *_detect_languages(sample_texts))
        self.is_word = lru_cache(maxsize=1 << 16)(self._is_word)

    def get_frequency(self, word: str) -> float:
        """Return the highest frequency of `word` in the chat's languages, or 0 if none lists it."""
        if len(self.languages) == 1 and word.isascii():
            return load_frequencies("en").get(word, 0.0)
        return max(
            load_frequencies(language).get(
                word.translate(load_simplification_table()) if language == "zh" else word, 0.0
            )
            for language in self._select_languages(word)
        )

    def is_adjective(self, word: str) -> bool:
        """Return whether English uses a superlative of `word`, such as `sunniest`."""
        stem = f"{word[:-1]}i" if word.endswith("y") else word.removesuffix("e")
        return load_frequencies("en").get(f"{stem}est", 0.0) >= 1.5

    def is_common_noun(self, word: str) -> bool:
        """Return whether `word`, in a script without spaces, is a frequent word and not a listed name."""
        return (
            detect_script(word) == "Han"
            and len(word) > 1
            and self.get_frequency(word) >= 3.5
            and not is_name(word)
        )

    def is_mostly_name(self, word: str) -> bool:
        """Return whether a word that is also a name is usually the name: true of `bob`, false of `bill`."""
        if not is_english_word(word):
            return self.get_frequency(word) < (VERY_COMMON if is_given_name(word) else COMMON + 0.5)
        # English names often take 's, and seldom a plural or a verb's endings.
        frequencies = load_frequencies("en")
        frequency = frequencies[word]
        if frequency > 5.1:  # `man` and `else` take 's too
            return False
        endings = ("s", "d", "ed", "ing", "ly", f"{word[-1]}ed")
        inflected_log_ratio = max(frequencies.get(word + ending, 0.0) for ending in endings) - frequency
        possessive_log_ratio = frequencies.get(f"{word}'s", 0.0) - frequency
        return possessive_log_ratio > (-1.72 if is_given_name(word) else -1.35) and inflected_log_ratio < -1.0

    def _is_word(self, word: str) -> bool:
        """Return whether `word` is in use, and a dictionary has it in lower case: `mark`, but not `john`."""
        return any(_is_dictionary_word(word, language) for language in self._select_languages(word))

    def _select_languages(self, word: str) -> tuple[str, ...]:
        if word.isascii():
            return self.languages
        return self.languages + SCRIPT_LANGUAGES.get(detect_script(word), ())


def is_english_word(word: str) -> bool:
    """Only the English dictionary separates nearly all names from words."""
    return _is_dictionary_word(word, "en")


def is_given_name(word: str) -> bool:
    return compute_key(word) in _load_name_keys("first_names")


def is_name(word: str) -> bool:
    return is_given_name(word) or compute_key(word) in _load_name_keys("last_names")


def list_names() -> frozenset[str]:
    """Return the keys of all given names and surnames."""
    return _load_name_keys("first_names") | _load_name_keys("last_names")


def list_nicknames(given_name: str) -> list[str]:
    """Return the nicknames of an English `given_name`, such as `mike` for `michael`."""
    return sorted(filter(is_given_name, _load_nicknames().nicknames_of(given_name)))


def _is_dictionary_word(word: str, language: str) -> bool:
    frequency = load_frequencies(language).get(word, 0.0)
    if frequency < 2:
        return False
    lemma = _load_lemmas(language).get(word, "")
    return lemma[:1].islower() or frequency >= VERY_COMMON + 0.3


def _detect_languages(texts: Iterable[str]) -> list[str]:
    """Greedily select the languages whose top words cover the most words that are not yet explained."""
    word_counts = Counter(normalize_word(word) for text in texts for word in WORD.findall(text[:500]))
    min_count = max(MIN_LANGUAGE_SHARE * word_counts.total(), 3)
    unexplained_counts = _remove_frequent_words(word_counts, "en")
    languages: list[str] = []
    while len(languages) < MAX_LANGUAGES and sum(unexplained_counts.values()) >= min_count:
        counts_by_language = {
            language: [
                unexplained_counts[word] for word in words if word in unexplained_counts and len(word) > 1
            ]
            for language, words in load_top_words().items()
        }
        best_language, counts = max(counts_by_language.items(), key=lambda entry: sum(entry[1]))
        if len(counts) < 3 or sum(counts) < min_count:
            break
        languages.append(best_language)
        unexplained_counts = _remove_frequent_words(unexplained_counts, best_language)
    return languages


def _remove_frequent_words(word_counts: Mapping[str, int], language: str) -> dict[str, int]:
    return {
        word: count for word, count in word_counts.items() if load_frequencies(language).get(word, 0.0) < 4.5
    }


@cache
def _load_nicknames() -> NickNamer:
    from nicknames import NickNamer

    return NickNamer()


@cache
def _load_lemmas(language: str) -> Mapping[str, str]:
    """Map each word form to its lemma."""
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    try:
        return LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(DICTIONARY_CODES.get(language, language))
    except ValueError:  # simplemma has no dictionary for `language`
        return {}


@cache
def _load_name_keys(attribute: str) -> frozenset[str]:
    """Return the keys of the names in `attribute` of all of Faker's person providers."""
    from faker.providers import person

    modules = (f"{person.__name__}.{module.name}" for module in pkgutil.iter_modules(person.__path__))
    name_lists = (getattr(import_module(module).Provider, attribute) for module in modules)
    names = {name for name_list in name_lists if isinstance(name_list, Iterable) for name in name_list}
    return frozenset(map(compute_key, names))
