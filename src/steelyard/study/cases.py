"""The rows of a study, with what says how much evidence they hold: weights and groups."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.errors import InputError, collect_notices, counted, listing, match_name, notify
from steelyard.tables import MISSING, Dataset, Table, conform_table, make_dataset
from steelyard.tables.conforming import class_field, conform_values
from steelyard.tables.dataset import (
    as_labels,
    as_weights,
    check_finite,
    group_codes,
    notify_blank_targets,
)
from steelyard.tables.frames import as_frame, column_names

_EXCESS_OF_COPIES = 0.1


class Given(NamedTuple):
    """Rows as the user gave them."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None

    def separated(self) -> "Given":
        """Roles that were given as names of columns become those columns, which leave `X`."""
        if isinstance(self.X, Table):
            return self
        frame, roles = as_frame(self.X), self[1:]
        names = column_names(frame)
        labels = [
            frame.columns[names.index(match_name(role, names))] if isinstance(role, str) else None
            for role in roles
        ]
        named = [label for label in labels if label is not None]
        if len(set(named)) < len(named):
            raise InputError(f"The target, weights and groups must differ: {listing(named)}.")
        values = (r if name is None else frame[name] for r, name in zip(roles, labels, strict=True))
        return Given(frame.drop(columns=named) if named else frame, *values)


class Extent(NamedTuple):
    """How much was learned from."""

    n_rows: int
    n_groups: int  # 0 if the rows are not grouped
    class_totals: np.ndarray
    is_weighted: bool


@dataclass(frozen=True, eq=False)
class Cases:
    """`units` numbers, in a random order, what was drawn independently: groups, or else rows."""

    dataset: Dataset
    units: np.ndarray
    is_grouped: bool = False
    is_survey: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.units)

    @property
    def extent(self) -> Extent:
        data, n_groups = self.dataset, len(np.unique(self.units)) if self.is_grouped else 0
        return Extent(self.n_rows, n_groups, data.class_totals, bool(np.any(data.weights != 1)))

    @property
    def holds_counts(self) -> bool:
        """Whether a row stands for several independent cases, which chance may part."""
        weights = self.dataset.weights
        is_whole = weights.max() > 1 and np.array_equal(weights, np.rint(weights))
        return bool(is_whole and not self.is_grouped and not self.is_survey)

    @property
    def n_independent(self) -> float:
        total = float(self.dataset.weights.sum())
        return total if self.holds_counts else min(total, len(np.unique(self.units)))

    def take(self, rows: np.ndarray | slice) -> "Cases":
        return replace(self, dataset=self.dataset.take(rows), units=self.units[rows])

    def weighted(self, weights: np.ndarray) -> "Cases":
        """The rows with these weights, less those that have none."""
        return replace(self, dataset=replace(self.dataset, weights=weights)).take(weights > 0)

    def rescaled(self) -> "Cases":
        """Survey weights add up to the evidence that they hold: Kish's effective size."""
        return replace(self, dataset=self.dataset.rescaled())

    def sample(self, most_rows: float) -> "Cases":
        """At most so many rows, drawn at random; always the same ones."""
        if self.n_rows <= most_rows:
            return self
        rows = np.random.default_rng(0).choice(self.n_rows, max(int(most_rows), 1), replace=False)
        return self.take(np.sort(rows))

    def as_given(self) -> Given:
        """The arguments of an estimator's `fit`."""
        data = self.dataset
        labels = pd.Series(pd.Categorical.from_codes(data.y, data.classes), name=data.target)
        return Given(data.table, labels, data.weights, self.units if self.is_grouped else None)

    def fingerprint(self) -> str:
        """A digest of the values that were learned from, by which a repeat can be checked."""
        data, digest = self.dataset, hashlib.sha256()
        for values in (data.y, data.weights, *(column.values for column in data.table)):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()[:16]


def training_cases(given: Given, is_survey: bool, seed: int, n_jobs: int | None) -> Cases:
    kind = "survey" if is_survey else "frequency"
    dataset = make_dataset(*given[:3], n_jobs, weight_kind=kind, groups=given.groups)
    return _with_units(dataset, seed)


def unseen_cases(given: Given, training: Cases, seed: int) -> Cases:
    """Test rows, read as the training rows were."""
    known = training.dataset
    table = conform_table(given.X, known.table.fields)
    check_finite(table)
    if not table.n_rows:
        raise InputError("The test table has no rows.")
    y = _class_positions(as_labels(given.y, table.n_rows), known)
    weights = as_weights(given.sample_weight, table.n_rows)
    notify_blank_targets(int(np.sum(y == MISSING)), table.n_rows)
    dataset = Dataset(table, y, known.classes, weights, known.target, np.arange(table.n_rows))
    if not (usable := (y != MISSING) & (weights > 0)).any():
        raise InputError("No test row has both a target and a weight above zero.")
    dataset = replace(dataset.take(usable), weight_kind=known.weight_kind)
    if given.groups is not None:
        dataset = replace(dataset, units=group_codes(given.groups, dataset, table.n_rows))
    cases = _with_units(dataset.rescaled(), seed)
    if cases.fingerprint() == training.fingerprint():
        raise InputError("The test rows are the training rows. Give rows that were kept apart.")
    _notify_copies(training, cases)
    return cases


def _notify_copies(training: Cases, test: Cases) -> None:
    """Test rows repeat training rows by chance about as often as those repeat each other."""
    if training.holds_counts:
        return
    seen, new = _row_hashes(training), _row_hashes(test)
    copies = new.isin(seen)
    if copies.mean() > seen.duplicated(keep=False).mean() + _EXCESS_OF_COPIES:
        notify(
            f"{counted(copies.sum(), 'test row is a copy', 'test rows are copies')} of training "
            "rows, more than chance explains. If they are the same cases, the test flatters."
        )


def _row_hashes(cases: Cases) -> pd.Series:
    columns = [cases.dataset.y, *(column.values for column in cases.dataset.table)]
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False)


def notify_shared_groups(training: Given, test: Given) -> None:
    if training.groups is not None and test.groups is not None:
        seen, new = (set(pd.Series(np.asarray(g.groups)).dropna()) for g in (training, test))
        if shared := seen & new:
            notify(
                f"The test rows share {counted(len(shared), 'group')} with the training rows. "
                "If these are the same people or places, the test flatters the rules."
            )


def _class_positions(labels: pd.Series, known: Dataset) -> np.ndarray:
    field = class_field(known.target, known.classes.tolist())
    with collect_notices():
        positions = conform_values(labels, field)
    if (strange := positions == field.unseen).any():
        raise InputError(
            f"The test rows have classes that training lacks: {listing(labels[strange].unique())}. "
            f"Training has {listing(known.classes)}."
        )
    return positions


def _with_units(dataset: Dataset, seed: int) -> Cases:
    codes = np.arange(len(dataset.y)) if dataset.units is None else dataset.units
    units = np.random.default_rng(seed).permutation(codes.max() + 1)[codes]
    return Cases(dataset, units, dataset.units is not None, dataset.weight_kind == "survey")
