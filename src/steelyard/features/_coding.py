"""Every column as small whole numbers, for the methods that count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steelyard.checks import check_whole
from steelyard.discretize.quantiles import code_column, equal_frequency_cuts
from steelyard.discretize.transformer import Discretizer
from steelyard.errors import InputError
from steelyard.tables import MISSING, Column, Dataset, Table
from steelyard.threads import map_threads, spans

_CELLS_PER_BATCH = 1 << 19
_ROWS_WORTH_THREADS = 20_000


@dataclass(frozen=True, eq=False)
class Codes:
    values: np.ndarray  # (columns, rows) int32 levels, MISSING for a gap
    sizes: np.ndarray  # (columns,) numbers of levels, of which some may be empty

    def take(self, columns: np.ndarray | slice) -> "Codes":
        return Codes(self.values[columns], self.sizes[columns])

    def batches(self) -> list["Codes"]:
        n_columns, n_rows = self.values.shape
        return [self.take(part) for part in spans(n_columns, max(1, _CELLS_PER_BATCH // n_rows))]


@dataclass(frozen=True, eq=False)
class CountCells:
    """The filled cells of several columns' tables of levels by class.

    The columns' levels are numbered in one run of slots, each column's gap before its levels.
    """

    slots: np.ndarray
    classes: np.ndarray
    counts: np.ndarray
    starts: np.ndarray  # (columns + 1,) each column's first slot

    def by_slot(self, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self.slots, amounts, self.starts[-1])

    def by_column(self, slot_amounts: np.ndarray) -> np.ndarray:
        return np.add.reduceat(slot_amounts, self.starts[:-1])

    def total(self, amounts: np.ndarray) -> np.ndarray:
        """Each column's sum of an amount given for each cell."""
        return self.by_column(self.by_slot(amounts))

    def margins(self, amounts: np.ndarray, n_classes: int) -> tuple[np.ndarray, ...]:
        """Each cell's column's amount: in its class, in the others, and there at its level."""
        column_class = self.columns * n_classes + self.classes
        in_class = np.bincount(column_class, amounts)[column_class]
        in_others = self.total(amounts)[self.columns] - in_class
        return in_class, in_others, self.by_slot(amounts)[self.slots] - amounts

    @cached_property
    def columns(self) -> np.ndarray:
        return np.searchsorted(self.starts, self.slots, side="right") - 1

    @property
    def levels(self) -> np.ndarray:
        return self.slots - self.starts[self.columns] + MISSING


def count_cells(codes: Codes, y: np.ndarray, n_classes: int) -> CountCells:
    starts = np.append(0, np.cumsum(codes.sizes + 1))
    keys = codes.values + (starts[:-1, None] - MISSING)
    keys *= n_classes
    keys += y
    if starts[-1] * n_classes > 8 * keys.size:
        filled, counts = np.unique(keys, return_counts=True)
    else:
        dense = np.bincount(keys.ravel())
        filled = np.flatnonzero(dense)
        counts = dense[filled]
    return CountCells(*np.divmod(filled, n_classes), counts.astype(np.float64), starts)


def code_table(
    table: Table,
    n_bins: int | str = "auto",
    n_jobs: int | None = 1,
    cut: Callable[[Column], np.ndarray] | None = None,
) -> Codes:
    """Levels stay; numbers are cut where `cut` says, or else into bins of equal frequency."""
    check_whole(n_bins, "n_bins", 2, 10_000, also=["auto"])
    values = np.empty((len(table.columns), table.n_rows), np.int32)

    def code(line: int) -> int:
        column, edges = table.columns[line], np.empty(0)
        if not column.kind.has_levels:
            column = Column(column.field, np.ascontiguousarray(column.values))
            edges = cut(column) if cut else equal_frequency_cuts(column.values, n_bins)
        values[line], size = code_column(column, edges)
        return size

    n_jobs = n_jobs if table.n_rows >= _ROWS_WORTH_THREADS else 1
    return Codes(values, np.array(map_threads(code, range(len(values)), n_jobs), np.int64))


def make_coder(
    rows: Dataset, n_bins: int | str, discretizer: Any, n_jobs: int | None
) -> Callable[[np.ndarray], Codes]:
    """The table's codes for given labels, which matter only to a supervised `discretizer`."""
    if discretizer is None:
        codes = code_table(rows.table, n_bins, n_jobs)
        return lambda y: codes
    if not isinstance(discretizer, Discretizer):
        raise InputError(f"discretizer must come from steelyard.discretize, not {discretizer!r}.")
    discretizer.check_parameters()

    def code(y: np.ndarray) -> Codes:
        def cut(column: Column) -> np.ndarray:
            return discretizer.bin_column(column, y, np.ones(len(y)), rows.n_classes).cuts

        return code_table(rows.table, n_bins, n_jobs, cut)

    return code
