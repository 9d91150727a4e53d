"""Rows that the search never sees: a test table, or a share that is held back."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_between
from steelyard.engine.splitter import random_folds
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import InputError, collect_notices, listing, notify
from steelyard.tables import MISSING, Dataset, Table, conform_table, copies
from steelyard.tables.conforming import class_field, conform_values
from steelyard.tables.dataset import (
    as_labels,
    as_weights,
    check_finite,
    notify_blank_targets,
    with_groups,
    without_copies,
)
from steelyard.tables.frames import as_frame
from steelyard.tables.kinds import factorize
from steelyard.tables.roles import Roles

_EXCESS_OF_COPIES, _DEVIATIONS = 0.1, 3.5


def hold_rows_back(
    training: TrainingRows, share: Any, seed: int
) -> tuple[TrainingRows, TrainingRows]:
    """The rows to learn from, and the `share` that the search must never see."""
    count = 1 / check_between(share, "The share held back", 0, 1)
    fold = random_folds(training, min(count, 1e9), seed + 1, shuffled=True, most=1)[0]
    kept, held = training.part(fold, 0), training.part(fold, 1)
    if not held.n_rows or not kept.class_rows.all():
        raise InputError(
            f"There are too few rows to hold back {share:.0%} and still learn every class."
        )
    return kept, held


def read_test_rows(test: Any, roles: Roles, training: TrainingRows) -> TrainingRows:
    """Read as the training rows were, less those that are not new."""
    if isinstance(test, tuple) and 2 <= len(test) <= len(roles):
        given = Roles(*test)
    elif isinstance(roles.y, str) and not isinstance(test, tuple):
        given = Roles(test, *(role if isinstance(role, str) else None for role in roles[1:]))
    else:
        raise InputError("test must be a pair (X, y), or a table if y names a column.")
    data = _conform(given.separated(), known := training.header)
    is_copy, is_shared = _copies_of(training, data), np.zeros(data.n_rows, bool)
    if known.group_labels is not None and data.group_labels is not None:
        (_, seen), (codes, texts) = factorize(known.group_labels), factorize(data.group_labels)
        is_shared = np.isin(
            np.asarray(data.units), np.flatnonzero(pd.Index(texts).isin(seen)[codes])
        )
    if is_copy.all():
        raise InputError("The test rows are the training rows. Give rows that were kept apart.")
    if (is_shared | is_copy).all():
        raise InputError(
            "Every test row shares its group or identifier with training rows, so none is new. "
            "Test on other groups or, if these are other people, give them labels of their own."
        )
    if is_copy.any():
        notify("test_copies", rows=is_copy.sum())
    if n_shared := np.sum(is_shared & ~is_copy):
        notify("test_groups_shared", rows=n_shared)
    data = without_copies(data.take(~(is_shared | is_copy)))
    return rows_in_memory(replace(data, positions=np.arange(data.n_rows)).rescaled())


def _conform(given: Roles, known: Dataset) -> Dataset:
    fields = [field for field in known.table.fields if field.name not in known.set_aside]
    table = conform_table(given.X, fields, known.table.names)
    check_finite(table)
    if not (n_rows := table.n_rows):
        raise InputError("The test table has no rows.")
    labels, field = as_labels(given.y, n_rows), class_field(known.target, known.classes.tolist())
    with collect_notices():
        y = conform_values(labels, field)
    if (strange := y == field.unseen).any():
        raise InputError(
            f"The test rows have classes that training lacks: {listing(labels[strange].unique())}. "
            f"Training has {listing(known.classes)}."
        )
    notify_blank_targets(int(np.sum(y == MISSING)), n_rows)
    blanks = (known.table[name].blanked(n_rows) for name in known.set_aside)
    table = Table((*table, *blanks), n_rows).select(known.table.names)
    data = Dataset(
        table,
        y,
        known.classes,
        np.ones(n_rows),
        known.target,
        np.arange(n_rows),
        weight_kind=known.weight_kind,
        n_input_rows=n_rows,
    )
    data = data.weighted(as_weights(given.sample_weight, n_rows) * (y != MISSING))
    if not data.n_rows:
        raise InputError("No test row has both a target and a weight above zero.")
    groups = given.groups
    if (
        groups is None
        and known.group_labels is not None
        and known.group_labels.name in known.set_aside
    ):
        groups = as_frame(given.X).get(known.group_labels.name)
    return data if groups is None else with_groups(data, groups)


def _copies_of(training: TrainingRows, test: Dataset) -> np.ndarray:
    """Test rows repeat training rows by chance about as often as those repeat each other."""
    seen, new = pd.Index(np.concatenate(training.rows.collect(row_keys))), pd.Index(row_keys(test))
    if seen.equals(new):
        return np.ones(len(new), bool)
    is_copy, chance = new.isin(seen), seen.duplicated(keep=False).mean()
    pooled = (is_copy.sum() + chance * len(seen)) / (len(new) + len(seen))
    noise = _DEVIATIONS * np.sqrt(pooled * (1 - pooled) * (1 / len(new) + 2 / len(seen)))
    is_excess = is_copy.mean() - chance > max(noise, min(chance, _EXCESS_OF_COPIES))
    # Where most rows look alike, none can be learned by heart.
    return is_copy & (is_excess and chance < 0.5 and not training.is_divisible)


def row_keys(block: Dataset) -> np.ndarray:
    return copies.row_keys(block.table) + block.y.astype(np.uint64)
