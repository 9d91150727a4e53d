"""A sheet of an xlsx, xls or ods workbook, as one batch."""

import re
import shutil
import zipfile
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from steelyard.errors import InputError, Note, match_name, merge_notes, notify, relay
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS
from steelyard.io._extents import Range, check_extents
from steelyard.io._layout import Layout, find_layout, top_rows
from steelyard.io.options import ReadOptions
from steelyard.tables.attributes import pack_notations
from steelyard.tables.kinds import level_text
from steelyard.tables.notation import Notation

_PERCENT_STYLES = {
    "xl/styles.xml": rb'(?s)cellXfs .*numFmtId="(9|10)"|formatCode="[^"]*[0#?. ]%',
    "content.xml": rb'value-type="percentage"',
}


def read_sheet(path: Path, options: ReadOptions) -> tuple[pa.Table, Layout]:
    merged_in_ods = check_extents(path)
    sheet = _choose_sheet(_open_book(path), options.sheet, is_ods=bool(merged_in_ods))
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True) if sheet.height else []
    top = rows[: top_rows(options)]
    top = [["" if type(cell) is CellError else level_text(cell) for cell in row] for row in top]
    layout = find_layout(top, options)
    merged = merged_in_ods[sheet.name] if merged_in_ods else sheet.merged_cell_ranges
    _fill_merged_cells(merged, rows, layout.first_row)
    columns = list(zip(*rows[layout.first_row :], strict=True)) or [()] * len(layout.names)
    arrays = list(map(_as_array, columns))
    notes = (
        Note("read_as_missing", columns=[name], examples=errors, cells=len(errors))
        for name, values, cells in zip(layout.names, arrays, columns, strict=True)
        if values.null_count and (errors := [c.value for c in cells if type(c) is CellError])
    )
    relay(merge_notes(notes, across_columns=True))
    notations = dict.fromkeys(layout.names, Notation(fractions=_may_show_percentages(path)))
    return pa.table(arrays, names=layout.names, metadata=pack_notations(notations)), layout


def _open_book(path: Path) -> CalamineWorkbook:
    try:
        with path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError:
        if not zipfile.is_zipfile(path):
            raise
    # The library refuses slips in an archive's headers that spreadsheets overlook.
    copy = BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            with old.open(name) as source, new.open(name, "w") as target:
                shutil.copyfileobj(source, target)
    return CalamineWorkbook.from_filelike(BytesIO(copy.getvalue()))


def _may_show_percentages(path: Path) -> bool:
    """The library gives a cell's value, but not how it is shown."""
    if not zipfile.is_zipfile(path):
        return True
    with zipfile.ZipFile(path) as archive:
        names = _PERCENT_STYLES.keys() & archive.namelist()
        return any(re.search(_PERCENT_STYLES[name], archive.read(name)) for name in names)


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None, is_ods: bool) -> CalamineSheet:
    load = partial(book.get_sheet_by_name, load_merged_cells=not is_ods)
    about = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in about]
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = wanted if wanted in names else by_number.get(str(wanted), str(wanted))
        return load(match_name(str(name), names, "sheet"))
    visible = [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for sheet in map(load, visible) if sheet.height]
    if not sheets:
        raise InputError("The workbook is empty.")
    # Notes and codebooks are far smaller than the data that they describe.
    sizes = [sheet.height * (sheet.width - 0.99) for sheet in sheets]
    chosen = next(s for s, size in zip(sheets, sizes, strict=True) if 2 * size >= max(sizes))
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        notify("sheet", levels=[chosen.name], examples=others)
    return chosen


def _fill_merged_cells(merged: Sequence[Range], rows: list[list[Any]], first_row: int) -> None:
    """A cell that is merged down over several rows belongs to each of them."""
    spans = [
        (top, bottom, left)
        for (top, left), (bottom, _) in merged
        if first_row <= top < min(bottom, len(rows)) and left < len(rows[top])
    ]
    for top, bottom, column in spans:
        for row in rows[top : bottom + 1]:
            row[column] = rows[top][column]
    if spans:
        notify("merged_cells")


def _as_array(cells: Sequence[Any]) -> pa.Array:
    """A column of one type keeps it. A mixed one becomes text, to be read like CSV."""
    values = [None if cell == "" or type(cell) is CellError else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types & {time, timedelta}:  # as text they would be levels, so markers are blanked here
        spans = [None if v in MEASUREMENT_MISSING_MARKERS else _as_span(v) for v in values]
        if set(map(type, spans)) <= {timedelta, type(None)}:
            return pa.array(spans, pa.duration("us"))
    if types and types <= {float, int}:
        numbers = pa.array(values, pa.float64())
        are_whole = all(v is None or (v % 1 == 0 and abs(v) < 2**53) for v in values)
        return numbers.cast(pa.int64()) if are_whole else numbers
    if len(types) == 1:
        return pa.array(values)
    return pa.array([v if v is None else _as_text(v) for v in values], pa.string())


def _as_span(cell: Any) -> Any:
    return datetime.combine(date.min, cell) - datetime.min if type(cell) is time else cell


def _as_text(cell: Any) -> str:
    text = level_text(cell)
    # A further zero shows that the point of a stored number sets off no thousands.
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." else text
