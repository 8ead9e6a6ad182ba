"""Reads IRC logs from the common clients, with Kummerfeld et al.'s reply links if they are present."""

import re
from collections.abc import Sequence

from lxml.html import defs as html_definitions
from msgspec.structs import replace

from mph_tasks.ingest.readers.records import (
    REASON_NOTICE,
    ExportOrigin,
    RawMessage,
    RawPerson,
    ReaderRemark,
    RecordIterator,
)
from mph_tasks.ingest.readers.sources import UNDECODED_BYTE, SourceFile

MODE_PREFIX = "[ @+%&~]?"
NICK_WORD = r"[^\s<>:*=@+%&~/-][^\s<>:]{0,63}"
NICK = rf"{MODE_PREFIX}(?P<nick>{NICK_WORD})"
# Bridges and instant messengers allow spaces. The lookbehinds exclude server notices such as `Topic is: …`.
SPACED_NICK = (
    rf"{MODE_PREFIX}(?P<nick>{NICK_WORD}(?: [^\s<>:#=()\[\]]{{1,30}}){{0,3}})"
    r"(?<! is)(?<! to)(?<! by)(?<! are)"
)
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d)?"
TIMESTAMP = rf"(?:[^<\t]{{0,60}}?{TIME_OF_DAY}[\d.:+-]{{0,14}}Z?(?: ?[AP]M)?[\])]?|\d{{9,10}})"
# Also mIRC, ZNC, HexChat and logging bots.
IRSSI_LAYOUT = re.compile(rf"\s*(?:{TIMESTAMP}[\s|]*)?<{SPACED_NICK}>(?:\s+(?P<text>.*)|$)")
WEECHAT_LAYOUT = re.compile(rf"\s*{TIMESTAMP}\t{NICK}\t(?P<text>.*)")
PIDGIN_LAYOUT = re.compile(rf"\s*[\[(]{TIMESTAMP} {SPACED_NICK}:(?:\s+(?P<text>.*)|$)")  # also Textual
LAYOUTS = (IRSSI_LAYOUT, WEECHAT_LAYOUT, PIDGIN_LAYOUT)
WEECHAT_LINE = re.compile(rf"\s*{TIMESTAMP}\t ?\S*\t")  # a message or a notice

# Neither of these matches a server notice, such as `-!- Topic for #channel`.
MEMBERSHIP_NOTICE = re.compile(
    rf"\s*(?:{TIMESTAMP})?\s*(?:===|\*+|-!-|-->|<--|--)?\s+(?:(?:Joins|Parts|Quits): )?{NICK}\s+"
    r"(?:has |is now known|was kicked|[\[(]\S*@|(?:entered|left) the room)"
)
ACTION_NOTICE = re.compile(rf"\s*(?:{TIMESTAMP})?\s*\*\s+(?!Topic |Now |You |Dis|Conn){NICK}")
SECOND_NICK = re.compile(rf"(?:is now known as|was kicked (?:from \S+ )?by|has kicked) {NICK}")
MAX_NOTICE_CHARACTERS = 1000

SPLIT_NICK = re.compile(r"([^<]{0,60}+<)([^<>\]]{0,64}+\] [^<>]{0,64}+>)")
RELAYED_NICK = re.compile(r"<([^<>/!?][^<>*=\"]{0,63})> ")  # at the start of a relayed or pasted text
CLOSING_TAG = re.compile(r"</(\w+)>")
# Only \x03 takes color numbers. A pattern that starts with one character class is searched for faster.
FORMATTING_CODE = re.compile(r"[\x02\x03\x0f\x11\x16\x1d\x1e\x1f](?:(?<=\x03)\d\d?(?:,\d\d?)?)?")
LOG_LEVEL = re.compile(r"(?:\S+ - )?\W*(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL)\b")
KUMMERFELD_FILE_NAME = re.compile(r"(?P<stem>.*)\.(?P<variant>raw|ascii|tok|annotation)\.txt")
REPLY_LINK = re.compile(r"\s*(\d+)\s+(\d+)[\s-]*")


def detect_layout(head: Sequence[str]) -> re.Pattern[str] | None:
    """Return the layout that matches most of `head`, if messages and notices are at least a third of it."""
    lines = [_normalize_line(line).strip(" ") for line in head if line.strip()]
    matches_by_layout = {layout: list(filter(None, map(layout.match, lines))) for layout in LAYOUTS}
    layout, matches = max(matches_by_layout.items(), key=lambda entry: len(entry[1]))
    notice_count = sum(bool(MEMBERSHIP_NOTICE.match(f" {_normalize_notice(line)}")) for line in lines)
    if not lines or 3 * (len(matches) + notice_count) < len(lines):
        return None
    if layout is WEECHAT_LAYOUT and not _is_weechat_log(lines):
        return None
    closed_tags = {tag for line in lines for tag in CLOSING_TAG.findall(line)}
    is_markup = 2 * sum(match["nick"] in closed_tags or not match["text"] for match in matches) > len(matches)
    return None if is_markup or is_program_log([match["nick"] for match in matches]) else layout


def is_program_log(speakers: Sequence[str]) -> bool:
    """Return whether most of `speakers` are log levels, such as `INFO` or `ERROR`."""
    return 2 * sum(bool(LOG_LEVEL.match(speaker)) for speaker in speakers) > len(speakers)


def is_companion_file(source: SourceFile) -> bool:
    """Return whether `source` is Kummerfeld et al.'s annotation file, or a redundant variant of a log."""
    if not (match := KUMMERFELD_FILE_NAME.fullmatch(source.path.name)):
        return False
    if match["variant"] == "ascii":
        return (source.directory / f"{match['stem']}.raw.txt").exists()
    return match["variant"] != "raw"


def read_log(source: SourceFile, layout: re.Pattern[str]) -> RecordIterator:
    """A message's id is the index of its line."""
    parent_ids = _read_reply_links(source)
    is_labelled = bool(parent_ids)
    if is_labelled:
        yield ExportOrigin("IRC logs", "reply links labelled by Kummerfeld et al. (2019)", "CC BY 4.0")
    else:
        yield ExportOrigin("IRC logs")
    conversation = (str(source.path),)
    seen_nicks: set[str] = set()
    relayed_nicks: set[str] = set()
    markup_tags = set(html_definitions.tags - {"mark", "ruby"})  # these two are more often names
    for line_index, line in enumerate(source.iter_lines(strict=False)):
        line = _normalize_line(line)
        if "</" in line:
            markup_tags.update(CLOSING_TAG.findall(line))
        if match := layout.match(line):
            nick = match["nick"]
            text = match["text"] or ""
            nicks = [nick]
            if text.startswith("<") and (relayed_match := RELAYED_NICK.match(text)):
                relayed_nicks.add(relayed_match[1])
            message = RawMessage(
                conversation,
                nick.lower(),
                text,
                str(line_index),
                reply_to=parent_ids.get(line_index, ""),
                is_labelled=is_labelled,
            )
            # Each client chooses its own encoding, so one log can contain several.
            if not line.isascii() and UNDECODED_BYTE.search(line):
                message = replace(message, exclusion_reason=f"not {source.options.encoding} text")
                yield ReaderRemark(
                    f"Lines of an IRC log that are not {source.options.encoding} text are left out. "
                    "--encoding reads them only if every line of every log has one encoding."
                )
        elif line.strip():
            nicks = _find_notice_nicks(line)
            message = RawMessage(
                conversation, nicks[0].lower() if nicks else "", "", exclusion_reason=REASON_NOTICE
            )
        else:
            continue
        if not seen_nicks.issuperset(nicks):
            yield from (_create_person(nick) for nick in nicks if nick not in seen_nicks)
            seen_nicks.update(nicks)
        yield message
    for nick in sorted(relayed_nicks):
        if nick.partition(" ")[0] not in markup_tags:
            yield _create_person(nick)


def _is_weechat_log(lines: Sequence[str]) -> bool:
    """Distinguish it from a TSV table, which has a header, names with spaces, or more columns."""
    rows = [line for line in lines if "\t" in line]
    return all(map(WEECHAT_LINE.match, rows)) and 2 * sum(row.count("\t") == 2 for row in rows) > len(rows)


def _create_person(nick: str) -> RawPerson:
    return RawPerson(nick.lower(), (nick,), is_nickname=" " not in nick)


def _find_notice_nicks(line: str) -> list[str]:
    """Return the subject of a join, part, kick, rename or action, and then any second nick in it."""
    line = _normalize_notice(line)
    subject_match = MEMBERSHIP_NOTICE.match(f" {line}") or ACTION_NOTICE.match(line)
    return [match["nick"] for match in (subject_match, SECOND_NICK.search(line)) if match]


def _normalize_notice(line: str) -> str:
    return " ".join(line[:MAX_NOTICE_CHARACTERS].split())


def _normalize_line(line: str) -> str:
    """Remove formatting codes, and the space that Ubuntu's logger inserts in a nick such as `<bur[n] er>`."""
    line = FORMATTING_CODE.sub("", line)
    if match := SPLIT_NICK.match(line):
        return f"{match[1]}{match[2].replace('] ', ']')}{line[match.end() :]}"
    return line


def _read_reply_links(source: SourceFile) -> dict[int, str]:
    """Map a line's index to the id of its latest parent, or to its own id if it starts a thread."""
    name_match = KUMMERFELD_FILE_NAME.fullmatch(source.path.name)
    if not name_match or not (path := source.directory / f"{name_match['stem']}.annotation.txt").exists():
        return {}
    links = []
    for line_number, line in enumerate(SourceFile(path, source.options).iter_lines(), 1):
        if match := REPLY_LINK.fullmatch(line):
            links.append(sorted((int(match[1]), int(match[2]))))
        elif line.strip():
            raise ValueError(f"line {line_number} of {path.name} is not a link such as `1002 1003 -`")
    thread_starts = {reply: str(reply) for parent, reply in links if parent == reply}
    return thread_starts | {reply: str(parent) for parent, reply in sorted(links) if parent < reply}
