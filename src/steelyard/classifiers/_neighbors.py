"""Nearest neighbours, with the Bayes threshold from priors and losses."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from steelyard.checks import check_whole
from steelyard.classifiers.base import BayesRule, brier_score, merge_copies, trial_rows
from steelyard.distances import Points, Space, nearest
from steelyard.distances.tree import Tree
from steelyard.errors import InputError, counted
from steelyard.kernels import kernel
from steelyard.tables import Dataset, Table
from steelyard.threads import map_threads, spans

MOST_NEIGHBOURS = 1_000_000
# Odd, so that two classes do not tie.
_CANDIDATES = (1, 3, 5, 7, 11, 15, 21, 31, 45, 63, 91, 127, 181, 255)
_MOST_PASSED_OVER = 2_000
_NEIGHBOURS_PER_BLOCK, _NEIGHBOURS_PER_TASK = 1 << 21, 1 << 17
# A tree beats the blocked search once there are about this many rows for each of 2^columns cells.
_ROWS_PER_CELL = 100


class Voters(NamedTuple):
    """Stored row `i` stands for the voters from `starts[i]` up to `starts[i + 1]`."""

    starts: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    counts: np.ndarray  # how many neighbours each is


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
            points = points.take(np.flatnonzero(np.diff(places, prepend=-1)))
        self._tree = self._grow_tree(points) if counts.min() >= 1 else None
        if self._tree:
            points, places = points.take(self._tree.order), np.argsort(self._tree.order)[places]
            order = np.argsort(places * data.n_classes + data.y)
            data, places, counts = data.outline.take(order), places[order], counts[order]
        self._points, self._totals = points, np.bincount(places, counts)
        starts, given = np.append(0, np.bincount(places).cumsum()), self.n_neighbors
        voters, is_auto = Voters(starts, data.y, data.weights, counts), given == "auto"
        self.n_neighbors_ = self._choose(data, places, voters) if is_auto else int(given)
        if self.n_neighbors_ > (n_rows := max(self._totals.sum(), len(places))):
            raise InputError(f"n_neighbors is {given}, but there are {counted(n_rows, 'row')}.")
        self._voters = voters if data.units is None else _without_groups(voters, places)
        return self

    def _grow_tree(self, points: Points) -> Tree | None:
        is_euclidean = all(f.kind.has_order for f in self.fields_) and not points.incomplete.any()
        if is_euclidean and len(points) >= _ROWS_PER_CELL * 2 ** len(self.fields_):
            return Tree(points.values[:-1])
        return None

    def _posteriors(self, table: Table) -> np.ndarray:
        k, votes = self.n_neighbors_, np.empty((table.n_rows, len(self.classes_)))
        for part in spans(table.n_rows, max(1, _NEIGHBOURS_PER_BLOCK // (1 if self._tree else k))):
            queries, own = self.space_.embed(table.take(part)), votes[part]
            others = np.arange(len(queries))
            if self._tree:
                is_incomplete = np.isnan(queries.values).any(axis=0)
                own[~is_incomplete] = self._vote_by_tree(self._tree, queries.take(~is_incomplete))
                others = others[is_incomplete]
            for some in spans(len(others), max(1, _NEIGHBOURS_PER_BLOCK // k)):
                own[others[some]] = self._vote(self._search(queries.take(others[some]), k))
        return votes

    def _search(self, queries: Points, k: int) -> np.ndarray:
        return nearest(queries, self._points, min(k, self.n_stored_), n_jobs=self.n_jobs)[1]

    def _vote_by_tree(self, tree: Tree, queries: Points) -> np.ndarray:
        coordinates, k = queries.values[:-1], self.n_neighbors_
        order = np.argsort(tree.leaves(coordinates))
        votes = np.empty((len(queries), len(self.classes_)))

        def vote(task: slice) -> None:
            rows = tree.nearest(coordinates[:, order[task]], k, self._totals)[1]
            votes[order[task]] = self._vote(rows)

        map_threads(vote, spans(len(order), 1 + _NEIGHBOURS_PER_TASK // (k + 20)), self.n_jobs)
        return votes

    def _vote(self, rows: np.ndarray) -> np.ndarray:
        voters = Voters(*(np.require(array, None, ["W"]) for array in self._voters))
        nobody = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
        ks = np.array([self.n_neighbors_])
        return _count_votes(rows, voters, nobody, ks, len(self.classes_))[0]

    def _choose(self, data: Dataset, places: np.ndarray, voters: Voters) -> int:
        candidates = np.array([k for k in _CANDIDATES if k * k <= 2 * voters.counts.sum()] or [1])
        trials = trial_rows(len(places))
        # A row's whole group is left out. Without groups, one case is, and those that merely look
        # like it stay, as they would for a new row.
        units, kept = np.arange(len(places)), np.maximum(0, 1 - 1 / voters.counts[trials])
        if data.is_grouped:
            units, kept = data.unit_codes, np.zeros(len(trials))
        k = int(candidates[-1] + min(np.bincount(units)[units[trials]].max(), _MOST_PASSED_OVER))
        queries = self._points.take(places[trials])
        if self._tree:
            sizes = np.ones(self.n_stored_)
            squares, rows = self._tree.nearest(queries.values[:-1], min(k, len(sizes)), sizes)
            rows = np.take_along_axis(rows, squares.argsort(axis=1), axis=1)
        else:
            rows = self._search(queries, k)
        votes = _count_votes(rows, voters, (units, units[trials], kept), candidates, data.n_classes)
        scores = [round(brier_score(v, data.y[trials], data.weights[trials]), 12) for v in votes]
        return int(candidates[np.argmin(scores)])


def _without_groups(voters: Voters, places: np.ndarray) -> Voters:
    """One voter for each stored row and class, however many groups share them."""
    firsts = np.flatnonzero(np.diff(places, prepend=-1) | np.diff(voters.classes, prepend=-1))
    sums = (np.add.reduceat(values, firsts) for values in (voters.weights, voters.counts))
    return Voters(np.searchsorted(firsts, voters.starts), voters.classes[firsts], *sums)


@kernel
def _count_votes(
    rows: np.ndarray, voters: Voters, left_out: tuple, ks: np.ndarray, n_classes: int
) -> np.ndarray:
    """The votes of the first `k` neighbours in each query's `rows`, as (ks, queries, classes).

    The stored row that passes `k` votes in part. `left_out` is empty, or else it has each voter's
    unit, each query's unit, and the share of its own unit that a query keeps.
    """
    (starts, classes, weights, counts), (units, own_units, own_shares) = voters, left_out
    votes, running = np.empty((len(ks), len(rows), n_classes)), np.empty(n_classes)
    n_plain = rows.shape[1] if len(starts) > len(classes) and not len(units) else 0
    for q in range(len(rows)):
        done, first, n_counted, running[:] = 0, 0, 0.0, 0.0
        # Where each stored row is one voter, those short of `k` need none of the care below.
        while first < n_plain and rows[q, first] >= 0:
            row = np.uint64(rows[q, first])
            if n_counted + counts[row] >= ks[0]:
                break
            running[np.uint64(classes[row])] += weights[row]
            first, n_counted = first + 1, n_counted + counts[row]
        for j in range(first, rows.shape[1]):
            if rows[q, j] < 0 or done == len(ks):
                break
            row, size = np.uint64(rows[q, j]), 0.0  # unsigned places need no test for wrapping
            members = range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)]))
            for v in members:
                kept = own_shares[q] if len(units) and units[v] == own_units[q] else 1.0
                running[np.uint64(classes[v])] += kept * weights[v]
                size += kept * counts[v]
            n_counted += size
            while done < len(ks) and ks[done] <= n_counted:
                for c in range(n_classes):
                    votes[done, q, c] = running[c]
                for v in members:
                    kept = own_shares[q] if len(units) and units[v] == own_units[q] else 1.0
                    votes[done, q, classes[v]] -= (n_counted - ks[done]) / size * kept * weights[v]
                done += 1
        for i in range(done, len(ks)):
            for c in range(n_classes):
                votes[i, q, c] = running[c]
    return votes
