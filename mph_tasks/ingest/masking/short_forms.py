"""Finds clipped and diminutive forms of names: `seba`, `Seun`, `Mags`."""

import re

from mph_tasks.ingest.masking.forms import FormRole
from mph_tasks.ingest.masking.hits import Hit, HitKind, NameEntry
from mph_tasks.ingest.masking.lexicon import RARE, Lexicon, is_given_name
from mph_tasks.ingest.masking.name_index import NameIndex
from mph_tasks.ingest.masking.spelling import compute_key

MIN_PREFIX_LENGTH = 2
MIN_SUFFIX_LENGTH = 4
MIN_STEM_LENGTH = 3
MAX_CLIPPED_FORM_FREQUENCY = 5.0
SINGLE_WORD = re.compile(r"[(\"*@]?([^\W\d_]{2,20})(?:['\u2019]s)?[^\w/=(]*")
# A stem and an ending. A doubled consonant is optional: `addy` is `ad`, `d`, `y`.
DIMINUTIVE = re.compile(r"(.+?([^aeiou]))(\2?)(?:ie|ey|[yisouaz])")


class ShortFormMatcher:
    def __init__(self, index: NameIndex, lexicon: Lexicon) -> None:
        self._entries = index.entries
        self._lexicon = lexicon
        self._names = {
            key
            for key, entry in index.entries.items()
            if FormRole.HANDLE_PART <= entry.role < FormRole.USER_HIDDEN and key.isalpha() and key.isascii()
        }
        self._by_prefix: dict[str, list[str]] = {}
        self._by_suffix: dict[str, list[str]] = {}
        for name in sorted(self._names):
            for length in range(MIN_PREFIX_LENGTH, len(name)):
                self._by_prefix.setdefault(name[:length], []).append(name)
            for length in range(MIN_SUFFIX_LENGTH, len(name)):
                self._by_suffix.setdefault(name[-length:], []).append(name)

    def find_hits(self, piece: str) -> list[Hit]:
        """Return one hit if `piece` is a single word that could be a short form, and otherwise none."""
        if not (match := SINGLE_WORD.fullmatch(piece)):
            return []
        word = compute_key(match[1])
        relation, names = self._find_names(word)
        entries = [self._entries[name] for name in names]
        if not entries or not self._is_plausible(word, relation, entries):
            return []
        owners = {owner for entry in entries for owner in entry.owners}
        is_public = all(entry.is_public for entry in entries)
        short_entry = NameEntry(word, FormRole.HANDLE_PART, is_public, owners, relation=relation)
        return [Hit(*match.span(1), short_entry, HitKind.SHORT_FORM)]

    def _is_plausible(self, word: str, relation: str, entries: list[NameEntry]) -> bool:
        frequency = self._lexicon.get_frequency(word)
        is_clipped = relation in ("prefix", "suffix")
        if is_given_name(word):
            return not is_clipped or frequency < MAX_CLIPPED_FORM_FREQUENCY
        if frequency >= (MAX_CLIPPED_FORM_FREQUENCY if is_clipped else RARE):
            return False
        return not self._lexicon.is_word(word) or any(entry.role < FormRole.PERSONAL for entry in entries)

    def _find_names(self, word: str) -> tuple[str, list[str]]:
        """Return the relation of `word` to the matching names, and their keys, which may be none.

        The relations are parts of features in `weights/names.tsv`.
        """
        if names := self._by_prefix.get(word):
            return "prefix", names
        if names := self._by_suffix.get(word):
            return "suffix", names
        if (match := DIMINUTIVE.fullmatch(word)) and len(match[1] + match[3]) >= MIN_STEM_LENGTH:
            stem = match[1]
            if names := [stem] if stem in self._names else self._by_prefix.get(stem):
                return "diminutive", names
        stems = (word[:length] for length in range(MIN_STEM_LENGTH, len(word)))
        return "extension", [stem for stem in stems if stem in self._names]
