"""From histograms to the most promising candidates.

A candidate scores its chi-square statistic for the residuals, against a reference set of rows:
the parent if that is already a rule, else all rows. Longer candidates pay for their length.
"""

from typing import NamedTuple

import numpy as np

from steelyard.engine.coding import MISSING_CODE
from steelyard.engine.families import UNIT
from steelyard.kernels import kernel
from steelyard.rules._layout import HIGH_CELL, HOLE_CELL, LOW_CELL, SIDE, CellIndex
from steelyard.rules._terms import (
    COLUMN,
    HIGH,
    HOLE,
    IS_NOT,
    KNOWN,
    LOW,
    LOWER,
    NO_HOLE,
    TERM,
    TOP,
    UNUSED,
    UPPER,
)


class ScanSettings(NamedTuple):
    ridge: float
    min_support: float
    n_scores: int
    directions: np.ndarray  # by column: 1 if the score may only rise with it, -1 if only fall


@kernel
def scan_terms(
    histograms: np.ndarray,
    parents: np.ndarray,
    references: np.ndarray,
    cells: CellIndex,
    limits: ScanSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """For each parent and column, the best term that keeps up to half its rows, and over half.

    Returns their scores and their rows of `cells.terms`. Fills in the histograms' skipped cells.
    """
    n_columns, width = len(cells.commonest_cell), histograms.shape[2]
    shape = (len(parents), n_columns, 2)
    scores, best = np.zeros(shape), np.zeros(shape, np.int64)
    below = np.zeros((histograms.shape[1], width))
    terms, ridge, least = cells.terms, limits.ridge * UNIT, limits.min_support
    for parent in range(len(parents)):
        histogram, reference = histograms[parent], references[parent]
        accumulate(histogram, cells, below)
        most = min(histogram[-1, 0] - 1e-6, reference[0] - least)
        for column in range(n_columns):
            allowed, sign = _allowed_sides(parents[parent], column, limits.directions)
            missing = histogram[cells.first_cell[column]]
            per_known = 1 / max(histogram[-1, 0] - missing[0], 1e-9)
            for row in range(cells.first_term[column], cells.first_term[column + 1]):
                side = terms[row, SIDE]
                low, high = np.uint64(terms[row, LOW_CELL]), np.uint64(terms[row, HIGH_CELL] + 1)
                hole, has_hole = np.uint64(terms[row, HOLE_CELL]), np.float64(side == IS_NOT)
                support = below[high, 0] - below[low, 0] - has_hole * histogram[hole, 0]
                # The degree to which the term holds on a missing value.
                unknown = support * per_known * (side != KNOWN and terms[row, HIGH] != MISSING_CODE)
                covered = support + unknown * missing[0]
                if not (allowed >> side & 1 and least <= support and covered <= most):
                    continue
                score, slope = 0.0, 0.0
                for k in range(limits.n_scores):
                    at_g, at_h = np.uint64(2 * k + 1), np.uint64(2 * k + 2)
                    g = below[high, at_g] - below[low, at_g] - has_hole * histogram[hole, at_g]
                    h = below[high, at_h] - below[low, at_h] - has_hole * histogram[hole, at_h]
                    partial = unknown * missing[at_h]
                    share = (h + partial) / (reference[at_h] + 1.0)
                    slope = g + unknown * missing[at_g] - share * reference[at_g]
                    score += slope * slope / (h * (1 - share) + partial * (unknown - share) + ridge)
                own_sign = limits.directions[column] * ((side == UPPER) - (side == LOWER))
                if slope * sign < 0 or slope * own_sign < 0:
                    continue
                half = np.uint64(2 * covered + (side & 1) > histogram[-1, 0])
                if score > scores[parent, column, half] * UNIT:
                    scores[parent, column, half], best[parent, column, half] = score / UNIT, row
    return scores, best


@kernel
def accumulate(histogram: np.ndarray, cells: CellIndex, below: np.ndarray) -> None:
    """Fill in each column's commonest cell, then sum the cells below each cell."""
    for column in range(len(cells.commonest_cell)):
        first, last = np.uint64(cells.first_cell[column]), np.uint64(cells.first_cell[column + 1])
        for statistic in range(histogram.shape[1]):
            rest = histogram[-1, statistic]
            for cell in range(first, last):
                rest -= histogram[cell, statistic]
            histogram[cells.commonest_cell[column], statistic] += rest
            total = below[first, statistic]
            for cell in range(first, last):
                total += histogram[cell, statistic]
                below[cell + np.uint64(1), statistic] = total


@kernel
def _allowed_sides(parent: np.ndarray, column: int, directions: np.ndarray) -> tuple[int, int]:
    """A bit for each side of term that may join `parent`, and the sign its weight must have."""
    # Alone, "is known" says the same as "is missing", less plainly.
    allowed, sign = 31 - ((parent[0, COLUMN] == UNUSED) << KNOWN), 0
    for at in range(len(parent)):
        term = parent[at]
        used, low, high, hole = term[COLUMN], term[LOW], term[HIGH], term[HOLE]
        if used == UNUSED:
            break
        is_upper, is_lower = low > 1 and high == TOP, low == 1 and high < TOP
        sign += directions[used] * (is_upper - is_lower)
        if used == column:
            free = directions[column] == 0
            allowed &= (
                (hole != NO_HOLE) << IS_NOT
                | (free and is_upper) << LOWER
                | (free and is_lower) << UPPER
            )
    return allowed, sign


@kernel
def pick_best(
    scores: np.ndarray, best: np.ndarray, parents: np.ndarray, terms: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` distinct candidates, best first. Ties go to the first parent and column."""
    picked = np.empty((count, parents.shape[1], 4), TERM)
    flat, n_picked = scores.ravel(), 0
    while n_picked < count:
        top = 0
        for at in range(len(flat)):
            if flat[at] > flat[top]:
                top = at
        if flat[top] <= 0:
            break
        flat[top] = 0
        parent, term = parents[top // (len(flat) // len(parents))], terms[best.ravel()[top]]
        place = 0
        while _comes_before(parent[place], term):
            place += 1
        for at in range(len(parent)):
            source = term if at == place else parent[at - (at > place)]
            for part in range(4):
                picked[n_picked, at, part] = source[part]
        is_new = True
        for earlier in range(n_picked):
            one, other = picked[earlier].ravel(), picked[n_picked].ravel()
            is_new &= _comes_before(one, other) or _comes_before(other, one)
        n_picked += is_new
    return picked[:n_picked]


@kernel
def _comes_before(one: np.ndarray, other: np.ndarray) -> bool:
    for at in range(len(one)):
        if one[at] != other[at]:
            return one[at] < other[at]
    return False
