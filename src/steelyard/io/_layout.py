"""Finding the header and the first row of data among the top rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from unicodedata import normalize

from steelyard.errors import InputError, listing, notify
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS
from steelyard.io.options import ReadOptions, option
from steelyard.tables.dataset import check_width

Rows = Sequence[Sequence[str]]

TOP_ROWS = 100
_VALUE = re.compile(r"[-+−($€£]*[.,]?\d[\d\s.,:/'-]*([eE][+-]?\d+)?\s?[%)€]?")
# Data, even if carelessly typed, as "<5" or "about 8" are. Units such as 10^9/L or m2 are not.
_QUANTITY = re.compile(r"(?!.*[=^*×])(.*[^\w/])?\d[^/]*|\d+/\d.*", re.DOTALL)
_SAMPLED_COLUMNS = 200


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" for a column without one
    first_row: int  # of the data, from 0
    has_title: bool = False
    units: tuple[str, ...] = ()  # the row that is skipped under the header


def find_layout(top: Rows, options: ReadOptions) -> Layout:
    """The layout, from the first `top_rows(options)` rows."""
    check_width(max(map(len, top), default=0))
    rows = [[cell.strip() for cell in row[:_SAMPLED_COLUMNS]] for row in top]
    if not any(cell.strip() for row in top for cell in row):
        raise InputError("The file is empty.")
    if options.header_row == 0:
        width = max(map(len, top))
        return Layout([f"column {n + 1}" for n in range(width)], options.skip_rows or 0)
    header = options.header_row - 1 if options.header_row else _find_header(rows)
    if header >= len(top) or not any(cell.strip() for cell in top[header]):
        raise InputError(f"Row {header + 1} is empty, so it cannot be the header.")
    if options.header_row is None:
        _check_is_header(rows[header], rows[header + 1 :], header)
        _notify_title(rows[:header])
    skipped = options.skip_rows
    if skipped is None:
        skipped = _count_units_rows(rows[header + 1 :], options.known_words)
    units = tuple(top[header + 1]) if skipped and header + 1 < len(top) else ()
    return Layout(tidy_names(top[header]), header + 1 + skipped, header > 0, units)


def top_rows(options: ReadOptions) -> int:
    return TOP_ROWS + (options.header_row or 0) + (options.skip_rows or 0)


def tidy_names(cells: Sequence[str]) -> list[str]:
    names = [normalize("NFC", re.sub(r"\s*\n\s*|^'(?=[=+@-])", " ", c).strip()) for c in cells]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"The header has duplicate names: more than one column is named {listing(repeated)}. "
            f"Rename them or, if the header is another row, give it in {option('header_row')}."
        )
    return names


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(_VALUE.fullmatch(cell))


def _n_filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _column(rows: Rows, position: int) -> list[str]:
    cells = (row[position] for row in rows if position < len(row))
    return [cell for cell in cells if cell and cell not in MEASUREMENT_MISSING_MARKERS]


def _holds_values(cells: list[str]) -> bool:
    return sum(map(is_value, cells)) > 0.8 * len(cells)


def _find_header(rows: Rows) -> int:
    """The first row that spans most of the table, unless a fuller row of names follows."""
    filled = [0 if _is_comment(row, rows[-1]) else _n_filled(row) for row in rows]
    # One row with a stray separator, or a note in the margin, does not widen the table.
    usual = Counter(n for n in filled if n > 1).most_common(1) or [(max(filled), 0)]
    width = usual[0][0] if usual[0][1] > 1 else max(filled)
    if width == 1 and (lone := _find_lone_header(rows)):
        return lone
    for n, (row, under) in enumerate(pairwise(rows)):
        # A header leaves a column of row labels without a name.
        filled[n] += 0 < filled[n] == width - 1 and not row[0] and any(under[:1])
    header = next((n for n, count in enumerate(filled) if 2 * count > width), 0)
    for later in range(header + 1, min(header + 20, len(rows) - 1)):
        above, below = rows[header + 1 : later], rows[later + 1 :]
        if filled[later] > filled[header] and _could_be_names(rows[later], below, above):
            header = later
    return header


def _find_lone_header(rows: Rows) -> int | None:
    """Over one column of numbers, the name that a blank row or a comment parts from a title."""
    cells = ["".join(row) for row in rows]
    words = [n for n, cell in enumerate(cells) if cell and cell not in MEASUREMENT_MISSING_MARKERS]
    above = list(takewhile(lambda n: not is_value(cells[n]), words))
    if len(above) < 2 or cells[above[-1] - 1][:1] not in ("", "#"):
        return None
    return above[-1] if _holds_values([cells[n] for n in words[len(above) :]]) else None


def _is_comment(row: Sequence[str], last: Sequence[str]) -> bool:
    return bool(row) and row[0].startswith("#") and len(row) != len(last) and row is not last


def _could_be_names(row: Sequence[str], below: Rows, above: Rows) -> bool:
    """Whether a row is words that head columns of numbers, or of other words that recur."""
    named = [(cell, _column(below, n)) for n, cell in enumerate(row) if cell]
    if any(is_value(c) or c in MEASUREMENT_MISSING_MARKERS or c in column for c, column in named):
        return False
    if any(_n_filled(other) >= len(named) for other in above):
        return False
    return any(_holds_values(cells) or 2 * len(set(cells)) < len(cells) for _, cells in named)


def _check_is_header(row: Sequence[str], below: Rows, position: int) -> None:
    below = [other for other in below if other != row]
    values = [cell for cell in row if is_value(cell)]
    words = [c in _column(below, n) for n, c in enumerate(row) if c and not is_value(c)]
    recur = 2 * sum(words) > len(words) and len(words) + len(values) > 1
    is_numbered = len(values) >= max(1, len(words))
    if recur or (is_numbered and not _are_numbered_names(values, words)):
        raise InputError(
            f"Row {position + 1} looks like data, not like a header: {listing(filter(None, row))}. "
            f"Give the header's row in {option('header_row')}, or 0 there if the file has none."
        )
    if is_numbered:
        notify("doubtful_header", examples=values)


def _are_numbered_names(values: list[str], words: list[bool]) -> bool:
    """Years, dates, item numbers and wavelengths can head columns, and then they rise."""
    if len(values) < 3 and not words:
        return values == ["0", "1"][: len(values)]
    keys = [(len(value), value) for value in values]
    return all(a < b for a, b in pairwise(keys)) or all(len(value) == 4 for value in values)


def _notify_title(above: Rows) -> None:
    if texts := [cell for row in above for cell in row if cell]:
        notify("title_rows", rows=len(above), examples=texts)


def _count_units_rows(rows: Rows, known_words: frozenset[str]) -> int:
    """1 if the first row has words over the columns of numbers, and is like no other row."""
    if len(rows) < 3 or len(rows[0]) < 2:
        return 0
    cells = {
        n: cell
        for n, cell in enumerate(rows[0])
        if cell and cell not in MEASUREMENT_MISSING_MARKERS
    }
    if any(rows[0]) and not "".join(rows[0]).strip("-–—=_"):
        notify("dashes_row")
        return 1
    if any(cell in known_words or _QUANTITY.fullmatch(cell) for cell in cells.values()):
        return 0
    below = {n: _column(rows[1:], n) for n in cells}
    units = [cell for n, cell in cells.items() if _holds_values(below[n])]
    enough = len(units) >= 2 or len(units) == len(cells) == 1
    if not enough or any(cell in below[n] for n, cell in cells.items()):
        return 0
    notify("units_row", examples=units)
    return 1
