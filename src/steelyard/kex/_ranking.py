"""The user's `ranking` as an order of columns for each fold."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard.engine.splitter import Fold, split
from steelyard.engine.training import TrainingRows
from steelyard.errors import InputError, collect_notices, listing, match_name
from steelyard.features.base import Ranker
from steelyard.features.catalogue import METHODS, make_ranker
from steelyard.kex.terms import Ranking
from steelyard.tables import Dataset

# The built-in ranking needs no ranker: it comes from sums that KEX has anyway.
BUILT_IN = "chi-square"
RANKINGS = (BUILT_IN, *METHODS)
_MOST_ROWS_RANKED = 50_000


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
