"""Whether predicted risks come true, from histograms of shape (batches, others or cases, bins)."""

import numpy as np
import pandas as pd
from scipy.special import expit

from steelyard.study._jackknife import divide, interval, leave_out, margin, share_interval
from steelyard.study._tally import bin_logits
from steelyard.study.metrics import share_below

_LEAST_SPREAD = 0.1  # of the log-odds; below it the predictions are all but constant
_NEWTON_STEPS = 30
_MOST_BANDS, _CASES_PER_BAND = 10, 25


def slope_replicates(histograms: np.ndarray) -> np.ndarray:
    """The slope of a logistic regression of the outcome on the predicted log-odds.

    It is NaN if predictions are constant, or if they part the classes perfectly.
    """
    used = histograms.any(axis=(0, 1))
    logits, counts = bin_logits(histograms.shape[2])[used], leave_out(histograms[:, :, used])
    cases, totals = counts[:, 1], counts.sum(axis=1)
    undefined = np.full(len(counts), np.nan)
    if np.cov(logits, aweights=totals[0], ddof=0) < _LEAST_SPREAD**2 or _are_parted(*counts[0]):
        return undefined
    design = np.column_stack([np.ones_like(logits), logits])
    products = (design[:, :, None] * design[:, None, :]).reshape(-1, 4)
    lines = np.zeros((len(counts), 2))
    for _ in range(_NEWTON_STEPS):
        risks = expit(lines @ design.T)
        curvature = ((totals * risks * (1 - risks)) @ products).reshape(-1, 2, 2) + 1e-9 * np.eye(2)
        steps = np.linalg.solve(curvature, ((cases - totals * risks) @ design)[..., None])[..., 0]
        lines += steps
        if (settled := np.abs(steps).max(axis=1) < 1e-6).all():
            break
    return np.where(settled, lines[:, 1], undefined)


def _are_parted(others: np.ndarray, cases: np.ndarray) -> bool:
    if not (others.any() and cases.any()):
        return True
    return bool(np.flatnonzero(others)[-1] <= np.flatnonzero(cases)[0])


def calibration_table(histograms: np.ndarray, n_independent: float) -> pd.DataFrame:
    """Bands of predicted risk: `rows`, `predicted`, and `observed` with `low` and `high`."""
    totals = histograms.sum(axis=(0, 1))
    n_bands = int(np.clip(n_independent // _CASES_PER_BAND, 2, _MOST_BANDS))
    risks, lines = expit(bin_logits(len(totals))), []
    # By rows alone, the bands of a rare event would all crowd at zero.
    bands = ((share_below(totals) + share_below(totals * risks)) / 2 * n_bands).astype(int)
    for band in np.unique(bands[totals > 0]):
        inside = bands == band
        others, cases = leave_out(histograms[:, :, inside].sum(axis=2)).T
        rows = totals[inside].sum()
        shares = divide(cases, cases + others)
        observed = share_interval(shares, margin(shares), n_independent * rows / totals.sum())
        lines.append((rows, totals[inside] @ risks[inside] / rows, *observed))
    return pd.DataFrame(lines, columns=["rows", "predicted", "observed", "low", "high"])


def amounts_table(amounts: np.ndarray, n_independent: float, least: float) -> pd.DataFrame:
    """The same for bands of a predicted mean or rate, from `ErrorTally.amounts`."""
    totals, lines = amounts[0].sum(axis=0), []
    n_bands = int(np.clip(n_independent // _CASES_PER_BAND, 2, _MOST_BANDS))
    bands = (share_below(totals) * n_bands).astype(int)
    for band in np.unique(bands[totals > 0]):
        by_batch = amounts[:, :, bands == band].sum(axis=2).T
        cases, exposure, predicted, observed = leave_out(by_batch).T
        means = divide(observed / exposure[0], exposure / exposure[0])
        lines.append((cases[0], predicted[0] / exposure[0], *interval(means, margin(means), least)))
    return pd.DataFrame(lines, columns=["rows", "predicted", "observed", "low", "high"])
