"""Finds street addresses, with the unit, town and postcode that accompany them."""

import re
from collections.abc import Iterator

import regex

from mph_tasks.ingest.masking.word_lists import create_pattern
from mph_tasks.ingest.name_matching import Span

_SUFFIX = create_pattern("addresses", "street_suffix")
_AMBIGUOUS_SUFFIX = create_pattern("addresses", "ambiguous_suffix")
_JOINED_SUFFIX = create_pattern("addresses", "joined_suffix")
_PREFIX = create_pattern("addresses", "street_prefix")
_UNIT_WORD = create_pattern("addresses", "unit")
_PARTICLE = create_pattern("addresses", "particle")
_STOP_WORD = create_pattern("addresses", "stop_word")

_END = r"(?![\p{Latin}\d])"
_HOUSE = r"(?:(?i:no|nr|n[º°])[.:]? ?|#)?\d{1,5}(?:[/-]\d{1,4})?-?[A-Za-z]?"
_WORD = rf"(?!(?:{_STOP_WORD}|I){_END})(?:\p{{Lu}}\p{{L}}?\.(?= )|\p{{Lu}}[\p{{Latin}}'\u2019-]{{0,30}}+)"
_NAME = rf"(?:{_PARTICLE}[ '-]){{0,2}}{_WORD}"
_LOCATION = rf"{_NAME}(?: {_NAME}){{0,3}}"
_STREET_NAME = rf"(?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}"
_UNIT = rf"(?:{_UNIT_WORD}\.? ?#?|#)(?:[A-Z]?-?\d{{1,4}}(?:-?[A-Za-z]|-\d{{1,3}})?|(?<= )[A-Z]){_END}"
_BRITISH_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}"
_POSTCODE = rf"{_BRITISH_POSTCODE}|[A-Z]\d[A-Z\d] ?[A-Z\d]{{3,4}}|\d{{4,6}}(?:-\d{{3,4}}| ?[A-Z]{{2}})?"
_AFTER_PREPOSITION = r"(?<=(?:\b(?i:at|to|is|as|it|it'?s|from|for|in|on|address)|[,:;.?(-]) |^)"
_STREETS = (
    rf"{_HOUSE},? {_STREET_NAME}{_SUFFIX}",  # 221B Baker Street
    rf"{_AFTER_PREPOSITION}{_HOUSE},? {_STREET_NAME}(?=\p{{Lu}}){_AMBIGUOUS_SUFFIX}",  # at 3 Bramble Way
    rf"{_HOUSE} (?:(?!{_STOP_WORD} )[a-z]{{3,20}} ){{1,2}}(?!st\b|ln){_SUFFIX}",  # 12 elm street
    rf"(?:{_WORD} )?(?=\p{{Lu}}|[a-z]{{7}})[\p{{L}}-]{{0,30}}?{_JOINED_SUFFIX}\.? {_HOUSE}",  # Lindenstraße 5
    rf"{_WORD} {_JOINED_SUFFIX} {_HOUSE}",  # Kuršu iela 18
    rf"{_LOCATION} {_HOUSE}(?=, \d{{4,5}} {_WORD})",  # Kastani 83, 50410 Tartu
    rf"{_LOCATION}(?:, {_LOCATION}){{0,2}},? (?:{_BRITISH_POSTCODE})",  # Low Farm, Otterburn NE19 4TW
    r"(?i:p\.? ?o\.? box|postfach) \d+",
    rf"{_HOUSE},? (?!via){_PREFIX}\.? {_LOCATION}",  # 8 rue de Lille
    rf"(?!via){_PREFIX}\.? {_LOCATION},? {_HOUSE}",  # Rua Harmonia 742
    rf"{_UNIT},? (?:{_HOUSE},? )?(?>{_LOCATION})(?:(?=,)|(?<= {_SUFFIX}))",  # Flat 602, Baner Road
    rf"(?<=(?:\b(?:at|to|is)|[,:]) ){_HOUSE},? {_NAME}(?: {_NAME}){{1,3}}(?=, {_WORD})",  # at 7 Ard Aoibhinn,
)
_BUILDING = rf"(?<=\b(?:at|to|is) |[,:] )(?:The )?{_NAME}(?: {_NAME}){{1,2}}, (?=\d)"  # at Ardmore House,
_SEPARATOR = rf"\.?, |\.? (?={_UNIT}|[A-Z]+(?!\p{{L}})|\d|No\b)"
_LOCALITY = (
    rf"{_UNIT}|(?:{_POSTCODE})(?: {_LOCATION})?|No\.? ?\d+|(?:{_HOUSE} )?{_LOCATION}(?: \d{{1,3}}(?=,))?"
)
STREET_ADDRESS = regex.compile(
    rf"(?<![\p{{Latin}}\d.:/-])(?:{_BUILDING})?(?:{_UNIT},? ){{0,3}}(?:{'|'.join(_STREETS)}){_END}"
    rf"(?:(?:{_SEPARATOR})(?:{_LOCALITY}){_END}){{0,6}}"
)
# A quick test: an address has a capitalised word next to a number, or else one of these words in lower case.
NUMBER_BY_CAPITAL = re.compile(
    r"\d\S{0,8} (?:[a-z]+ ){0,3}[^\W\da-z]|[^\W\da-z]\S{0,40} (?:[a-z]+ )?#?\d|[A-Z]\d"
)
LOWER_CASE_MARKERS = (
    "street",
    "road",
    " rd",
    " ave",
    " lane",
    "crescent",
    "terrace",
    "straße",
    "strasse",
    "straat",
    "weg ",
    " box",
)


def find_street_addresses(text: str) -> Iterator[Span]:
    if any(marker in text for marker in LOWER_CASE_MARKERS) or NUMBER_BY_CAPITAL.search(text):
        yield from ((match.start(), match.end(), "[ADDRESS]") for match in STREET_ADDRESS.finditer(text))
