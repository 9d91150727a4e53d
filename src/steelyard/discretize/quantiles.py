"""Bins of equal frequency, which need no target."""

from itertools import pairwise

import numpy as np

from steelyard.tables import MISSING, Column

MOST_AUTO_BINS = 10


def equal_frequency_cuts(values: np.ndarray, n_bins: int | str) -> np.ndarray:
    """The last value of each bin but the top one. Few distinct values get a bin each."""
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    before_rise = ordered[:-1][ordered[1:] > ordered[:-1]]
    if len(before_rise) < (MOST_AUTO_BINS if n_bins == "auto" else int(n_bins)):
        return before_rise
    n = min(max(3, round(len(ordered) ** (1 / 3))), MOST_AUTO_BINS) if n_bins == "auto" else n_bins
    marks = ordered[[part * len(ordered) // int(n) - 1 for part in range(1, int(n))]]
    places = before_rise.searchsorted(marks).tolist()
    # A value that fills a whole bin, such as a common zero or ceiling, is cut off on both sides.
    places += [max(place - 1, 0) for place, later in pairwise(places) if place == later]
    return before_rise[sorted({min(place, len(before_rise) - 1) for place in places})]


def code_column(column: Column, cuts: np.ndarray) -> tuple[np.ndarray, int]:
    """The column's levels or bins, and how many there are."""
    if column.kind.has_levels:
        return column.values, column.field.unseen + 1
    return np.where(column.is_missing, MISSING, np.searchsorted(cuts, column.values)), len(cuts) + 1
