"""KEX's test: does a conjunction differ from the composed weight of its accepted subsets?"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from steelyard.checks import as_list
from steelyard.engine.bitsets import popcount
from steelyard.engine.training import rows_meant
from steelyard.errors import InputError
from steelyard.kernels import kernel

# A log-weight this far below the largest would be an expected count of exactly zero.
_LOWEST_SCORE = -600.0
_RARE_AMONG_CLASSES = 0.1


@dataclass(frozen=True)
class Admissible:
    """What may become a rule. Supports below 1 are shares of the rows.

    Validity and coverage are those of the largest class among the rows that a conjunction covers.
    """

    min_support: float = 5
    max_support: float = math.inf
    validity: tuple[float, float] = (0.0, 1.0)
    coverage: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def checked(
        cls, min_support: Any, max_support: Any, validity: Any, coverage: Any
    ) -> "Admissible":
        least = _check_support(min_support, "min_support")
        most = math.inf if max_support is None else _check_support(max_support, "max_support")
        if most < least and (most < 1) == (least < 1):
            raise InputError(f"max_support, {most:g}, is below min_support, {least:g}.")
        ranges = _check_range(validity, "validity"), _check_range(coverage, "coverage")
        return cls(least, most, *ranges)

    def allows(self, counts: np.ndarray, class_totals: np.ndarray) -> np.ndarray:
        """Which frequent conjunctions lie within the ranges."""
        if self == Admissible(self.min_support):
            return np.ones(len(counts), dtype=bool)
        support, largest = counts.sum(axis=1), counts.max(axis=1)
        return (
            (support <= rows_meant(self.max_support, class_totals))
            & _within(largest / support, self.validity)
            & _within(largest / class_totals[counts.argmax(axis=1)], self.coverage)
        )


def _check_support(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not float(value) > 0:
        raise InputError(f"{name} must be a number of rows, or a share below 1, not {value!r}.")
    return float(value)


def _check_range(limits: Any, name: str) -> tuple[float, float]:
    ends = as_list(limits)
    are_numbers = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    if not are_numbers or not 0 <= ends[0] <= ends[1] <= 1:
        raise InputError(f"{name} must be a range (low, high) within 0 to 1, not {limits!r}.")
    return float(ends[0]), float(ends[1])


def has_rare_class(totals: np.ndarray) -> bool:
    """Whether half a row in each rule would pile up in favour of one of many classes."""
    return len(totals) > 2 and totals.min() < _RARE_AMONG_CLASSES * totals.mean()


def _within(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (limits[0] <= values) & (values <= limits[1])


@kernel
def judge(
    counts: np.ndarray,
    allowed: np.ndarray,
    subsets: np.ndarray,
    known_subsets: np.ndarray,
    known_rules: np.ndarray,
    known_weights: np.ndarray,
    base: np.ndarray,
    smoothing: np.ndarray,
    quantiles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The candidates that some level accepts: positions, verdicts and log-weights by level."""
    (n_candidates, n_classes), n_levels, length = counts.shape, len(quantiles), subsets.shape[1]
    positions = np.empty(n_candidates, np.int64)
    accepted = np.empty((n_candidates, n_levels), np.bool_)
    weights = np.empty((n_candidates, n_levels, n_classes))
    scores, members = np.empty((n_levels, n_classes)), np.empty(2**length, np.int32)
    found = 0
    for i in range(n_candidates):
        if not allowed[i]:
            continue
        for level in range(n_levels):
            for k in range(n_classes):
                scores[level, k] = base[k]
        _find_subsets(subsets, i, known_subsets, members)
        for mask in range(1, len(members) - 1):
            rule = known_rules[members[mask]]
            if rule >= 0:
                for level in range(n_levels):
                    for k in range(n_classes):
                        scores[level, k] += known_weights[rule, level, k]
        is_rule = False
        for level in range(n_levels):
            statistic, support, normaliser = _statistic(counts, i, scores, level)
            passes = statistic > quantiles[level]
            accepted[found, level] = passes
            is_rule |= passes
            for k in range(n_classes):
                weights[found, level, k] = 0.0
                if passes:
                    share = (counts[i, k] + smoothing[k]) / (support + n_classes / 2)
                    weights[found, level, k] = math.log(share * normaliser) - scores[level, k]
        positions[found] = i
        found += is_rule
    return positions[:found].copy(), accepted[:found].copy(), weights[:found].copy()


@kernel
def _find_subsets(subsets: np.ndarray, i: int, known: np.ndarray, members: np.ndarray) -> None:
    """Set `members[mask]` to the conjunction of those of candidate `i`'s terms that are in it."""
    whole = len(members) - 1
    for mask in range(whole - 1, 0, -1):
        # Each subset is reached from the one that also has its first absent term.
        absent, larger = popcount(np.uint64(mask ^ (mask + 1))) - 1, mask | (mask + 1)
        if larger == whole:
            members[mask] = subsets[i, absent]
        else:
            members[mask] = known[members[larger], absent]


@kernel
def _statistic(
    counts: np.ndarray, i: int, scores: np.ndarray, level: int
) -> tuple[float, float, float]:
    """Chi-square, support and the softmax's denominator. Shifts the scores to a maximum of 0."""
    top = -np.inf
    for k in range(counts.shape[1]):
        top = max(top, scores[level, k])
    support = normaliser = squares = 0.0
    for k in range(counts.shape[1]):
        scores[level, k] -= top
        power = math.exp(max(scores[level, k], _LOWEST_SCORE)) if scores[level, k] else 1.0
        support, normaliser = support + counts[i, k], normaliser + power
        squares += counts[i, k] ** 2 / power
    return squares * normaliser / support - support, support, normaliser
