"""Rows with outcomes, read as those of training were."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.errors import InputError, collect_notices, listing, loosely, match_name, notify
from steelyard.tables.columns import MISSING
from steelyard.tables.conforming import class_field, conform_table, conform_values
from steelyard.tables.dataset import Dataset, as_weights, check_finite, with_groups
from steelyard.tables.frames import is_dask
from steelyard.tables.identifiers import may_name_cases, repeated_identifier
from steelyard.tables.kinds import make_column
from steelyard.tables.labels import as_labels, or_exposure
from steelyard.tables.outcomes import OutcomeKind
from steelyard.tables.roles import Roles

_FAR_LONGER = 4  # as when months have become days


class NewRows(NamedTuple):
    """A table, with a Series or None in each role."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None
    exposure: Any = None
    by: Any = None

    @property
    def roles(self) -> Roles:
        return Roles(*self[:-1])

    def take(self, rows: np.ndarray | slice) -> "NewRows":
        taken = NewRows(*(None if own is None else own.iloc[rows] for own in self))
        taken.X.attrs = self.X.attrs
        return taken

    def grouped(self) -> "NewRows":
        """As in training, a repeated identifier gives the groups if nothing else does."""
        if self.groups is not None:
            return self
        names = (n for n in self.X.columns if isinstance(n, str) and may_name_cases(n))
        others = (make_column(n, self.X[n]) for n in names if n != getattr(self.by, "name", None))
        if (column := repeated_identifier(others)) is None:
            return self
        notify("grouped_by", columns=[column.name])
        return self._replace(groups=self.X[column.name])


def find_roles(known: Dataset, X: Any, *given: Any) -> NewRows:
    """Each is values or a column's name. The outcome's columns default to those of training."""
    rows, names = NewRows(X, *given), [str(name) for name in getattr(X, "columns", ())]
    if known.outcome.kind is OutcomeKind.TIME and not isinstance(rows.y, str | None):
        _, y, *_, exposure = rows.roles.with_time()
        rows = rows._replace(y=y, exposure=exposure)
    if rows.exposure is not None and known.outcome.exposure is None:
        raise InputError("The model was fitted without a time or an exposure, so it takes none.")
    if rows.y is None and loosely(known.target) in map(loosely, names):
        rows = rows._replace(y=known.target)
    if rows.y is not None and rows.exposure is None:
        rows = rows._replace(exposure=known.outcome.exposure)

    def find(role: Any, what: str) -> Any:
        if isinstance(role, str):
            return X[X.columns[names.index(match_name(role, names))]]
        if role is None or is_dask(X):
            return role
        if what != "y" and np.shape(role) != (len(X),):
            raise InputError(f"{what} has shape {np.shape(role)}, expected ({len(X)},).")
        return as_labels(role.compute() if is_dask(role) else role, len(X))

    return NewRows(X, *map(find, rows[1:], NewRows._fields[1:]))


def read_new_rows(given: Roles, known: Dataset, inputs: tuple[str, ...] = ()) -> Dataset:
    """`known` has the fields, classes and outcome. Rows with no target or weight are left out."""
    table = conform_table(given.X, known.table.fields, inputs)
    check_finite(table)
    n_rows, outcome = table.n_rows, known.outcome
    needs_exposure = outcome.kind is OutcomeKind.COUNT and outcome.exposure is not None
    if needs_exposure and given.exposure is None:
        raise InputError(f"The counts need their exposure, {outcome.exposure!r}, as in training.")
    target = outcome.naming(given.exposure).read(given.y, given.exposure, n_rows)
    if outcome.kind.has_amounts:
        y = target.labels.fillna(MISSING).to_numpy(np.int32).clip(max=known.n_classes - 1)
    else:
        y = _find_classes(target.labels, known)
    if n_blank := int(np.sum(y == MISSING)):
        notify("blank_target", rows=n_blank, other=or_exposure(outcome.exposure))
    if outcome.kind is OutcomeKind.TIME and outcome.longest:
        is_long = np.asarray(target.exposure) > _FAR_LONGER * outcome.longest
        if n_long := int(is_long.sum()):
            notify("long_follow_up", columns=[outcome.exposure], rows=n_long, most=_FAR_LONGER)
    if target.exposure is not None:
        outcome = replace(outcome, longest=float(target.exposure[y != MISSING].max(initial=0)))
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
