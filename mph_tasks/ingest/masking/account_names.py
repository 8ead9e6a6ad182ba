"""Interprets speaker names that are not personal names: ids, devices and e-mail addresses."""

import re
from collections.abc import Iterable, Iterator, Mapping

import regex

from mph_tasks.ingest.masking.lexicon import RARE, Lexicon, is_given_name, is_name
from mph_tasks.ingest.masking.spelling import compute_key, normalize_word, split_tokens
from mph_tasks.ingest.masking.word_lists import get_words

ID = re.compile(
    r"(?i:user|speaker|spk|participant|person|member|id|[a-z])?[\d\W_]+|(?=.*\d)(?:[A-Z\d]{8,}|[a-f\d-]{16,})"
)
# A name with one of these is a role, a group or a placeholder.
IMPERSONAL = re.compile(
    r"user|speaker|participant|person|agent|customer|admin|guest|team|support|office|dept|inc|ltd|gmbh|unknown"
)
EMAIL_ADDRESS = re.compile(r"([^\s@]+)@[\w.-]+")
DEVICES = get_words("names", "device")
DEVICE_MODEL = re.compile(r"\S*\d\S*|pro|air|mini|max|plus|ultra|note|tab|galaxy|\w")
# `Tomasz's Fairphone`, `Annas iPad`, `小明的iPad`, `iPhone de Ana`
DEVICE_OWNER = re.compile(
    rf"(?P<possessor>.{{1,80}}?)(?:(?:['\u2019]s|(?<=s)['\u2019]) (?P<rest>.+)"
    rf"| ?[的の의 -] ?(?:{'|'.join(sorted(DEVICES))})\b.*)"
    rf"|(?:{'|'.join(sorted(DEVICES))})\b.{{0,20}}? (?:d[eiao]|v[ao]n|of) (?P<complement>.+)",
    re.IGNORECASE,
)
CAPITALISED_PAIR = regex.compile(r"\b(\p{Lu}\p{Ll}++) (?=(\p{Lu}\p{Ll}++))")
ASCII_CAPITALISED_PAIR = re.compile(r"([A-Z](?<!\w.)[a-z]++) (?=([A-Z][a-z]++))")  # the same, and faster


def is_device(name: str) -> bool:
    """Return whether `name` is only a device's default name, such as `iPad (2)` or `Galaxy S23 Ultra`."""
    first, *rest = normalize_word(name).split() or [""]
    return first in DEVICES and all(map(DEVICE_MODEL.fullmatch, rest)) and (bool(rest) or first[0] == "i")


def find_device_owner(name: str) -> str | None:
    """Return the personal names in a possessive `name`, or None if it has another form."""
    match = DEVICE_OWNER.fullmatch(name)
    if not match or is_device(name):
        return None
    owner = match["possessor"] or match["complement"]
    has_genitive_suffix = name.startswith(f"{owner} ") and owner.endswith("s") and not is_name(owner)
    if has_genitive_suffix and is_name(owner[:-1]):
        return owner[:-1]
    rest = (match["rest"] or "").split()
    # `Leo's Dad Tom`
    other_names = filter(is_name, rest) if DEVICES.isdisjoint(map(normalize_word, rest)) else ()
    return " ".join([owner, *other_names])


def split_email_name(name: str, lexicon: Lexicon) -> list[str]:
    """Return the personal names that an address spells: `ann.lee@`, `annlee@`, `alee@`, `annl@`."""
    if not (match := EMAIL_ADDRESS.fullmatch(name)):
        return []
    words = [normalize_word(word) for word in split_tokens(match[1]) if len(word) > 1 and not word.isdigit()]
    if len(words) != 1:
        is_personal = any(is_name(word) or not lexicon.is_word(word) for word in words)
        return [word for word in words if is_personal and not IMPERSONAL.fullmatch(word)]
    (word,) = words
    if is_name(word):
        return [word]
    if lexicon.get_frequency(word) >= RARE:
        return []
    for index in range(len(word) - 3, 2, -1):
        if is_name(word[:index]) and is_name(word[index:]):
            return [word[:index], word[index:]]
    if is_given_name(word[:-1]) and not is_name(word[1:]):
        return [word[:-1]]
    return [word[1:]] if is_name(word[1:]) or len(word) > 5 else []


def lacks_given_name(name: str, lexicon: Lexicon) -> bool:
    """Return whether `name` is an id, a device, or an e-mail address that spells no given name."""
    if not EMAIL_ADDRESS.fullmatch(name):
        return bool(ID.fullmatch(name)) or is_device(name)
    parts = split_email_name(name, lexicon)
    return len(parts) < 2 and not any(
        is_given_name(part) and normalize_word(name).startswith(part) for part in parts
    )


def find_full_names(
    account_names: Mapping[str, Iterable[str]], texts: Iterable[str], lexicon: Lexicon
) -> Iterator[tuple[str, str]]:
    """Yield `(id, full_name)` for each name in `texts` that an account name abbreviates.

    `account_names` is keyed by id. `gjones@example.org` and `garethj` both abbreviate `Gareth Jones`.
    """
    ids_by_abbreviation = {
        "".join(filter(str.isalpha, compute_key(name.partition("@")[0] or name[1:].partition(":")[0]))): id
        for id, names in account_names.items()
        for name in names
        if " " not in name and not is_name(name)
    }
    if not ids_by_abbreviation:
        return
    for text in texts:
        pattern = ASCII_CAPITALISED_PAIR if text.isascii() else CAPITALISED_PAIR
        for given_name, surname in pattern.findall(text):
            given_key = compute_key(given_name)
            for abbreviation in _list_abbreviations(given_key, compute_key(surname)):
                id = ids_by_abbreviation.get(abbreviation)
                if (
                    id
                    and (is_given_name(given_name) or lexicon.get_frequency(given_key) < RARE)
                    and lexicon.get_frequency(abbreviation) < RARE
                ):
                    yield id, f"{given_name} {surname}"


def _list_abbreviations(given_name: str, surname: str) -> tuple[str, ...]:
    return given_name + surname, given_name[0] + surname, given_name + surname[0], surname + given_name[0]
