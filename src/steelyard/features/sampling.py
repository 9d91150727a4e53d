"""Weighted or very many rows become a plain sample that a method can afford."""

from dataclasses import replace
from typing import Any

import numpy as np

from steelyard.checks import make_seed
from steelyard.engine.splitter import class_ceiling
from steelyard.errors import notify
from steelyard.tables import Dataset, Table, make_table
from steelyard.tables.copies import row_keys
from steelyard.tables.dataset import check_finite, check_shape

# Counts repeat their rows until the table has this many cells.
_MOST_REPEATED_CELLS = 20_000_000
_LEAST_SAMPLE = 500


def make_rng(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(np.random.RandomState(make_seed(random_state)).randint(2**31 - 1))


def sample_rows(
    dataset: Dataset, most: int | None, random_state: Any, what: str, keep_rare: bool = False
) -> Dataset:
    """About `most` rows at most, with none of the absent classes, saying so if some are left out.

    Counts repeat their rows. Sampling weights are drawn from in proportion, and the copies of a
    drawn row are one group. A weight of the result is the same throughout a class. With
    `keep_rare`, only the larger classes are thinned, and a method must heed those weights.
    """
    dataset = ungroup_single(dataset.with_classes(dataset.class_totals > 0))
    n_rows, weights = dataset.table.n_rows, dataset.weights
    room = max(n_rows, _MOST_REPEATED_CELLS // len(dataset.table.columns))
    most = room if most is None else min(most, room)
    are_counts = dataset.holds_counts
    is_even = bool(np.all(weights == 1) if are_counts else np.ptp(weights) <= 1e-9 * weights[0])
    if n_rows <= most and is_even:
        return dataset
    totals = (dataset.class_totals * (1 if are_counts else n_rows / weights.sum())).round(6)
    quotas, rng = _quotas(totals, most, keep_rare), make_rng(random_state)
    # In the order of a hash, the draw does not depend on the order of the file.
    rows = np.arange(n_rows) if are_counts or is_even else np.argsort(row_keys(dataset.table))
    drawn = [_draw(rows[dataset.y[rows] == k], weights, q, rng) for k, q in enumerate(quotas)]
    picks = np.sort(np.concatenate(drawn))
    sample = dataset.take(picks)
    if not (are_counts or is_even):
        notify("drawn_by_weight", method=what, most=quotas.sum())
        if sample.units is None and not np.diff(picks).all():
            sample = replace(sample, units=picks)
    elif quotas.sum() < totals.sum():
        notify("sampled", method=what, most=quotas.sum(), total=round(totals.sum()))
    return replace(sample, weights=(dataset.class_totals / quotas)[sample.y]).rescaled()


def ungroup_single(rows: Dataset) -> Dataset:
    """One group that holds every row leaves nothing to compare it with, so it is ignored."""
    return rows if rows.is_grouped else replace(rows, units=None)


def apart_from(rows: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The `train` rows that share no group with the `test` rows."""
    return train if rows.units is None else train[~np.isin(rows.units[train], rows.units[test])]


def shuffled_order(rows: Dataset, rng: np.random.Generator) -> np.ndarray:
    """Where each row takes its shuffled label from.

    A group's rows tend to agree on their class, which flatters every column, so they must agree as
    often by chance. Groups of one size swap their labels, which are then shuffled within them.
    """
    if (groups := rows.units) is None:
        return rng.permutation(len(rows.y))
    sizes = np.bincount(groups)
    takers = np.lexsort((rng.permutation(len(groups)), groups, sizes[groups]))
    givers = np.lexsort((rng.permutation(len(sizes))[groups], sizes[groups]))
    return givers[np.argsort(takers)]


def relabel(rows: Dataset, order: np.ndarray) -> Dataset:
    """The rows with their labels in that order. A label takes its class's mean weight along."""
    sizes = np.maximum(1, np.bincount(rows.y, minlength=rows.n_classes))
    means = (rows.class_totals / sizes)[rows.y]
    return replace(rows, y=rows.y[order], weights=(rows.weights / means).round(12) * means[order])


def class_weights(sample: Dataset) -> np.ndarray:
    """How many rows one sampled row of each class stands for."""
    return sample.class_totals / np.bincount(sample.y)


def _quotas(totals: np.ndarray, most: int, keep_rare: bool) -> np.ndarray:
    if totals.sum() <= most:
        wanted = totals
    elif keep_rare:
        wanted = np.minimum(totals, class_ceiling(totals, most))
    else:
        wanted = totals * (most / totals.sum())
    return np.maximum(1, np.round(wanted)).astype(np.int64)


def _draw(rows: np.ndarray, weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced picks along the shuffled rows' weights, so none repeats more than it must."""
    rows = rng.permutation(rows)
    ends = np.cumsum(weights[rows])
    return rows[np.searchsorted(ends, (np.arange(n) + 0.5) * (ends[-1] / n))]


def checked_table(X: Any) -> Table:
    """Typed columns for a method that takes no target."""
    table = make_table(X)
    check_shape(table.n_rows, len(table.columns))
    check_finite(table)
    return table


def sample_table(table: Table, affordable: float, random_state: Any, what: str) -> Table:
    most = max(_LEAST_SAMPLE, int(affordable))
    if table.n_rows <= most:
        return table
    notify("sampled", method=what, most=most, total=table.n_rows)
    return table.take(np.sort(make_rng(random_state).choice(table.n_rows, most, replace=False)))
