"""The kernel discriminant: Parzen's batch form and the recursive Wolverton-Wagner form."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from steelyard.checks import check_positive
from steelyard.classifiers._copies import merge_copies
from steelyard.classifiers._densities import Densities, count_dimensions
from steelyard.classifiers._streams import Streaming, join_batches
from steelyard.errors import InputError
from steelyard.tables import Dataset, Table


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
        earlier = self._densities.data if hasattr(self, "_densities") else None
        data = join_batches(earlier, self._read_batch(X, y, classes, earlier))
        doubled = earlier is None or data.weights.sum() >= 2 * self._rows_at_choice
        return self._learn(data, choose=doubled)

    def _learn(self, data: Dataset, choose: bool) -> Self:
        check_positive(self.bandwidth, "bandwidth", also=["auto"])
        self.decay_ = self._check_decay(count_dimensions(data.table)) if self.recursive else 0.0
        counts = np.ones(len(data.y))
        if not self.recursive:
            data, _, counts = merge_copies(data)
        self._densities = Densities.fit(data, self.scale, self.n_jobs, self.decay_)
        self._set_stakes(data.class_totals)
        self.n_stored_ = len(data.y)
        if choose:
            self._rows_at_choice = data.weights.sum()
        if not isinstance(self.bandwidth, str):
            self.bandwidth_ = float(self.bandwidth)
        elif choose:
            self.bandwidth_ = self._densities.choose_bandwidth(counts)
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
        return self._densities.posteriors(table, self.bandwidth_)
