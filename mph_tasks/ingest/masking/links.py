"""Finds the private parts of a URL: the user, the password, the path and the query."""

import re
from collections.abc import Iterator

from mph_tasks.ingest.name_matching import Span

PATH = "[PATH]"
SECRET = "[SECRET]"
# Chinese and Japanese put no space after a link, so their punctuation ends it.
_BODY = r"[^\s<>\"`\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f]"
_DOMAIN = r"(?:[a-z0-9-]{1,63}\.){1,8}"
# Any two letters count as a country code, except the extensions of source files.
_TOP_LEVEL = (
    r"com|org|net|edu|gov|info|biz|dev|app|xyz|site|cloud|online|link|page|tech|blog|internal|local|corp"
    r"|(?!js|ts|py|rb|sh|md|rs|so|gz|db|ko|cs|go)[a-z]{2}"
)
LINK = re.compile(
    rf"://(?P<full>{_BODY}+)"
    rf"|(?<![\w./\\-])(?P<bare>(?:{_DOMAIN}(?:{_TOP_LEVEL})|(?:\d{{1,3}}\.){{3}}\d{{1,3}}|localhost)"
    rf"(?::\d{{1,5}})?(?:/|\?(?=\w+=)){_BODY}+)"
    rf"|(?<![\w.-])git@(?P<git>{_DOMAIN}[a-z]{{2,20}}:{_BODY}+)",
    re.IGNORECASE,
)
HOST = re.compile(r"\[[0-9a-fA-F:.]*\](?::\d+)?|[\w.*-]*(?::\d+(?!\w))?")
USER_INFO = re.compile(r"[^/?#@:]*:(?!\d{1,5}(?:[/?#]|$)).*@(?=[\w\[])|[^/?#]*@")
BRACKETS = {")": "(", "]": "[", "}": "{"}


def find_link_parts(text: str) -> Iterator[Span]:
    if "/" not in text and "git@" not in text and "?" not in text:
        return
    for link in LINK.finditer(text):
        start, end = link.span(str(link.lastgroup))
        end = _trim_punctuation(text, start, end)
        if link.lastgroup == "git":
            yield link.start(), start, "git@"
        elif link.lastgroup == "full" and (user_info := USER_INFO.match(text, start, min(end, start + 1000))):
            yield start, user_info.end() - 1, SECRET
            start = user_info.end()
        host_end = HOST.match(text, start, end).end()  # type: ignore[union-attr]
        if host_end + 1 < end:
            path_start = host_end + 1 if text[host_end] in "/?#;:" else host_end
            yield path_start, end, PATH


def _trim_punctuation(text: str, start: int, end: int) -> int:
    """Return the end of the link, without the sentence's punctuation or an enclosing bracket."""
    paired_brackets = {
        closing for closing, opening in BRACKETS.items() if text.find(opening, start, end) >= 0
    }
    while end > start and text[end - 1] in ".,;:!?'*)]}" and text[end - 1] not in paired_brackets:
        end -= 1
    return end
