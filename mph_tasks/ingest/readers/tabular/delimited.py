"""Splits delimited text into cells. In TSV, a double quote is either CSV quoting or part of the text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from mph_tasks.ingest.readers.sources import MAX_LINE_CHARACTERS, SourceFile

QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
SAMPLE_ROW_COUNT = 2000


def split_rows(source: SourceFile, start_line: int, delimiter: str) -> Iterator[list[str]]:
    """Return the cells of each row, from line number `start_line`."""
    if delimiter == "\t" and not _has_csv_quoting(source, start_line):
        return _split_unquoted_tsv(source, start_line)
    return _split_quoted_rows(source, start_line, delimiter)


def _split_quoted_rows(source: SourceFile, start_line: int, delimiter: str) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = islice(source.iter_lines(), start_line - 1, None)
    row_start_line = start_line
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield row
            row_start_line = source.position + 1
    except csv.Error as error:
        source.position = row_start_line
        if "field limit" in str(error):
            raise ValueError(
                f"a cell exceeds {MAX_LINE_CHARACTERS:,} characters. Close its quote, or shorten it"
            ) from None
        raise ValueError(f'the quotes are unbalanced ({error}). Inside quotes, write " as ""') from None


def _split_unquoted_tsv(source: SourceFile, start_line: int) -> Iterator[list[str]]:
    """Yield one row per line. Quotes are removed only from a cell that is correctly quoted as a whole."""
    for line in islice(source.iter_lines(), start_line - 1, None):
        cells = line.rstrip("\n").split("\t")
        if '"' in line:
            cells = [cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell for cell in cells]
        yield cells


def _has_csv_quoting(source: SourceFile, start_line: int) -> bool:
    """Many programs write TSV with no quoting, so a message can start with a quote that never closes."""
    tab_counts: set[int] = set()
    has_unpaired_quote = False
    for line in islice(source.iter_lines(), start_line - 1, None):
        if line.strip():
            tab_counts.add(line.count("\t"))
            has_unpaired_quote = has_unpaired_quote or line.count('"') % 2 == 1
    has_uniform_lines = len(tab_counts) == 1
    if not has_unpaired_quote:
        return not has_uniform_lines
    try:
        _check_multiline_cells(source, start_line)
    except ValueError:
        if has_uniform_lines:
            return False
        raise
    return True


def _check_multiline_cells(source: SourceFile, start_line: int) -> None:
    """Raise `ValueError` if two unrelated quotes appear to enclose several rows in one cell.

    Such rows repeat values of their columns, especially speakers. A table pasted into a message does not.
    """
    sample = islice(_split_quoted_rows(source, start_line, "\t"), SAMPLE_ROW_COUNT)
    value_counts = Counter(
        (index, cell) for row in sample for index, cell in enumerate(row) if any(map(str.isalpha, cell))
    )
    has_repeated_values = any(count > 1 for count in value_counts.values())
    row_start_line = start_line
    for row in _split_quoted_rows(source, start_line, "\t"):
        if any("\n" in cell and "\t" in cell for cell in row):
            _, *continuation_lines = "\t".join(row).split("\n")
            inner_rows = [line.split("\t") for line in continuation_lines if "\t" in line]
            has_sampled_value = any(key in value_counts for cells in inner_rows for key in enumerate(cells))
            has_table_width = {len(cells) for cells in inner_rows} == {len(row)}
            if has_sampled_value or (has_table_width and not has_repeated_values):
                source.position = row_start_line
                raise ValueError(
                    "the quotes enclose lines that look like rows. If they are rows, remove the quote. "
                    "If they are one message, replace its tabs with spaces"
                )
        row_start_line = source.position + 1
