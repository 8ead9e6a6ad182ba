"""Finds account, card and phone numbers. It skips dates, versions, sizes and round numbers."""

import re
from collections.abc import Iterator

from stdnum import iban, luhn

from mph_tasks.ingest.masking.word_lists import create_pattern
from mph_tasks.ingest.name_matching import Span

MIN_DIGIT_COUNT = 7  # of any number that this module reports
DIGIT = re.compile(r"\d")
IBAN = re.compile(r"(?<![a-z0-9])[a-z]{2}\d\d(?:[ -]?[a-z0-9]){11,30}", re.IGNORECASE | re.ASCII)
IBAN_SHAPE = re.compile(r"[A-Z]{2}\d\d ?[A-Z\d]{4}(?: ?\d{4}){2,6}(?: ?\d{1,3})?(?![A-Za-z\d])")
CARD = re.compile(r"(?<![\d.-])[2-6]\d{3}(?:([ .-]?)\d{4}\1\d{4}\1\d{4}|[ -]?\d{6}[ -]?\d{4,5})(?!\d)")
_YEAR = r"(?:19|20)\d\d"
_DAY = r"(?:[0-2]?\d|3[01])"
DATE = (
    rf"{_YEAR}(?P<a>[-./]){_DAY}(?P=a){_DAY}|{_DAY}(?P<b>[-./]){_DAY}(?P=b)(?:{_YEAR}|\d\d)|{_YEAR}[-/]{_YEAR}"
    rf"|{_YEAR}(?:0\d|1[0-2])[0-3]\d(?:[-_]?[0-2]\d[0-5]\d(?:[0-5]\d)?)?"
)
TIME = r"[0-2]?\d:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?|[0-2]?\d\.[0-5]\d ?[-\u2013] ?[0-2]?\d\.[0-5]\d"
# A lone first digit before a dot begins a version or a decimal.
NUMBER = re.compile(
    rf"(?<![0-9a-z])(?:(?<!\d[.:,])|(?<!\.)(?=\d{{10}}))(?:\(?(?:{DATE}|{TIME})(?![-./]?\d)"
    r"|(?P<number>(?!\d\.(?!\d{3}\.\d{3}\.\d{4}))\+?\(?\d"
    r"(?:(?! \d\d?:\d\d| (?:19|20)\d\d-[01]\d-[0-3]\d\b|(?<=\.\d\d) / )[ ()./\u2010-\u2013-]{0,3}\d){6,}))",
    re.IGNORECASE,
)
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
PRIVATE_PREFIX = re.compile(
    r"(?:\b(?:call|phone|tel|mobile|cell|whatsapp|fax|account|acct|ssn)\b|電話|电话)\D{0,12}$", re.IGNORECASE
)
# Precedes an amount, a negative number, the end of an id such as `INV-2025-0048`, or an order's number.
PUBLIC_PREFIX = re.compile(
    rf"(?:[#$€£¥]|(?<!\S)-|<a?:\w+:|\b[A-Z]{{2,5}}-|\b{create_pattern('numbers', 'identifier')}s?"
    r"(?i: (?:no|nr|number|id|ref)s?)?"
    r"(?:(?: (?:on|for|of)(?: \w+){1,3})? (?:is|was|are|were|should be)|[.:])? ?)$"
)
PHONE_LAYOUT = re.compile(r"\(?0\d+\)? .*|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}")
PHONE_WORD = re.compile(r"\b(?:phone|mobile|cell|call|ring|text|whatsapp)\b.*:|\bnumber for\b", re.IGNORECASE)
UNIT = re.compile(
    r"[a-f]+\d|[a-f]{1,6}\b| ?(?:bytes|[kmg]i?b|[kmg]?hz|ms|px|rows|blocks|sectors)\b", re.IGNORECASE
)


def find_private_numbers(text: str) -> Iterator[Span]:
    """The spans may overlap. They are in order of precedence: IBANs, cards, phone numbers."""
    if len(DIGIT.findall(text)) < MIN_DIGIT_COUNT:
        return
    yield from _find_ibans(text)
    for card in CARD.finditer(text):
        has_card_layout = card[1] == " " and not _are_quantities([int(group) for group in card[0].split()])
        if has_card_layout or luhn.is_valid(re.sub(r"\D", "", card[0])):
            yield *card.span(), "[CARD]"
    text_without_uuids = UUID.sub(lambda uuid: "x" * len(uuid[0]), text) if text.count("-") >= 4 else text
    for match in NUMBER.finditer(text_without_uuids):
        if match["number"] and _is_private_number(text, match):
            yield *match.span(), "[PHONE]"


def _find_ibans(text: str) -> Iterator[Span]:
    offset = 0
    while match := IBAN.search(text, offset):
        offset = match.start() + 4
        if sum(map(str.isdigit, match[0])) >= 8 and (end := _find_iban_end(text, *match.span())):
            yield match.start(), end, "[IBAN]"
            offset = end


def _find_iban_end(text: str, start: int, max_end: int) -> int | None:
    """The pattern IBAN also matches the following words, so the check digits determine the end."""
    for end in range(max_end, start + 14, -1):
        is_boundary = text[end - 1].isalnum() and not text[end : end + 1].isdigit()
        if is_boundary and iban.is_valid(text[start:end], check_country=False):
            return end
    mistyped_iban = IBAN_SHAPE.match(text, start)
    return mistyped_iban.end() if mistyped_iban else None


def _is_private_number(text: str, match: re.Match[str]) -> bool:
    number = match[0]
    before = text[max(match.start() - 50, 0) : match.start()]
    if number.startswith("+") or PRIVATE_PREFIX.search(before):
        return True
    may_be_phone = PHONE_LAYOUT.fullmatch(number) or PHONE_WORD.search(before)
    if (PUBLIC_PREFIX.search(before) and not may_be_phone) or UNIT.match(text, match.end()):
        return False
    groups = re.findall(r"\d+", number)
    if number.lstrip("(").startswith("0") and len(groups[0]) > 1 and "." not in number:
        return len(set("".join(groups))) > 2
    if len(number) > 60:
        return True
    if "." in number and (len(groups) == 2 or any(len(group) == 1 for group in groups[1:])):
        return False  # a decimal or a version
    if number.count(".") == 2 and len(number) <= 9:  # 173.14.16
        return False
    return not _are_quantities([int(group) for group in groups])


def _are_quantities(values: list[int]) -> bool:
    """Recognise a round number, a power of two, a screen size, a range, years and small numbers."""
    if len(values) == 1:
        return values[0] % 10_000 == 0 or values[0].bit_count() == 1 or (values[0] + 1).bit_count() == 1
    return (
        (len(values) == 2 and is_screen_size(*values))
        or all(value < 13 for value in values)
        or all(1900 <= value <= 2100 for value in values)
        or all(value % 10 == 0 or value.bit_count() == 1 for value in values)
        or (values[0] < 1000 and values[-1] == 0)
    )


def is_screen_size(width: int, height: int) -> bool:
    is_even = width % 2 == 0 and (height % 8 == 0 or height % 10 == 0)
    return is_even and 1.2 * height <= width <= 2.4 * height
