"""What kernel densities in the mixed space say about the class of a row that they have not seen."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.distances import Points, Space, log_kernel_sums
from steelyard.errors import InputError
from steelyard.features.base import SampledRanker, Scorer, affordable_rows
from steelyard.features.sampling import class_weights
from steelyard.tables import Dataset
from steelyard.threads import map_threads

_MOST_PAIRS, _MOST_PAIRS_FOR_A_COLUMN = 2e8, 9e6
_ROUNDING = 1e-9


@dataclass(eq=False, repr=False)
class KernelInformation(SampledRanker):
    """Leave-one-out information about the class, in bits, from each column's Parzen densities.

    Parameters
    ----------
    bandwidths : in standard deviations. Each column takes the one that serves it best.
    max_rows : rows to compare. "auto" allows 3,000, and fewer when columns are many.

    Attributes
    ----------
    joint_information_ : the same for all the columns together.
    """

    _title = "Kernel informativeness"

    bandwidths: tuple[float, ...] = (0.05, 0.15, 0.4, 1.0)
    _: KW_ONLY
    max_rows: int | str | None = "auto"
    n_jobs: int | None = None

    def _most_rows(self, n_columns: int) -> int | None:
        pairs = min(_MOST_PAIRS / n_columns, _MOST_PAIRS_FOR_A_COLUMN)
        return affordable_rows(self.max_rows, pairs)

    def _scorer(self, rows: Dataset) -> Scorer:
        bandwidths = np.atleast_1d(self.bandwidths)
        if bandwidths.dtype.kind not in "iuf" or not (bandwidths.size and np.all(bandwidths > 0)):
            raise InputError(f"bandwidths must be positive numbers, not {self.bandwidths!r}.")
        points, n_columns = Space.fit(rows.table).embed(rows.table), len(rows.table.columns)
        stands_for = class_weights(rows) / rows.weights.mean()
        cases = rows.unit_codes

        def score(y: np.ndarray) -> np.ndarray:
            def inform(columns: np.ndarray) -> float:
                progress.advance(self._title, columns[0], n_columns)
                widths = bandwidths * np.sqrt(len(columns))
                with progress.listening(None):
                    return _information(points.select(columns), y, stands_for, widths, cases)

            everything = np.arange(n_columns)
            found = map_threads(inform, [everything, *everything[:, None]], self.n_jobs)
            self.joint_information_ = found[0]
            return np.array(found[1:])

        return score


def _information(
    points: Points, y: np.ndarray, stands_for: np.ndarray, widths: Any, cases: np.ndarray
) -> float:
    rows, weights = np.arange(len(y)), stands_for[y]
    groups = (cases, cases) if cases.max() + 1 < len(y) else None
    logs = log_kernel_sums(
        points, points, y, len(stands_for), widths, leave_out=rows, groups=groups, n_jobs=1
    )
    sums = np.exp(logs) * stands_for
    cells = np.unique(cases * len(stands_for) + y, return_inverse=True)[1]
    alike = np.bincount(y, weights)[y] - np.bincount(cells, weights)[cells]
    priors = alike / (weights.sum() - np.bincount(cases, weights)[cases])
    # One more row, shared out by the priors, keeps a lonely row's surprise finite.
    posteriors = (sums[:, rows, y] + priors) / (sums.sum(axis=2) + 1)
    gains = np.divide(posteriors, priors, out=np.ones_like(posteriors), where=priors > 0)
    best = float(np.average(np.log2(gains), axis=1, weights=weights).max())
    return best if best > _ROUNDING else 0.0
