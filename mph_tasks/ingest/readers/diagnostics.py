"""Explains why no reader accepts a file, and how to make it readable."""

from mph_tasks.ingest.readers import vtt
from mph_tasks.ingest.readers.json_decoding import JSON_SUFFIXES
from mph_tasks.ingest.readers.json_formats import diagnose_unknown_json
from mph_tasks.ingest.readers.sources import UNDECODED_BYTE, SourceFile
from mph_tasks.ingest.readers.tabular.rows import MAX_HEADER_LINE, sniff_table
from mph_tasks.ingest.readers.tabular.spreadsheets import WORKBOOK_SUFFIXES, read_first_rows
from mph_tasks.ingest.readers.tabular.times import NUMBER

EMPTY_FILE = "the file is empty"
NAMED_COLUMNS_HINT = "pass the column names with --column speaker=NAME --column text=NAME"
NUMBERED_COLUMNS_HINT = "pass the column numbers, from 1, with --column speaker=NUMBER --column text=NUMBER"


def diagnose_unknown_format(source: SourceFile) -> str:
    """Return the cause and the remedy, for an error message."""
    if source.name.endswith(WORKBOOK_SUFFIXES):
        rows = read_first_rows(source)
        return _diagnose_table(rows) if rows else EMPTY_FILE
    head = source.read_head(MAX_HEADER_LINE)
    first_line = next((line.strip() for line in head if line.strip()), "")
    if not first_line:
        return EMPTY_FILE
    if first_line.startswith(("PK\3\4", "%PDF")):
        return "unknown format. Save a sheet as .xlsx, a transcript as .vtt, or a chat as text"
    if any(UNDECODED_BYTE.search(line) or "\0" in line for line in head[:5]):
        return source.describe_encoding_error()
    if source.name.endswith(JSON_SUFFIXES):
        return diagnose_unknown_json(source)
    if first_line.startswith(("{", "[{")) or first_line == "[":
        return "the content looks like JSON. Rename the file to .json, or to .jsonl for one object per line"
    if vtt.is_transcript(head):
        return "the cues have no speaker names. Download the meeting's transcript instead of its captions"
    _, rows = sniff_table(source)
    if rows:
        return _diagnose_table(rows)
    return (
        f"unknown format. The first line is {first_line[:100]!r}. "
        "Convert the file to a table with the header speaker,text and one row per message"
    )


def _diagnose_table(rows: list[list[str]]) -> str:
    preview = ", ".join(repr(cell[:30]) for cell in rows[0][:12])
    if _is_headerless(rows):
        return (
            f"the table has no header. Its first row is {preview}. Add a header, or {NUMBERED_COLUMNS_HINT}"
        )
    return (
        f"the table has no header with a speaker and a text column. Its first row is {preview}. "
        f"If that is a header, {NAMED_COLUMNS_HINT}. If not, {NUMBERED_COLUMNS_HINT}"
    )


def _is_headerless(rows: list[list[str]]) -> bool:
    """Return whether a cell of the first row is a number, or recurs in its column, as no header does."""
    first_row = rows[0]
    return any(
        NUMBER.fullmatch(cell) or any(row[index] == cell for row in rows if row != first_row)
        for index, cell in enumerate(first_row)
        if cell
    )
