"""Splits a message into tokens, and tells from its characters alone whether a token could be a password."""

import re
from collections.abc import Callable
from enum import StrEnum, auto
from functools import lru_cache, partial
from itertools import chain

import msgspec
import regex

from mph_tasks.ingest.masking.lexicon import COMMON, RARE, VERY_COMMON, Lexicon
from mph_tasks.ingest.masking.numbers import UUID, is_screen_size
from mph_tasks.ingest.masking.spelling import starts_unspaced
from mph_tasks.ingest.masking.word_lists import get_word_classes, get_words
from mph_tasks.ingest.name_matching import UNSPACED, fold_case

MAX_VALUE_LENGTH = 64
WORD_CLASSES = get_word_classes("secrets")
TOPIC_CLASSES = frozenset({"password", "key", "code", "lock"})
TOPIC_WORDS = get_words("secrets", *TOPIC_CLASSES)
UNSPACED_LABELS = sorted(filter(starts_unspaced, TOPIC_WORDS))
PREDICATE_SUFFIX = re.compile(r".*(?:ed|ing|ly|[ai]ble|ive|less|ful|ous|ish)")
MAX_PASSWORD_FREQUENCY = 5.2
DIGIT_GAP = re.compile(r" \d(?<=\d \d)")
PIECE = re.compile(r"\d{2,4}(?: \d{2,4}){1,3}#?[.,?!]*(?!\S)|\S+")  # `228 530` is one piece
TOKEN = regex.compile(
    rf"[{UNSPACED}ー]+[:\uff1a]?"
    rf"|[\"']?[\p{{L}}_.+-]{{2,40}}+[\"']?[:=/](?![/:=\s])"  # the start of `admin:hunter2`
    rf"|[^\s{UNSPACED}:]+:(?=\w{{6}})|[^\s{UNSPACED}]+"
)
UNDIVIDED_PIECE = re.compile(r"[^\s:=/]+")  # in ASCII, TOKEN splits only at these characters
OPENING_PUNCTUATION = "\"'`([{*|\u201c\u2018\u00ab\u00bf"
CLOSING_PUNCTUATION = "\"'`)]}*|.,;:=/?\u201d\u2019\u00bb\u2026\uff1a\uff0c\u3002\u3001"
NUMBER = re.compile(r"#?(?:\d{3,12}|\d{1,4}(?:[ *-]\d{1,4}){1,5})#?")
PASSWORD_CHARACTERS = re.compile(r"[\w!@#$%^&*+?~=.-]+")
# A one-time code, or letters with digits.
DISTINCTIVE_VALUE = re.compile(r"\d{3} ?\d{3}|(?=.*\d)(?=.*[^\W\d_]).{5,}")
# Options, file and host names, versions, constants, addresses, times, dimensions, dates and colours.
TECHNICAL_TERM = re.compile(
    r"[-@$.].*|.*\.(?:[a-z]{1,4}\d?|[\d.]*\d\.[\dx].*)|v?\d+\.\d.*|.*\.\..*|[A-Z]+(?:_[A-Z]+)+|0x[\da-fA-F]+"
    r"|[\d-]+(?:[ap]m|st|nd|rd|th|[kmg]i?[bB]|ms)|\d+(?:x\d+)+|(?:19|20)\d\d-\d\d-\d\d\w*|#[\da-fA-F]{6}(?<!#\d{6})"
)


class ValueShape(StrEnum):
    """The members' names are groups in `weights/passwords.tsv`."""

    STRONG = auto()  # letters, a digit and a symbol: `Br0wnTruck!9`
    MIXED = auto()  # letters and digits: `rosebud44`
    CODE = auto()  # capitals and digits: `K7P2QX`
    NUMBER = auto()  # `4821`, `228 530`
    COMPOUND = auto()  # letters that no word list has: `rollforsnacks`
    WORD = auto()  # `marigold`
    PHRASE = auto()  # several tokens: `otter velvet canyon`


class PasswordToken(msgspec.Struct, frozen=True, gc=False):
    value: str  # without surrounding punctuation
    word: str  # `value` in lower case, without a final `!`
    prefix: str  # the punctuation before `value`
    suffix: str  # the punctuation after `value`
    word_class: str  # the name of its list in `word_lists.toml`, or ""
    frequency: float
    shape: ValueShape | None  # None if it cannot be a password
    feature: str  # `word`, or a placeholder if that is rare
    is_out_of_vocabulary: bool  # it has a shape, and is not a word of the language


class PasswordTokenizer:
    def __init__(self, lexicon: Lexicon, is_listed_name: Callable[[str], bool]) -> None:
        """`is_listed_name` returns whether a value is a participant's name or handle, and so not a secret."""
        self._lexicon = lexicon
        self._is_listed_name = is_listed_name
        self.vocabulary: set[str] = set()  # values that count as words of the chat's language
        self.split_piece = lru_cache(maxsize=1 << 16)(self._split_piece)
        self.describe_value = lru_cache(maxsize=1 << 12)(partial(_describe_value, lexicon=lexicon))

    def split_text(self, text: str, pieces: list[str]) -> list[PasswordToken]:
        """`pieces` is `text`, split at its spaces."""
        if DIGIT_GAP.search(text):
            pieces = PIECE.findall(text)
        return list(chain.from_iterable(map(self.split_piece, pieces)))

    def _split_piece(self, piece: str) -> list[PasswordToken]:
        is_single_token = piece.isascii() and (" " in piece or UNDIVIDED_PIECE.fullmatch(piece))
        return list(map(self._create_token, [piece] if is_single_token else TOKEN.findall(piece)))

    def _create_token(self, spelling: str) -> PasswordToken:
        rest = spelling.lstrip(OPENING_PUNCTUATION)
        value = rest.rstrip(CLOSING_PUNCTUATION)
        word = fold_case(value).rstrip("!") or spelling
        word_class = _look_up_class(word)
        frequency = self._lexicon.get_frequency(word)
        is_common_word = frequency >= MAX_PASSWORD_FREQUENCY and not value.isdigit()
        shape = None if is_common_word else classify_shape(value, self._lexicon)
        if shape and ((shape is ValueShape.WORD and word_class) or self._is_listed_name(value)):
            shape = None
        if any(map(str.isdigit, word)):
            feature = "<number>"
        elif any(map(str.isalpha, word)):
            feature = word if frequency >= RARE or word in WORD_CLASSES else "<rare>"
        else:
            feature = word if word in ("/", "-", "+", "=") else "<symbol>"
        is_out_of_vocabulary = shape is not None and not (frequency and value.isalpha())
        prefix = spelling[: len(spelling) - len(rest)]
        return PasswordToken(
            value,
            word,
            prefix,
            rest[len(value) :],
            word_class,
            frequency,
            shape,
            feature,
            is_out_of_vocabulary,
        )


def _look_up_class(word: str) -> str:
    stem = word.removesuffix("'s")
    if not stem.isascii():
        stem = next((label for label in UNSPACED_LABELS if label in stem), stem)
    return WORD_CLASSES.get(word) or WORD_CLASSES.get(stem) or WORD_CLASSES.get(stem.rpartition("-")[2], "")


def is_distinctive(value: str) -> bool:
    """Return whether `value` is worth classifying where no nearby word suggests a secret."""
    return bool(DISTINCTIVE_VALUE.fullmatch(value)) and not UUID.fullmatch(value)


def classify_shape(value: str, lexicon: Lexicon) -> ValueShape | None:
    """Return None if `value` cannot be a password, or is a technical term such as a version or file name."""
    if not 3 <= len(value) <= MAX_VALUE_LENGTH or starts_unspaced(value):
        return None
    core = value.rstrip("!")
    if TECHNICAL_TERM.fullmatch(core):
        return None
    if NUMBER.fullmatch(core):
        dimensions = re.fullmatch(r"([1-9]\d{3}) ([1-9]\d{2,3})", core)
        if dimensions and is_screen_size(int(dimensions[1]), int(dimensions[2])):
            return None
        return ValueShape.NUMBER
    if not PASSWORD_CHARACTERS.fullmatch(value):
        return None
    letter_count = sum(map(str.isalpha, core))
    if not any(map(str.isdigit, core)):
        if core.isalpha() and lexicon.get_frequency(core.lower()) >= 2:
            return ValueShape.WORD
        return ValueShape.COMPOUND if letter_count >= 4 else None
    if not letter_count or len(core) < 4:
        return None
    if letter_count >= 3 and re.search(r"[!@#$%^&*]", value):
        return ValueShape.STRONG
    return ValueShape.CODE if core.isupper() else ValueShape.MIXED


def _describe_value(value: str, lexicon: Lexicon) -> list[str]:
    """Return the classifier's features for a candidate's own characters."""
    lower_value = value.lower()
    pattern = re.sub(r"\d+", "9", re.sub(r"[A-Z]+", "A", re.sub(r"[^\W\dA-Z_]+", "a", value)))
    # wordfreq lists every run of two or more digits as zeros.
    frequency = lexicon.get_frequency(re.sub(r"\d\d+", lambda run: "0" * len(run[0]), lower_value))
    parts = [part.lower() for part in re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", value) if len(part) > 3]
    flags = {
        "year": re.fullmatch(r"19[5-9]\d|20[0-3]\d", value),
        "month or range": re.fullmatch(r"(?:19|20)\d\d-\d\d(?:\d\d)?", value),
        "uuid": UUID.fullmatch(value),
        "round": value.endswith("00") or (value.isdecimal() and int(value).bit_count() == 1),
        "leading zero": value.startswith("0"),
        "hexadecimal": re.fullmatch(r"[\da-f]{7,}", lower_value),
        "contains year": re.search(r"\D(?:19|20)\d\d(?!\d)", value),
        "digit inside word": re.search(r"[a-z][01345][a-z]", lower_value),
        "contains word": any(map(lexicon.is_word, parts)),
        "contains label": any(part in TOPIC_WORDS for part in parts),
        "contains proper noun": any(
            lexicon.get_frequency(part) >= 2.5 and not lexicon.is_word(part) for part in parts
        ),
        "joined words": any(
            not lexicon.get_frequency(part) and _is_word_sequence(part, lexicon) for part in parts
        ),
        "predicate suffix": PREDICATE_SUFFIX.fullmatch(lower_value),
        "plural": lower_value.endswith("s"),
    }
    return [
        f"pattern={pattern[:7]}",
        f"length={min(len(value), 10 + len(value) // 6)}",
        f"digits={min(sum(map(str.isdigit, value)), 9)}",
        f"frequency={int(2 * frequency) / 2}",
        *(name for name, is_set in flags.items() if is_set),
    ]


def _is_word_sequence(letters: str, lexicon: Lexicon) -> bool:
    """Return whether `letters` is a concatenation of words, such as `mudandfire`."""
    boundaries = [0]
    for end in range(2, len(letters) + 1):
        words = (letters[start:end] for start in boundaries if end - start > 1)
        if any(
            lexicon.get_frequency(word) >= {2: VERY_COMMON, 3: COMMON}.get(len(word), RARE) for word in words
        ):
            boundaries.append(end)
    return boundaries[-1] == len(letters)
