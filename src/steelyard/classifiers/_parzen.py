"""The kernel discriminant: Parzen's batch form and the recursive Wolverton-Wagner form."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from steelyard.checks import check_positive
from steelyard.classifiers._streams import Streaming, join_batches
from steelyard.classifiers.base import brier_score, merge_copies, trial_rows
from steelyard.distances import Points, Space, log_kernel_sums
from steelyard.distances.tiles import Groups
from steelyard.errors import InputError
from steelyard.knowledge.links import softmax
from steelyard.tables import Dataset, Table

# Bandwidths to try, in halvings of the rows' spread, and then around the best of those.
_COARSE = 2.0 ** np.arange(0, -8, -1)
_COARSE_TRIALS = 250
_FINE = 2.0 ** (np.array([2, 1, 0, -1, -2]) / 3)


@dataclass(eq=False, repr=False)
class ParzenClassifier(Streaming):
    """Each class's density is the mean of Gaussian kernels on its rows.

    `bandwidth="auto"` takes the least leave-one-out Brier score. If `recursive`, the `i`-th row
    of a class keeps the bandwidth `bandwidth * i ** -decay`; with `d` measured columns, `decay`
    lies below `1 / d` and defaults to `1 / (d + 4)`. `scale` is as in `NearestNeighbors`.
    Fitted: `bandwidth_`, `decay_`.
    """

    bandwidth: float | str = "auto"
    _: KW_ONLY
    recursive: bool = False
    decay: float | None = None
    scale: str = "standard"
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        data = self._start_fit(X, y, groups=groups)
        # Taking every row copies it, and the caller may go on to change the table.
        return self._learn(data.take(np.arange(len(data.y))), choose=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add rows. An "auto" bandwidth is chosen anew whenever their number has doubled."""
        earlier = getattr(self, "_data", None)
        data = join_batches(earlier, self._read_batch(X, y, classes, earlier))
        doubled = earlier is None or data.weights.sum() >= 2 * self._rows_at_choice
        return self._learn(data, choose=doubled)

    def _learn(self, data: Dataset, choose: bool) -> Self:
        check_positive(self.bandwidth, "bandwidth", also=["auto"])
        self.decay_ = self._check_decay(_count_dimensions(data.table)) if self.recursive else 0.0
        counts = np.ones(len(data.y))
        if not self.recursive:
            data, _, counts = merge_copies(data)
        self._space = Space.fit(data.table, data.weights, self.scale)
        self._data, self._points = data, self._space.embed(data.table)
        # A row's bandwidth is the common one times its width, which falls with its rank in class.
        self._widths = None
        if self.decay_:
            ranks = pd.Series(data.weights).groupby(data.y).cumsum().to_numpy()
            self._widths = ranks**-self.decay_
        self._set_priors_and_losses(data.class_totals)
        self.n_stored_ = len(data.y)
        if choose:
            self._rows_at_choice = data.weights.sum()
        if not isinstance(self.bandwidth, str):
            self.bandwidth_ = float(self.bandwidth)
        elif choose:
            self.bandwidth_ = self._choose_bandwidth(counts)
        return self

    def _check_decay(self, dimensions: int) -> float:
        check_positive(self.decay, "decay", also=[None])
        if self.decay is None:
            return 1 / (dimensions + 4)
        if self.decay >= 1 / max(1, dimensions):
            raise InputError(
                f"decay must be below 1/{max(1, dimensions)}, one over the number of measured "
                f"columns, or the estimate does not converge. It is {self.decay}."
            )
        return float(self.decay)

    def _posteriors(self, table: Table) -> np.ndarray:
        return softmax(self._log_sums(self._space.embed(table), np.array([self.bandwidth_]))[0])

    def _choose_bandwidth(self, counts: np.ndarray) -> float:
        """The bandwidth with the least leave-one-out Brier score; of equals, the widest.

        `counts` are the separate cases that each row stands for. A group is left out whole.
        """
        trials = trial_rows(len(self._points))
        few = trials[:: max(1, len(trials) // _COARSE_TRIALS)]
        spread = self._points.rms_distance(self._data.weights)
        coarse = self._best_of(spread * _COARSE, few, counts)
        return self._best_of(coarse * _FINE, trials, counts)

    def _best_of(self, bandwidths: np.ndarray, trials: np.ndarray, counts: np.ndarray) -> float:
        if len(self._points) < 2:
            return float(bandwidths[0])
        y, weights = self._data.y[trials], self._data.weights[trials]
        units = self._data.unit_codes
        groups = (units[trials], units) if self._data.is_grouped else None
        sums = self._log_sums(self._points.take(trials), bandwidths, trials, groups)
        if groups is None:
            # One case is left out. Those that merely look like it stay, as for a new row.
            copied = np.flatnonzero(counts[trials] > 1)
            own = (slice(None), copied, y[copied])
            others = (weights - weights / counts[trials])[copied]
            sums[own] = np.logaddexp(sums[own], np.log(others))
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
                self._points,
                self._data.y,
                self._data.n_classes,
                some,
                log_weights=log_weights if log_weights.any() else None,
                row_scales=self._widths,
                leave_out=leave_out,
                groups=groups,
                n_jobs=self.n_jobs,
            )

        logs = np.log(self._data.weights)
        if self._widths is None:
            return sums(bandwidths, logs)
        volumes = (_log_volumes(self._data.table, h * self._widths) for h in bandwidths)
        pairs = zip(bandwidths[:, None], volumes, strict=True)
        return np.vstack([sums(h, logs - v) for h, v in pairs])


def _count_dimensions(table: Table) -> int:
    """The columns of numbers, dates or ranks that vary."""
    lines = (column.as_numbers() for column in table if column.kind.has_order)
    return sum(bool(np.fmin.reduce(line) < np.fmax.reduce(line)) for line in lines)


def _log_volumes(table: Table, bandwidths: np.ndarray) -> np.ndarray:
    """The integral of each row's kernel, but for a common factor. Names add up over levels."""
    logs, mismatch = _count_dimensions(table) * np.log(bandwidths), np.exp(-0.5 / bandwidths**2)
    for field in table.fields:
        if not field.kind.has_order and field.levels:
            logs += np.log1p((len(field.levels) - 1) * mismatch)
    return logs
