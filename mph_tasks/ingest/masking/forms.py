"""Derives the forms by which others refer to a person from the names that an export lists."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import regex

from mph_tasks.ingest.masking.account_names import (
    ID,
    IMPERSONAL,
    find_device_owner,
    is_device,
    split_email_name,
)
from mph_tasks.ingest.masking.lexicon import COMMON, RARE, Lexicon, is_given_name, is_name, list_nicknames
from mph_tasks.ingest.masking.spelling import UNSPACED_RUN, WORD, compute_key, normalize_word, split_tokens
from mph_tasks.ingest.masking.word_lists import get_words

MAX_NAME_WORDS = 6
PARTICLE = r"d[aeiou]s?|de[lnr]|el|al|l[aeo]s?|v[ao]n|te[nr]|bint?|ibn|the|of|بن"
TITLES = get_words("names", "title")
LEETSPEAK = str.maketrans("01345", "oieas")
# Delimits a team, a status or a second name: `ENG | Deepak Rao`, `dr42 (Deepak)`, `Li - Acme`.
DECORATION = regex.compile(r"[\p{Ps}\p{Pe}<>|/\\\u2022\u00b7:\uff5c]|\s[\p{Pd}@~]\s")
WORD_CHARACTER = regex.compile(r"\w")
ACCOUNT_SUFFIX = re.compile(r"(?<=\w)(?:@[\w.-]+|#\d+|:[\w-]+\.[\w.-]+)$")
SCRIPT_RUN = regex.compile(r"\p{Han}+|\p{Hiragana}[\p{Hiragana}ー]*|[\p{Katakana}ー]+|\p{Hangul}+|\p{Thai}+")


class FormRole(IntEnum):
    """The relation of a form to its owner. If a word has several, the highest applies.

    The members' names are keys in `weights/names.tsv`.
    """

    FRAGMENT = 0  # an ordinary word inside a handle or a decoration: `Spare` in `GotSpareWool`
    COMBINED = 1  # made of a name's parts: `amoreau`
    HANDLE_PART = 2  # not an ordinary word: `lindqvist` in `k.lindqvist`
    HANDLE = 3
    PERSONAL = 4  # a given name or a surname
    USER_HIDDEN = 5  # passed to `--hide`


class NameForm(NamedTuple):
    spelling: str
    role: FormRole


class PairRule(IntEnum):
    """When a pair counts as a name, besides when both of its words are capitalised."""

    CAPITALISED = 0
    UNLESS_VOCABULARY = 1  # in any case, unless the chat also uses its rarer word on its own
    ANY_CASE = 2


class NamePair(NamedTuple):
    """Two words that are a name when they are adjacent, though each may be ordinary."""

    first: str
    second: str
    rule: PairRule


def normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split()).lstrip("@")


def derive_forms(name: str, lexicon: Lexicon) -> Iterator[NameForm | NamePair]:
    """Yield the forms of a name such as `Ana de la Cruz (away)`, `AnaCruz99` or `田中太郎`."""
    name = unicodedata.normalize("NFKC", normalize_name(name))
    yield from _derive_personal_forms(split_email_name(name, lexicon))
    name = ACCOUNT_SUFFIX.sub("", name)
    segments = [segment.strip() for segment in DECORATION.split(name) if WORD_CHARACTER.search(segment)]
    if is_device(name):
        return
    is_handle = (len(segments) > 1 or " " not in name) and not any(map(is_device, segments))
    if is_handle and not UNSPACED_RUN.search(name):
        yield NameForm(name, FormRole.HANDLE)
    # Beside a personal name or a handle, ordinary words are a team or a status.
    for index, segment in enumerate(segments):
        if owner := find_device_owner(segment):
            segment = owner
            if len(segment.split()) == 1 and segment.isalpha() and not UNSPACED_RUN.search(segment):
                is_impersonal = IMPERSONAL.fullmatch(normalize_word(segment))
                yield NameForm(segment, FormRole.HANDLE if is_impersonal else FormRole.PERSONAL)
        elif is_device(segment):
            continue
        if UNSPACED_RUN.search(segment):
            yield from _derive_unspaced_forms(segment, lexicon)
            segment = UNSPACED_RUN.sub(" ", segment).strip()
        if " " in segment:
            yield from _derive_phrase_forms(segment, lexicon)
        elif segment:
            is_main = len(segments) == 1 or (index == 0 and name.startswith(segment))
            yield from _derive_word_forms(segment, lexicon, is_main)


def derive_nicknames(
    forms: Iterable[NameForm | NamePair], listed_keys: Set[str], lexicon: Lexicon
) -> Iterator[NameForm]:
    """Yield `Mike` for `Michael`, unless it is in `listed_keys` or is mostly a word."""
    for form in forms:
        if isinstance(form, NameForm) and form.role is FormRole.PERSONAL and is_given_name(form.spelling):
            for nickname in list_nicknames(normalize_word(form.spelling)):
                is_mostly_name = not lexicon.is_word(nickname) or lexicon.is_mostly_name(nickname)
                if is_mostly_name and len(nickname) > 2 and nickname not in listed_keys:
                    yield NameForm(nickname, FormRole.PERSONAL)


def _derive_phrase_forms(segment: str, lexicon: Lexicon) -> Iterator[NameForm | NamePair]:
    all_words = [word for word in WORD.findall(segment) if len(word) > 1]
    words = [word for word in all_words if normalize_word(word) not in TITLES] or list(all_words)
    if len(words) > 2:  # with two, `Al` and `Le` are names
        words[1:-1] = [word for word in words[1:-1] if not re.fullmatch(PARTICLE, normalize_word(word))]
    is_personal = not any(IMPERSONAL.fullmatch(normalize_word(word)) for word in words) and any(
        is_name(normalize_word(word)) or not _is_ordinary_word(word, lexicon) for word in words
    )
    # In `Ana from sales`, only the words with a capital are names.
    has_capitals = any(word[0].isupper() for word in words)
    name_words = [
        word
        for word in words
        if not _is_ordinary_word(word, lexicon)
        or (is_personal and (word == words[0] or not (has_capitals and word.islower())))
    ]
    yield from _derive_personal_forms(name_words)
    yield from (NameForm(word, FormRole.FRAGMENT) for word in words if word not in name_words)
    yield from (NamePair(first, second, PairRule.CAPITALISED) for first, second in pairwise(all_words))
    for piece in segment.split():
        if is_personal and "-" in piece:  # `Ji-woo`
            parts = piece.split("-")
            yield NameForm("".join(parts), FormRole.PERSONAL)
            yield from (NamePair(first, second, PairRule.ANY_CASE) for first, second in pairwise(parts))
    yield NameForm(segment, FormRole.COMBINED)
    yield from (NameForm(piece, FormRole.HANDLE) for piece in segment.split() if re.search(r"\D\d", piece))


def _derive_personal_forms(words: list[str]) -> Iterator[NameForm | NamePair]:
    for word in words:
        yield NameForm(word, FormRole.PERSONAL)
        if len(last_part := re.split("['\u2019]", word)[-1]) > 3:  # of `O'Brien`
            yield NameForm(last_part, FormRole.PERSONAL)
    for index, first in enumerate(words[:MAX_NAME_WORDS]):
        for second in words[index + 1 : MAX_NAME_WORDS]:
            yield NamePair(first, second, PairRule.ANY_CASE)
            yield NamePair(second, first, PairRule.CAPITALISED)
            for left, right in ((first, second), (second, first)):
                for combined in (f"{left} {right}", f"{left[0]} {right}", f"{left} {right[0]}"):
                    yield NameForm(combined, FormRole.COMBINED)


def _derive_word_forms(segment: str, lexicon: Lexicon, is_main: bool) -> Iterator[NameForm | NamePair]:
    """Yield the forms of a handle or a one-word name. `is_main` is false for a part of a decoration."""
    tokens = split_tokens(segment)
    words = [token for token in tokens if len(token) > 1 and not token.isdigit()]
    if len(tokens) > 1 or is_main or not _is_ordinary_word(segment, lexicon):
        yield NameForm(segment, FormRole.HANDLE)
    if not words or (ID.fullmatch(segment) and len(words) != 1) or len(words) > MAX_NAME_WORDS:
        return
    if len(words[0]) > 2 and len(words) <= 2 and is_given_name(normalize_word(words[0])):
        name_words = [
            word
            for word in words
            if is_name(normalize_word(word)) or lexicon.get_frequency(normalize_word(word)) < RARE
        ]
        yield from _derive_personal_forms([word for word in name_words if len(word) > 2])
    if len(words) > 1 and len(tokens) > len(words):  # without its number
        yield NameForm("".join(words), FormRole.COMBINED)
    for first, second in pairwise(words):  # `Juno bis` for `Juno_bis`
        frequency = min(
            lexicon.get_frequency(normalize_word(first)), lexicon.get_frequency(normalize_word(second))
        )
        if frequency < COMMON:
            rule = PairRule.ANY_CASE if frequency < RARE else PairRule.UNLESS_VOCABULARY
            yield NamePair(first, second, rule)
    for word in re.findall(r"[a-z]{1,30}[01345]{1,2}[a-z]+", segment.lower()):  # `xX_n0va_Xx`
        yield NameForm(word, FormRole.COMBINED)
        if lexicon.get_frequency(word.translate(LEETSPEAK)) >= RARE:
            yield NameForm(word.translate(LEETSPEAK), FormRole.FRAGMENT)
    for word in words:
        normalized = normalize_word(word)
        if len(word) > 2 and is_name(normalized) and not lexicon.is_word(normalized):
            yield NameForm(word, FormRole.PERSONAL)
        elif (
            len(word) > 3
            and lexicon.get_frequency(normalized) < RARE
            and not _is_ordinary_word(word, lexicon)
        ):
            yield NameForm(word, FormRole.HANDLE_PART)
        elif len(word) > 2 or len(words) == 2:
            yield NameForm(word, FormRole.FRAGMENT)


def _derive_unspaced_forms(segment: str, lexicon: Lexicon) -> Iterator[NameForm | NamePair]:
    """No space marks the end of the surname, so every prefix and suffix of the name is a form."""
    runs = UNSPACED_RUN.findall(segment)
    full_name = "".join(runs)
    if len(runs) == 1 and lexicon.is_common_noun(full_name):  # a role, such as 醫生
        yield NameForm(full_name, FormRole.HANDLE)
        return
    is_personal = len(runs) > 1 or regex.search(r"\p{Han}", full_name)
    yield NameForm(full_name, FormRole.PERSONAL if is_personal else FormRole.HANDLE)
    yield from (NamePair(first, second, PairRule.ANY_CASE) for first, second in pairwise(runs))
    for piece in (piece for run in runs for piece in SCRIPT_RUN.findall(run) if piece != full_name):
        yield NameForm(piece, FormRole.PERSONAL)
    if len(runs) == 1 and len(full_name) <= 6 and regex.match(r"[\p{Han}\p{Hangul}]", full_name):
        for index in range(1, len(full_name)):
            if regex.fullmatch(r"[\p{Han}\p{Hangul}ツッケヶノ]+", full_name[:index]):
                yield NameForm(full_name[:index], FormRole.PERSONAL)
                yield NameForm(full_name[index:], FormRole.PERSONAL)


def _is_ordinary_word(word: str, lexicon: Lexicon) -> bool:
    """This includes abbreviations such as `ENG`, and common words that are not names, such as `Friday`."""
    normalized = normalize_word(word)
    if lexicon.is_word(normalized) or IMPERSONAL.fullmatch(compute_key(word)):
        return True
    is_abbreviation = word.isupper() and len(word) <= 4
    is_common = word.isascii() and lexicon.get_frequency(normalized) >= COMMON
    return (is_abbreviation or is_common) and not is_name(normalized)
