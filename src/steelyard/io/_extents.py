"""How far a workbook's sheets reach. A sheet is loaded as a rectangle, blanks included."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.parsers import expat

from steelyard.errors import InputError
from steelyard.tables.limits import MAX_SHEET_CELLS, MAX_SPAN_PER_FILLED_CELL, SMALL_SHEET_CELLS

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners, from 0

_STATED_CORNER = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_BLOCK = 1 << 20


@dataclass
class _Extent:
    rows: int = 0
    columns: int = 0
    filled: int = 0
    name: str = ""
    merged: list[Range] = field(default_factory=list)

    def add(self, row: int, column: int, filled: int = 1) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        self.filled += filled


def check_extents(path: Path) -> dict[str, list[Range]]:
    """One stray cell in a far corner would make a small file fill the memory.

    Returns the merged cells of each ods sheet, which the library does not give.
    """
    sheets = list(_extents(path)) if zipfile.is_zipfile(path) else []
    for sheet in sheets:
        allowed = max(SMALL_SHEET_CELLS, MAX_SPAN_PER_FILLED_CELL * sheet.filled)
        if sheet.rows * sheet.columns > (limit := min(allowed, MAX_SHEET_CELLS)):
            from xlsxwriter.utility import xl_col_to_name

            raise InputError(
                f"A sheet reaches to cell {xl_col_to_name(sheet.columns - 1)}{sheet.rows}, past "
                f"the limit of {limit:,} cells for one with {sheet.filled:,} filled. "
                "Clear stray cells, or save it as CSV."
            )
    return {sheet.name: sheet.merged for sheet in sheets if sheet.name}


def _extents(path: Path) -> Iterator[_Extent]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as xml:
                if member.filename == "content.xml":
                    yield from _ods_extents(xml)
                elif "worksheets/" in member.filename:
                    yield _xlsx_extent(xml, member.file_size)


def _xlsx_extent(xml: IO[bytes], n_bytes: int) -> _Extent:
    block, extent = xml.read(_BLOCK), _Extent()
    if n_bytes > _BLOCK and (stated := _STATED_CORNER.search(block)):
        rows, columns = int(stated[2]), _last_column([stated[1]])
        # A large sheet whose stated span suits its size is dense, and is not read twice.
        if n_bytes / 200 <= rows * columns <= min(n_bytes / 5, MAX_SHEET_CELLS):
            return _Extent(rows, columns, rows * columns)
    while block:
        if cells := _FILLED_CELL.findall(block):
            letters, numbers = map(set, zip(*cells, strict=True))
            extent.add(max(map(int, numbers)), _last_column(letters), len(cells))
        block = block[-100:] + more if (more := xml.read(_BLOCK)) else b""
    return extent


def _last_column(names: Iterable[bytes]) -> int:
    return max(sum((c - 64) * 26**n for n, c in enumerate(reversed(name))) for name in names)


def _ods_extents(xml: IO[bytes]) -> list[_Extent]:
    """Cells have no addresses here: a run of like rows or cells is one element with a count."""
    sheets, row, column = [_Extent()], 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        if tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any("value" in name or "formula" in name for name in attributes):
                sheets[-1].add(row, column)
            if (height := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                sheets[-1].merged.append(((row - 1, column - 1), (row + height - 2, column - 1)))
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag == "table:table":
            sheets.append(_Extent(name=attributes.get("table:name", "")))
            row = 0

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(xml)
    return sheets
