"""Reads Zoom's meeting chat, as a client saves it or as a cloud recording includes it."""

import re
from collections import deque
from collections.abc import Iterator, Reversible, Sequence
from typing import NamedTuple

import regex
from msgspec.structs import replace

from mph_tasks.ingest.readers import irc
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import ExportOrigin, RawMessage, RawPerson, RecordIterator
from mph_tasks.ingest.readers.sources import SourceFile

REASON_PRIVATE = "not sent to everyone"
REASON_REACTION = "reactions"
MAX_TITLE_LINES = 5
MAX_REPLY_DISTANCE = 1_000  # messages

TIMESTAMP = r" *(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4},? )?\d\d?:\d\d(?::\d\d)?(?:\s[AP]M)?"
PRIVATE_SUFFIX = r"\((?:privately|direct message)\)"
# In order of precedence, since both a name and a text may contain a colon or " to ".
HEADER_PATTERNS = [
    re.compile(rf"{TIMESTAMP}{pattern}(?:\s+|$)", re.IGNORECASE)
    for pattern in (
        rf"\s+(?:From )?(?P<route>[^\t]{{1,200}}? to [^\t]{{1,100}}?{PRIVATE_SUFFIX}) ?:",
        r"\t(?!\s*From )(?P<sender>[^\t]{1,100}):(?=\t)",
        r"\s+From (?P<sender>(?:(?! to ).){1,100}?) :",
        r"\s+From (?P<route>.{1,200}? to .{1,100}?):",
    )
]
ROUTE = re.compile(rf"(.+) to (.+?) ?({PRIVATE_SUFFIX})?", re.IGNORECASE)
EVERYONE = re.compile(r"everyone(?: \(?in (?:the )?meeting\)?)?|all panelists and attendees", re.IGNORECASE)
SUBGROUP = re.compile(r"me|(?:all |hosts? and )?(?:panelists|hosts|co-hosts)|.*waiting room.*", re.IGNORECASE)

EMOJI = r"(?:[\p{Extended_Pictographic}\p{Emoji_Presentation}]|[\d#*]\ufe0f?\u20e3)[^\p{L}\s]{0,20}"
# Zoom quotes the first 20 characters of a message, which may contain quotation marks and line breaks.
TRUNCATED_QUOTE = r'["“„«] ?(?P<excerpt>(?s:.{1,40}?))(?P<ellipsis>\.\.\.|…) ?["”“»]'
QUOTE = rf'(?:{TRUNCATED_QUOTE}|["“](?P<excerpt>(?s:.{{0,100}}?))["”])'
REPLY = regex.compile(rf"Replying to {QUOTE}:?(?:\s+|$)")
REACTION = regex.compile(rf"Reacted to {QUOTE} with \S+|Removed an? \S+ reaction from {QUOTE}")
# The sender's client localizes these, so one file may have several languages.
LOCALIZED_PREFIX = regex.compile(rf"[^\n\"]{{0,40}}?{TRUNCATED_QUOTE}(?P<suffix>[^\n]{{0,30}})(?:\n\s*\n|$)")
REACTION_SUMMARY = regex.compile(rf"([^:]{{1,1000}}):{EMOJI}")  # `Ann Lee, Bo:👍`, below a message
MENTION = re.compile(r"(?<!\w)@\w")


class ZoomHeader(NamedTuple):
    sender: str
    recipient: str  # empty if the layout has none
    is_private: bool


def is_chat(head: Sequence[str]) -> bool:
    """Return whether `head`, a file's first lines, is a Zoom chat rather than a program's log."""
    matches = [_match_header(line) for line in head if line.strip()]
    if not any(matches[:MAX_TITLE_LINES]):
        return False
    headers = [_parse_header(match) for match in matches if match]
    # `From a to b:` alone also occurs in logs of mail or network traffic.
    has_group_message = any(
        not header.is_private or SUBGROUP.fullmatch(header.recipient) for header in headers
    )
    has_direct_message = any(map(HEADER_PATTERNS[0].match, head))
    is_program_log = irc.is_program_log([header.sender for header in headers])
    return (has_group_message or has_direct_message) and not is_program_log


def read_chat(source: SourceFile) -> RecordIterator:
    yield ExportOrigin("a Zoom chat")
    history = deque[tuple[str, str]](maxlen=MAX_REPLY_DISTANCE)  # (message id, normalized text)
    for index, (header, lines) in enumerate(_read_entries(source)):
        names = [header.sender]
        if header.is_private and not SUBGROUP.fullmatch(header.recipient):
            names.append(header.recipient)
        while len(lines) > 1 and (summary := REACTION_SUMMARY.fullmatch(lines[-1])):
            names += summary[1].split(", ")
            lines.pop()
        yield from (RawPerson(get_person_id(name), (name,)) for name in names)

        message = RawMessage((str(source.path),), get_person_id(header.sender), "", str(index))
        text = "\n".join(lines).strip()
        if header.is_private:
            yield replace(message, exclusion_reason=REASON_PRIVATE)
        elif _is_reaction(text, history):
            yield replace(message, exclusion_reason=REASON_REACTION)
        else:
            text, parent_id = _split_reply(text, history)
            history.append((message.id, " ".join(text.split())))
            # A reply quotes its thread's first message, so a mention identifies the addressee better.
            reply_to = "" if MENTION.search(text) else parent_id
            yield replace(message, text=text, reply_to=reply_to, in_thread=bool(parent_id))


def _match_header(line: str) -> re.Match[str] | None:
    line = line.replace("\xa0", " ")
    return next((match for pattern in HEADER_PATTERNS if (match := pattern.match(line))), None)


def _parse_header(match: re.Match[str]) -> ZoomHeader:
    """Any recipient other than `EVERYONE` makes the message private, with or without `PRIVATE_SUFFIX`."""
    text = " ".join(match[1].split())
    if match.lastgroup == "sender" or not (route := ROUTE.fullmatch(text)):
        return ZoomHeader(text, "", is_private=match.lastgroup != "sender")
    return ZoomHeader(route[1], route[2], is_private=bool(route[3]) or not EVERYONE.fullmatch(route[2]))


def _read_entries(source: SourceFile) -> Iterator[tuple[ZoomHeader, list[str]]]:
    """Yield each message's header and lines, without indentation or surrounding blank lines."""
    header: ZoomHeader | None = None
    lines: list[str] = []
    for line in source.iter_lines():
        if match := _match_header(line):
            if header:
                yield header, _strip_lines(lines)
            header = _parse_header(match)
            lines = [line[match.end() :]]
        else:
            lines.append(line)
    if header:
        yield header, _strip_lines(lines)


def _strip_lines(lines: list[str]) -> list[str]:
    return [line.strip() for line in "".join(lines).replace("\xa0", " ").strip().splitlines()]


def _is_reaction(text: str, history: Reversible[tuple[str, str]]) -> bool:
    if REACTION.fullmatch(text):
        return True
    match = LOCALIZED_PREFIX.fullmatch(text)
    if not match or REPLY.match(text) or not _find_quoted_id(match, history):
        return False
    return bool(regex.search(EMOJI, text[: match.start("excerpt")] + match["suffix"]))


def _split_reply(text: str, history: Reversible[tuple[str, str]]) -> tuple[str, str]:
    """Return `text` without its `Replying to` prefix, and the id of the quoted message or ""."""
    if match := REPLY.match(text):
        return text[match.end() :], _find_quoted_id(match, history)
    match = LOCALIZED_PREFIX.match(text)
    if match and match.end() < len(text) and (parent_id := _find_quoted_id(match, history)):
        return text[match.end() :], parent_id
    return text, ""


def _find_quoted_id(quote: regex.Match[str], history: Reversible[tuple[str, str]]) -> str:
    """Return the id of the latest message in `history` that matches `quote`, or ""."""
    excerpt = " ".join(quote["excerpt"].split()).rstrip("\ufffd")  # truncation can split an emoji
    if not excerpt:
        return ""
    for message_id, text in reversed(history):
        if text == excerpt or (quote["ellipsis"] and text.startswith(excerpt)):
            return message_id
    return ""
