"""Indexes the forms of the participants' names by key."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache

from mph_tasks.ingest.masking.context import MONTHS
from mph_tasks.ingest.masking.forms import PARTICLE, FormRole, NameForm, NamePair, PairRule
from mph_tasks.ingest.masking.hits import HitKind, NameEntry
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, VERY_COMMON, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.spelling import (
    UNSPACED_RUN,
    compute_joined_key,
    detect_script,
    romanize,
    starts_unspaced,
)

MAX_NAME_LENGTH = 64  # letters
KEY_PREFIX_LENGTH = 3
UMLAUTS_TO_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
HIRAGANA_TO_KATAKANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}


class NameIndex:
    def __init__(
        self, forms: Mapping[str, Iterable[NameForm | NamePair]], nicknamed_ids: Set[str], lexicon: Lexicon
    ) -> None:
        """`forms` is keyed by person id. `nicknamed_ids` are those who use a nickname in a public channel."""
        self._lexicon = lexicon
        self.person_count = len(forms)
        self.has_nicknames = 2 * len(nicknamed_ids) > len(forms)
        self.entries: dict[str, NameEntry] = {}
        self.pairs: dict[tuple[str, str], PairRule] = {}
        for person_id, person_forms in forms.items():
            for form in person_forms:
                if isinstance(form, NamePair):
                    pair = _compute_form_key(form.first), _compute_form_key(form.second)
                    self.pairs[pair] = max(form.rule, self.pairs.get(pair, form.rule))
                else:
                    self._add_form(person_id, form, is_public=person_id in nicknamed_ids)
        self.key_prefixes = {key[:KEY_PREFIX_LENGTH] for key in self.entries}
        # The keys whose inflections and misspellings count too.
        self.primary_keys = [
            key for key, entry in self.entries.items() if entry.role >= FormRole.HANDLE and key.isalpha()
        ]
        self.surnames_with_particle = {
            second for first, second in self.pairs if re.fullmatch(PARTICLE, first)
        }
        self.classify_word = lru_cache(maxsize=1 << 16)(self._classify_word)

    def classify_key(self, key: str) -> HitKind:
        """Return the kind of a hit that is spelt exactly as `key`."""
        return self.classify_word(key, key)

    def _classify_word(self, word: str, key: str) -> HitKind:
        """Return the kind of a hit whose normalized text is `word`, and whose entry has `key`."""
        entry = self.entries[key]
        lexicon = self._lexicon
        frequency = lexicon.get_frequency(word)
        word_kind = HitKind.COMMON_WORD if frequency >= COMMON else HitKind.WORD
        if entry.role is FormRole.FRAGMENT:
            return word_kind
        if entry.role is FormRole.USER_HIDDEN and frequency < VERY_COMMON:
            return HitKind.NAME
        if word == word.upper() and word[0].isalpha():  # a script without case gives no evidence
            return HitKind.MOSTLY_WORD if frequency >= 6 and not is_given_name(word) else HitKind.NAME
        if entry.role >= FormRole.PERSONAL:
            if not lexicon.is_word(word):
                return HitKind.NAME if len(word) > 2 and word not in MONTHS else HitKind.MOSTLY_NAME
            is_mostly_name = frequency < RARE or lexicon.is_mostly_name(word)
            return HitKind.MOSTLY_NAME if is_mostly_name else HitKind.MOSTLY_WORD
        if lexicon.is_word(word) or (len(word) <= 2 and not is_name(word)):
            return HitKind.MOSTLY_NAME if 0 < frequency < RARE and not entry.is_public else word_kind
        if frequency >= RARE or len(word) <= 2:
            return word_kind if entry.is_public else HitKind.MOSTLY_NAME
        return HitKind.NAME

    def _add_form(self, person_id: str, form: NameForm, *, is_public: bool) -> None:
        """A key is owned through a fragment only if it has no other form."""
        is_fragment = form.role is FormRole.FRAGMENT
        for key in self._derive_keys(form):
            entry = self.entries.get(key)
            if entry is None or (entry.role is FormRole.FRAGMENT and not is_fragment):
                entry = self.entries[key] = NameEntry(key, form.role, is_public)
            elif is_fragment and entry.role is not FormRole.FRAGMENT:
                continue
            entry.role = max(entry.role, form.role)
            entry.is_public &= is_public
            entry.owners.add(person_id)
            if form.role is FormRole.HANDLE and form.spelling not in entry.spellings:
                entry.spellings.append(form.spelling)
                entry.spellings.sort(key=len, reverse=True)

    def _derive_keys(self, form: NameForm) -> Iterator[str]:
        """A form such as `A` or `12` has no key: it would match everywhere, and identifies nobody."""
        key = _compute_form_key(form.spelling)
        if starts_unspaced(key):
            yield from dict.fromkeys([key, key.translate(HIRAGANA_TO_KATAKANA)])
        elif form.role is FormRole.COMBINED:
            if len(key) > 4 and self._lexicon.get_frequency(key) < 2.5:
                yield key
        elif key and "_" in form.spelling and len(form.spelling) <= 3 and is_trivial_key(key):
            yield key  # `_2` and `j_` match only in their listed spelling
        elif key.isdigit():
            if len(key) > 4 or (len(key) > 2 and key[0] == "0") or form.role is FormRole.USER_HIDDEN:
                yield key
        elif 1 < len(key) <= MAX_NAME_LENGTH:
            yield key
            if not form.spelling.isascii() and form.role >= FormRole.HANDLE:
                script = detect_script(key)
                if script == "Latin":
                    yield compute_joined_key(form.spelling.lower().translate(UMLAUTS_TO_DIGRAPHS))
                elif script in ("Cyrillic", "Greek") and len(key) > 3:
                    yield romanize(key)


def is_trivial_key(key: str) -> bool:
    """Return whether `key` has at most one ASCII letter, or two digits."""
    return key.isascii() and len(key) <= (2 if key.isdigit() else 1)


def _compute_form_key(spelling: str) -> str:
    is_unspaced = not spelling.isascii() and UNSPACED_RUN.fullmatch(spelling)
    return spelling if is_unspaced else compute_joined_key(spelling)
