"""Spending the whole level when p-values under the null show how the tests overlap."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from steelyard.errors import InputError, notify
from steelyard.joint._counting import count_misses, count_rejections
from steelyard.joint._plans import least_multiples
from steelyard.kernels import kernel

Calibration = tuple[tuple[float, float], ...]

_MOST_SHAPING_CASES = 50_000
_FEWEST_SHAPING_REJECTIONS = 50
_MOST_EXCHANGES = 200
_CALIBRATION_STEPS = 400
# Keeps the levels clear of the null case that sets them, and of any tied with it.
_JUST_UNDER = 1 - 1e-12


@dataclass(frozen=True)
class Calibrated:
    levels: np.ndarray
    calibration: Calibration = ()


class NullSample:
    """One part shapes the levels and another scales them, so the rank rule sees unused cases."""

    def __init__(
        self, p_values: np.ndarray, level: float, confidence: float, rng: np.random.Generator
    ) -> None:
        self._level, self._confidence = level, confidence
        n_shaping = min(p_values.shape[1] // 3, _MOST_SHAPING_CASES)
        if n_shaping * level < _FEWEST_SHAPING_REJECTIONS:
            n_shaping = 0
        shuffled = p_values.take(rng.permutation(p_values.shape[1]), axis=1)
        self._shaping, self._scaling = np.hsplit(shuffled, [n_shaping])
        # The greatest rank whose order statistic lies below the level with that confidence.
        self._rank = int(scipy.stats.binom.ppf(1 - confidence, self._scaling.shape[1], level))
        if not self._rank:
            fewest = np.ceil(np.log1p(-confidence) / np.log1p(-level))
            raise InputError(
                f"Calibrating at level {level:g} needs at least {fewest:,.0f} cases under the "
                f"null, and gains little from fewer than {100 / level:,.0f}."
            )

    def improve(self, p_values: np.ndarray, levels: np.ndarray) -> Calibrated:
        """Levels that miss fewer of `p_values` than `levels` do, or those if none are found."""
        shape = _reshape(p_values, self._shaping, levels, self._level)
        return self.better(p_values, levels, shape)

    def better(self, p_values: np.ndarray, levels: np.ndarray, shape: np.ndarray) -> Calibrated:
        """`shape` scaled by the rank rule, unless the plain `levels` are valid and miss fewer."""
        scaled = self._scale(shape)
        if self._exceeds_level(levels):
            notify("levels_lowered")
        elif count_misses(p_values, levels) < count_misses(p_values, scaled.levels):
            return Calibrated(levels)
        return scaled

    def _exceeds_level(self, levels: np.ndarray) -> bool:
        n_cases = self._scaling.shape[1]
        rejected = n_cases - count_misses(self._scaling, levels)
        return scipy.stats.binom.sf(rejected - 1, n_cases, self._level) < 1 - self._confidence

    def _scale(self, shape: np.ndarray) -> Calibrated:
        multiples = np.sort(least_multiples(self._scaling.T, shape))
        scale, n_cases = multiples[self._rank - 1], len(multiples)
        if scale == 0:
            raise InputError("So many p-values under the null are 0 that no levels can be valid.")
        ranks = np.union1d(np.geomspace(1, n_cases, _CALIBRATION_STEPS).astype(int), [self._rank])
        sizes = scipy.stats.beta.ppf(self._confidence, ranks, n_cases - ranks + 1)
        steps = np.minimum(multiples[ranks - 1] / scale, np.finfo(float).max)
        calibration = tuple(zip(steps.tolist(), sizes.tolist(), strict=True))
        return Calibrated(shape * scale * _JUST_UNDER, calibration)


def _reshape(
    p_values: np.ndarray, null: np.ndarray, levels: np.ndarray, level: float
) -> np.ndarray:
    """Trade level between pairs of tests, paying only for null cases that no other test rejects."""
    if not null.size:
        return levels
    allowed = int(level * null.shape[1])
    scale = np.partition(least_multiples(null.T, levels), allowed)[allowed]
    if scale == 0:
        return levels
    levels = levels * scale * _JUST_UNDER
    # The tests with the highest levels come first, in case not every pair gets a turn.
    ranked = np.argsort(-levels, kind="stable")
    pairs = [list(pair) for pair in combinations(ranked[:20], 2)]
    hits, false_hits = count_rejections(p_values, levels), count_rejections(null, levels)
    for pair in (pairs * min(3, len(pairs)))[:_MOST_EXCHANGES]:
        rows, null_rows = p_values[pair], null[pair]
        hits -= count_rejections(rows, levels[pair])
        false_hits -= count_rejections(null_rows, levels[pair])
        spare = allowed - int(np.count_nonzero(false_hits))
        frontier = _frontier(null_rows.compress(false_hits == 0, axis=1), spare)
        levels[pair] = _best_on(frontier, *rows.compress(hits == 0, axis=1))
        hits += count_rejections(rows, levels[pair])
        false_hits += count_rejections(null_rows, levels[pair])
    return levels


def _frontier(null: np.ndarray, spare: int) -> np.ndarray:
    """Pairs of levels, the first rising, that reject at most `spare` of these null cases."""
    p, q = null
    by_p, by_q = _smallest(p, spare + 1), _smallest(q, spare + 1)
    p_ranks = np.full(len(p), spare + 1)
    p_ranks[by_p] = np.arange(spare + 1)
    first_left_out = by_q[_staircase(p_ranks[by_q])]
    return np.array([p[by_p], q[first_left_out]]) * _JUST_UNDER


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    cases = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return cases[values[cases].argsort(kind="stable")[:count]]


@kernel
def _staircase(p_ranks: np.ndarray) -> np.ndarray:
    """How many cases the second test may take, as the first takes 0, 1, 2... of its own.

    `p_ranks` holds the first test's rank of each case, in the second test's order.
    """
    spare = len(p_ranks) - 1
    second_has = np.zeros(spare + 2, np.bool_)
    for rank in p_ranks[:spare]:
        second_has[rank] = True
    result, taken = np.empty(spare + 1, np.int64), spare
    for first in range(spare + 1):
        result[first] = taken
        if first < spare and not second_has[first]:
            # A new case for the first test: the second gives up its last unshared one.
            taken -= 1
            while p_ranks[taken] <= first:
                taken -= 1
            second_has[p_ranks[taken]] = False
    return result


def _best_on(frontier: np.ndarray, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The pair on the frontier that misses the fewest cases."""
    opens, closes = np.searchsorted(-frontier[1], -q, "right"), np.searchsorted(frontier[0], p)
    missed, size = opens < closes, frontier.shape[1]
    changes = np.bincount(opens[missed], minlength=size + 1)
    changes -= np.bincount(closes[missed], minlength=size + 1)
    misses = changes.cumsum()[:size]
    best = np.flatnonzero(misses == misses.min())
    return frontier[:, best[len(best) // 2]]
