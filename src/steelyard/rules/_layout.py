"""What the scan looks at: each column's codes grouped into cells, its terms and its knots."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steelyard.engine.coding import MISSING_CODE, Codebook
from steelyard.engine.rounding import roundest
from steelyard.kernels import kernel
from steelyard.knowledge import Condition
from steelyard.rules import _tuning
from steelyard.rules._terms import (
    IS,
    IS_NOT,
    KNOWN,
    LOWER,
    NO_HOLE,
    TERM,
    TOP,
    UPPER,
    holds_whole_numbers,
    is_cut,
    to_conditions,
)

CELL = np.uint32
KNOT_SHARES = np.array([0.01, 0.15, 0.3, 0.5, 0.7, 0.85, 0.99])
_KNOT_RANGES = KNOT_SHARES + np.outer([-1, 1], [0.01, 0.05, 0.05, 0.05, 0.05, 0.05, 0.01])

# A row of `CellIndex.terms` is a term, its side, and the cells of its low, high and hole codes.
SIDE, LOW_CELL, HIGH_CELL, HOLE_CELL = range(4, 8)


class CellIndex(NamedTuple):
    """Column `j` owns entries `first_x[j]` up to `first_x[j + 1]` of the arrays indexed by x."""

    first_code: np.ndarray
    first_cell: np.ndarray
    first_term: np.ndarray
    cell_of_code: np.ndarray
    commonest_cell: np.ndarray  # by column; histograms skip it, and find it by subtraction
    terms: np.ndarray
    code_places: np.ndarray  # values on a scale from 0 at the column's first knot to 1 at its last
    code_shares: np.ndarray  # of the known values' weight; above 0 at a gap if there are any
    cell_places: np.ndarray
    knot_places: np.ndarray  # (columns, knots), padded with NaN


@dataclass(frozen=True, eq=False)
class CellLayout:
    codebooks: Sequence[Codebook]
    knots: np.ndarray  # (columns, knots), padded with NaN
    cells: CellIndex

    def conditions_of(self, candidate: np.ndarray) -> tuple[Condition, ...]:
        return to_conditions(candidate, self.codebooks, self.knots)


class _ColumnLayout(NamedTuple):
    cell_of_code: np.ndarray
    cell_weights: np.ndarray
    terms: np.ndarray
    code_places: np.ndarray
    code_shares: np.ndarray
    cell_places: np.ndarray


def make_layout(codebooks: Sequence[Codebook], graded: Mapping[str, Sequence[float]]) -> CellLayout:
    """Only the columns named in `graded` get knots, and not among the codes that it lists."""
    knots = np.full((len(codebooks), len(KNOT_SHARES)), np.nan)
    knot_places = knots.copy()
    n_cuts = min(max(_tuning.CUTS_IN_ALL // len(codebooks), _tuning.FEWEST_CUTS), _tuning.MOST_CUTS)
    columns, first_cell = [], [0]
    for column, book in enumerate(codebooks):
        places = np.zeros(book.n_codes)
        may_be_graded = len(book.cuts) and book.field.name in graded
        if may_be_graded and len(found := _find_knots(book, graded[book.field.name])) >= 2:
            knots[column, : len(found)] = found
            knot_places[column, : len(found)] = (found - found[0]) / (found[-1] - found[0])
            places[1:] = np.interp(book.values, (found[0], found[-1]), (0.0, 1.0))
        columns.append(_lay_out_column(book, places, column, first_cell[-1], n_cuts))
        first_cell.append(first_cell[-1] + len(columns[-1].cell_places))
    cell_of_code, cell_weights, terms, code_places, code_shares, cell_places = zip(
        *columns, strict=True
    )
    cells = CellIndex(
        first_code=np.cumsum([0, *map(len, cell_of_code)]),
        first_cell=np.array(first_cell),
        first_term=np.cumsum([0, *map(len, terms)]),
        cell_of_code=np.concatenate(cell_of_code),
        commonest_cell=np.add(first_cell[:-1], [weights.argmax() for weights in cell_weights]),
        terms=np.concatenate(terms),
        code_places=np.concatenate(code_places),
        code_shares=np.concatenate(code_shares),
        cell_places=np.concatenate(cell_places),
        knot_places=knot_places,
    )
    return CellLayout(codebooks, knots, cells)


def _find_knots(book: Codebook, special: Sequence[float]) -> np.ndarray:
    """Round values near some quantiles. A value that fills the column counts for little."""
    if special:
        ordinary = ~np.isin(book.values, special)
        book = replace(book, values=book.values[ordinary], weights=book.weights[ordinary])
    # A few whole numbers may be codes, between which a line means nothing.
    if len(book.values) < 3 or (
        len(book.values) <= _tuning.MOST_CODES and holds_whole_numbers(book)
    ):
        return np.empty(0)
    reached = np.minimum(book.weights, book.weights.sum() / 8).cumsum()
    firsts, lasts = reached[:-1].searchsorted(_KNOT_RANGES * reached[-1])
    if book.field.kind.has_levels:
        found = book.values[(firsts + lasts) // 2]
    else:
        lows, highs = book.values[firsts], book.values[lasts]
        found = roundest(lows - (highs - lows) * 1e-3, highs, book.field.kind)[0]
    knots = sorted(set(found.tolist()))
    return np.array(knots if knots[-1] - knots[0] < np.inf else [])


def _lay_out_column(
    book: Codebook, places: np.ndarray, column: int, first: int, n_cuts: int
) -> _ColumnLayout:
    ordered = book.field.kind.has_order
    weights = np.zeros(book.n_codes)
    weights[MISSING_CODE], weights[1 : len(book.weights) + 1] = book.missing_weight, book.weights
    if ordered and len(book.cuts) > n_cuts:
        cells = _group_codes(book.weights, book.steps, n_cuts)
        cell_weights: np.ndarray = np.bincount(cells, weights)
        cell_places = np.bincount(cells, weights * places) / np.maximum(cell_weights, 1e-300)
    else:
        cells, cell_weights, cell_places = np.arange(book.n_codes), weights, places
    listed = cells[: len(book.values) + 1] if is_cut(book) else cells
    terms = _list_terms(listed, column, first, is_cut(book), bool(book.missing_weight > 0))
    shares = weights / max(book.weights.sum(), 1e-300)
    return _ColumnLayout(
        (cells + first).astype(CELL), cell_weights, terms, places, shares, cell_places
    )


@kernel
def _group_codes(weights: np.ndarray, steps: np.ndarray, n_cuts: int) -> np.ndarray:
    """Each code's cell. Keeps the roundest cut in each of some windows, narrow in the tails."""
    total, capped_total = 0.0, 0.0
    for weight in weights:
        total += weight
    for weight in weights:
        capped_total += min(weight, total / 16)
    best = np.empty(n_cuts + 1, np.int64)
    best[:] = -1
    cells = np.zeros(len(weights) + 1, np.int64)
    reached = 0.0
    for cut in range(len(steps)):
        reached += min(weights[cut], total / 16)
        window = int(math.asin(math.sqrt(min(reached / capped_total, 1.0))) / math.pi * 2 * n_cuts)
        if best[window] < 0 or steps[cut] > steps[best[window]]:
            best[window] = cut
        if max(weights[cut], weights[cut + 1]) > total / 8:
            cells[cut + 2] = 1  # a very common value, such as 0, gets a cell of its own
    cells[1] = 1
    for kept in best:
        cells[kept + 2] = 1
    for code in range(1, len(cells)):
        cells[code] += cells[code - 1]
    return cells


@kernel
def _list_terms(
    cells: np.ndarray, column: int, first: int, ordered: bool, has_missing: bool
) -> np.ndarray:
    """A column's terms, from low codes to high."""
    forms = [(MISSING_CODE, MISSING_CODE, NO_HOLE, IS), (1, TOP, NO_HOLE, KNOWN)]
    if not has_missing:
        forms.clear()
    for code in range(1, len(cells) - 1):
        if ordered and cells[code] != cells[code + 1]:
            forms.append((code + 1, TOP, NO_HOLE, UPPER))
            forms.append((1, code, NO_HOLE, LOWER))
        elif not ordered:
            forms.append((code, code, NO_HOLE, IS))
            forms.append((1, TOP, code, IS_NOT))
    terms = np.empty((len(forms), 8), TERM)
    for row, (low, high, hole, side) in enumerate(forms):
        high_cell, hole_cell = cells[min(high, len(cells) - 1)], cells[max(hole, 0)]
        low_cell, high_cell, hole_cell = first + cells[low], first + high_cell, first + hole_cell
        entries = column, low, high, hole, side, low_cell, high_cell, hole_cell
        for position in range(8):
            terms[row, position] = entries[position]
    return terms
