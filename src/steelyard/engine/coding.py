"""Columns as small integers. Code 0 is a gap; codes from 1 are ranges of values, or levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from steelyard.engine.rounding import roundest
from steelyard.engine.training import TrainingRows
from steelyard.kernels import kernel
from steelyard.tables import Column, Dataset, Field, Table

CODE = np.uint16
MISSING_CODE = 0
MOST_RANGES = 1_024
MOST_LEVELS = 4_096
ROWS_SURVEYED = 50_000
_EXACT_TAIL = 16


@dataclass(frozen=True, eq=False)
class ValueWeights:
    """A column's distinct known values, ascending, with their weights; and the weight of gaps."""

    values: np.ndarray
    weights: np.ndarray
    missing_weight: float

    @classmethod
    def join(cls, parts: Sequence["ValueWeights"]) -> "ValueWeights":
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        values, weights, _ = _count_sorted(values, weights, values.argsort())
        return cls(values, weights, sum(part.missing_weight for part in parts))


@dataclass(frozen=True, eq=False)
class Codebook:
    """What a column's codes mean. `values` and `weights` have an entry for each code from 1.

    With an order, code `c` holds `cuts[c - 2] <= x < cuts[c - 1]` and `values` are the means.
    Up to `MOST_RANGES` distinct values each have their own code. Cuts are round numbers, and
    `steps` say how round. Without an order there are no cuts, `values` are positions in
    `field.levels`, and any other level has the one code after these.
    """

    field: Field
    values: np.ndarray
    weights: np.ndarray
    missing_weight: float
    cuts: np.ndarray
    steps: np.ndarray

    @property
    def n_codes(self) -> int:
        """Including the gap and, without an order, the code of other levels."""
        return len(self.values) + (1 if self.field.kind.has_order else 2)

    def encode(self, column: Column) -> np.ndarray:
        if self.field.kind.has_order:
            return _encode(_plain(column.as_numbers()), self.cuts)
        codes = np.full(len(self.field.levels) + 2, len(self.values) + 1, CODE)
        codes[self.values.astype(np.intp)] = np.arange(1, len(self.values) + 1)
        codes[-1] = MISSING_CODE
        return codes.take(column.values)


def make_codebooks(
    training: TrainingRows, fixed_cuts: Mapping[str, np.ndarray] | None = None
) -> list[Codebook]:
    """A codebook for each column, from the value counts of all rows or, of many, a sample."""
    by_block = training.sample(ROWS_SURVEYED).rows.collect(count_values)
    return [
        make_codebook(field, ValueWeights.join(parts), (fixed_cuts or {}).get(field.name))
        for field, *parts in zip(training.fields, *by_block, strict=True)
    ]


def encode_table(table: Table, codebooks: Sequence[Codebook]) -> np.ndarray:
    """Codes, shape (columns, rows)."""
    codes = np.empty((len(codebooks), table.n_rows), CODE)
    for position, codebook in enumerate(codebooks):
        codes[position] = codebook.encode(table[codebook.field.name])
    return codes


def count_values(block: Dataset) -> list[ValueWeights]:
    return [_count_column(column, block.weights) for column in block.table]


def _count_column(column: Column, weights: np.ndarray) -> ValueWeights:
    if column.kind.has_levels:
        totals = np.bincount(column.values + 1, weights, minlength=1).astype(np.float64, copy=False)
        (present,) = totals[1:].nonzero()
        return ValueWeights(present.astype(np.float64), totals[1:][present], totals[0])
    values = _plain(column.values)
    return ValueWeights(*_count_sorted(values, weights, values.argsort()))


def _plain(values: np.ndarray) -> np.ndarray:
    """Contiguous and writable, so that kernels are compiled for one type of array only."""
    return values if values.flags.carray else values.copy()


def make_codebook(field: Field, counts: ValueWeights, cuts: np.ndarray | None = None) -> Codebook:
    values, weights, none = counts.values, counts.weights, np.empty(0)
    if not field.kind.has_order:
        if len(values) > MOST_LEVELS:
            commonest = np.sort(np.argsort(-weights, kind="stable")[:MOST_LEVELS])
            values, weights = values[commonest], weights[commonest]
        return Codebook(field, values, weights, counts.missing_weight, none, none)
    if not len(values):
        values, weights = np.zeros(1), np.zeros(1)
    counts = ValueWeights(values, weights, counts.missing_weight)
    if cuts is not None:
        return _regroup(field, counts, cuts, np.ones(len(cuts)))
    if len(values) > MOST_RANGES:
        marks = _spread_marks(values, weights)
        return _regroup(field, counts, *roundest(marks[:-1], marks[1:], field.kind))
    cuts, steps = roundest(values[:-1], values[1:], field.kind)
    return Codebook(field, values, weights, counts.missing_weight, cuts, steps)


def _spread_marks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Values at even steps of weight, and all of those in each tail, where rare events sit."""
    reached = np.cumsum(weights)
    quantiles = np.searchsorted(reached, np.arange(MOST_RANGES) * (reached[-1] / MOST_RANGES))
    return np.unique(np.r_[values[:_EXACT_TAIL], values[quantiles], values[-_EXACT_TAIL:]])


def _regroup(field: Field, counts: ValueWeights, cuts: np.ndarray, steps: np.ndarray) -> Codebook:
    ranges = np.searchsorted(cuts, counts.values, side="right")
    weights = np.bincount(ranges, counts.weights, len(cuts) + 1)
    shares = counts.weights / weights[ranges].clip(1e-300)
    means = np.bincount(ranges, counts.values * shares, len(weights))
    values = np.where(weights > 0, means, np.r_[cuts[:1] if len(cuts) else 0.0, cuts])
    return Codebook(field, values, weights, counts.missing_weight, cuts, steps)


@kernel
def _count_sorted(
    values: np.ndarray, weights: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    distinct, totals = np.empty(len(values)), np.zeros(len(values))
    found, n_missing = 0, 0.0
    for row in order:
        if np.isnan(values[row]):
            n_missing += weights[row]
            continue
        if found == 0 or values[row] != distinct[found - 1]:
            distinct[found] = values[row]
            found += 1
        totals[found - 1] += weights[row]
    return distinct[:found], totals[:found], n_missing


@kernel
def _encode(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """A binary search that takes each step for many rows at once, without branches."""
    codes = np.empty(len(values), CODE)
    below = np.empty(256, np.uint64)
    for start in range(0, len(values), len(below)):
        chunk = values[start : start + len(below)]
        below[:] = 0
        left = len(cuts)
        while left > 0:
            half = np.uint64((left + 1) // 2)
            for i in range(len(chunk)):
                below[i] += half * np.uint64(cuts[below[i] + half - np.uint64(1)] <= chunk[i])
            left //= 2
        for i in range(len(chunk)):
            codes[start + i] = MISSING_CODE if np.isnan(chunk[i]) else np.int64(below[i]) + 1
    return codes
