"""Tables of text, arranged so that none is cut or scrolls sideways on a phone or on paper."""

import re
from typing import NamedTuple

from rich.cells import cell_len

from steelyard.report.figures import Cells

# In the width of a digit: what fits, and the longest word that is kept whole.
_PHONE, _PAGE, _LONGEST_WORD = 44, 80, 13
_MULTIPLIER = re.compile(r"(?<!\S)[x/] (?=\d)")


class RowGroup(NamedTuple):
    """The lines of one factor, or all the lines."""

    title: str
    note: str
    lines: Cells


class PageTable(NamedTuple):
    header: list[str]
    parts: list[RowGroup]
    fit: str  # a class in the style sheet: where a line must fold into labelled figures


def arrange(cells: Cells, by_factor: bool = False, ratio: str | None = None) -> PageTable:
    """A factor's name and stability go above its lines. The column `ratio` holds multipliers."""
    header, *lines = cells
    if ratio in header[1 + by_factor :]:
        at = header.index(str(ratio))
        lines = [[*own[:at], _MULTIPLIER.sub(_sign, own[at]), *own[at + 1 :]] for own in lines]
        header = [*header[:at], f"{ratio} ratio", *header[at + 1 :]] if by_factor else header
    parts = [RowGroup("", "", lines)]
    if by_factor:
        is_noted = header[-1] == "stability"
        kept, parts = slice(1, len(header) - is_noted), []
        for line in lines:
            if line[0] or not parts:
                parts.append(RowGroup(line[0], f"stability {line[-1]}" if is_noted else "", []))
            parts[-1].lines.append(line[kept])
        header = header[kept]
    columns = zip(header, *(line for part in parts for line in part.lines), strict=True)
    name, *widths = (max(0.8 * _widest([title]), _widest(own)) for title, *own in columns)
    is_prose = max(len(line[0]) for part in parts for line in [header, *part.lines]) > _LONGEST_WORD
    width = (_LONGEST_WORD if is_prose else name) + sum(widths) + 0.7 * len(header)
    return PageTable(
        header, parts, "folded" if width > _PAGE else "folds" if width > _PHONE else ""
    )


def _sign(found: re.Match[str]) -> str:
    return "×\u00a0" if found[0] == "x " else "÷\u00a0"


def _widest(cells: list[str]) -> float:
    widths = (cell_len(word) for cell in cells for word in cell.split(" "))
    return min(max(widths, default=0), _LONGEST_WORD)


def has_long_word(cell: str) -> bool:
    return _widest([cell]) == _LONGEST_WORD


def pick(cells: Cells, start: int, end: int) -> Cells:
    """The names, with some of the other columns."""
    return [[line[0], *line[start:end]] for line in cells]
