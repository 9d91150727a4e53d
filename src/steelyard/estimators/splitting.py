"""A user's `cv` and `groups` as folds."""

from numbers import Integral
from typing import Any

import numpy as np

from steelyard.errors import InputError
from steelyard.induction.blocks import Fold
from steelyard.tables import Dataset

DEFAULT_FOLDS, MOST_FOLDS = 5, 1_000


def dealt_folds(cv: Any, seed: int) -> tuple[Fold, ...]:
    count = DEFAULT_FOLDS if cv is None else int(cv)
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(
            f"cv must be 2 or more folds, up to {MOST_FOLDS:,}, a splitter or a list of splits, "
            f"not {cv}."
        )
    return tuple(Fold(index, count, seed) for index in range(count))


def are_dealt(cv: Any, is_grouped: bool) -> bool:
    """Whether blocks can deal the folds themselves, so that no row need be listed."""
    return not is_grouped and (cv is None or isinstance(cv, Integral))


def make_folds(
    cv: Any, dataset: Dataset, n_input_rows: int, seed: int
) -> tuple[tuple[Fold, ...], np.ndarray | None]:
    """The folds and, unless they are dealt, the counts that `Block.listed` describes."""
    if are_dealt(cv, dataset.units is not None):
        return dealt_folds(cv, seed), None
    if dataset.units is not None and (cv is None or isinstance(cv, Integral)):
        splits = _split_groups(dataset.units, dealt_folds(cv, seed))
        listed = _count_splits(splits, len(dataset.y))
    elif hasattr(cv, "split") and not isinstance(cv, str):
        try:
            splits = list(cv.split(dataset.positions[:, None], dataset.y, dataset.units))
        except ValueError as error:
            raise InputError(f"cv cannot split these rows: {error}") from None
        listed = _count_splits(splits, len(dataset.y))
    else:
        listed = _count_splits(cv, n_input_rows)[:, :, dataset.positions]
    return tuple(Fold(index, len(listed), is_dealt=False) for index in range(len(listed))), listed


def _split_groups(codes: np.ndarray, folds: tuple[Fold, ...]) -> list[tuple[np.ndarray, ...]]:
    distinct, codes = np.unique(codes, return_inverse=True)
    n_groups = len(distinct)
    if n_groups < 2:
        raise InputError("Grouped folds need two or more groups, but every row is in one.")
    fold_of_row = np.random.default_rng(folds[0].seed).permutation(n_groups)[codes] % len(folds)
    return [(fold_of_row != f.index, fold_of_row == f.index) for f in folds[:n_groups]]


def _count_splits(splits: Any, n_rows: int) -> np.ndarray:
    rows = np.arange(n_rows)
    try:
        counts = [
            [np.bincount(rows[part], minlength=n_rows).astype(np.float32) for part in (train, test)]
            for train, test in splits
        ]
    except (TypeError, ValueError, IndexError):
        counts = []
    if not counts:
        raise InputError(
            "cv must be a number of folds, a splitter, or a list of (train, test) row positions."
        )
    return np.array(counts)
