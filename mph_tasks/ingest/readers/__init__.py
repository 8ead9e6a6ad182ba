"""Detects the format of each file in an export, and reads it with that format's reader.

To add a format:

1. Write a module in this package with a detector, such as `is_chat(head)`, and a generator `read_*(source)`
   that yields the records in `records.py`. It raises `ValueError` for invalid input. `vtt.py` is an example.
2. Call them from `_select_text_reader` for a text format, from `json_formats.select_json_reader` for a JSON
   format, or from `_select_reader` for a format that is identified by its file extension. The generic table
   reader is the fallback, so a detector must precede it.
"""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mph_tasks.errors import MphError, create_read_error
from mph_tasks.ingest.readers import ami, discord, irc, slack, ubuntu_corpora, vtt, whatsapp, zoom
from mph_tasks.ingest.readers.diagnostics import diagnose_unknown_format
from mph_tasks.ingest.readers.json_decoding import JSON_SUFFIXES
from mph_tasks.ingest.readers.json_formats import select_json_reader
from mph_tasks.ingest.readers.records import RawMessage, RecordIterator
from mph_tasks.ingest.readers.sources import (
    MAX_MESSAGE_CHARACTERS,
    ReaderOptions,
    SourceFile,
    SourcePath,
    list_source_files,
)
from mph_tasks.ingest.readers.tabular.columns import REPEATABLE_ROLES, ROLE_HEADERS, is_header
from mph_tasks.ingest.readers.tabular.rows import DELIMITERS, read_headerless_rows, read_rows
from mph_tasks.ingest.readers.tabular.spreadsheets import WORKBOOK_SUFFIXES, read_workbook
from mph_tasks.ingest.readers.tabular.tables import read_table

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
REASON_TOO_LONG = f"longer than {MAX_MESSAGE_CHARACTERS:,} characters"
DETECTION_LINE_COUNT = 200
MAX_DETECTION_LINE_CHARACTERS = 2000  # does not apply to a line with a tab, which may be a table row
# Files that exports include, and that contain no messages.
AUXILIARY_FILE_NAME = re.compile(
    r"(?:readme|licen[cs]e|source|copying|00readme).*|(?:channels|groups|dms|mpims|canvases|lists|integration_logs"
    r"|file_conversations|huddle_transcripts|content_flags|conversations|corpus|index|speakers)\.json|.*\.xml"
)


def read_records(paths: Iterable[Path], options: ReaderOptions, skipped: list[str]) -> RecordIterator:
    """Yield the records of every file in `paths`, which may also contain directories and zip archives.

    A file in an unknown format raises `MphError` if it is itself in `paths`, or is a CSV or TSV file.
    Otherwise its path is appended to `skipped`.
    """
    options.check_roles(ROLE_HEADERS, REPEATABLE_ROLES)
    files = _list_distinct_files(paths)
    slack_channels = slack.SlackChannelIndex()
    for file, is_explicit in files:
        with wrap_read_errors(SourceFile(file, options, is_only_file=len(files) == 1)) as source:
            if (records := _select_reader(source, slack_channels)) is not None:
                yield from _exclude_long_messages(records)
                continue
            is_auxiliary = AUXILIARY_FILE_NAME.fullmatch(source.name) or irc.is_companion_file(source)
            if source.name.endswith(DELIMITED_SUFFIXES) or (is_explicit and not is_auxiliary):
                raise ValueError(diagnose_unknown_format(source))
            if not is_auxiliary:
                hint = " (UTF-16: save it as UTF-8)" if _is_undeclared_utf16(source) else ""
                skipped.append(f"{file}{hint}")


@contextmanager
def wrap_read_errors(source: SourceFile) -> Iterator[SourceFile]:
    """Convert an exception that an invalid file causes into an `MphError` with the path and the position."""
    try:
        yield source
    except RecursionError:
        raise MphError(f"Cannot read {source}: its values are nested too deeply.") from None
    except MphError:
        raise
    except (
        ValueError,
        LookupError,
        ArithmeticError,
        SyntaxError,
        EOFError,
        OSError,
        RuntimeError,
        zlib.error,
        zipfile.BadZipFile,
        msgspec.MsgspecError,
    ) as error:
        raise create_read_error(source, error) from None


def _select_reader(source: SourceFile, slack_channels: slack.SlackChannelIndex) -> RecordIterator | None:
    """Return an iterator over the records of `source`, or None if no reader accepts it."""
    if source.name.endswith(".xml"):
        meeting_name = ami.get_meeting_name(source)
        return ami.read_meeting(source, meeting_name) if meeting_name else None
    if irc.is_companion_file(source):
        return None
    if source.name.endswith(JSON_SUFFIXES):
        return select_json_reader(source, slack_channels)
    if source.name.endswith(WORKBOOK_SUFFIXES):
        return read_workbook(source)
    if source.name.endswith(".parquet"):
        return _select_table_reader(source, chat_lines=set())
    return _select_text_reader(source)


def _select_text_reader(source: SourceFile) -> RecordIterator | None:
    """Detect the format from the first lines. The first detector that matches wins."""
    head = [
        line if "\t" in line else line[:MAX_DETECTION_LINE_CHARACTERS]
        for line in source.read_head(DETECTION_LINE_COUNT)
    ]
    may_be_log = not source.name.endswith(DELIMITED_SUFFIXES)
    if vtt.is_transcript(head):
        return vtt.read_transcript(source)
    if may_be_log and zoom.is_chat(head):
        return zoom.read_chat(source)
    if may_be_log and (timestamp_pattern := whatsapp.detect_timestamp_pattern(source, head)):
        return whatsapp.read_chat(source, timestamp_pattern)
    if source.options.has_numbered_columns and (rows := read_headerless_rows(source)):
        return read_table(source, rows)
    irc_layout = irc.detect_layout(head) if may_be_log else None
    irc_lines = {line.rstrip("\n") for line in head if irc_layout and irc_layout.match(line)}
    if records := _select_table_reader(source, irc_lines):
        return records
    if ubuntu_corpora.is_ouchi_corpus(head):
        return ubuntu_corpora.read_ouchi_corpus(source)
    return irc.read_log(source, irc_layout) if irc_layout else None


def _select_table_reader(source: SourceFile, chat_lines: set[str]) -> RecordIterator | None:
    """None of `chat_lines` counts as a header, though `<ann> send the id, name, text` resembles one."""

    def is_table_header(names: Sequence[str]) -> bool:
        is_chat_line = any(delimiter.join(names) in chat_lines for delimiter in DELIMITERS)
        return not is_chat_line and is_header(names, source.options)

    rows = read_rows(source, is_table_header)
    return discord.read_discord_or_generic_table(source, rows) if rows else None


def _list_distinct_files(paths: Iterable[Path]) -> list[tuple[SourcePath, bool]]:
    """Return each file once, with whether it is itself in `paths` rather than in a directory or archive."""
    files: dict[str, tuple[SourcePath, bool]] = {}
    for path in sorted(paths, key=Path.resolve):
        for file in whatsapp.exclude_attachments(list_source_files(path)):
            files.setdefault(str(file.resolve() if isinstance(file, Path) else file), (file, file is path))
    return list(files.values())


def _is_undeclared_utf16(source: SourceFile) -> bool:
    with source.open() as file:
        return source.options.encoding == "utf-8" and file.read(2) in (codecs.BOM_LE, codecs.BOM_BE)


def _exclude_long_messages(records: RecordIterator) -> RecordIterator:
    for record in records:
        if isinstance(record, RawMessage) and len(record.text) > MAX_MESSAGE_CHARACTERS:
            record = replace(record, text="", exclusion_reason=record.exclusion_reason or REASON_TOO_LONG)
        yield record
