"""ReliefF: does a column tell each row from its nearest neighbours of other classes?"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.checks import check_whole
from steelyard.distances import (
    Points,
    column_totals,
    nearest,
    nearest_between,
    nearest_within,
    tiles,
)
from steelyard.distances.points import find_incomplete
from steelyard.errors import collect_notices, notify
from steelyard.features._coding import Codes, code_table, count_cells
from steelyard.features.base import SampledRanker, Scorer, affordable_rows, has_drawn_copies
from steelyard.features.sampling import make_rng, relabel, shuffled_order, ungroup_single
from steelyard.tables import MISSING, Dataset, Table
from steelyard.threads import map_threads, spans

MOST_NEIGHBOURS = 1_000
_MOST_TERMS = 2e11
_MOST_CLASSES_IN_PAIRS = 6
_MOST_CLASSES_WITH_OWN_GAPS = 50
_CELLS_PER_TASK = 1 << 17
_MOST_TERMS_IN_DOUBLE_PRECISION = 5e8
_TERMS_PER_PAIR_OF_OVERHEAD = 20


def rows_within(terms: float, n_columns: int, max_rows: Any = "auto") -> int | None:
    """How many rows ReliefF can compare with that many differences."""
    return affordable_rows(max_rows, terms / (n_columns + _TERMS_PER_PAIR_OF_OVERHEAD))


@dataclass(eq=False, repr=False)
class ReliefF(SampledRanker):
    """Sees columns that matter only together, such as an XOR pair. Scores lie in [-1, 1].

    Parameters
    ----------
    n_neighbors : hits, and misses from each other class. A smaller class gives all it has.
    max_rows : rows to compare. "auto" allows 2e11 differences; `None` takes every row.
    """

    _title = "ReliefF"

    n_neighbors: int = 10
    _: KW_ONLY
    max_rows: int | str | None = "auto"
    n_jobs: int | None = None

    def _most_rows(self, n_columns: int) -> int | None:
        return rows_within(_MOST_TERMS, n_columns, self.max_rows)

    def _scorer(self, rows: Dataset) -> Scorer:
        check_whole(self.n_neighbors, "n_neighbors", most=MOST_NEIGHBOURS)
        points = _scale_by_range(rows.table)
        names = [rows.table.columns[line].name for line in np.flatnonzero(points.incomplete)]
        codes = code_table(rows.table.select(names), n_jobs=self.n_jobs) if names else None
        if codes is not None and rows.n_classes > _MOST_CLASSES_WITH_OWN_GAPS:
            notify("pooled_missing")
            pooled = _MissingTerms.learn(codes, np.zeros_like(rows.y), 1)
            points, codes = pooled.facing(points, np.arange(len(points)), 0, 0), None
        priors = rows.class_totals / rows.weights.sum()
        # What a row of one class (down) gains from its mean difference to another class (across).
        factors = np.where(np.eye(len(priors)), -1, priors / (1 - priors[:, None]))
        factors *= (priors / np.bincount(rows.y))[:, None]

        def score(y: np.ndarray) -> np.ndarray:
            if codes is None and len(priors) > _MOST_CLASSES_IN_PAIRS:
                parts = self._by_class(points, y, factors, rows.units)
            else:
                parts = self._by_pair(points, codes, y, factors, rows.units)
            return sum(parts, np.zeros(len(points.hows)))

        return score

    def shuffled_beside(
        self, dataset: Dataset, strong: np.ndarray, n_shuffles: int, random_state: Any = 0
    ) -> float:
        """The best score of the other columns, when the `strong` ones move with shuffled labels.

        A strong column takes a row's misses further away in every column, and so lifts even noise
        above what shuffling the labels alone would show.
        """
        rng, best = make_rng(random_state), 0.0
        with collect_notices(), progress.listening(None):
            rows = self._sample(dataset)
            if draws_anew := has_drawn_copies(rows):
                rows = ungroup_single(dataset)
            for _ in range(n_shuffles if strong.any() and not strong.all() else 0):
                order = shuffled_order(rows, rng)
                moves = zip(rows.table, strong, strict=True)
                table = Table(tuple(c.take(order) if go else c for c, go in moves), len(order))
                moved = relabel(replace(rows, table=table), order)
                scores = self._score(moved) if draws_anew else self._scorer(moved)(moved.y)
                best = max(best, scores[~strong].max())
        return best

    def _by_class(
        self, points: Points, y: np.ndarray, factors: np.ndarray, units: np.ndarray | None
    ) -> Iterator[np.ndarray]:
        """All the rows meet one class at a time, which is quicker when classes are many."""
        for label in range(len(factors)):
            progress.advance("ReliefF, classes", label, len(factors))
            reference, own = points.take(y == label), np.where(y == label, np.cumsum(y == label), 0)
            k = min(self.n_neighbors, len(reference))
            groups = None if units is None else (units, units[y == label])
            _, found = nearest(
                points, reference, k, leave_out=own - 1, groups=groups, n_jobs=self.n_jobs
            )
            yield self._differences(points, reference, found, factors[y, label])

    def _by_pair(
        self,
        points: Points,
        codes: Codes | None,
        y: np.ndarray,
        factors: np.ndarray,
        units: np.ndarray | None,
    ) -> Iterator[np.ndarray]:
        """Two classes meet at a time: a gap's difference depends on its row's class."""
        members = [np.flatnonzero(y == label) for label in range(len(factors))]
        worth_threads = points.values.size > 8 * _CELLS_PER_TASK
        classes = map_threads(points.take, members, self.n_jobs if worth_threads else 1)
        terms = None if codes is None else _MissingTerms.learn(codes, y, len(factors))

        def facing(own: int, other: int) -> Points:
            return terms.facing(classes[own], members[own], own, other) if terms else classes[own]

        for a in range(len(factors)):
            progress.advance("ReliefF, classes", a, len(factors))
            if units is not None:  # a row's own group would supply its nearest hits
                for b in range(len(factors)):
                    left, right = facing(a, b), facing(b, a)
                    k, groups = min(self.n_neighbors, len(right)), (units[y == a], units[y == b])
                    _, found = nearest(left, right, k, groups=groups, n_jobs=self.n_jobs)
                    yield self._differences(left, right, found, factors[a, b])
                continue
            own = facing(a, a)
            hits = nearest_within(own, min(self.n_neighbors, len(own)), self.n_jobs)
            yield self._differences(own, own, hits, factors[a, a])
            for b in range(a):
                left, right = facing(a, b), facing(b, a)
                k = min(self.n_neighbors, max(len(left), len(right)))
                misses, others_misses = nearest_between(left, right, k, self.n_jobs)
                yield self._differences(left, right, misses, factors[a, b])
                yield self._differences(right, left, others_misses, factors[b, a])

    def _differences(
        self, queries: Points, reference: Points, neighbours: np.ndarray, factors: Any
    ) -> np.ndarray:
        """Each column's mean difference from a query's neighbours, times its factor, summed."""
        found = neighbours >= 0
        weights = found * (factors / np.maximum(1, found.sum(axis=1)))[:, None]
        return column_totals(queries, reference, np.maximum(neighbours, 0), weights, self.n_jobs)


def _scale_by_range(table: Table) -> Points:
    has_order = np.array([column.kind.has_order for column in table])
    exact = len(has_order) * table.n_rows**2 <= _MOST_TERMS_IN_DOUBLE_PRECISION
    values = np.zeros((len(has_order) + 1, table.n_rows), np.float64 if exact else np.float32)
    for part in spans(len(has_order), max(1, _CELLS_PER_TASK // table.n_rows)):
        raw = np.array([column.as_numbers() for column in table.columns[part]])
        low, high = np.fmin.reduce(raw, axis=1), np.fmax.reduce(raw, axis=1)
        raw -= low[:, None]
        raw[~(high > low)] = 0
        extents = np.where((high > low) & has_order[part], high - low, 1.0)
        np.divide(raw, extents[:, None], out=values[part])
    hows = np.where(has_order, tiles.ABSOLUTE, tiles.MISMATCH).astype(np.int64)
    return Points(values, values, hows, find_incomplete(values))


@dataclass(frozen=True, eq=False)
class _MissingTerms:
    """The chance that an unknown value of a given class differs, for the columns with gaps."""

    slots: np.ndarray  # (incomplete columns, rows)
    missing_slots: np.ndarray
    shares: np.ndarray  # (classes, slots): P(value | class)

    @classmethod
    def learn(cls, codes: Codes, y: np.ndarray, n_classes: int) -> "_MissingTerms":
        cells = count_cells(codes, y, n_classes)
        missing_slots = cells.starts[:-1]
        counts = np.zeros((n_classes, cells.starts[-1]))
        counts[cells.classes, cells.slots] = cells.counts
        counts[:, missing_slots] = 0

        def known(counts: np.ndarray) -> np.ndarray:
            totals = np.add.reduceat(counts, missing_slots, axis=1)
            return np.repeat(totals, codes.sizes + 1, axis=1)

        # A class with no known value in a column borrows the shares of all rows.
        counts = np.where(known(counts) > 0, counts, counts.sum(axis=0))
        slots = codes.values + (missing_slots[:, None] - MISSING)
        return cls(slots, missing_slots, counts / known(counts))

    def facing(self, points: Points, rows: np.ndarray, own: int, other: int) -> Points:
        """The points of class `own`, ready to meet the gaps of class `other`."""
        same = self.shares[other].copy()
        same[self.missing_slots] = np.add.reduceat(same * self.shares[own], self.missing_slots)
        to_missing = np.zeros(points.values.shape, points.values.dtype)
        to_missing[:-1][points.incomplete] = 1 - same[self.slots[:, rows]]
        return replace(points, to_missing=to_missing)
