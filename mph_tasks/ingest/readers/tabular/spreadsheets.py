"""Reads Excel workbooks. Each visible sheet that has a header is a table."""

import zipfile
from collections.abc import Iterator
from datetime import timedelta
from io import BytesIO
from itertools import chain, islice
from typing import Any

from mph_tasks.ingest.readers.discord import read_discord_or_generic_table
from mph_tasks.ingest.readers.records import ReaderRemark, RecordIterator
from mph_tasks.ingest.readers.sources import SourceFile, check_uncompressed_size
from mph_tasks.ingest.readers.tabular.columns import is_header
from mph_tasks.ingest.readers.tabular.rows import (
    MAX_HEADER_LINE,
    Header,
    Rows,
    create_numbered_header,
    format_cell,
)
from mph_tasks.ingest.readers.tabular.sheet_extent import check_workbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
MIN_ROUNDED_NUMBER = 1e15  # a spreadsheet stores 15 significant digits


def read_workbook(source: SourceFile) -> RecordIterator | None:
    """Return the records of every sheet, or None if no sheet has a header."""
    sheet_readers = []
    skipped_names = []
    for sheet_name, sheet in _iter_visible_sheets(source):
        if numbered_header := _find_header(source, sheet):
            sheet_readers.append(_read_sheet(source, sheet_name, sheet, *numbered_header))
        else:
            skipped_names.append(sheet_name)
    if not sheet_readers:
        return None
    remark = ReaderRemark(
        f"Sheets skipped, with no speaker and text in a header: {', '.join(skipped_names)}."
    )
    return chain(*sheet_readers, [remark] if skipped_names else [])


def read_first_rows(source: SourceFile) -> list[list[str]]:
    """Return the non-empty rows at the top of the first non-empty sheet."""
    _, sheet = next(_iter_visible_sheets(source), ("", None))
    return [row for row in islice(_iter_sheet_rows(sheet), MAX_HEADER_LINE) if any(row)] if sheet else []


def _iter_visible_sheets(source: SourceFile) -> Iterator[tuple[str, Any]]:
    """Yield the name and the `CalamineSheet` of each visible, non-empty worksheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = BytesIO(source.read_bytes())
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            check_uncompressed_size(sum(member.file_size for member in archive.infolist()))
            check_workbook(archive)
    content.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(content)
        for metadata in workbook.sheets_metadata:
            if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
                if sheet.height:
                    yield metadata.name, sheet
    except CalamineError as error:
        raise ValueError(
            f"the file is not a valid workbook ({error}). Save it again without a password, or as CSV UTF-8"
        ) from None


def _find_header(source: SourceFile, sheet: Any) -> tuple[int, Header] | None:
    """Return the header's row number, or 0 for numbered columns, and the header."""
    for row_number, row in enumerate(islice(_iter_sheet_rows(sheet), MAX_HEADER_LINE), 1):
        if source.options.has_numbered_columns:
            return 0, create_numbered_header(len(row))
        if is_header(row, source.options):
            return row_number, tuple(row)
    return None


def _read_sheet(
    source: SourceFile, sheet_name: str, sheet: Any, header_row_number: int, header: Header
) -> RecordIterator:
    def iter_data_rows() -> Rows:
        for source.position, row in islice(enumerate(_iter_sheet_rows(sheet), 1), header_row_number, None):
            if any(row) and tuple(row) != header:
                yield header, row
        source.position = 0

    source.position_unit = f"sheet {sheet_name}, row"
    yield from read_discord_or_generic_table(source, iter_data_rows(), sheet_name)


def _iter_sheet_rows(sheet: Any) -> Iterator[list[str]]:
    """Yield the rows as text, starting at A1. A vertically merged cell is repeated in each of its rows."""
    left_padding = [""] * sheet.start[1]
    merges_by_first_row: dict[int, list[tuple[int, int]]] = {}  # (column index, last row index)
    for (first_row_index, column_index), (last_row_index, _) in sheet.merged_cell_ranges or ():
        merges_by_first_row.setdefault(first_row_index, []).append((column_index, last_row_index))
    merges_by_column: dict[int, tuple[str, int]] = {}  # (text, last row index)
    for row_index, values in enumerate(sheet.iter_rows()):
        is_empty = values.count("") == len(values)
        row = left_padding + (values if is_empty else [_format_sheet_cell(value) for value in values])
        for column_index, last_row_index in merges_by_first_row.get(row_index, ()):
            if column_index < len(row):
                merges_by_column[column_index] = (row[column_index], last_row_index)
        for column_index, (text, last_row_index) in merges_by_column.items():
            if row_index <= last_row_index:
                row[column_index] = text
        yield row


def _format_sheet_cell(value: Any) -> str:
    """A rounded number gets scientific notation, so that it is rejected as an id."""
    if isinstance(value, float) and abs(value) >= MIN_ROUNDED_NUMBER:
        return f"{value:.15E}"
    return format_cell(value.total_seconds() if isinstance(value, timedelta) else value)
