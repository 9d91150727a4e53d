"""Kernel estimates of the classes' densities, and their bandwidth by leave-one-out."""

from dataclasses import dataclass

import numpy as np

from steelyard.classifiers._copies import brier_score, trial_rows
from steelyard.distances import Points, Space, log_kernel_sums
from steelyard.distances.tiles import Groups
from steelyard.knowledge.links import softmax
from steelyard.tables import Dataset, Table

# Bandwidths to try, in halvings of the rows' spread, and then around the best of those.
_COARSE = 2.0 ** np.arange(0, -8, -1)
_COARSE_TRIALS = 250
_FINE = 2.0 ** (np.array([2, 1, 0, -1, -2]) / 3)


@dataclass(frozen=True, eq=False)
class Densities:
    """A Gaussian kernel on each row. A row's bandwidth is the common one times its `widths`."""

    data: Dataset
    space: Space
    points: Points
    widths: np.ndarray | None
    n_jobs: int | None

    @classmethod
    def fit(cls, data: Dataset, scale: str, n_jobs: int | None, decay: float = 0.0) -> "Densities":
        """With `decay`, the `i`-th row of a class has the width `i ** -decay`."""
        space = Space.fit(data.table, data.weights, scale)
        widths = _ranks_in_class(data) ** -decay if decay else None
        return cls(data, space, space.embed(data.table), widths, n_jobs)

    def posteriors(self, table: Table, bandwidth: float) -> np.ndarray:
        sums = self._log_sums(self.space.embed(table), np.array([bandwidth]))
        return softmax(sums[0])

    def choose_bandwidth(self, counts: np.ndarray) -> float:
        """The bandwidth with the least leave-one-out Brier score; of equals, the widest.

        `counts` are the separate cases that each row stands for. A group is left out whole.
        """
        trials = trial_rows(len(self.points))
        few = trials[:: max(1, len(trials) // _COARSE_TRIALS)]
        coarse = self._best_of(spread(self.points, self.data.weights) * _COARSE, few, counts)
        return self._best_of(coarse * _FINE, trials, counts)

    def _best_of(self, bandwidths: np.ndarray, trials: np.ndarray, counts: np.ndarray) -> float:
        if len(self.points) < 2:
            return float(bandwidths[0])
        y, weights = self.data.y[trials], self.data.weights[trials]
        units = self.data.unit_codes
        groups = (units[trials], units) if self.data.is_grouped else None
        sums = self._log_sums(self.points.take(trials), bandwidths, trials, groups)
        if groups is None:
            # One case is left out. Those that merely look like it stay, as for a new row.
            copied = np.flatnonzero(counts[trials] > 1)
            own = (slice(None), copied, y[copied])
            sums[own] = np.logaddexp(
                sums[own], np.log((weights - weights / counts[trials])[copied])
            )
        scores = [brier_score(softmax(one), y, weights) for one in sums]
        return float(bandwidths[np.argmin(np.round(scores, 12))])

    def _log_sums(
        self,
        queries: Points,
        bandwidths: np.ndarray,
        leave_out: np.ndarray | None = None,
        groups: Groups | None = None,
    ) -> np.ndarray:
        def sums(some: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
            return log_kernel_sums(
                queries,
                self.points,
                self.data.y,
                self.data.n_classes,
                some,
                log_weights=log_weights if log_weights.any() else None,
                row_scales=self.widths,
                leave_out=leave_out,
                groups=groups,
                n_jobs=self.n_jobs,
            )

        logs = np.log(self.data.weights)
        if self.widths is None:
            return sums(bandwidths, logs)
        volumes = (_log_volumes(self.data.table, h * self.widths) for h in bandwidths)
        return np.vstack(
            [sums(h, logs - v) for h, v in zip(bandwidths[:, None], volumes, strict=True)]
        )


def spread(points: Points, weights: np.ndarray | None = None) -> float:
    """The root of the mean squared distance between rows, which a gap's terms add up to."""
    return float(np.sqrt(np.average(points.to_missing.sum(axis=0), weights=weights))) or 1.0


def count_dimensions(table: Table) -> int:
    """The columns of numbers, dates or ranks that vary."""
    lines = (column.as_numbers() for column in table if column.kind.has_order)
    return sum(bool(np.fmin.reduce(line) < np.fmax.reduce(line)) for line in lines)


def _log_volumes(table: Table, bandwidths: np.ndarray) -> np.ndarray:
    """The integral of each row's kernel, but for a common factor. Names add up over levels."""
    logs, mismatch = count_dimensions(table) * np.log(bandwidths), np.exp(-0.5 / bandwidths**2)
    for field in table.fields:
        if not field.kind.has_order and field.levels:
            logs += np.log1p((len(field.levels) - 1) * mismatch)
    return logs


def _ranks_in_class(data: Dataset) -> np.ndarray:
    """1 for the first row of each class, 2 for the second, and so on."""
    ranks = np.empty(len(data.y))
    for label in range(data.n_classes):
        members = data.y == label
        ranks[members] = np.cumsum(data.weights[members])
    return ranks
