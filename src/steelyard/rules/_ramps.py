"""The best graded term of each column, from the histogram of all rows."""

import numpy as np

from steelyard.engine.families import UNIT
from steelyard.kernels import kernel
from steelyard.rules import _tuning
from steelyard.rules._layout import CellIndex
from steelyard.rules._scan import ScanSettings
from steelyard.rules._terms import COLUMN, GRADED, HIGH, HOLE, LOW, TERM


@kernel
def scan_ramps(
    histogram: np.ndarray, cells: CellIndex, limits: ScanSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's best score and its term, taking rows to lie at their cell's mean."""
    n_columns, n_knots = cells.knot_places.shape
    scores, terms = np.zeros(n_columns), np.zeros((n_columns, 4), TERM)
    sums, totals = np.zeros((limits.n_scores, n_knots + 1, 7)), histogram[-1]
    for column in range(n_columns):
        knots, direction = cells.knot_places[column], limits.directions[column]
        if np.isnan(knots[0]):
            continue
        _sum_below_knots(histogram, cells, column, sums)
        missing = histogram[cells.first_cell[column]]
        for high in range(1, n_knots):
            for low in range(0 if np.isnan(knots[high]) else high):
                score, slope, share = _score_ramp(
                    sums, knots, low, high, missing, totals, limits.ridge
                )
                score += width_bonus(score, high - low)
                if score > scores[column] and slope * direction >= 0:
                    scores[column], term = score, terms[column]
                    term[COLUMN], term[HOLE] = column, GRADED
                    # Both directions fit alike. The one that most rows escape reads better.
                    term[LOW], term[HIGH] = (low, high) if share <= 0.55 else (high, low)
    return scores, terms


@kernel
def width_bonus(score: float, n_knots: int) -> float:
    """Where the evidence is thin, a wide ramp is likelier to be true than a narrow one."""
    return _tuning.BONUS_PER_KNOT * n_knots * min(score, _tuning.MOST_SCORE_REWARDED)


@kernel
def _sum_below_knots(
    histogram: np.ndarray, cells: CellIndex, column: int, sums: np.ndarray
) -> None:
    """Sums of g, g x, h, h x, h x x, w and w x below each knot and, last, of all known values."""
    knots, last = cells.knot_places[column], cells.first_cell[column + 1]
    for k in range(len(sums)):
        cell = cells.first_cell[column] + 1
        g = gx = h = hx = hxx = w = wx = 0.0
        for knot in range(len(knots) + 1):
            while cell < last and (knot == len(knots) or cells.cell_places[cell] < knots[knot]):
                x, own = cells.cell_places[cell], histogram[cell]
                g, gx = g + own[2 * k + 1], gx + own[2 * k + 1] * x
                curvature = own[2 * k + 2]
                h, hx, hxx = h + curvature, hx + curvature * x, hxx + curvature * x * x
                w, wx, cell = w + own[0], wx + own[0] * x, cell + 1
            for part, value in enumerate((g, gx, h, hx, hxx, w, wx)):
                sums[k, knot, part] = value


@kernel
def _score_ramp(
    sums: np.ndarray,
    knots: np.ndarray,
    low: int,
    high: int,
    missing: np.ndarray,
    totals: np.ndarray,
    ridge: float,
) -> tuple[float, float, float]:
    """A ramp's score, its gradient, and its share of the curvature."""
    start, rate, end = knots[low], 1 / (knots[high] - knots[low]), len(knots)
    w, wx = sums[0, high, 5] - sums[0, low, 5], sums[0, high, 6] - sums[0, low, 6]
    unknown = 1 + ((wx - start * w) * rate - sums[0, high, 5]) / (sums[0, end, 5] + 1e-9)
    score, slope, share, partial = 0.0, 0.0, 0.0, 0.0
    for k in range(len(sums)):
        g, gx = sums[k, high, 0] - sums[k, low, 0], sums[k, high, 1] - sums[k, low, 1]
        h, hx = sums[k, high, 2] - sums[k, low, 2], sums[k, high, 3] - sums[k, low, 3]
        hxx, h_above = sums[k, high, 4] - sums[k, low, 4], sums[k, end, 2] - sums[k, high, 2]
        gq = (gx - start * g) * rate + sums[k, end, 0] - sums[k, high, 0]
        hq = (hx - start * h) * rate + h_above
        hqq = (hxx - 2 * start * hx + start * start * h) * rate * rate + h_above
        partial += (hq - hqq) / (hq + 1.0)
        h_missing = missing[2 * k + 2]
        gq += unknown * missing[2 * k + 1]
        hq, hqq = hq + unknown * h_missing, hqq + unknown * unknown * h_missing
        own_share = hq / (totals[2 * k + 2] + 1.0)
        slope = gq - own_share * totals[2 * k + 1]
        score += slope * slope / (max(hqq - own_share * hq, 0.0) + ridge * UNIT)
        share += own_share / len(sums)
    # With no value between its ends, a ramp is only an obscure way to write a cut.
    return score / UNIT * (partial > 1e-9), slope, share
