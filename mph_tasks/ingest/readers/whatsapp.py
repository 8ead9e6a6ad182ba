"""Reads WhatsApp's "Export chat" from Android or an iPhone. It is chronological, so no date is parsed."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence

from mph_tasks.ingest.readers.irc import is_program_log
from mph_tasks.ingest.readers.person_ids import get_person_id
from mph_tasks.ingest.readers.records import (
    REASON_NOTICE,
    ExportOrigin,
    RawMessage,
    RawPerson,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import SourceFile, SourcePath
from mph_tasks.ingest.readers.whatsapp_texts import (
    SYSTEM_TEXT_MARK,
    extract_user_text,
    is_encryption_notice,
    is_group_event,
    is_iphone_notice,
    list_notice_names,
)

BIDI_CONTROL = re.compile("[\u061c\u200f\u202a-\u202e]")
DATE = r"\d{1,4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,4}"
TIME_OF_DAY = r"\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?"
SEPARATOR_CHARACTER = r"[^\d\[\]:<>\t;|-]"  # as in `, `, ` klo ` and ` 下午`
DAY_PERIOD = r"[^\d\[\]:<>\t;|,-]{0,20}?"  # such as ` p. m.`
TIMESTAMP = (
    rf"(?:{DATE}{SEPARATOR_CHARACTER}{{1,20}}{TIME_OF_DAY}"
    rf"|{SEPARATOR_CHARACTER}{{0,4}}{TIME_OF_DAY}{SEPARATOR_CHARACTER}{{1,12}}{DATE}){DAY_PERIOD}"
)
IPHONE_TIMESTAMP = re.compile(rf"\s?\[{TIMESTAMP}\]\s")
ANDROID_TIMESTAMP = re.compile(rf"\s?{TIMESTAMP}\s[-\u2013]\s")
OLD_IPHONE_TIMESTAMP = re.compile(rf"\s?{TIMESTAMP}(?:(?<=\d)|(?<=[AP]M)):\s")
TIMESTAMP_PATTERNS = (IPHONE_TIMESTAMP, ANDROID_TIMESTAMP, OLD_IPHONE_TIMESTAMP)
IRC_TIMESTAMP = re.compile(r"\[\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?\] ")
AUTHOR = re.compile(r"(.{1,80}?):(?:\s|$)")
# `Bob:Hi`, but not the colon of a URL or a time of day.
UNSPACED_AUTHOR = re.compile(r"([^:\n]{1,80}):(?!\s|$|//|(?<=\d:)\d\d\b)")
PHONE_NUMBER = re.compile(r"\+[\d ()\u2011-]+")
QUOTATION_MARK = re.compile('["“”„«»]')
MENTION = re.compile("@\u2068([^\u2068\u2069]{1,80})\u2069")
CHAT_FILE_NAME = re.compile(r"_chat(?: \d+)?\.txt|.*whatsapp.*\.txt", re.IGNORECASE)
MAX_TITLE_LINES = 5


def exclude_attachments(files: list[SourcePath]) -> list[SourcePath]:
    """Keep only `.txt` files next to an archived chat, since the attached documents may be tables."""
    chat_directories = {
        str(file.parent)
        for file in files
        if isinstance(file, zipfile.Path) and CHAT_FILE_NAME.fullmatch(file.name)
    }
    if not chat_directories:
        return files
    return [
        file
        for file in files
        if str(file.parent) not in chat_directories or file.name.lower().endswith(".txt")
    ]


def detect_timestamp_pattern(source: SourceFile, head: Sequence[str]) -> re.Pattern[str] | None:
    """Return the pattern that starts each message, or None if `source` is not a WhatsApp chat."""
    lines = [_strip_bidi_controls(line).lstrip(SYSTEM_TEXT_MARK) for line in head if line.strip()]
    matching_patterns = (
        pattern for line in lines[:MAX_TITLE_LINES] for pattern in TIMESTAMP_PATTERNS if pattern.match(line)
    )
    if not (pattern := next(matching_patterns, None)):
        return None
    if CHAT_FILE_NAME.fullmatch(source.name) or any(SYSTEM_TEXT_MARK in line for line in head):
        return pattern
    timestamps = [match for line in lines if (match := pattern.match(line))]
    entries = [match.string[match.end() :] for match in timestamps]
    has_author = any(_split_author(entry)[0] for entry in entries)
    has_irc_timestamp = any(IRC_TIMESTAMP.match(match[0]) for match in timestamps)
    has_irc_nick = any(entry.startswith("<") for entry in entries)
    if not has_author or has_irc_timestamp or has_irc_nick or is_program_log(entries):
        return None
    return pattern


def read_chat(source: SourceFile, timestamp_pattern: re.Pattern[str]) -> RecordIterator:
    yield ExportOrigin("a WhatsApp export")
    conversation = (str(source.path),)
    is_iphone = timestamp_pattern is not ANDROID_TIMESTAMP
    author_counts = Counter(
        _split_entry(entry, Counter())[0] for entry, _ in _read_entries(source, timestamp_pattern)
    )
    del author_counts[""]
    seen_names: set[str] = set()
    # A notice may have the chat's title as its author: a group's name, or the contact's in a one-to-one chat.
    title = ""
    is_group = len(author_counts) > 2
    is_preamble = True
    has_unmarked_notices = False
    for index, (entry, is_marked) in enumerate(_read_entries(source, timestamp_pattern)):
        author, text = _split_entry(entry, author_counts)
        is_about_encryption = is_encryption_notice(text)
        if (
            not author
            or is_about_encryption
            or (is_iphone and is_iphone_notice(text, is_marked=is_marked))
            or (author == title and has_unmarked_notices and is_group_event(text))
        ):
            is_about_author = text.lstrip(SYSTEM_TEXT_MARK).startswith(author)
            if is_group and is_preamble and (is_about_encryption or index == 0) and not is_about_author:
                title = author
                has_unmarked_notices = not is_iphone or SYSTEM_TEXT_MARK not in text
            text = text.replace(SYSTEM_TEXT_MARK, "")
            exclusion_reason = REASON_NOTICE
            if author == title:
                author = ""
        else:
            text, exclusion_reason = extract_user_text(text, is_marked=is_marked and is_iphone)
            is_preamble = False
        names = [author, *(_normalize_name(name) for name in MENTION.findall(text) if name != "all")]
        if exclusion_reason == REASON_NOTICE:
            names += map(_normalize_name, list_notice_names(text))
        yield from (_create_person(name) for name in names if name and name not in seen_names)
        seen_names.update(names)
        text = MENTION.sub(lambda mention: f"@{_normalize_name(mention[1])}", text)
        yield RawMessage(conversation, get_person_id(author), text, exclusion_reason=exclusion_reason)


def _read_entries(source: SourceFile, timestamp_pattern: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """Yield the text from each timestamp to the next, and whether `SYSTEM_TEXT_MARK` precedes the first."""
    lines: list[str] = []
    is_marked = False
    for line in map(_strip_bidi_controls, source.iter_lines()):
        if match := timestamp_pattern.match(line.lstrip(SYSTEM_TEXT_MARK)):
            if lines:
                yield "".join(lines).rstrip(), is_marked
            lines = [match.string[match.end() :]]
            is_marked = line.startswith(SYSTEM_TEXT_MARK)
        elif lines:
            lines.append(line)
    if lines:
        yield "".join(lines).rstrip(), is_marked


def _split_entry(entry: str, author_counts: Counter[str]) -> tuple[str, str]:
    """Like `_split_author`, but also accept `Bob:Hi` if `Bob` is in `author_counts` or resembles a name."""
    author, text = _split_author(entry)
    if author_counts[author] > 1 or not (match := UNSPACED_AUTHOR.match(entry)):
        return author, text
    name = _normalize_name(match[1])
    if name in author_counts or (not author and _resembles_name(name)):
        return name, entry[match.end() :]
    return author, text


def _resembles_name(text: str) -> bool:
    """Distinguish a name from the beginning of a notice, which has a lowercase verb after its subject."""
    words = text.split()
    has_verb = any(word.islower() for word in words[1:]) and (len(words) > 2 or not text.islower())
    return bool(words) and not has_verb and not QUOTATION_MARK.search(text)


def _split_author(entry: str) -> tuple[str, str]:
    """Return the author, or "" for a notice, and the text. A colon inside quotation marks is ignored."""
    match = AUTHOR.match(entry)
    if not match or len(QUOTATION_MARK.findall(match[1])) % 2 == 1:
        return "", entry
    return _normalize_name(match[1]), entry[match.end() :]


def _normalize_name(name: str) -> str:
    """Also remove the tilde that marks a name from outside the exporting user's contacts."""
    return " ".join(name.replace(SYSTEM_TEXT_MARK, "").split()).lstrip("~ ")


def _create_person(name: str) -> RawPerson:
    """A phone number's digits are a second name, because older exports use them in mentions."""
    digits = re.sub(r"\D", "", name) if PHONE_NUMBER.fullmatch(name) else ""
    return RawPerson(get_person_id(name), (name, digits) if digits else (name,), is_bot=name == "Meta AI")


def _strip_bidi_controls(line: str) -> str:
    return line if line.isascii() else BIDI_CONTROL.sub("", line)
