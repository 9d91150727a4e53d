"""`KexClassifier`'s parameters, checked and turned into a grid, admissible ranges and a ranking."""

from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard.checks import check_level
from steelyard.engine.splitter import Fold, split
from steelyard.engine.training import TrainingRows
from steelyard.errors import InputError, collect_notices, listing, match_name
from steelyard.features.base import Ranker
from steelyard.features.catalogue import METHODS, make_ranker
from steelyard.kex.acceptance import Admissible
from steelyard.kex.risk import Grid
from steelyard.kex.terms import Ranking
from steelyard.tables import Dataset

AUTO_LENGTH = 3
AUTO_ALPHAS = (0.05, 0.01, 1e-3, 1e-5, 1e-10)
CRITERIA = ("log_loss", "brier", "error", "bound", "error_free_bound")
SMOOTHINGS = ("auto", "half", "prior")
# The least validity that each preset admits. "minimal" also limits the length to 1.
PRESETS = {"full": 0.0, "minimal": 0.0, "strong": 0.9, "no-noise": 1.0}
# The built-in ranking needs no ranker: it comes from sums that KEX has anyway.
BUILT_IN = "chi-square"
RANKINGS = (BUILT_IN, *METHODS)
_MOST_ROWS_RANKED = 50_000


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def pick(value: Any, choices: Any, what: str) -> str:
    return match_name(str(value), list(choices), what)


def make_grid(max_length: Any, alpha: Any, n_features: Any, n_columns: int) -> Grid:
    """One number for `max_length` is a ceiling if anything else is being chosen."""
    alphas = AUTO_ALPHAS if is_auto(alpha) else [check_level(a) for a in _listed(alpha, "alpha")]
    if is_auto(n_features) or (n_features is None and is_auto(max_length)):
        counts = _spaced_counts(n_columns)
    else:
        counts = _whole(n_columns if n_features is None else n_features, "n_features")
    lengths = [AUTO_LENGTH] if is_auto(max_length) else _whole(max_length, "max_length")
    longest = min(max(lengths), max(counts), n_columns)
    choosing = len(alphas) > 1 or len(counts) > 1
    if is_auto(max_length) or (np.ndim(max_length) == 0 and choosing):
        lengths = list(range(longest + 1))
    return Grid(
        tuple(sorted({min(count, n_columns) for count in counts})),
        tuple(sorted({min(length, longest) for length in lengths})),
        tuple(sorted(set(alphas), reverse=True)),
    )


def _spaced_counts(n_columns: int) -> list[int]:
    """1, 2, 3, 4, 6, 9, 13 and so on."""
    counts = [1]
    while counts[-1] < n_columns:
        counts.append(counts[-1] + max(1, counts[-1] // 2))
    return counts


def _listed(value: Any, name: str) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if not values:
        raise InputError(f"{name} needs at least one value.")
    return values


def _whole(value: Any, name: str) -> list[int]:
    values = _listed(value, name)
    if not all(isinstance(item, Integral) and int(item) >= 1 for item in values):
        raise InputError(
            f"{name} must be 'auto', a whole number from 1, or a list of them, not {value!r}."
        )
    return [int(item) for item in values]


def with_preset(admissible: Admissible, preset: str) -> Admissible:
    low, high = admissible.validity
    if PRESETS[preset] > high:
        raise InputError(f"The preset {preset!r} needs validity up to {PRESETS[preset]:g} or more.")
    return replace(admissible, validity=(max(low, PRESETS[preset]), high))


def make_ranking(choice: Any, training: TrainingRows, n_jobs: int | None) -> Ranking | None:
    if isinstance(choice, str):
        if match_name(choice, RANKINGS, "ranking") == BUILT_IN:
            return None
        choice = make_ranker(choice, n_jobs)
    if isinstance(choice, Ranker):
        sample = training.sample(_MOST_ROWS_RANKED).gather()
        return lambda fold: _rank(clone(choice), sample, fold)
    order = _listed_order(choice, [field.name for field in training.fields])
    return lambda fold: order


def _listed_order(choice: Any, names: list[str]) -> np.ndarray:
    """The columns that the user lists, by name or position, and then the others."""
    if np.ndim(choice) != 1:
        raise InputError(
            f"ranking must be one of {listing(RANKINGS)}, a ranker from steelyard.features, "
            f"or a list of columns, not {choice!r}."
        )
    positions = {name: position for position, name in enumerate(names)}
    first = [
        item
        if isinstance(item, int | np.integer) and 0 <= item < len(names)
        else positions[match_name(str(item), names)]
        for item in choice
    ]
    return np.array(list(dict.fromkeys([*first, *range(len(names))])))


def _rank(ranker: Ranker, sample: Dataset, fold: Fold | None) -> np.ndarray:
    dataset = sample.weighted(split(sample, fold)[0])
    if np.count_nonzero(dataset.class_totals) < 2:
        return np.arange(len(dataset.table.columns))
    with nullcontext() if fold is None else collect_notices():
        return ranker.fit_dataset(dataset).order_
