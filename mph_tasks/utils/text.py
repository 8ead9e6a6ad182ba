"""String helpers."""

import re
import unicodedata

_ESCAPE_SEQUENCE = re.compile(r"\\(?:\\|u([0-9a-f]{4})|U([0-9a-f]{8}))")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_FORMULA_AFTER_SEPARATOR = re.compile(r"(?<=[;,])(?=[\" ]*[=+@-])")
# Spreadsheets write TRUE and FALSE in the user's language, and 1 as a decimal in a column with empty cells.
_YES_WORDS = {
    *("yes", "y", "true", "t", "1", "1.0", "1,0", "x", "✓", "✔", "✔\ufe0f", "✅"),
    *("ja", "wahr", "oui", "vrai", "sí", "si", "verdadero", "はい"),
}
_NO_WORDS = {"no", "n", "false", "f", "0", "0.0", "0,0", "nein", "falsch", "non", "faux", "falso", "いいえ"}


def quote_text(text: str) -> str:
    """Return `repr(text)`, but with unassigned code points unescaped.

    `repr` escapes a character until the interpreter's Unicode version assigns it, so a hash of `repr(text)`
    differs between Python versions if `text` holds a recent emoji.
    """

    def unescape_if_unassigned(match: re.Match[str]) -> str:
        if digits := match[1] or match[2]:
            character = chr(int(digits, 16))
            if unicodedata.category(character) == "Cn":
                return character
        return match[0]

    return _ESCAPE_SEQUENCE.sub(unescape_if_unassigned, repr(text))


def count_common_prefix(first: str, second: str) -> int:
    """Return the length of the longest common prefix, by binary search."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def escape_spreadsheet_formula(text: str) -> str:
    """Return `text` with an apostrophe wherever a spreadsheet would start evaluating a formula.

    That is at its start, and after a comma or semicolon, at which some locales split even a quoted cell.
    """
    text = _FORMULA_AFTER_SEPARATOR.sub("'", text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text


def parse_boolean(text: str) -> bool | None:
    """Read yes or no as people and spreadsheets write them. Return None for any other text."""
    word = unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".!")
    return True if word in _YES_WORDS else False if word in _NO_WORDS else None
