import re
import zipfile
from datetime import date, time

import pytest
from openpyxl import Workbook
from support.chats import CSV_HEADER, generate_chat, read_posts, save_csv
from support.reader_files import get_read_error, read_conversation_texts, read_messages, read_remarks

from mph_tasks.ingest.readers import sources


def write_workbook(path, modify_workbook=None, **sheets):
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if modify_workbook:
        modify_workbook(workbook)
    workbook.save(path)
    return path


def test_workbook_matches_csv(tmp_path):
    rows = generate_chat(60)
    offset_rows = [[None, *row] for row in [["January"], [], CSV_HEADER, *rows[::-1], [], CSV_HEADER]]
    assert read_posts(write_workbook(tmp_path / "a.xlsx", chat=offset_rows)) == read_posts(
        save_csv(tmp_path / "a.csv", rows)
    )


def test_only_visible_sheets_with_header_are_read(tmp_path):
    def hide_sheet(workbook):
        workbook["old"].sheet_state = "hidden"

    tables = {name: [["speaker", "text"], ["ann", name]] for name in ("may", "old", "june")}
    path = write_workbook(tmp_path / "a.xlsx", hide_sheet, notes=[["read", "me"]], empty=[], **tables)
    (tmp_path / "~$a.xlsx").write_bytes(b"locked")
    assert sorted(read_conversation_texts(tmp_path)) == [["june"], ["may"]]
    assert read_remarks(path)[-1].endswith("header: notes.")


def test_merged_cells_and_separate_date_and_time(tmp_path):
    def merge_cells(workbook):
        workbook["chat"].merge_cells("B3:B4")

    rows = [
        [],
        [None, "chat", "date", "time", "speaker", "text"],
        [None, "a", date(2024, 1, 2), time(0, 5), "ann", "second"],
        [None, None, date(2024, 1, 1), time(23, 50), "bo", 1],
        [None, "b", date(2024, 1, 1), time(9), "cy", "apart"],
    ]
    assert read_conversation_texts(write_workbook(tmp_path / "a.xlsx", merge_cells, chat=rows)) == [
        ["1", "second"],
        ["apart"],
    ]


def test_rounded_id_error_names_sheet_and_row(tmp_path):
    rows = [[], ["speaker", "text"], [459123456789012345, "hi"]]
    message = get_read_error(write_workbook(tmp_path / "a.xlsx", chat=rows))
    assert "sheet chat, row 3:" in message
    assert "4.591234567890124e+17" in message


@pytest.mark.parametrize(
    ("header", "placeholder", "columns"),
    [([], "NUMBER", ["speaker=2", "text=3"]), ([[None, "wer", "was"]], "NAME", ["speaker=wer", "text=was"])],
)
def test_suggested_column_options_work(header, placeholder, columns, tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", chat=[*header, [None, "ann", "q"], [None, "ann", "r"]])
    assert f"--column speaker={placeholder}" in get_read_error(path)
    assert read_messages(path, *columns) == [("ann", "q"), ("ann", "r")]


def test_uncompressed_size_limit(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "a.xlsx", chat=[["speaker", "text"], *[["ann", "hi"]] * 2000])
    monkeypatch.setattr(sources, "MAX_UNCOMPRESSED_BYTES", 2 * path.stat().st_size)
    assert "uncompressed size" in get_read_error(path)


@pytest.mark.parametrize("reference", ["Z1048576", "A1048576", "XFD100"])
def test_distant_cell_is_rejected_before_loading(reference, tmp_path, monkeypatch):
    def add_cell(workbook):
        workbook["chat"][reference] = " "

    path = write_workbook(tmp_path / "a.xlsx", add_cell, chat=[["speaker", "text"], ["ann", "hi"]])
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    message = get_read_error(path)
    assert "sheet 'chat' has 5 values" in message
    assert reference in message


def test_nearby_styled_and_hidden_cells_are_accepted(tmp_path):
    def add_cells(workbook):
        workbook["chat"]["Z1000"] = " "
        workbook["chat"]["Z1048576"].number_format = "0.00"
        workbook["old"]["Z1048576"] = "x"
        workbook["old"].sheet_state = "hidden"

    path = write_workbook(
        tmp_path / "a.xlsx", add_cells, old=[["x"]], chat=[["speaker", "text"], ["ann", "hi"]]
    )
    assert read_messages(path) == [("ann", "hi")]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(rb"<dimension [^>]*>", b'<dimension ref="A1"/>'), (rb'(?<=<c) r="\w+"', b""), (rb">hi<", b">&#27;<")],
    ids=["wrong dimension", "no cell references", "control character"],
)
def test_distant_cell_is_detected_in_unusual_xml(pattern, replacement, tmp_path):
    def add_cell(workbook):
        workbook["chat"]["A1048576"] = " "

    path = write_workbook(tmp_path / "a.xlsx", add_cell, chat=[["speaker", "text"], ["ann", "hi"]])
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as modified:
        for name in original.namelist():
            modified.writestr(name, re.sub(pattern, replacement, original.read(name)))
    assert "1,048,576 rows" in get_read_error(tmp_path / "b.xlsx")


def test_dense_sheet_may_exceed_unchecked_area(tmp_path, monkeypatch):
    monkeypatch.setattr("mph_tasks.ingest.readers.tabular.sheet_extent.MAX_UNCHECKED_AREA", 10)
    assert (
        len(
            read_messages(
                write_workbook(tmp_path / "a.xlsx", chat=[["speaker", "text"], *[["ann", "hi"]] * 50])
            )
        )
        == 50
    )
