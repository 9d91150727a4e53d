"""Nearest neighbours, with the Bayes threshold from priors and losses."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from steelyard.checks import check_whole
from steelyard.classifiers.base import BayesRule, brier_score, merge_copies, trial_rows
from steelyard.distances import Points, Space, nearest
from steelyard.errors import InputError, counted
from steelyard.tables import Dataset, Table
from steelyard.threads import count_threads, spans

MOST_NEIGHBOURS = 1_000_000
# Odd, so that two classes do not tie.
_CANDIDATES = (1, 3, 5, 7, 11, 15, 21, 31, 45, 63, 91, 127, 181, 255)
_MOST_PASSED_OVER = 2_000
_NEIGHBOURS_PER_BLOCK = 1 << 21
# A tree beats the blocked search once there are about this many rows for each of 2^columns cells.
_ROWS_PER_CELL = 100


@dataclass(eq=False, repr=False)
class NearestNeighbors(BayesRule):
    """The density of class `c` is taken as `k_c / n_c`: its neighbours over its training rows.

    `n_neighbors="auto"` takes the least leave-one-out Brier score. `scale` divides numbers by
    their "standard" deviation, their "range" or "none". Fitted: `n_neighbors_`.
    """

    n_neighbors: int | str = "auto"
    _: KW_ONLY
    scale: str = "standard"
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        check_whole(self.n_neighbors, "n_neighbors", most=MOST_NEIGHBOURS, also=["auto"])
        data, places, counts = merge_copies(self._start_fit(X, y, sample_weight, groups))
        self.space_ = Space.fit(data.table, data.weights, self.scale)
        points = self.space_.embed(data.table)
        self.n_stored_ = int(places[-1]) + 1
        if self.n_stored_ < len(points):
            points = points.take(np.searchsorted(places, np.arange(self.n_stored_)))
        self._points, self._tree = points, self._grow_tree(points)
        self._ballots = sparse.csr_array((data.weights, (places, data.y)))
        self._totals = np.bincount(places, counts)
        given = self.n_neighbors
        self.n_neighbors_ = (
            self._choose(data, places, counts) if isinstance(given, str) else int(given)
        )
        if self.n_neighbors_ > (n_rows := max(self._totals.sum(), len(places))):
            raise InputError(f"n_neighbors is {given}, but there are {counted(n_rows, 'row')}.")
        return self

    def _grow_tree(self, points: Points) -> KDTree | None:
        is_euclidean = all(f.kind.has_order for f in self.fields_) and not points.incomplete.any()
        if is_euclidean and len(points) >= _ROWS_PER_CELL * 2 ** len(self.fields_):
            return KDTree(points.values[:-1].T, balanced_tree=False)
        return None

    def _nearest(self, queries: Points, k: int) -> np.ndarray:
        k = min(k, len(self._points))
        if self._tree is None:
            return nearest(queries, self._points, k, n_jobs=self.n_jobs)[1]
        coordinates, workers = queries.values[:-1].T, count_threads(self.n_jobs)
        rows = self._tree.query(np.nan_to_num(coordinates), k, workers=workers)[1].reshape(-1, k)
        if (incomplete := np.isnan(coordinates).any(axis=1)).any():
            others = queries.take(incomplete)
            rows[incomplete] = nearest(others, self._points, k, n_jobs=self.n_jobs)[1]
        return rows

    def _by_stored_row(self, rows: np.ndarray, shares: np.ndarray) -> sparse.csr_array:
        """The `shares` of each query's `rows`, as (queries, stored rows)."""
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return sparse.csr_array((shares.ravel(), rows.ravel(), starts), (len(rows), self.n_stored_))

    def _posteriors(self, table: Table) -> np.ndarray:
        votes = np.empty((table.n_rows, len(self.classes_)))
        for part in spans(table.n_rows, max(1, _NEIGHBOURS_PER_BLOCK // self.n_neighbors_)):
            rows = self._nearest(self.space_.embed(table.take(part)), self.n_neighbors_)
            shares = _shares_within(self._totals[rows], self.n_neighbors_)
            votes[part] = (self._by_stored_row(rows, shares) @ self._ballots).toarray()
        return votes

    def _choose(self, data: Dataset, places: np.ndarray, counts: np.ndarray) -> int:
        candidates = [k for k in _CANDIDATES if k * k <= 2 * counts.sum()] or [1]
        trials, each = trial_rows(len(places)), np.arange(len(places))
        y, weights = data.y[trials], data.weights[trials]
        # A row's whole group is left out. Without groups, one case is, and those that merely look
        # like it stay, as they would for a new row.
        if not data.is_grouped:
            parts = np.minimum(1, 1 / counts[trials])
            left_out = sparse.csr_array((parts, (each[: len(y)], trials)), (len(y), len(each)))
        else:
            members = sparse.csr_array((np.ones(len(each)), (each, data.units)))
            left_out = members[trials] @ members.T
        n_passed = min(int(np.diff(left_out.indptr).max()), _MOST_PASSED_OVER)
        rows = self._nearest(self._points.take(places[trials]), candidates[-1] + n_passed)
        absent = left_out @ sparse.csr_array((counts, (each, places)))
        totals = self._totals[rows] - absent[each[: len(y), None], rows].toarray()
        ballots = sparse.csr_array((data.weights, (each, data.y)))

        def score(k: int) -> float:
            near = np.s_[:, : k + n_passed]
            shares = self._by_stored_row(rows[near], _shares_within(totals[near].round(9), k))
            votes = shares @ self._ballots - shares[:, places].multiply(left_out) @ ballots
            return round(brier_score(votes.toarray(), y, weights), 12)

        return min(candidates, key=score)


def _shares_within(totals: np.ndarray, k: int) -> np.ndarray:
    """How much of each neighbour's rows is among the first `k` rows: all, a part or none."""
    room = np.clip(k - (np.cumsum(totals, axis=1) - totals), 0, totals)
    return np.divide(room, totals, out=np.zeros_like(room), where=totals > 0)
