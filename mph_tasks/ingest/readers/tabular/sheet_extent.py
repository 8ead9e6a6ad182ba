"""Rejects a sparse .xlsx sheet before calamine, which allocates its whole bounding box, loads it."""

import posixpath
import zipfile
from functools import cache, reduce
from string import digits

from lxml import etree

MAX_UNCHECKED_AREA = 1_000_000  # cells, from A1 to the last row and column that have a value
MAX_AREA_PER_VALUE = 20


class SheetExtent:
    """An lxml parser target that counts the cells with a value, and records the outermost ones."""

    def __init__(self) -> None:
        self.value_count = 0
        self.row_count = 0
        self.column_count = 0
        self.bottom_cell = ""
        self.rightmost_cell = ""
        self._row = 0
        self._column = 0
        self._reference = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition("}")[2]:
            case "row":
                self._row = int(attributes.get("r", self._row + 1))
                self._column = 0
            case "c":  # without `r`, it follows the previous cell
                self._reference = attributes.get("r", "")
                letters = self._reference.rstrip(digits)
                self._column = _parse_column(letters) if letters else self._column + 1
                self._row = int(self._reference[len(letters) :] or self._row)
            case "v" | "is":  # a cell that has only a style has neither
                self.value_count += 1
                reference = self._reference or f"R{self._row}C{self._column}"
                if self._row > self.row_count:
                    self.row_count = self._row
                    self.bottom_cell = reference
                if self._column > self.column_count:
                    self.column_count = self._column
                    self.rightmost_cell = reference

    def close(self) -> None:
        """Required by lxml."""


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Raise `ValueError` if a visible sheet's area exceeds both limits."""
    for sheet_name, member_name in _list_visible_sheets(archive):
        extent = SheetExtent()
        # `recover`, because calamine accepts control characters that XML forbids.
        parser = etree.XMLParser(target=extent, resolve_entities=False, huge_tree=True, recover=True)
        with archive.open(member_name) as file:
            etree.parse(file, parser)
        max_area = max(MAX_UNCHECKED_AREA, MAX_AREA_PER_VALUE * extent.value_count)
        if extent.row_count * extent.column_count > max_area:
            outer_cells = " and ".join(dict.fromkeys([extent.bottom_cell, extent.rightmost_cell]))
            raise ValueError(
                f"sheet {sheet_name!r} has {extent.value_count:,} values in {extent.row_count:,} rows and "
                f"{extent.column_count:,} columns, extending to {outer_cells}. Delete the cells outside the "
                "table, which may contain only a space, or copy the table to a new workbook"
            )


def _list_visible_sheets(archive: zipfile.ZipFile) -> list[tuple[str, str]]:
    """Return (sheet name, member name) pairs. Member names are case-insensitive."""
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    index_names = [members.get(name, "") for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")]
    if not all(index_names):
        return []  # calamine reports the error
    parser = etree.XMLParser(resolve_entities=False)
    workbook, relationships = (etree.fromstring(archive.read(name), parser) for name in index_names)
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    sheets = []
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        relationship_id = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        target = targets.get(relationship_id, "").lower().removeprefix("/").removeprefix("xl/")
        member_name = members.get(posixpath.normpath(f"xl/{target}"))
        if member_name and sheet.get("state", "visible") == "visible":
            sheets.append((sheet.get("name", ""), member_name))
    return sheets


@cache
def _parse_column(letters: str) -> int:
    """Return 1 for A, and 27 for AA."""
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters.upper(), 0)
