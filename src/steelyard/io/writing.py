"""Frames become CSV, xlsx or Parquet, a batch at a time. Users' text stays text."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError, notify
from steelyard.files import PathLike, replacing
from steelyard.io._arrays import as_text, coarsest, from_frame, holds_any, text_bytes, try_cast

Frames: TypeAlias = pd.DataFrame | pa.Table | Iterable[pd.DataFrame | pa.Table]

FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*([=+\-@]+|[+\-][\d\s.,'%$€£\x{a0}\x{202f}]*([eE][+\-]?\d+)?)\s*$"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL, _SHEET_NAME = 1_048_576, 16_384, 32_767, 31
_SHEET_NUMBERS = {int: 10**15, float: float("inf")}  # a sheet keeps 15 digits


def check_format(path: PathLike | None) -> None:
    """Refuse, before any work, a name that `write_table` cannot write."""
    if path is not None and Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"Cannot write {path}: its name must end in {', '.join(FORMATS)}.")


def keeps_types(path: PathLike | None) -> bool:
    """Whether the format tells numbers from text."""
    return path is not None and Path(path).suffix.lower() in (".xlsx", ".parquet")


def write_table(frames: Frames, path: PathLike | None = None) -> None:
    """Write a frame, or a stream of like frames, without the index.

    The suffix of `path` picks the format, and the file is replaced only on success.
    Without a path, CSV goes to standard output.
    """
    check_format(path)
    tables = _as_tables(frames)
    if path is None:
        _print_csv(tables)
    elif (suffix := Path(path).suffix.lower()) == ".xlsx":
        write_sheets({"Table": tables}, path)
    elif suffix == ".parquet":
        _write_parquet(tables, path)
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.writelines(_csv_blocks(tables, "\t" if suffix == ".tsv" else ",", _guard_formulas))


def write_sheets(sheets: Mapping[str, Frames], path: PathLike) -> None:
    """Write an xlsx workbook. Sheets' names are cut to what spreadsheets allow."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    # After a failure, XlsxWriter leaves its temporary files behind and its archive open.
    with (
        replacing(path) as scratch,
        TemporaryDirectory(prefix="steelyard-", ignore_cleanup_errors=True) as folder,
    ):
        book = Workbook(archive := BytesIO(), options | {"tmpdir": folder})
        styles = {
            str: book.add_format({"bold": True}),
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            timedelta: book.add_format({"num_format": "[h]:mm:ss"}),
        }
        for name, frames in sheets.items():
            taken = {sheet.name.lower() for sheet in book.worksheets()}
            _fill_sheet(book.add_worksheet(_sheet_name(name, taken)), _as_tables(frames), styles)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(*error.args[0].args) from None
        scratch.write_bytes(archive.getbuffer())


def _as_tables(frames: Frames) -> Iterator[pa.Table]:
    for frame in [frames] if isinstance(frames, pd.DataFrame | pa.Table) else frames:
        yield from_frame(frame) if isinstance(frame, pd.DataFrame) else frame


def _write_parquet(tables: Iterator[pa.Table], path: PathLike) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with replacing(path) as scratch, ParquetWriter(scratch, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(writer.schema))


def _print_csv(tables: Iterator[pa.Table]) -> None:
    sys.stdout.flush()
    guard = _hide_controls if sys.stdout.isatty() else _mention_formulas
    sys.stdout.buffer.writelines(_csv_blocks(tables, ",", guard))
    sys.stdout.buffer.flush()


def _csv_blocks(
    tables: Iterator[pa.Table], separator: str, guard: Callable[[pa.Array], pa.Array]
) -> Iterator[pa.Buffer]:
    """Arrow's own writer puts every text in quotes, so lines are joined here."""
    first = next(tables)
    header = pa.table([[name] for name in first.column_names], names=first.column_names)
    for table in chain([header, first], tables):
        for batch in table.to_batches(max_chunksize=65_536):
            cells = [_csv_cells(column, separator, guard) for column in batch.columns]
            lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
            yield text_bytes(pc.binary_join_element_wise(lines, "", "\n"))


def _csv_cells(values: pa.Array, separator: str, guard: Callable[[pa.Array], pa.Array]) -> pa.Array:
    texts = as_text(values)
    if pa.types.is_primitive(values.type):
        return texts
    texts, special = guard(texts), f'{separator}"\r\n'
    if not holds_any(texts, special):
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), quoted, texts)


def _find_formulas(texts: pa.Array) -> pa.Array:
    """The distinct texts that a spreadsheet would run."""
    if not holds_any(texts, "=+-@") or try_cast(texts, pa.float64()) is not None:
        return texts[:0]
    suspects = texts.filter(pc.match_substring_regex(texts, _FORMULA)).unique()
    return suspects.filter(pc.invert(pc.match_substring_regex(suspects, _HARMLESS)))


def _guard_formulas(texts: pa.Array) -> pa.Array:
    if not len(formulas := _find_formulas(texts)):
        return texts
    notify("formulas_guarded")
    guarded = pc.binary_join_element_wise("'", texts, "")
    return pc.if_else(pc.is_in(texts, formulas), guarded, texts)


def _mention_formulas(texts: pa.Array) -> pa.Array:
    if len(_find_formulas(texts)):
        notify("formulas_printed")
    return texts


def _hide_controls(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _CONTROLS, "\ufffd")


def _sheet_name(wanted: str, taken: set[str]) -> str:
    name = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", wanted)[:_SHEET_NAME].strip("' ") or "Table"
    numbered = (f"{name[: _SHEET_NAME - 6]} {number}" for number in range(2, len(taken) + 3))
    return next(free for free in chain([name], numbered) if free.lower() not in taken)


def _fill_sheet(sheet: Any, tables: Iterator[pa.Table], styles: dict[type, Any]) -> None:
    n_rows = 1
    for number, table in enumerate(tables):
        if n_rows + len(table) > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
            raise InputError(
                f"A sheet holds at most {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns. "
                "Write CSV or Parquet instead."
            )
        if number == 0:
            _head_sheet(sheet, table, styles[str])
        for batch in table.to_batches(max_chunksize=4_096):
            for cells in zip(*(_sheet_cells(c) for c in batch.columns), strict=True):
                for column, cell in enumerate(cells):
                    _write_cell(sheet, n_rows, column, cell, styles)
                n_rows += 1


def _sheet_cells(values: pa.Array) -> list[Any]:
    is_single = values.type == pa.float32()
    return (as_text(values).cast(pa.float64()) if is_single else coarsest(values)).to_pylist()


def _head_sheet(sheet: Any, table: pa.Table, bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(table.column_names):
        widest = pc.max(pc.utf8_length(as_text(table[column][:200]))).as_py() or 0
        sheet.set_column(column, column, min(max(widest, len(name), 8) + 2, 80))
        _write_text(sheet, 0, column, name, bold)


def _write_cell(sheet: Any, row: int, column: int, cell: Any, styles: dict[type, Any]) -> None:
    if cell is None or cell != cell:
        return
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif type(cell) in _SHEET_NUMBERS and abs(cell) < _SHEET_NUMBERS[type(cell)]:
        sheet.write_number(row, column, cell)
    elif isinstance(cell, timedelta):
        sheet.write_number(row, column, cell / timedelta(days=1), styles[timedelta])
    elif isinstance(cell, date) and cell.year > 1900:
        sheet.write_datetime(row, column, cell, styles.get(type(cell), styles[datetime]))
    else:
        _write_text(sheet, row, column, str(cell))


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if len(text) > _SHEET_CELL:
        raise InputError(
            f"Row {row:,} has a text of {len(text):,} characters, and a sheet's cell holds "
            f"{_SHEET_CELL:,}. Write CSV or Parquet instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this text for its own markup, unless it comes in pieces.
        sheet.write_rich_string(row, column, *text[:2], text[2:])
    else:
        sheet.write_string(row, column, text, style)
