"""Finds names in tokens that consist only of names and words, such as `thanksalice`."""

from mph_tasks.ingest.masking.context import ends_with_greeting
from mph_tasks.ingest.masking.forms import FormRole
from mph_tasks.ingest.masking.hits import Hit, HitKind, NameEntry
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon
from mph_tasks.ingest.masking.name_index import KEY_PREFIX_LENGTH, NameIndex
from mph_tasks.ingest.masking.spelling import compute_key

MIN_TOKEN_LENGTH = 6
MAX_WORD_LENGTH = 15
MAX_WORD_COUNT = 3  # on either side of a name
MIN_FREQUENCY_BY_WORD_LENGTH = {2: 5.0, 3: COMMON}


class ConcatenationMatcher:
    def __init__(self, index: NameIndex, lexicon: Lexicon) -> None:
        self._index = index
        self._lexicon = lexicon

    def find_hits(self, piece: str, start: int, end: int, key: str) -> list[Hit]:
        """Return the names in the token `piece[start:end]`, which has `key`."""
        if len(key) < MIN_TOKEN_LENGTH or not (hits := self._find_in_letters(key, 0)):
            return []
        # The offset in `piece` of each letter of `key`: `ß` and `æ` have two letters each.
        offsets = [offset for offset in range(start, end) for _ in compute_key(piece[offset])]
        if len(offsets) != len(key):
            return []
        return [Hit(offsets[hit.start], offsets[hit.end - 1] + 1, hit.entry, hit.kind) for hit in hits]

    def _find_in_letters(self, letters: str, offset: int) -> list[Hit]:
        """`letters` is the part of a token's key from `offset` on. The hits' spans refer to that key."""
        for start in range(len(letters) - KEY_PREFIX_LENGTH + 1):
            if letters[start : start + KEY_PREFIX_LENGTH] not in self._index.key_prefixes:
                continue
            if not (entry := self._find_longest_entry(letters, start)):
                continue
            end = start + len(entry.key)
            rest = letters[end:]
            later_hits = self._find_in_letters(rest, offset + end)
            if (
                later_hits
                or self._is_word_sequence(rest, entry)
                or (rest.startswith("s") and self._is_word_sequence(rest[1:], entry))  # a possessive
            ):
                return [Hit(offset + start, offset + end, entry, HitKind.NAME), *later_hits]
        return []

    def _find_longest_entry(self, letters: str, start: int) -> NameEntry | None:
        """Return the longest distinctive name at `start`, if only words precede it."""
        before = letters[:start]
        for end in range(len(letters), start + KEY_PREFIX_LENGTH - 1, -1):
            entry = self._index.entries.get(letters[start:end])
            if entry and self._is_distinctive(entry, before) and self._is_word_sequence(before, entry):
                return entry
        return None

    def _is_distinctive(self, entry: NameEntry, before: str) -> bool:
        kind = self._index.classify_key(entry.key)
        if entry.role >= FormRole.PERSONAL and not entry.is_public:
            return kind in (HitKind.NAME, HitKind.MOSTLY_NAME) or ends_with_greeting(before)
        return kind is HitKind.NAME and len(entry.key) > 4

    def _is_word_sequence(self, letters: str, name: NameEntry, max_word_count: int = MAX_WORD_COUNT) -> bool:
        """Next to a short `name`, the words must be longer and more frequent."""
        if not letters:
            return True
        if not max_word_count:
            return False
        is_long_name = len(name.key) > 4
        min_length = 2 if is_long_name else 3
        default_min_frequency = RARE if is_long_name else COMMON - 0.5
        for length in range(min(len(letters), MAX_WORD_LENGTH), min_length - 1, -1):
            min_frequency = MIN_FREQUENCY_BY_WORD_LENGTH.get(length, default_min_frequency)
            is_word = self._lexicon.get_frequency(letters[:length]) >= min_frequency
            if is_word and self._is_word_sequence(letters[length:], name, max_word_count - 1):
                return True
        return False
