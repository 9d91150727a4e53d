"""Intervals from replicates: a figure on all rows first, then with each batch left out.

Where folds were repeated, the replicates have a line for each repeat.
"""

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
_FEWEST_BATCHES = 5


def leave_out(by_batch: np.ndarray) -> np.ndarray:
    """The total over the first axis, then that total less each batch."""
    total = by_batch.sum(axis=0)
    return np.concatenate([total[None], total - by_batch])


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where the denominator is nothing but rounding."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 1e-9)


def margin(replicates: np.ndarray, n_folds: int = 1, widening: float = 1.0) -> float:
    """Half the width of the interval: the variation between cases, and that between fits.

    Repeats test the same cases, so all that differs between them comes from the fits. A repeat
    averages `n_folds` of those, and the user's model is only one.
    """
    lines = np.atleast_2d(replicates)[:, 1:]
    known = lines[:, ~np.isnan(lines).any(axis=0)]
    if (degrees := known.shape[1] - 1) < 1:
        return np.nan
    mean = known.mean(axis=0)
    of_fits = n_folds * (known - mean).var(axis=1).sum() / max(len(known) - 1, 1)
    return float(t_quantile(degrees) * np.sqrt(widening * degrees * (mean.var() + of_fits)))


def t_quantile(degrees: float) -> float:
    return float(stdtrit(degrees, (1 + LEVEL) / 2))


def interval(
    replicates: np.ndarray, half: float, least: float = -np.inf
) -> tuple[float, float, float]:
    """The estimate, and its lower and upper limits."""
    estimate = replicates[..., 0].mean()
    return estimate, np.maximum(estimate - half, least), estimate + half


def share_interval(
    replicates: np.ndarray, half: float, n_independent: float
) -> tuple[float, float, float]:
    """Wilson's interval, at the number of cases that the jackknife's variance stands for.

    A share of 0 or 1 shows no variance, nor does one that hangs on very few batches.
    There, `n_independent` is that number.
    """
    share = float(np.clip(replicates[..., 0].mean(), 0, 1))
    variance = share * (1 - share)
    if variance < 1e-12 or np.isnan(replicates).any() or replicates.shape[-1] <= _FEWEST_BATCHES:
        slack = t_quantile(np.inf) ** 2 / max(n_independent, 1e-9)
    else:
        slack = half**2 / variance
    middle, half = share + slack / 2, np.sqrt(slack * variance + slack**2 / 4)
    return share, max((middle - half) / (1 + slack), 0.0), min((middle + half) / (1 + slack), 1.0)
