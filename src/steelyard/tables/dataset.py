"""A table with its classes and row weights, checked once for every learner."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, counted, listing, notify
from steelyard.tables import copies
from steelyard.tables.columns import Table
from steelyard.tables.evidence import (
    WEIGHT_KINDS,
    check_counts_of_cases,
    could_be_counts,
    merge_copies,
    notify_counts,
    weigh_evidence,
)
from steelyard.tables.frames import as_frame, library_of
from steelyard.tables.identifiers import (
    kept_columns,
    names_cases,
    notify_set_aside,
    repeated_identifier,
)
from steelyard.tables.kinds import make_table
from steelyard.tables.limits import MAX_CLASSES, MAX_COLUMNS, MAX_LEVELS, MAX_NUMBER

# Numbers with more distinct values than this are a measurement, unless they count 0, 1, 2...
_MOST_WHOLE_LABELS = 20
_MOST_FRACTIONAL_LABELS = 5


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that have a class and a positive weight."""

    table: Table
    y: np.ndarray  # int32 positions in `classes`
    classes: np.ndarray  # the user's labels, sorted
    weights: np.ndarray  # float64, in cases of evidence
    target: str
    positions: np.ndarray  # where each row stood in the input
    _: KW_ONLY
    units: np.ndarray | None = None  # rows with one code are one group, and are never parted
    weight_kind: str = "frequency"
    set_aside: tuple[str, ...] = ()  # identifiers, whose columns are blank

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def class_totals(self) -> np.ndarray:
        return np.bincount(self.y, self.weights, minlength=self.n_classes)

    @property
    def cases(self) -> np.ndarray:
        """How much of one independent case each row is."""
        return weigh_evidence(self.weights, self.y, self.units, self.weight_kind).cases

    def rescaled(self) -> "Dataset":
        """With weights that add up to the evidence in just these rows."""
        evidence = weigh_evidence(self.weights, self.y, self.units, self.weight_kind)
        return replace(self, weights=evidence.weights)

    def take(self, rows: np.ndarray | slice) -> "Dataset":
        """Some rows, with the same fields and classes."""
        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            weights=self.weights[rows],
            positions=self.positions[rows],
            units=None if self.units is None else self.units[rows],
        )


def make_dataset(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    n_jobs: int | None = 1,
    *,
    weight_kind: str = "survey",
    groups: Any = None,
) -> Dataset:
    """Check training input, and weigh its evidence. Rows with no target or weight are left out.

    A `Table` has been through this before, so identifiers and copies are not sought in it again.
    """
    if not (isinstance(weight_kind, str) and weight_kind in WEIGHT_KINDS):
        raise InputError(
            f"weight_kind must be one of {listing(WEIGHT_KINDS)}, not {weight_kind!r}."
        )
    rows = X if isinstance(X, Table) else as_frame(X)
    n_rows, n_columns = (rows.n_rows, len(rows.columns)) if isinstance(rows, Table) else rows.shape
    check_shape(n_rows, n_columns)
    labels = as_labels(y, n_rows)
    weights = as_weights(sample_weight, n_rows)
    codes, distinct = factorize_labels(labels)
    notify_blank_targets(int(np.sum(codes < 0)), n_rows)
    positions = np.flatnonzero((codes >= 0) & (weights > 0))
    kept = kept_columns(rows)
    if len(positions) < n_rows:
        rows, weights = rows.take(positions), weights[positions]
        codes, distinct = factorize_labels(labels.take(positions))
    target = "class" if labels.name is None else str(labels.name)
    table = make_table(rows, n_jobs)
    check_finite(table)
    for field in table.fields:
        check_levels(field.name, len(field.levels))
    classes, ranks = sort_classes(distinct, target, labels.dtype)
    dataset = Dataset(
        table, ranks[codes], classes, weights, target, positions, weight_kind=weight_kind
    )
    if weight_kind == "frequency":
        check_counts_of_cases(weights.sum())
    if groups is not None:
        dataset = replace(dataset, units=group_codes(groups, dataset, n_rows))
    if not isinstance(X, Table):
        dataset = _without_copies(_without_identifiers(dataset, kept))
    return dataset.rescaled()


def _without_identifiers(dataset: Dataset, kept: Collection[str]) -> Dataset:
    table, units = dataset.table, dataset.units
    identifiers = [column for column in table if column.name not in kept and names_cases(column)]
    grouping = repeated_identifier(identifiers) if units is None else None
    for column in identifiers:
        notify_set_aside(column.name, column is grouping)
    if grouping is not None:
        units = _each_blank_alone(pd.factorize(grouping.as_numbers())[0])
    columns = tuple(column.blanked() if column in identifiers else column for column in table)
    names = tuple(column.name for column in identifiers)
    return replace(dataset, table=Table(columns, table.n_rows), units=units, set_aside=names)


def _without_copies(dataset: Dataset) -> Dataset:
    if dataset.weight_kind == "frequency":
        return dataset
    table, y, weights, n_rows = dataset.table, dataset.y, dataset.weights, len(dataset.y)
    rows = copies.screened_rows(0, n_rows, n_rows)
    sample = table if len(rows) == n_rows else table.take(rows)
    if weights.max() > 1 and np.all(weights == np.rint(weights)) and could_be_counts(sample):
        notify_counts(n_rows, weights.sum())
    if (frequencies := copies.screen(sample, y[rows], n_rows)) is None:
        return dataset
    found = copies.find_copies(copies.row_keys(table), frequencies.log_chances(table, y), y, n_rows)
    if found is None:
        return dataset
    merged = merge_copies(weights, found)
    return replace(dataset, weights=merged).take(merged > 0)


def check_shape(n_rows: int, n_columns: int) -> None:
    shape = f"(shape=({n_rows}, {n_columns})) while a minimum of 1 is required"
    if n_rows == 0:
        raise InputError(f"The table has no rows: 0 sample(s) {shape}.")
    check_width(n_columns)
    if n_columns == 0:
        raise InputError(f"The table has no columns to learn from: 0 feature(s) {shape}.")


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The table has {n_columns:,} columns. The limit is {MAX_COLUMNS:,}.")


def check_levels(name: str, n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {n_levels:,} levels. The limit is {MAX_LEVELS:,}. Leave it out."
        )


def check_finite(table: Table) -> None:
    for column in table:
        if column.kind.has_levels or not len(values := column.values):
            continue
        if np.fmax.reduce(values) > MAX_NUMBER or np.fmin.reduce(values) < -MAX_NUMBER:
            row = int(np.argmax(np.abs(values) > MAX_NUMBER))
            what = "infinity" if np.isinf(values[row]) else f"{values[row]:g}"
            raise InputError(
                f"Column {column.name!r} holds {what} in row {row + 1:,}, and the limit is "
                f"±{MAX_NUMBER:g}. Correct or blank it."
            )


def as_labels(y: Any, n_rows: int) -> pd.Series:
    """One label for each row, as a Series that keeps the name and dtype of `y`."""
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    if library_of(y) in ("polars", "pyarrow"):
        y = y.to_pandas()
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | pd.Categorical):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if y.shape != (n_rows,):
        raise InputError(
            f"y should be a 1d array with one label for each of the {n_rows:,} rows, "
            f"but has shape {y.shape}."
        )
    return y if isinstance(y, pd.Series) else pd.Series(y)


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("Row weights must be numbers.") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, expected ({n_rows},).")
    if not np.all(usable := np.isfinite(weights) & (weights >= 0)):
        row = int(np.argmin(usable))
        raise InputError(f"Row weights must be 0 or more, but row {row + 1:,} has {weights[row]}.")
    if n_rows and not weights.any():
        raise InputError("Every row weight is zero, so there is nothing to learn from.")
    return weights


def group_codes(groups: Any, dataset: Dataset, n_input_rows: int) -> np.ndarray:
    """A code for each kept row. A row whose group is blank is a group by itself."""
    labels = np.asarray(groups)
    if labels.shape != (n_input_rows,):
        raise InputError(f"groups has shape {labels.shape}, expected ({n_input_rows},).")
    return _each_blank_alone(pd.factorize(labels[dataset.positions])[0])


def _each_blank_alone(codes: np.ndarray) -> np.ndarray:
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def factorize_labels(labels: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels, -1 if blank, and those labels."""
    codes, distinct = labels.array.factorize()
    values = distinct.tolist()
    blank = np.array([isinstance(value, str) and not value.strip() for value in values], bool)
    if blank.any():
        return factorize_labels(labels.mask(np.append(blank, False)[codes]))
    return codes, values


def notify_blank_targets(n_blank: int, n_rows: int) -> None:
    if n_blank == n_rows:
        raise InputError("Input y contains NaN only: the target is blank in every row.")
    if n_blank:
        notify(f"Left out {counted(n_blank, 'row')} with a blank target.")


def sort_classes(labels: list[Any], target: str, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the position among them of each of the distinct `labels`."""
    is_text = [isinstance(label, str) for label in labels]
    if any(is_text) and not all(is_text):
        raise InputError(f"The target {target!r} mixes text and numbers: {listing(labels)}.")
    values = np.array(labels, dtype=object if all(is_text) else None)
    if values.dtype.kind not in "biuf" and not all(is_text):
        raise InputError(f"Unknown label type: {target!r} must hold text, numbers or booleans.")
    if values.dtype.kind in "iuf" and not isinstance(dtype, pd.CategoricalDtype):
        _refuse_measurement(values, target)
    if len(values) < 2:
        raise InputError(
            f"The target {target!r} has only one class, {listing(labels)}. Two or more are needed."
        )
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"The target {target!r} has {len(values):,} classes. The limit is {MAX_CLASSES:,}."
        )
    classes, ranks = np.unique(values, return_inverse=True)
    return classes, ranks.astype(np.int32)


def _refuse_measurement(values: np.ndarray, target: str) -> None:
    if np.isinf(values).any():
        raise InputError(f"Input y contains infinity: correct the target {target!r}.")
    whole = bool(np.all(values == np.round(values)))
    numbered = whole and values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    if not numbered and len(values) > (_MOST_WHOLE_LABELS if whole else _MOST_FRACTIONAL_LABELS):
        raise InputError(
            f"The target {target!r} looks like a continuous measurement, with {len(values):,} "
            f"values from {values.min():g} to {values.max():g}. Divide it into classes first or, "
            "if these are codes of classes, declare it a category."
        )
