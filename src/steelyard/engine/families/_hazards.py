"""Proportional hazards, with a baseline that is constant between a few round times.

Given the baseline, a row is a Poisson row whose offset is its cumulative hazard. Unlike Cox's risk
sets, that and the baseline's own fit are sums over rows.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from steelyard.engine.families._amounts import expected_events, fill_rates
from steelyard.engine.families._family import AS_OBSERVED, Family, ShapeTerms
from steelyard.engine.rounding import roundest
from steelyard.errors import InputError
from steelyard.knowledge.links import Hazard, Link, check_horizon
from steelyard.knowledge.spelling import round_up
from steelyard.tables import Dataset, Kind
from steelyard.tables.outcomes import Observed

_MOST_PIECES, _EVENTS_A_PIECE = 8, 20
_HORIZON_AMONG_TIMES = (0.35, 0.7)  # quantiles, so that many are still at risk there
_FEWEST_TIED, _LEAST_SHARE_TIED = 5, 0.02  # events at one time, and their share of those at risk
_PRIOR_EVENTS = 1e-3  # only keeps the hazard of a piece without events above 0


@dataclass(frozen=True)
class Hazards(Family):
    time: str
    horizon: float
    times: tuple[float, ...]  # where each piece ends
    log_hazards: tuple[float, ...]
    instant: float = 0.0  # for a time of 0, in which an event would need an endless hazard
    # Times that many events share, as at yearly visits, each with half the time since the last.
    visits: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(cls, rows: Dataset, horizon: float | None = None) -> "Hazards":
        name, longest, observed = str(rows.outcome.exposure), rows.outcome.longest, rows.observed
        if not rows.y.any():
            raise InputError(f"There are no events: {rows.target!r} marks none in these rows.")
        if not observed.exposure.any():
            raise InputError(f"Nobody was followed for any time: {name!r} is 0 in every row.")
        check_horizon(horizon or 0, longest, name)
        visits = _find_visits(rows)
        times = (*_cut_times(rows, dict(visits)), round_up(longest, 3))  # that is one case's own
        instant = float(observed.exposure[observed.exposure > 0].min()) / 2
        horizon, flat = horizon or _choose_horizon(rows), (0.0,) * len(times)
        family = cls(name, horizon, times, flat, instant, visits)
        sums = family.shape_sums(np.zeros(rows.n_rows), observed, rows.weights)
        return family.reshaped(sums, 1)[0]

    @cached_property
    def _line(self) -> tuple[np.ndarray, np.ndarray]:
        """The cumulative hazard's corners."""
        times = np.array([0.0, *self.times])
        return times, np.r_[0.0, np.cumsum(np.diff(times) * np.exp(self.log_hazards))]

    def dispersion_for_tests(self, ratio: float, total_weight: float, n_fitted: float) -> float:
        return 1.0

    def _followed(self, rows: Observed) -> np.ndarray:
        """An event that was found at a visit came, on average, half-way since the one before."""
        followed = np.where(rows.exposure > 0, rows.exposure, self.instant)
        if self.visits:
            times, halves = np.transpose(self.visits)
            at = times[:-1].searchsorted(rows.exposure)
            followed -= halves[at] * (times[at] == rows.exposure) * rows.y
        return followed

    def offsets(self, times: Any) -> np.ndarray:
        return np.interp(times, *self._line)

    def finish(self, coefficients: np.ndarray) -> tuple[Link, np.ndarray]:
        weights, at_horizon = coefficients.copy(), float(self.offsets(self.horizon))
        weights[0] += math.log(at_horizon)
        cumulative = tuple((self._line[1][1:] / at_horizon).tolist())
        return Hazard(self.time, self.horizon, self.times, cumulative), weights

    def sides(self, rows: Observed) -> tuple[np.ndarray, int]:
        """An event before half of the cases would have had one."""
        return rows.y * (self.offsets(self._followed(rows)) < math.log(2)), 2

    def expected(self, scores: np.ndarray, rows: Observed) -> np.ndarray:
        return expected_events(scores, self.offsets(self._followed(rows)))

    def fill_statistics(
        self,
        statistics: np.ndarray,
        rows: Observed,
        weights: np.ndarray,
        expected: np.ndarray = AS_OBSERVED,
    ) -> float:
        events, offsets = rows.y.astype(np.float64), self.offsets(self._followed(rows))
        return fill_rates(statistics, events, offsets, weights, expected, 1.0, 0.0, 1.0)

    def _pieces(self, rows: Observed) -> np.ndarray:
        return np.searchsorted(self.times[:-1], self._followed(rows))

    def shape_terms(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> ShapeTerms:
        starts = self._line[0]
        at_risk = (self._followed(rows)[:, None] - starts[:-1]).clip(0, np.diff(starts))
        means = at_risk * np.exp(np.add.outer(scores, self.log_hazards))
        events = np.eye(len(self.times))[self._pieces(rows)] * rows.y[:, None]
        return ShapeTerms(events - means, means, np.diag(weights @ means))

    def shape_sums(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> Any:
        """Each piece's events, and its time at risk, weighted by the hazard ratios."""
        pieces, starts, size = self._pieces(rows), self._line[0], len(self.times)
        ratios = expected_events(scores[:, None], weights)[:, 0]
        leaving = np.bincount(pieces, ratios, size)
        passing = (leaving[::-1].cumsum()[::-1] - leaving) * np.diff(starts)
        last = np.bincount(pieces, ratios * (self._followed(rows) - starts[pieces]), size)
        return np.array([np.bincount(pieces, weights * rows.y, size), passing + last])

    def reshaped(self, sums: Any, n_fitted: float) -> tuple[Self, float]:
        # Any time at risk that is added here would make the baseline and the base drift apart.
        events, expected = np.maximum(sums[0], _PRIOR_EVENTS), sums[1] * np.exp(self.log_hazards)
        step = np.log(events / np.where(expected > 0, expected, events))
        return self.moved(step), float(events @ step**2) / 2

    def moved(self, step: np.ndarray) -> Self:
        return replace(self, log_hazards=tuple((step + self.log_hazards).round(6).tolist()))


def _cut_times(rows: Dataset, visits: Collection[float]) -> list[float]:
    """Round times, or visits, near even shares of the events. Of many, the outer are closer."""
    times, weights = rows.observed.exposure[rows.y == 1], rows.weights[rows.y == 1]
    n_pieces = int(np.clip(weights.sum() // _EVENTS_A_PIECE, 2, _MOST_PIECES))
    shares = (np.arange(1, n_pieces)[:, None] + [-0.3, 0.3]) / n_pieces
    if n_pieces == _MOST_PIECES:
        shares = np.vstack([[0.03, 0.06], shares, [0.94, 0.97]])
    lows, highs = np.quantile(times, shares.T, weights=weights, method="inverted_cdf")
    cuts = roundest(np.minimum(lows, highs * 0.97), highs, Kind.NUMBER)[0]
    cuts = np.unique(np.where(np.isin(lows, list(visits)), lows, cuts))
    cuts = cuts[(cuts > 0) & (cuts < times.max())]
    return cuts[np.diff(np.sort(times).searchsorted(cuts, "right"), prepend=0) > 0].tolist()


def _find_visits(rows: Dataset) -> tuple[tuple[float, float], ...]:
    followed = rows.observed.exposure
    times, tied = np.unique(followed[(rows.y == 1) & (followed > 0)], return_counts=True)
    at_risk = len(followed) - np.sort(followed).searchsorted(times)
    are_visits = tied >= np.maximum(_FEWEST_TIED, _LEAST_SHARE_TIED * at_risk)
    halves = np.diff(times, prepend=0) / 2
    return tuple(zip(times[are_visits].tolist(), halves[are_visits].tolist(), strict=True))


def _choose_horizon(rows: Dataset) -> float:
    followed = rows.observed.exposure > 0
    times, weights = rows.observed.exposure[followed], rows.weights[followed]
    low, high = np.quantile(times, _HORIZON_AMONG_TIMES, weights=weights, method="inverted_cdf")
    return float(roundest(np.array([min(low, 0.75 * high)]), np.array([high]), Kind.NUMBER)[0][0])
