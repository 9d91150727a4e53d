"""Multiset weights: the share of between-class pairs of rows that a column tells apart."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.features._coding import Codes, count_cells, make_coder
from steelyard.features.base import SampledRanker, Scorer, affordable_rows
from steelyard.features.sampling import class_weights
from steelyard.kernels import kernel, summing_kernel
from steelyard.tables import MISSING, Dataset
from steelyard.threads import map_threads, spans

_MOST_COMPARISONS = 1e10
_COMPARISONS_PER_TASK = 20_000_000
_TILE = 1024


@dataclass(eq=False, repr=False)
class SeparatedPairs(SampledRanker):
    """A gap separates nothing. Columns with many levels separate more pairs, even by chance.

    Parameters
    ----------
    shared : divide each pair's credit among the columns that separate it, so that columns which
        repeat each other weigh less. This must visit pairs, of at most `max_rows` rows.
    n_bins, discretizer : numbers are cut into bins of equal frequency, or by a discretiser.
    """

    _title = "The pair weights"

    shared: bool = False
    _: KW_ONLY
    n_bins: int | str = "auto"
    discretizer: Any = None
    max_rows: int | str | None = "auto"
    n_jobs: int | None = None

    def _most_rows(self, n_columns: int) -> int | None:
        most = affordable_rows(self.max_rows, _MOST_COMPARISONS / (n_columns + 4))
        return most if self.shared else None

    def _scorer(self, rows: Dataset) -> Scorer:
        code = make_coder(rows, self.n_bins, self.discretizer, self.n_jobs)
        weigh = _shared_credit if self.shared else _count_separated
        stands_for, totals = class_weights(rows), rows.class_totals
        n_pairs = (totals.sum() ** 2 - totals @ totals) / 2
        return lambda y: weigh(code(y), y, stands_for, self.n_jobs) / n_pairs


def _count_separated(
    codes: Codes, y: np.ndarray, stands_for: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Each cell's rows pair with the known rows that share neither its level nor its class."""

    def count(batch: Codes) -> np.ndarray:
        cells = count_cells(batch, y, len(stands_for))
        known = cells.counts * stands_for[cells.classes] * (cells.levels != MISSING)
        _, other_class, other_class_same_level = cells.margins(known, len(stands_for))
        return cells.total(known * (other_class - other_class_same_level)).clip(0) / 2

    return np.concatenate(map_threads(count, codes.batches(), n_jobs))


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Rows sorted by class, with repeats merged, so that a row's partners are one later run."""

    values: np.ndarray  # (columns, rows) codes
    y: np.ndarray
    repeats: np.ndarray
    sampled: bool = False

    @classmethod
    def merge(cls, codes: Codes, y: np.ndarray) -> "DistinctRows":
        lines = np.ascontiguousarray(np.vstack([y, codes.values]).T, dtype=np.int32)
        as_bytes = lines.view(np.dtype((np.void, lines.shape[1] * 4))).ravel()
        _, kept, repeats = np.unique(as_bytes, return_index=True, return_counts=True)
        order = np.argsort(y[kept], kind="stable")
        kept, repeats = kept[order], repeats[order].astype(np.float64)
        return cls(codes.values.take(kept, axis=1), y[kept], repeats)

    @cached_property
    def first_partner(self) -> np.ndarray:
        return np.searchsorted(self.y, self.y, side="right")

    def tasks(self, comparisons: int) -> list[slice]:
        """Runs of the rows that have partners, each of about that many comparisons at most."""
        return spans(int(np.sum(self.y < self.y[-1])), max(1, comparisons // self.values.size))


@kernel
def separates(a: int, b: int) -> bool:
    return (a != b) & (a != MISSING) & (b != MISSING)


def _shared_credit(
    codes: Codes, y: np.ndarray, stands_for: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    rows = DistinctRows.merge(codes, y)
    weights, tasks = rows.repeats * stands_for[rows.y], rows.tasks(_COMPARISONS_PER_TASK)

    def visit(part: slice) -> np.ndarray:
        progress.advance("Visiting pairs of rows", part.start, tasks[-1].stop)
        return _share_out(rows.values, weights, rows.first_partner, part.start, part.stop)

    return np.sum(map_threads(visit, tasks, n_jobs), axis=0)


@summing_kernel
def _share_out(
    values: np.ndarray, weights: np.ndarray, first_partner: np.ndarray, start: int, stop: int
) -> np.ndarray:
    n_columns, n_rows = values.shape
    credit, part = np.zeros(n_columns), np.empty(_TILE)
    for i in range(start, stop):
        for first in range(first_partner[i], n_rows, _TILE):
            width, n_separating = min(_TILE, n_rows - first), np.zeros(_TILE, np.int32)
            for column in range(n_columns):
                own, others = values[column, i], values[column, first:]
                for j in range(width):
                    n_separating[j] += separates(own, others[j])
            for j in range(width):
                part[j] = weights[i] * weights[first + j] / max(1, n_separating[j])
            for column in range(n_columns):
                own, others, total = values[column, i], values[column, first:], 0.0
                for j in range(width):
                    total += part[j] * separates(own, others[j])
                credit[column] += total
    return credit
