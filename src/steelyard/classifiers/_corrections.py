"""The corrections `r_n` of the method of potential functions, and the bandwidth that suits them."""

import numpy as np

from steelyard.classifiers._copies import MOST_TRIALS, brier_score
from steelyard.classifiers._densities import spread
from steelyard.distances import Space, block
from steelyard.kernels import kernel
from steelyard.tables import Dataset

LEAST_POSTERIOR = 1e-3
_FIRST_STEP, _POWER, _COVERINGS = 0.5, 0.75, 20
# Bandwidths to try, as shares of the rows' spread.
_CANDIDATES = 2.0 ** (-np.arange(2, 11) / 2)
# Below this exponent a potential is nothing, and `exp` takes a slow path.
_LEAST_EXPONENT = -300.0


def gaussian(squares: np.ndarray, bandwidth: float) -> np.ndarray:
    """Turn squared distances into potentials, in place."""
    squares *= -0.5 / bandwidth**2
    return np.exp(np.clip(squares, _LEAST_EXPONENT, 0.0, out=squares), out=squares)


def steps(first: int, n_rows: int, horizon: float) -> np.ndarray:
    """`gamma_n`, whose sum is infinite and whose squares have a finite sum."""
    return _FIRST_STEP * (1 + (first + np.arange(n_rows)) / horizon) ** -_POWER


def kernel_horizon(potentials: np.ndarray) -> float:
    """Steps stay long until the rows' potentials have covered the space many times over."""
    return _COVERINGS / float(potentials.mean())


def choose_bandwidth(space: Space, data: Dataset) -> float:
    """The best at foretelling the first rows from those before them, narrowed for more rows."""
    trial = data.take(slice(MOST_TRIALS))
    points, y, n_rows = space.embed(trial.table), trial.y.astype(np.intp), len(trial.y)
    squares, later = block(points, points), slice(n_rows // 2, None)
    if trial.is_grouped:
        # A row must not be foretold by its own group.
        squares[np.triu(trial.unit_codes[:, None] == trial.unit_codes, 1)] = np.inf

    def score(bandwidth: float) -> float:
        potentials = gaussian(squares.copy(), bandwidth)
        values = np.tile(trial.class_totals / n_rows, (n_rows, 1))
        correct(values, potentials, y, steps(0, n_rows, kernel_horizon(potentials)), False)
        foretold = np.clip(values[later], LEAST_POSTERIOR, 1.0)
        return round(brier_score(foretold, y[later], trial.weights[later]), 12)

    narrowing = (n_rows / len(data.y)) ** (1 / (len(data.table.columns) + 4))
    return float(min(spread(points) * _CANDIDATES, key=score) * narrowing)


@kernel
def correct(
    values: np.ndarray, potentials: np.ndarray, y: np.ndarray, steps: np.ndarray, by_errors: bool
) -> np.ndarray:
    """Each row's `r_n` in turn, while the `values` of the rows after it are kept up to date."""
    n_rows, n_classes = values.shape
    corrections = np.zeros((n_rows, n_classes))
    for n in range(n_rows):
        rival = 1 if y[n] == 0 else 0
        for k in range(n_classes):
            if not by_errors:
                corrections[n, k] = steps[n] * ((k == y[n]) - min(max(values[n, k], 0.0), 1.0))
            elif k != y[n] and values[n, k] > values[n, rival]:
                rival = k
        if by_errors and values[n, rival] >= values[n, y[n]]:
            corrections[n, y[n]], corrections[n, rival] = 1.0, -1.0
        for k in range(n_classes):
            if corrections[n, k]:
                for later in range(n + 1, n_rows):
                    values[later, k] += corrections[n, k] * potentials[n, later]
    return corrections
