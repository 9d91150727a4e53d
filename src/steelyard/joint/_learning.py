"""Levels learned from p-values, on all cases and without each fold. A row here is a test."""

from typing import Any

import numpy as np

from steelyard import progress
from steelyard.errors import collect_notices
from steelyard.joint._checks import ROUNDING
from steelyard.joint._counting import count_held_out_misses, count_misses, needed_levels, share_out
from steelyard.joint._dependence import Calibrated, NullSample
from steelyard.joint._pairs import best_pairs
from steelyard.joint._search import Search
from steelyard.threads import map_threads

_WORK = 1e8
_WORK_PER_P_VALUE = 30
_FOLD_SHARE_OF_WORK = 0.2
_FEW_CASES = 10_000


def learn(
    p_values: np.ndarray,
    level: float,
    null: NullSample | None,
    n_folds: int,
    effort: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Calibrated, dict[str, Any]]:
    """The levels, and their risks under the names that `SampleSplit` gives them."""
    folds = _draw_folds(p_values.shape[1], n_folds, rng)
    budget = level * (1 + ROUNDING)
    if len(p_values) == 2:
        found, floor = best_pairs(p_values, budget, folds, n_folds), None
    else:
        found, floor = _search_all(p_values, level, folds, n_folds, effort, n_jobs)
    even = np.full(len(p_values), budget / len(p_values))
    chosen = Calibrated(_add_margins(p_values, found[-1], level))
    if null:
        with collect_notices():
            for fold in range(n_folds):
                found[fold] = null.improve(_without(p_values, folds, fold), found[fold]).levels
            even = null.better(p_values, even, even).levels
        chosen = null.improve(p_values, chosen.levels)
    misses, n_cases = count_misses(p_values, chosen.levels), len(folds)
    fewest = misses if floor is None else min(floor, misses)
    return chosen, {
        "risk": misses / n_cases,
        "even_risk": count_misses(p_values, even) / n_cases,
        "cv_risk": count_held_out_misses(p_values, found, folds) / n_cases if n_folds else None,
        "gap": None if null else (misses - fewest) / n_cases,
    }


def _draw_folds(n_cases: int, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    if n_cases > _FEW_CASES:
        # Independent draws are near enough to equal folds, and far cheaper than a shuffle.
        return rng.integers(max(n_folds, 1), size=n_cases, dtype=np.uint16).astype(np.uint8)
    return (rng.permutation(n_cases) % max(n_folds, 1)).astype(np.uint8)


def _without(p_values: np.ndarray, folds: np.ndarray, fold: int) -> np.ndarray:
    return p_values.compress(folds != fold, axis=1)


def _add_margins(p_values: np.ndarray, levels: np.ndarray, level: float) -> np.ndarray:
    """Of the splits that reject the same cases, one that keeps clear of the sample's p-values."""
    needed = needed_levels(p_values, levels)
    if np.ptp(levels) > 0:
        return share_out(needed, level)
    even = np.full(len(levels), level / len(levels))
    while max(even.sum(), sum(even.tolist())) > level:
        even = np.nextafter(even, 0)
    return np.maximum(even, needed)


def _search_all(
    p_values: np.ndarray,
    level: float,
    folds: np.ndarray,
    n_folds: int,
    effort: float,
    n_jobs: int | None,
) -> tuple[np.ndarray, int]:
    """Levels laid out as by `best_pairs`, and a floor on the misses of any split of all cases."""
    work = effort * max(_WORK, _WORK_PER_P_VALUE * p_values.size)
    budget, finished = level * (1 + ROUNDING), []

    def search(fold: int) -> tuple[np.ndarray, int]:
        cases = p_values if fold < 0 else _without(p_values, folds, fold)
        result = Search(cases, budget, work if fold < 0 else work * _FOLD_SHARE_OF_WORK)
        finished.append(fold)
        progress.advance("Searching for the best split", len(finished), n_folds + 1)
        return _add_margins(cases, result.levels, level), result.floor

    whole, *parts = map_threads(search, range(-1, n_folds), n_jobs)
    return np.array([levels for levels, _ in (*parts, whole)]), whole[1]
