"""Dividing cases at random: groups stay whole, classes are spread evenly, counts are parted."""

from dataclasses import replace
from itertools import chain
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from steelyard.errors import InputError
from steelyard.estimators.splitting import dealt_folds, make_folds
from steelyard.study.cases import Cases

# Events are the cases outside the largest class. From here one split tests enough of them.
_LARGE_TABLE, _EVENTS_FOR_ONE_SPLIT = 20_000, 2_500
# With fewer events fits vary, so folds are repeated: twice, and more often while that is cheap.
_EVENTS_FOR_ONE_REPEAT = 1_000
_MOST_REPEATS, _MOST_FITS, _ROWS_IN_ALL, _CELLS_IN_ALL = 10, 100, 2_500, 100_000
_MOST_WEIGHTS = 50_000_000  # each split holds two for each row
_OFF_THE_EDGES = np.sqrt(2) - 1  # irrational, so that no step ends where two parts meet


class Split(NamedTuple):
    """Each row's weight in training and in testing."""

    train: np.ndarray
    test: np.ndarray


class Plan(NamedTuple):
    """The cases, and their splits: each repeat's `n_folds`, then the resamples."""

    cases: Cases
    splits: list[Split]
    n_folds: int


def make_plan(cases: Cases, settings: dict[str, Any], folded: bool, n_input_rows: int) -> Plan:
    cv, seed, data = settings["cv"], settings["seed"], cases.dataset
    n_folds = len(dealt_folds(cv, seed)) if folded and isinstance(cv, Integral | None) else 0
    if n_folds + settings["resamples"] > (most := max(_MOST_FITS, _MOST_WEIGHTS // cases.n_rows)):
        raise InputError(
            f"With {cases.n_rows:,} rows, the limit is {most:,} folds and resamples in all. "
            "Ask for fewer."
        )
    n_repeats = int(folded)
    if n_folds:
        if cases.holds_counts and data.weights.sum() <= _LARGE_TABLE:
            # Repeats can be compared only case by case.
            rows = np.arange(cases.n_rows).repeat(data.weights.astype(int))
            data = replace(data.take(rows), weights=np.ones(len(rows)))
            cases = Cases(data, np.random.default_rng(0).permutation(len(rows)))
        if not cases.holds_counts:
            shape = cases.n_rows, len(data.table.fields)
            n_repeats = count_repeats(data.class_totals, shape, n_folds)
    repeats = [make_splits(cases, cv, n_input_rows, seed, n) for n in range(n_repeats)]
    splits = [*chain(*repeats), *make_resamples(cases, settings["resamples"], seed)]
    return Plan(cases, splits, max(map(len, repeats), default=0))


def count_repeats(class_totals: np.ndarray, shape: tuple[int, int], n_folds: int) -> int:
    if class_totals.sum() - class_totals.max() >= _EVENTS_FOR_ONE_REPEAT:
        return 1
    cheap = min(_ROWS_IN_ALL, _CELLS_IN_ALL // shape[1]) // shape[0]
    return max(1, min(max(cheap, 2), _MOST_REPEATS, _MOST_FITS // n_folds))


def make_splits(
    cases: Cases, cv: Any, n_input_rows: int, seed: int, repeat: int = 0
) -> list[Split]:
    """Folds by `cv`: None for the default, a number, a splitter, or (train, test) positions."""
    weights = cases.dataset.weights
    if cv is None or isinstance(cv, Integral):
        count = len(dealt_folds(None if cv is None else int(cv), seed))
        splits = _deal_folds(cases, count, np.random.default_rng([seed, 1, repeat]))
        if cv is None and is_large(np.bincount(cases.dataset.y), cases.n_independent):
            splits = splits[:1]
    else:
        dataset = replace(cases.dataset, units=cases.units if cases.is_grouped else None)
        _, listed = make_folds(cv, dataset, n_input_rows, seed)
        splits = [Split(*counts * weights) for counts in np.asarray(listed)]
        _check_apart(cases, splits)
    if usable := [split for split in splits if split.train.any() and split.test.any()]:
        return usable
    what = "groups" if cases.is_grouped else "rows"
    raise InputError(f"There are too few {what}: no fold has some to learn from and some to test.")


def make_resamples(cases: Cases, count: int, seed: int) -> list[Split]:
    """Further random four fifths of the cases, which test nothing."""
    dealt = (_deal(cases, [0.2, 0.8], np.random.default_rng([seed, 2, n])) for n in range(count))
    return [Split(train, np.zeros_like(train)) for _, train in dealt if train.any()]


def two_shares(share: Any) -> tuple[float, float]:
    """The share that is held back, and the rest."""
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"The share held back must lie between 0 and 1, not {share!r}.")
    return float(share), 1 - float(share)


def hold_back(cases: Cases, share: Any, seed: int) -> tuple[Cases, Cases]:
    """The cases to learn from, and the `share` that the search must never see."""
    held, kept = _deal(cases, list(two_shares(share)), np.random.default_rng([seed, 3]))
    left = np.bincount(cases.dataset.y, kept)
    if not held.any() or not left.all():
        raise InputError(
            f"There are too few rows to hold back {share:.0%} and still learn every class."
        )
    return cases.weighted(kept).rescaled(), cases.weighted(held).rescaled()


def scatter(counts: np.ndarray, shares: Any, rng: np.random.Generator) -> np.ndarray:
    """Each of a row's cases falls into a part by chance. Shape (parts, rows).

    Even shares of each count would make every part a copy of the whole, and hide all error.
    """
    return rng.multinomial(counts.astype(np.int64), shares).T.astype(np.float64)


def is_large(class_rows: np.ndarray, n_independent: float) -> bool:
    n_cases = min(n_independent, class_rows.sum())
    n_events = n_cases * (1 - class_rows.max() / class_rows.sum())
    return bool(n_cases >= _LARGE_TABLE and n_events >= _EVENTS_FOR_ONE_SPLIT)


def _deal_folds(cases: Cases, count: int, rng: np.random.Generator) -> list[Split]:
    count = min(count, max(2, int(cases.dataset.weights.sum()), cases.n_rows))
    tests = _deal(cases, [1 / count] * count, rng)
    return [Split(cases.dataset.weights - test, test) for test in tests]


def _deal(cases: Cases, shares: list[float], rng: np.random.Generator) -> np.ndarray:
    """Each row's weight in each part. There are two parts, or they are equal."""
    weights = cases.dataset.weights
    if cases.holds_counts:
        return scatter(weights, shares, rng)
    _, units = np.unique(cases.units, return_inverse=True)
    places = np.argsort(np.lexsort((rng.random(units.max() + 1), _strata(cases, units))))
    # Equal steps round a circle fall into each part in turn, as often as its share says.
    parts = np.cumsum(shares[:-1]).searchsorted((places + _OFF_THE_EDGES) * shares[0] % 1)
    return (parts[units] == np.arange(len(shares))[:, None]) * weights


def _strata(cases: Cases, units: np.ndarray) -> np.ndarray:
    """For each unit, how common its rarest class is, as a rank."""
    ranks = np.argsort(np.argsort(np.bincount(cases.dataset.y), kind="stable"))
    strata = np.full(units.max() + 1, len(ranks))
    np.minimum.at(strata, units, ranks[cases.dataset.y])
    return strata


def _check_apart(cases: Cases, splits: list[Split]) -> None:
    for train, test in splits:
        if np.isin(cases.units[test > 0], cases.units[train > 0]).any():
            what = "group" if cases.is_grouped else "row"
            raise InputError(f"cv puts a {what} into both training and testing, which hides error.")
