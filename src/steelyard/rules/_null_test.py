"""Whether the columns say anything about the class at all, by two tests on the coarse splits."""

import numpy as np
from scipy.special import chdtrc, xlogy

from steelyard.rules._pairs import PairCounts

_MOST_SPLITS_POOLED = 400


def null_p_value(pairs: PairCounts) -> float:
    """The lesser of two p-values: for the strongest split, and for all splits together."""
    totals = pairs.totals[pairs.totals > 0]
    inside = np.diagonal(pairs.counts, axis1=1, axis2=2)[pairs.totals > 0]
    varying = (inside.sum(axis=0) > 0) & (inside.sum(axis=0) < totals.sum())
    if len(totals) < 2 or not varying.any():
        return 1.0
    statistics = _likelihood_ratios(inside[:, varying], totals)
    strongest = len(statistics) * float(chdtrc(len(totals) - 1, statistics.max()))
    if len(statistics) > _MOST_SPLITS_POOLED:
        return strongest
    shared = pairs.counts.sum(axis=0)[np.ix_(varying, varying)] / totals.sum()
    pooled = _pooled_p_value(statistics, np.maximum(shared, shared.T), len(totals) - 1)
    return min(strongest, pooled)


def _likelihood_ratios(inside: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The G statistic of each split against the classes."""
    observed = np.stack([inside, totals[:, None] - inside])
    expected = observed.sum(axis=1, keepdims=True) * (totals / totals.sum())[:, None]
    return 2 * xlogy(observed, observed / expected).sum(axis=(0, 1))


def _pooled_p_value(statistics: np.ndarray, shared: np.ndarray, degrees: int) -> float:
    """The sum of correlated statistics, against a chi-square with the same three moments."""
    shares = np.diagonal(shared)
    deviations = np.sqrt(shares * (1 - shares))
    correlations = (shared - np.outer(shares, shares)) / np.outer(deviations, deviations)
    second = degrees * np.vdot(correlations, correlations)
    third = degrees * np.vdot(correlations, correlations @ correlations)
    matched = second**3 / third**2
    excess = statistics.sum() - degrees * len(statistics)
    return float(chdtrc(matched, max(matched + excess * np.sqrt(matched / second), 0.0)))
