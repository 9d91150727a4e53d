"""Kaplan-Meier's estimate, and the weights that undo censoring before a horizon."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from steelyard.tables.outcomes import Observed

_DEVIATIONS = NormalDist().inv_cdf(0.975)


class KaplanMeierCurve(NamedTuple):
    """At some times. The risks are NaN once nobody is followed any longer."""

    risk: np.ndarray
    low: np.ndarray
    high: np.ndarray
    at_risk: np.ndarray


def _steps(rows: Observed, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct times, each row's among them, and there the weight at risk, failing and lost."""
    times, places = np.unique(rows.exposure, return_inverse=True)
    events, leaving = (np.bincount(places, own, len(times)) for own in (weights * rows.y, weights))
    return times, places, leaving[::-1].cumsum()[::-1], events, leaving - events


def kaplan_meier(rows: Observed, weights: np.ndarray, at: Any) -> KaplanMeierCurve:
    """The 95% limits are Greenwood's, on the scale of log(-log(survival))."""
    times, _, at_risk, events, _ = _steps(rows, weights)
    passed = times.searchsorted(at, "right")
    with np.errstate(divide="ignore", invalid="ignore"):
        hazard = np.r_[0.0, -np.log1p(-np.minimum(events / at_risk, 1)).cumsum()][passed]
        variance = np.r_[0.0, np.cumsum(events / at_risk / (at_risk - events))][passed]
        widening = np.exp(_DEVIATIONS * np.sqrt(variance) / hazard)
        # With no event yet, or nobody left, that scale fails: the limit is the binomial's.
        exact = -np.log(0.025) / np.r_[at_risk, at_risk[-1:]][times.searchsorted(at)]
        all_failed = -np.log(-np.expm1(-exact))
        low = np.where(np.isinf(hazard), all_failed, np.nan_to_num(hazard / widening))
        high = np.where(hazard > 0, np.where(np.isinf(hazard), np.inf, hazard * widening), exact)
    followed = np.r_[at_risk, 0.0][times.searchsorted(at)]
    is_known = (followed > 0) | np.isinf(hazard)
    risk, low, high = (np.where(is_known, -np.expm1(-own), np.nan) for own in (hazard, low, high))
    return KaplanMeierCurve(risk, low, high, followed)


def at_horizon(
    rows: Observed, weights: np.ndarray, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row had the event by then, and its weight over its chance of being followed.

    A row that was lost before then has no weight. Losses at a time come after the events at it.
    """
    times, places, at_risk, events, lost = _steps(rows, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        staying = np.r_[1.0, np.cumprod(1 - np.nan_to_num(lost / (at_risk - events)))]
    is_case = (rows.y == 1) & (rows.exposure <= horizon)
    chances = staying[np.minimum(places, times.searchsorted(horizon))]
    return is_case, weights * (is_case | (rows.exposure >= horizon)) / chances.clip(1e-12)
