"""Splits text into tokens, and maps all spellings of a name to one key."""

import re
import unicodedata
from functools import lru_cache

import regex
from anyascii import anyascii

from mph_tasks.ingest.name_matching import UNSPACED

_LETTER = rf"[[\p{{Alphabetic}}\p{{M}}]--[{UNSPACED}ー\p{{Variation_Selector}}]]"
_CAPITAL = r"(?:\p{Uppercase}\p{M}{0,3})"
# `JSONParser2` is `JSON`, `Parser` and `2`.
_TOKEN = regex.compile(
    rf"(?V1){_CAPITAL}+(?!\p{{Lowercase}}|\p{{M}})|{_CAPITAL}?[{_LETTER}--\p{{Uppercase}}]+|{_CAPITAL}|\d+"
)
_ASCII_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")  # the same for ASCII text, and faster
# A word in a script with spaces, or a run of characters in one without.
WORD = regex.compile(rf"(?V1){_LETTER}+(?:['\u2019]{_LETTER}+)?|[{UNSPACED}ー]+")
UNSPACED_RUN = regex.compile(rf"[{UNSPACED}ー]+")
_SCRIPT = regex.compile(
    r"(?P<Cyrillic>\p{Cyrillic})|(?P<Arabic>\p{Arabic})|(?P<Hebrew>\p{Hebrew})|(?P<Greek>\p{Greek})"
    r"|(?P<Han>\p{Han})|(?P<Kana>[\p{Hiragana}\p{Katakana}])|(?P<Hangul>\p{Hangul})"
    r"|(?P<Devanagari>\p{Devanagari})|(?P<Other>[^\p{Latin}\p{Common}\p{Inherited}])"
)
# Vowel signs, stress marks and the Arabic tatweel, which writers may omit.
_OPTIONAL_MARK = regex.compile(r"(?<=[\p{Arabic}\p{Hebrew}\p{Cyrillic}\u0640]\p{M}{0,3})\p{M}|\u0640|\u0307")
# Interchangeable letters: Russian yo, the Arabic alefs, and Persian and Arabic yeh and kaf.
_LETTER_VARIANTS = str.maketrans(
    "\u0451\u0623\u0625\u0622\u06cc\u06a9\u0629", "\u0435\u0627\u0627\u0627\u064a\u0643\u0647"
)


def split_tokens(text: str) -> list[str]:
    return (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text)


def find_token_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in (_ASCII_TOKEN if text.isascii() else _TOKEN).finditer(text)]


def starts_unspaced(text: str) -> bool:
    """Return whether `text` starts in a script without spaces."""
    return not text.isascii() and bool(UNSPACED_RUN.match(text))  # a `regex` call is slow


def detect_script(word: str) -> str:
    """Return the script of the first non-Latin letter of `word`, or "Latin"."""
    match = None if word.isascii() else _SCRIPT.search(word)
    return str(match.lastgroup) if match else "Latin"


def normalize_word(word: str) -> str:
    """Return the spelling that a dictionary uses: in lower case and unstyled letters, but with accents."""
    if word.isascii():
        return word.lower()
    return _OPTIONAL_MARK.sub("", unicodedata.normalize("NFKC", word).lower())


def compute_key(word: str) -> str:
    """Return the same key for `Zoë` and `ZOE`, also in bold, circled or small capital letters."""
    return word.lower() if word.isascii() else _compute_non_ascii_key(word)


def compute_joined_key(name: str) -> str:
    """Return the same key for `jane.doe`, `Jane Doe` and `JaneDoe`."""
    return "".join(map(compute_key, split_tokens(name)))


def romanize(word: str) -> str:
    return "".join(filter(str.isalnum, anyascii(word).lower()))


@lru_cache(maxsize=1 << 16)
def _compute_non_ascii_key(word: str) -> str:
    word = normalize_word(word)
    match detect_script(word):
        case "Latin":
            return romanize(word)
        case "Greek":
            return regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", word.casefold()))
        case _:
            return word.translate(_LETTER_VARIANTS)
