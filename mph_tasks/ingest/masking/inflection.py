"""Finds names that have a case ending or a prefix, or are transliterated to Cyrillic.

The endings and prefixes apply to keys, as `spelling.compute_key` returns them.
"""

# ruff: noqa: RUF001

import re
from collections.abc import Iterator
from typing import NamedTuple

from mph_tasks.ingest.masking.forms import FormRole
from mph_tasks.ingest.masking.hits import Hit, HitKind, NameEntry
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon, is_english_word, is_name
from mph_tasks.ingest.masking.name_index import NameIndex
from mph_tasks.ingest.masking.spelling import detect_script, normalize_word, romanize


class Declension(NamedTuple):
    base_ending: str  # a pattern for the part of a name that a case ending replaces
    endings: frozenset[str]
    alternations: tuple[tuple[str, str], ...] = ()  # (old, new) for the end of the stem


def _parse_declension(base_ending: str, endings: str, alternations: str = "") -> Declension:
    """`endings` and `alternations` are separated by spaces. An alternation is `old>new`."""
    pairs = (alternation.partition(">") for alternation in alternations.split())
    return Declension(base_ending, frozenset(endings.split()), tuple((old, new) for old, _, new in pairs))


_WEST_SLAVIC = _parse_declension(
    "[aeiouy]",
    "a e i o u y ie iem em om ou ovi owi ego eho emu iego iemu im ym ej iej ove ovou ova ovej",
    "ek>k ec>c el>l iec>c t>c k>c r>rz d>dz",
)
_SOUTH_SLAVIC = _parse_declension("[aeio]", "a e i o u om em ov ev in ova ina", "ar>r")
# Keyed by script where that determines the endings, and otherwise by language.
DECLENSIONS = {
    "Cyrillic": _parse_declension(
        "[иыо]й|[ая]я|[аяйьоеы]",
        "а я у ю е и ы о ь і ї є ом ем єм ой ей ою ею єю ым им ую ого его ому ему ых их ыми ими "
        "ами ями ям ам ові еві ин ина ину ины ино иной",
        "ел>л ец>ц ок>к ек>к лев>льв г>з",
    ),
    "Greek": _parse_declension("[οηαε]σ|[αηο]", "α η ο ε ου ασ ησ οσ ων"),
    "Latin": _parse_declension("", "s"),
    "pl": _WEST_SLAVIC,
    "cs": _WEST_SLAVIC,
    "sk": _WEST_SLAVIC,
    "sh": _SOUTH_SLAVIC,
    "sl": _SOUTH_SLAVIC,
    "fi": _parse_declension(
        "[aeiou]",
        " ".join(
            vowel + case
            for vowel in "aeiou"
            for case in ("n", "a", "lle", "lla", "lta", "sta", "ssa", "ksi", "kin", f"{vowel}n")
        )
        + " ta",
        "kk>k tt>t pp>p nen>s nen>st",
    ),
    "hu": _parse_declension("", "t ot et at nak nek val vel hoz hez tol rol nal nel ra re ban ben e ek ert"),
    "tr": _parse_declension(
        "", "a e i u ya ye yi yu in un nin nun da de ta te dan den tan ten la le yla yle"
    ),
    "ro": _parse_declension("a", "ei"),
    "lt": _parse_declension("[aiuy]s|[ae]", "a e i o u ai ei ui io iui os es iu"),
    "lv": _parse_declension("i?s|[ae]", "a am im ai ei as es u i"),
}
MAX_ENDING_LENGTH = max(len(ending) for declension in DECLENSIONS.values() for ending in declension.endings)
# Words such as "and", "to", "from" and "that", which attach to the next word.
PREFIXES = {
    "Arabic": re.compile("[وف]?(?:[بلك]|يا)?"),
    "Hebrew": re.compile("ו?(?:כ?ש)?[בלמכה]?"),
}


class InflectionMatcher:
    def __init__(self, index: NameIndex, lexicon: Lexicon) -> None:
        self._index = index
        self._lexicon = lexicon
        self._names_by_stem: dict[str, list[tuple[str, frozenset[str]]]] = {}  # each key, and its endings
        chat_declensions = [DECLENSIONS[code] for code in lexicon.languages if code in DECLENSIONS]
        for key in index.primary_keys:
            script = detect_script(key)
            declensions = [DECLENSIONS[script]] if script in DECLENSIONS else []
            if script == "Latin":
                declensions += chat_declensions
            for declension in declensions:
                for stem in _derive_stems(key, declension):
                    self._names_by_stem.setdefault(stem, []).append((key, declension.endings))

    def find_hit(self, piece: str, start: int, end: int, key: str) -> Hit | None:
        """Match the token `piece[start:end]`, which has `key`."""
        name_key = self._find_declined_name(key)
        if not name_key and detect_script(key) == "Cyrillic":
            name_key = self._find_transliterated_name(key)
        if name_key:
            entry = self._index.entries[name_key]
            if kind := self._classify_declined_word(normalize_word(piece[start:end]), entry):
                return Hit(start, end, entry, kind)
        return None if key.isascii() else self._find_prefixed_name(piece, start, end, key)

    def _find_declined_name(self, key: str) -> str | None:
        """Return the key of the name of which `key` is a case. A Russian vocative may be the bare stem."""
        for stem_length in range(len(key), max(len(key) - MAX_ENDING_LENGTH - 1, 1), -1):
            for name_key, endings in self._names_by_stem.get(key[:stem_length], ()):
                ending = key[stem_length:]
                if ending in endings or (not ending and len(key) > 2 and detect_script(key) == "Cyrillic"):
                    return name_key
        return None

    def _find_transliterated_name(self, key: str) -> str | None:
        """Return the key of the Latin name of which `key` is a Cyrillic spelling, in any grammatical case."""
        for stem in (key, key[:-1], key[:-2]):
            for name_key in (romanize(stem), romanize(stem) + "a"):
                entry = self._index.entries.get(name_key)
                if entry and entry.role >= FormRole.PERSONAL and len(name_key) > 3 and is_name(stem):
                    return name_key
        return None

    def _classify_declined_word(self, word: str, entry: NameEntry) -> HitKind | None:
        """Return None if `word` is more likely an unrelated word than a case of `entry`."""
        if is_english_word(word):
            return None
        frequency = self._lexicon.get_frequency(word)
        if self._lexicon.is_word(word) and frequency >= COMMON:
            return HitKind.MOSTLY_WORD if entry.role >= FormRole.PERSONAL else None
        if word == entry.key + "s" and frequency >= RARE and not is_name(word):
            return None
        kind = self._index.classify_key(entry.key)
        if kind in (HitKind.WORD, HitKind.COMMON_WORD) or (entry.is_public and len(entry.key) < 5):
            return None
        return kind

    def _find_prefixed_name(self, piece: str, start: int, end: int, key: str) -> Hit | None:
        word = normalize_word(piece[start:end])
        for prefix_length, name_key in _strip_prefixes(key):
            entry = self._index.entries.get(name_key)
            if not entry or entry.role < FormRole.HANDLE:
                continue
            name = word[prefix_length:]
            if self._lexicon.get_frequency(word) <= max(self._lexicon.get_frequency(name), 4.5):
                letter_offsets = [offset for offset in range(start, end) if piece[offset].isalpha()]
                kind = self._index.classify_word(name, name_key)
                return Hit(letter_offsets[prefix_length], end, entry, kind)
        return None


def _strip_prefixes(key: str) -> Iterator[tuple[int, str]]:
    """Yield the length of each possible prefix of `key`, and the remainder."""
    if prefix_pattern := PREFIXES.get(detect_script(key)):
        for length in range(1, min(5, len(key) - 1)):
            if prefix_pattern.fullmatch(key[:length]):
                yield length, key[length:]
                if key[length - 1 : length + 1] == "لل":  # this prefix elides the article's first letter
                    yield length, "ا" + key[length:]


def _derive_stems(key: str, declension: Declension) -> set[str]:
    stem = re.sub(f"(?:{declension.base_ending})$", "", key)
    stems = {key, key.removesuffix("й"), stem}
    stems.update(stem.removesuffix(old) + new for old, new in declension.alternations if stem.endswith(old))
    min_length = 3 if key.isascii() else 2
    return {stem for stem in stems if len(stem) >= min_length}
