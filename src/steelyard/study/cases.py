"""The rows of a study, with what says how much evidence they hold: weights and groups."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.errors import InputError, collect_notices, counted, listing, match_name, notify
from steelyard.tables import MISSING, Dataset, Table, conform_table, copies, make_dataset
from steelyard.tables.conforming import class_field, conform_values
from steelyard.tables.dataset import (
    as_labels,
    as_weights,
    check_finite,
    group_codes,
    notify_blank_targets,
)
from steelyard.tables.frames import as_frame, column_names
from steelyard.tables.kinds import factorize

_EXCESS_OF_COPIES, _DEVIATIONS = 0.1, 3.5
_NOT_NEW = "The test rows are the training rows. Give rows that were kept apart."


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

    def grouped_by(self, name: str) -> "Given":
        """With an identifier as the groups, if these rows have it and no others."""
        frame = as_frame(self.X)
        is_usable = self.groups is None and name in frame.columns
        return self._replace(groups=frame[name]) if is_usable else self

    def checked_groups(self) -> pd.Series:
        if (shape := np.shape(self.groups)) != (len(self.y),):
            raise InputError(f"groups has shape {shape}, expected ({len(self.y)},).")
        return pd.Series(np.asarray(self.groups))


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


def unseen_cases(given: Given, training: Cases, seed: int, is_shared: Any = False) -> Cases:
    """Test rows, read as the training rows were, less those that are not new.

    `is_shared` marks the rows of groups that training has too.
    """
    known = training.dataset
    fields = [field for field in known.table.fields if field.name not in known.set_aside]
    table = conform_table(given.X, fields, [field.name for field in known.table.fields])
    check_finite(table)
    if not table.n_rows:
        raise InputError("The test table has no rows.")
    y = _class_positions(as_labels(given.y, table.n_rows), known)
    weights = as_weights(given.sample_weight, table.n_rows)
    notify_blank_targets(int(np.sum(y == MISSING)), table.n_rows)
    if not (usable := (y != MISSING) & (weights > 0)).any():
        raise InputError("No test row has both a target and a weight above zero.")
    blanks = known.table.select(list(known.set_aside)).take(np.zeros(table.n_rows, int))
    table = Table((*table, *blanks), table.n_rows).select([c.name for c in known.table])
    rows = np.arange(table.n_rows)
    data = replace(known, table=table, y=y, weights=weights, positions=rows, units=None)
    if given.groups is not None:
        data = replace(data, units=group_codes(given.groups, data, table.n_rows))
    data, is_shared = data.take(usable), (usable & is_shared)[usable]
    if _with_units(data.rescaled(), seed).fingerprint() == training.fingerprint():
        raise InputError(_NOT_NEW)
    is_copy = _copies_of(training, data)
    if is_copy.all():
        raise InputError(_NOT_NEW)
    if (is_shared | is_copy).all():
        raise InputError(
            "Every test row shares its group or identifier with training rows, so none is new. "
            "Test on other groups or, if these are other people, give them labels of their own."
        )
    for left_out, reason in (
        (is_copy, "they are copies of training rows"),
        (is_shared & ~is_copy, "their group or identifier is in the training rows too"),
    ):
        if left_out.any():
            notify(f"Left out {counted(left_out.sum(), 'test row')}: {reason}.")
    data = data.take(~(is_shared | is_copy))
    may_hold_copies = data.units is None and training.is_survey  # which are then one case
    if may_hold_copies and (found := copies.screen(data.table, data.y, len(data.y))):
        keys, chances = copies.row_keys(data.table), found.log_chances(data.table, data.y)
        data = replace(data, units=copies.find_copies(keys, chances, data.y, len(data.y)))
    return _with_units(data.rescaled(), seed)


def _copies_of(training: Cases, test: Dataset) -> np.ndarray:
    """Test rows repeat training rows by chance about as often as those repeat each other."""
    seen, new = _row_hashes(training.dataset), _row_hashes(test)
    is_copy, chance = new.isin(seen).to_numpy(), seen.duplicated(keep=False).mean()
    pooled = (is_copy.sum() + chance * len(seen)) / (len(new) + len(seen))
    noise = _DEVIATIONS * np.sqrt(pooled * (1 - pooled) * (1 / len(new) + 2 / len(seen)))
    # Where most rows look alike, none can be learned by heart.
    is_excess = chance < 0.5 and is_copy.mean() - chance > max(
        noise, min(chance, _EXCESS_OF_COPIES)
    )
    return is_copy & (is_excess and not training.holds_counts)


def _row_hashes(data: Dataset) -> pd.Series:
    columns = [data.y, *(column.values for column in data.table)]
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False)


def shared_groups(training: Given, test: Given, cases: Cases) -> tuple[Given, Any]:
    """The test rows, grouped as training was, and which of them are of a group that it has."""
    if cases.is_grouped and training.groups is None:
        frame = as_frame(training.X)
        name = min(cases.dataset.set_aside, key=lambda name: frame[name].nunique())
        training, test = training.grouped_by(name), test.grouped_by(name)
    if training.groups is None or test.groups is None:
        return test, False
    seen = factorize(pd.Series(np.asarray(training.groups)[cases.dataset.positions]))[1]
    codes, texts = factorize(test.checked_groups())
    return test, np.append(pd.Index(texts).isin(seen), False)[codes]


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
