"""The mixed space: scales learned from training rows, applied to any rows."""

from dataclasses import dataclass

import numpy as np

from steelyard.checks import check_choice
from steelyard.distances import tiles
from steelyard.distances.points import Points, find_incomplete
from steelyard.tables import MISSING, Column, Table

SCALES = ("standard", "range", "none")
# Further out than this, in the column's own scale, a square could overflow.
_FARTHEST = 1e150


@dataclass(frozen=True)
class _Measure:
    """A column of numbers, dates or ranks. Mean and variance are those of the scaled values."""

    origin: float
    factor: float
    mean: float
    variance: float

    def place(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        values = np.clip((column.as_numbers() - self.origin) * self.factor, -_FARTHEST, _FARTHEST)
        squares = np.where(np.isnan(values), self.variance, np.square(values - self.mean))
        return values, squares + self.variance


@dataclass(frozen=True, eq=False)
class _Names:
    """A column of names, with the chance that a gap differs from each level, unseen or gap."""

    to_missing: np.ndarray

    def place(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        codes = column.values
        return np.where(codes == MISSING, np.nan, codes), self.to_missing[codes]


@dataclass(frozen=True, eq=False)
class Space:
    """Squared distance = squared differences of scaled numbers and of ranks + names that differ.

    Ranks run from 0 to 1. A gap adds the term expected of a value drawn from the training rows.
    An unseen name differs from every level, and an unseen rank is a gap. A scaled number that
    did not vary in training, or any column that was blank throughout, adds nothing.
    """

    axes: tuple[_Measure | _Names, ...]

    @classmethod
    def fit(
        cls, table: Table, weights: np.ndarray | None = None, scale: str = "standard"
    ) -> "Space":
        """Divide numbers by their standard deviation, by their range, or not at all ("none")."""
        check_choice(scale, "scale", SCALES)
        weights = np.ones(table.n_rows) if weights is None else weights
        return cls(tuple(_fit_axis(column, weights, scale) for column in table))

    def embed(self, table: Table) -> Points:
        """The points of a table that has the training table's fields."""
        values, to_missing = np.zeros((2, len(self.axes) + 1, table.n_rows))
        for line, (axis, column) in enumerate(zip(self.axes, table, strict=True)):
            values[line], to_missing[line] = axis.place(column)
        hows = [tiles.MISMATCH if isinstance(a, _Names) else tiles.SQUARE for a in self.axes]
        return Points(values, to_missing, np.array(hows, np.int64), find_incomplete(values))


def _fit_axis(column: Column, weights: np.ndarray, scale: str) -> _Measure | _Names:
    known = ~column.is_missing
    if not known.any():
        return _Measure(0.0, 0.0, 0.0, 0.0)
    if column.kind.has_order:
        return _fit_measure(column.take(known), weights[known], scale)
    totals = np.bincount(column.values[known], weights[known], column.field.unseen + 1)
    shares = totals / totals.sum()
    return _Names(1 - np.append(shares, shares @ shares))


def _fit_measure(column: Column, weights: np.ndarray, scale: str) -> _Measure:
    low, extent = float(column.values.min()), float(np.ptp(column.values))
    # Moments are taken between 0 and 1, where neither huge nor tiny units can spoil them.
    unit = (column.values - low) / (extent or 1.0)
    mean = float(np.average(unit, weights=weights))
    spread = float(np.sqrt(np.average(np.square(unit - mean), weights=weights))) * extent
    if column.kind.has_levels:
        factor = 1 / max(1, len(column.field.levels) - 1)
    elif scale == "none":
        low, mean, factor = 0.0, mean + low / (extent or 1.0), 1.0
    else:
        factor = 1 / (spread if scale == "standard" else extent) if spread else 0.0
    return _Measure(low, factor, mean * (extent or 1.0) * factor, (spread * factor) ** 2)
