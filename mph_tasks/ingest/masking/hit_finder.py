"""Finds every span of a piece of text that may be a participant's name. `NameClassifier` then decides."""

import re
from collections.abc import Sequence
from operator import attrgetter

from mph_tasks.ingest.masking.concatenations import ConcatenationMatcher
from mph_tasks.ingest.masking.forms import FormRole, PairRule
from mph_tasks.ingest.masking.hits import Hit, HitKind, NameEntry
from mph_tasks.ingest.masking.inflection import InflectionMatcher
from mph_tasks.ingest.masking.lexicon import RARE, Lexicon, is_given_name
from mph_tasks.ingest.masking.misspellings import MIN_MISSPELT_NAME_LENGTH, MisspellingMatcher
from mph_tasks.ingest.masking.name_index import KEY_PREFIX_LENGTH, MAX_NAME_LENGTH, NameIndex, is_trivial_key
from mph_tasks.ingest.masking.short_forms import ShortFormMatcher
from mph_tasks.ingest.masking.spelling import compute_key, find_token_spans, normalize_word, split_tokens
from mph_tasks.ingest.masking.unspaced import UnspacedNameMatcher
from mph_tasks.ingest.name_matching import fold_case

MAX_NAME_TOKENS = 12  # an id such as U0A1B2C3D4 has many
MAX_TOKEN_GAP = 3  # characters between the tokens of one name
HEXADECIMAL = re.compile(r"[0-9a-f]{7,}", re.IGNORECASE)


class HitFinder:
    def __init__(self, index: NameIndex, lexicon: Lexicon) -> None:
        self._index = index
        self._lexicon = lexicon
        self._inflections = InflectionMatcher(index, lexicon)
        self._concatenations = ConcatenationMatcher(index, lexicon)
        self._misspellings = MisspellingMatcher(index)
        self._short_forms = ShortFormMatcher(index, lexicon)
        self._unspaced_names = UnspacedNameMatcher(index.entries, lexicon)

    def find_hits(self, piece: str) -> list[Hit]:
        """Return the hits in order of their start. `piece` contains no space."""
        spans = find_token_spans(piece)
        keys = [compute_key(piece[start:end]) for start, end in spans]
        hits = []
        token_index = 0
        while token_index < len(spans):
            if match := self._match_longest_name(piece, spans, keys, token_index):
                hit, token_index = match
                hits.append(hit)
            else:
                hits += self._find_inexact_hits(piece, *spans[token_index], keys[token_index])
                token_index += 1
        if not hits and 1 < len(keys) <= 3:
            letters = "".join(keys)
            if len(letters) >= MIN_MISSPELT_NAME_LENGTH and letters.isalpha():
                hits = self._misspellings.find_hits(letters[:MAX_NAME_LENGTH], spans[0][0], spans[-1][1])
        if not hits:
            hits = self._short_forms.find_hits(piece)
        if not piece.isascii():
            hits = sorted([*hits, *self._unspaced_names.find_hits(piece)], key=attrgetter("start"))
        return hits

    def _match_longest_name(
        self, piece: str, spans: Sequence[tuple[int, int]], keys: Sequence[str], first_index: int
    ) -> tuple[Hit, int] | None:
        """Return the longest name that starts at the token `first_index`, and the next token's index."""
        prefix = keys[first_index][:KEY_PREFIX_LENGTH]
        if len(prefix) == KEY_PREFIX_LENGTH and prefix not in self._index.key_prefixes:
            return None
        joined_key = ""
        longest_match = None
        for last_index in range(first_index, min(first_index + MAX_NAME_TOKENS, len(keys))):
            if last_index > first_index and spans[last_index][0] - spans[last_index - 1][1] > MAX_TOKEN_GAP:
                break
            joined_key += keys[last_index]
            entry = self._index.entries.get(joined_key)
            if entry and (hit := self._create_hit(piece, spans[first_index][0], spans[last_index][1], entry)):
                longest_match = hit, last_index + 1
        return longest_match

    def _create_hit(self, piece: str, start: int, end: int, entry: NameEntry) -> Hit | None:
        """Return the hit for a span whose key is that of `entry`, or None if that is a coincidence."""
        word = piece[start:end]
        handle_span = _match_listed_spelling(piece, start, end, entry)
        if is_trivial_key(entry.key) and entry.role is not FormRole.USER_HIDDEN:
            if not handle_span or piece[max(handle_span[0] - 1, 0) : handle_span[0]].isalnum():
                return None
            return Hit(*handle_span, entry, HitKind.NAME)
        adjacent_characters = piece[max(start - 1, 0) : start] + piece[end : end + 1]
        if any(character.isalnum() and character.isascii() for character in adjacent_characters):
            # As in `AliceReport2`.
            is_short = len(entry.key) < (3 if entry.role >= FormRole.PERSONAL else 5)
            if is_short or entry.key.isdigit() or HEXADECIMAL.fullmatch(piece[max(start - 3, 0) : end + 3]):
                return None
        if entry.role < FormRole.PERSONAL and not handle_span and not word.isalnum():
            if len(entry.key) < 5:
                return None  # `i.e` is not `ie`
            if self._consists_of_words(word):
                return Hit(start, end, entry, HitKind.WORD)  # `apt-get`, where a handle is `aptget`
        if handle_span and handle_span != (start, end) and "_" in piece[slice(*handle_span)]:
            return Hit(*handle_span, entry, HitKind.NAME)  # `mint_` is not the word `mint`
        if len(word) == 2 and word.isupper() and word in entry.spellings and not entry.is_public:
            return Hit(start, end, entry, HitKind.NAME)  # initials
        kind = self._index.classify_word(normalize_word(word), entry.key)
        if handle_span and kind is HitKind.NAME:
            return Hit(*handle_span, entry, kind)
        return Hit(start, end, entry, kind)

    def _consists_of_words(self, text: str) -> bool:
        words = [normalize_word(token) for token in split_tokens(text)]
        if is_given_name(words[0]) or is_given_name(words[-1]):
            return False
        pair = compute_key(words[0]), compute_key(words[-1])
        if PairRule.ANY_CASE in (self._index.pairs.get(pair), self._index.pairs.get((pair[1], pair[0]))):
            return False
        return all(self._lexicon.get_frequency(word) >= RARE for word in words)

    def _find_inexact_hits(self, piece: str, start: int, end: int, key: str) -> list[Hit]:
        """Match a token that has `key` against inflected, concatenated and misspelt names."""
        if not 3 <= len(key) <= MAX_NAME_LENGTH or key.isdigit():
            return []
        if hit := self._inflections.find_hit(piece, start, end, key):
            return [hit]
        if len(key) < MIN_MISSPELT_NAME_LENGTH - 1:
            return []
        if self._lexicon.get_frequency(normalize_word(piece[start:end])) >= 1.5:
            return []
        hits = self._concatenations.find_hits(piece, start, end, key)
        return hits or self._misspellings.find_hits(key, start, end)


def _match_listed_spelling(piece: str, start: int, end: int, entry: NameEntry) -> tuple[int, int] | None:
    """Return the span of the longest spelling of `entry`, such as `^zoë^`, that encloses `start:end`."""
    for spelling in entry.spellings:
        token_spans = find_token_spans(spelling)
        outer_start = start - token_spans[0][0] if token_spans else start
        outer_end = outer_start + len(spelling)
        if (
            outer_start >= 0
            and outer_end >= end
            and fold_case(piece[outer_start:outer_end]) == fold_case(spelling)
            and (outer_end == end or not piece[outer_end : outer_end + 1].isalnum())
        ):
            return outer_start, outer_end
    return None
