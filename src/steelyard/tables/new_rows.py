"""Rows with outcomes, read as those of training were."""

from dataclasses import replace

import numpy as np
import pandas as pd

from steelyard.errors import InputError, collect_notices, listing, notify
from steelyard.tables.columns import MISSING
from steelyard.tables.conforming import class_field, conform_table, conform_values
from steelyard.tables.dataset import Dataset, as_weights, check_finite, with_groups
from steelyard.tables.outcomes import OutcomeKind
from steelyard.tables.roles import Roles


def read_new_rows(given: Roles, known: Dataset, inputs: tuple[str, ...] = ()) -> Dataset:
    """`known` has the fields, classes and outcome. Rows with no target or weight are left out."""
    table = conform_table(given.X, known.table.fields, inputs)
    check_finite(table)
    n_rows, outcome = table.n_rows, known.outcome
    if (
        outcome.exposure is not None
        and given.exposure is None
        and outcome.kind is OutcomeKind.COUNT
    ):
        raise InputError(f"The counts need their exposure, {outcome.exposure!r}, as in training.")
    target = outcome.naming(given.exposure).read(given.y, given.exposure, n_rows)
    if outcome.kind.has_amounts:
        y = target.labels.fillna(MISSING).to_numpy(np.int32).clip(max=known.n_classes - 1)
    else:
        y = _find_classes(target.labels, known)
    if n_blank := int(np.sum(y == MISSING)):
        notify("blank_target", rows=n_blank)
    rows = Dataset(
        table,
        y,
        known.classes,
        np.ones(n_rows),
        known.target,
        np.arange(n_rows),
        outcome=outcome,
        amounts=target.amounts,
        exposure=target.exposure,
        weight_kind=known.weight_kind,
        n_input_rows=n_rows,
    )
    weights = as_weights(given.sample_weight, n_rows) * (y != MISSING)
    rows = replace(rows, weights=weights) if weights.all() else rows.weighted(weights)
    return rows if given.groups is None or not rows.n_rows else with_groups(rows, given.groups)


def _find_classes(labels: pd.Series, known: Dataset) -> np.ndarray:
    field = class_field(known.target, known.classes.tolist())
    with collect_notices():
        y = conform_values(labels, field)
    if (strange := y == field.unseen).any():
        raise InputError(
            f"The new rows have classes that training lacks: {listing(labels[strange].unique())}. "
            f"Training has {listing(known.classes)}."
        )
    return y
