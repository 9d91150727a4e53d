"""Finding the header and the first row of data among the top rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile, zip_longest
from unicodedata import normalize

from steelyard.errors import InputError, listing, loosely, notify
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS
from steelyard.io.options import ReadOptions, option
from steelyard.tables.dataset import check_width

Rows = Sequence[Sequence[str]]

TOP_ROWS = 100
_VALUE = re.compile(r"[-+−($€£]*[.,]?\d[\d\s.,:/'-]*([eE][+-]?\d+)?\s?[%)€]?")
# Data, even if carelessly typed, as "<5" or "about 8" are. Units such as 10^9/L or m2 are not.
_QUANTITY = re.compile(r"(?!.*[=^*×])(.*[^\w/])?\d[^/]*|\d+/\d.*", re.DOTALL)
_NAME_DRESS = re.compile(r"\s*\n\s*|^'([^']+)'$|^'(?=[=+@-])")
_SAMPLED_COLUMNS = 200
_LONGEST_QUANTITY = 24
_MOST_SUBHEADERS = 4


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" for a column without one
    first_row: int  # of the data, from 0
    has_title: bool = False
    subheader: Sequence[str] = ()  # the first row that is skipped under the header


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
    is_stacked = options.header_row is None and header > 0 and _is_lower_half(rows, header)
    header -= is_stacked
    if options.header_row is None:
        if not is_stacked:
            _check_is_header(rows[header], rows[header + 1 :], header)
        if titles := [cell for row in rows[:header] for cell in row if cell]:
            notify("title_rows", rows=header, examples=titles)
    skipped = options.skip_rows
    if skipped is None:
        skipped = _count_subheaders(rows[header], rows[header + 1 :], is_stacked, options)
    under = [cell.strip() for row in top[header + 1 :][: min(skipped, 1)] for cell in row]
    names = tidy_names(_spread_names(top[header], under) if under else top[header])
    return Layout(names, header + 1 + skipped, header > 0, under)


def top_rows(options: ReadOptions) -> int:
    return TOP_ROWS + (options.header_row or 0) + (options.skip_rows or 0)


def tidy_names(cells: Sequence[str]) -> list[str]:
    """Each of a repeated name is numbered, so that none is taken for the only one."""
    texts = (_NAME_DRESS.sub(r" \1", cell.strip()) for cell in cells)
    names = [normalize("NFC", text).strip() for text in texts]
    counts, last = Counter(names), Counter[str]()
    for position, name in enumerate(names):
        while name and counts[name] > 1 and names[position] in counts:
            last[name] += 1
            names[position] = f"{name} ({last[name]})"
    if last:
        notify("repeated_names", columns=last)
    return names


def _spread_names(names: Sequence[str], under: Sequence[str]) -> list[str]:
    """A name that spans several columns, as a survey's question does, joins each one's own."""
    pairs = [(name.strip(), own) for name, own in zip_longest(names, under, fillvalue="")]
    spread, question = [], ""
    for (name, own), (next_name, next_own) in pairwise([*pairs, ("", "")]):
        question = name or question
        is_part = own and not is_value(own) and (not name or (next_own and not next_name))
        spread.append(" - ".join(filter(None, [question, own])) if is_part else name)
    return spread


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
        if filled[later] > filled[header] and could_be_names(rows[later], below, above):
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


def _is_lower_half(rows: Rows, header: int) -> bool:
    """Whether the row needs the one above it, to name all its columns or to tell them apart."""
    upper, lower = list(filter(None, rows[header - 1])), list(filter(None, rows[header]))
    joined = list(filter(None, _spread_names(rows[header - 1], rows[header])))
    if len(upper) < 2 or any(map(is_value, upper + lower)) or len(set(joined)) < len(joined):
        return False
    fills_in = any(a and not b for a, b in zip(rows[header - 1], rows[header], strict=False))
    return (fills_in and len(upper) > 2) or len(set(lower)) < len(lower)


def _is_comment(row: Sequence[str], last: Sequence[str]) -> bool:
    return bool(row) and row[0].startswith("#") and len(row) != len(last) and row is not last


def could_be_names(row: Sequence[str], below: Rows, above: Rows) -> bool:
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
    recur = any(words) if values else 2 * sum(words) > len(words) > 1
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
    if len(values) < 6 and any(re.fullmatch(r"-?\d*[.,]\d+", value) for value in values):
        return False  # so few measurements may rise by chance
    rise = all(a < b for a, b in pairwise((len(value), value) for value in values))
    return rise or all(re.fullmatch(r"(1[89]|2[01])\d\d", value) for value in values)


def _count_subheaders(names: Sequence[str], rows: Rows, count: int, options: ReadOptions) -> int:
    """How many rows under the header are unlike the data: units, questions, types or dashes."""
    spanned = {n + step for n, name in enumerate(names) if not name for step in (-1, 0)}
    for at in range(count, min(_MOST_SUBHEADERS, len(rows) - 1)):
        if not any(row := rows[at]):
            continue
        is_dashes = not "".join(row).strip("-–—=_")
        if len(row) < 2 or not (is_dashes or _is_subheader(rows, at, spanned, options.known_words)):
            break
        count = at + 1
    if count:
        notify("subheaders", rows=count, examples=filter(None, chain(*rows[:count])))
    return int(count)


def _is_subheader(rows: Rows, at: int, spanned: set[int], known_words: frozenset[str]) -> bool:
    """Whether none of a row's cells is like its column, and enough of them are clearly unlike."""
    cells = {n: c for n, c in enumerate(rows[at]) if c and c not in MEASUREMENT_MISSING_MARKERS}
    data = rows[max(at + 1, min(_MOST_SUBHEADERS, len(rows) - 1)) :]  # surely no subheader
    lacks_number = not rows[at][0] and _holds_values(_column(data, 0))  # which each case has
    n_over_values, over_levels = 0, []
    for n, cell in cells.items():
        is_quantity = len(cell) <= _LONGEST_QUANTITY and _QUANTITY.fullmatch(cell)
        if is_quantity and (n not in spanned or is_value(cell)):
            return False
        seen = set(map(loosely, column := _column(rows[at + 1 :], n)))
        if seen == {loosely(cell)} or (n in spanned and not seen):
            # A box to tick is headed by the one word that it holds.
            over_levels += [cell] * (n in spanned)
        elif cell in known_words or loosely(cell) in seen:
            return False
        elif _holds_values(_column(data, n)):
            n_over_values += 1
        elif (at or len(seen) > 1) and 2 * len(seen) < len(column):
            over_levels.append(cell)
        elif lacks_number and rows[at].count(cell) > 1:
            over_levels.append(cell)  # in a file that is too short for levels to recur
        elif len(cell) <= _LONGEST_QUANTITY and _shape(cell) in set(map(_shape, column)) - {"a"}:
            return False  # one more of a column of codes
    if n_over_values >= 2 or n_over_values == len(cells) == 1:
        return True
    # A case may have a rare level or two, but not the same one twice, nor rare ones alone.
    n_unlike = n_over_values + len(over_levels)
    is_repeated = len(set(over_levels)) < len(over_levels)
    return is_repeated or n_unlike == len(cells) >= (1 if at else 3)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"\D+", "a", cell))
