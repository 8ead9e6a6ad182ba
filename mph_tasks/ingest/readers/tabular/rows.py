"""Reads the rows of a table from delimited text, JSON Lines or Parquet."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from statistics import mode
from typing import Any

from mph_tasks.ingest.readers.json_decoding import JSON_SUFFIXES, JsonObject, decode_json_lines
from mph_tasks.ingest.readers.sources import MAX_LINE_CHARACTERS, SourceFile
from mph_tasks.ingest.readers.tabular.delimited import split_rows

Header = tuple[str, ...]  # the column names; JSON records in one file can have different headers
Row = Sequence[Any]
Rows = Iterator[tuple[Header, Row]]

MAX_HEADER_LINE = 50  # a title may precede the header
MAX_HEADER_CHARACTERS = 10_000
DELIMITERS = ",;\t|"
PARQUET_BATCH_SIZE = 1000


@lru_cache(maxsize=1 << 12)
def normalize_column_name(name: str) -> str:
    """Return `replyto` for each of `Reply-To`, `reply_to` and `replyTo`."""
    return re.sub(r"[\W_]", "", name.lower())


def format_cell(value: Any) -> str:
    """Return `value` as a CSV file would store it, without surrounding whitespace."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode().strip()
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, list):
        return ", ".join(map(format_cell, value))
    if isinstance(value, dict):
        raise ValueError(f"a cell contains an object with the keys {', '.join(value)}. Make each a column")
    return "" if value is None else str(value)


def read_rows(source: SourceFile, is_header: Callable[[Sequence[str]], bool]) -> Rows | None:
    """Return the rows of `source`, or None if it is text and `is_header` accepts none of its first lines."""
    if source.name.endswith(".parquet"):
        return _read_parquet_rows(source)
    if source.name.endswith(JSON_SUFFIXES):
        return convert_objects_to_rows(decode_json_lines(source, JsonObject))
    for line_number, line in enumerate(source.read_head(MAX_HEADER_LINE), 1):
        if len(line) >= MAX_HEADER_CHARACTERS:
            continue
        for delimiter in DELIMITERS:
            if delimiter in line and is_header(line.rstrip("\n").split(delimiter)):
                return read_delimited_rows(source, line_number, delimiter)
    return None


def read_delimited_rows(source: SourceFile, header_line: int, delimiter: str) -> Rows:
    """Return the rows after line number `header_line`."""
    rows = split_rows(source, header_line, delimiter)
    header = tuple(name.strip() for name in next(rows, ()))
    if not any(header):
        raise ValueError("the header is empty")
    return _filter_data_rows(header, rows, delimiter)


def read_headerless_rows(source: SourceFile) -> Rows | None:
    """Return the rows of delimited text under the column names 1, 2 and so on, or None for other text."""
    delimiter, first_rows = sniff_table(source)
    if not first_rows:
        return None
    if all(map(str.isdecimal, first_rows[0])):  # pandas writes such a header for unnamed columns
        return read_delimited_rows(source, 1, delimiter)
    header = create_numbered_header(len(first_rows[0]))
    return _filter_data_rows(header, split_rows(source, 1, delimiter), delimiter)


def create_numbered_header(column_count: int) -> Header:
    return tuple(str(number) for number in range(1, column_count + 1))


def sniff_table(source: SourceFile) -> tuple[str, list[list[str]]]:
    """Return the delimiter that splits most of the first lines into rows of one width, and those rows."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    head = source.read_head(MAX_HEADER_LINE)
    best_delimiter = ""
    best_rows: list[list[str]] = []
    for delimiter in "\t;|,":  # the comma loses a tie, since prose also contains commas
        rows = [row for row in csv.reader(head, delimiter=delimiter, skipinitialspace=True) if any(row)]
        width = mode(map(len, rows)) if rows else 0
        uniform_rows = [row for row in rows if len(row) == width]
        if width > 1 and 2 * len(uniform_rows) > len(rows) and len(uniform_rows) > len(best_rows):
            best_delimiter = delimiter
            best_rows = uniform_rows
    return best_delimiter, best_rows


def convert_objects_to_rows(objects: Iterable[JsonObject]) -> Rows:
    return ((tuple(json_object), list(json_object.values())) for json_object in objects)


def replay_rows(
    source: SourceFile, buffered_rows: Iterable[tuple[int, Header, Row]], final_position: int
) -> Rows:
    """Yield rows that were already read, setting `source.position` to the position stored with each."""
    for source.position, header, row in buffered_rows:
        yield header, row
    source.position = final_position


def _filter_data_rows(header: Header, rows: Iterator[list[str]], delimiter: str) -> Rows:
    """Skip blank rows and repeated headers. Raise `ValueError` for a value beyond the last named column."""
    column_count = max(number for number, name in enumerate(header, 1) if name)
    for row in rows:
        if len(row) > column_count and any(map(str.strip, row[column_count:])):
            raise ValueError(
                f"the row has {len(row)} cells, but the header has {column_count}. "
                f"Put text that contains {delimiter!r} in double quotes"
            )
        first_cell = row[0].strip() if row else ""  # it decides most rows, and is fast to test
        is_blank = not first_cell and not any(map(str.strip, row))
        is_repeated_header = first_cell == header[0] and tuple(map(str.strip, row)) == header
        if not is_blank and not is_repeated_header:
            yield header, row


def _read_parquet_rows(source: SourceFile) -> Rows:
    import pyarrow.parquet as pq

    source.position_unit = "row"
    with source.open() as file:
        table = pq.ParquetFile(file)
        header = tuple(table.schema_arrow.names)
        for batch in table.iter_batches(PARQUET_BATCH_SIZE):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                source.position += 1
                yield header, row
    source.position = 0
