"""A table with its outcomes and row weights, and the checks that every learner makes of them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError
from steelyard.tables.columns import Column, Table
from steelyard.tables.evidence import Evidence, weigh_evidence
from steelyard.tables.limits import MAX_COLUMNS, MAX_LEVELS, MAX_NUMBER
from steelyard.tables.outcomes import Observed, Outcome

_CLASSES = Outcome()


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that have an outcome and a positive weight."""

    table: Table
    y: np.ndarray  # int32 positions in `classes`
    classes: np.ndarray  # the user's labels in order; of a number or count, only its bands
    weights: np.ndarray  # float64, in cases of evidence
    target: str
    positions: np.ndarray  # where each row stood in the input
    _: KW_ONLY
    outcome: Outcome = _CLASSES
    amounts: np.ndarray | None = None  # see `Observed`
    exposure: np.ndarray | None = None
    units: np.ndarray | None = None  # rows with one code are one group, and are never parted
    weight_kind: str = "frequency"
    set_aside: tuple[str, ...] = ()  # identifiers, whose columns are blank
    n_input_rows: int = 0
    group_labels: pd.Series | None = None  # those of training, as the user gave them
    # In a block of a larger table: how many rows, and cases, of a row's class come before it.
    numbers: np.ndarray | None = None
    case_numbers: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def class_totals(self) -> np.ndarray:
        return np.bincount(self.y, self.weights, minlength=self.n_classes)

    @property
    def observed(self) -> Observed:
        arrays = {name: values for name, values in self._by_row.items() if name in Observed._fields}
        return Observed(**arrays)

    @property
    def halves(self) -> np.ndarray:
        """Each row's class or level; or else whether it is high, or had an early event."""
        if self.amounts is not None and self.n_rows:
            return (self.amounts > np.median(self.amounts)).astype(np.int32)
        if self.exposure is not None and self.n_rows:
            return self.y * (self.exposure <= np.median(self.exposure))
        return self.y

    @property
    def outcome_codes(self) -> np.ndarray:
        """Equal just where the whole outcomes are."""
        codes = self.y
        for values in filter(len, self.observed[1:]):
            codes = pd.factorize(pd.factorize(values)[0] * (codes.max() + 1) + codes)[0]
        return codes

    @property
    def unit_codes(self) -> np.ndarray:
        """What was drawn independently, numbered from 0: each row's group, or else the row."""
        return np.arange(self.n_rows) if self.units is None else pd.factorize(self.units)[0]

    @property
    def is_grouped(self) -> bool:
        """One group that holds every row leaves nothing to keep apart, and so does not count."""
        return self.units is not None and bool(np.any(self.units != self.units[:1]))

    @property
    def holds_counts(self) -> bool:
        """Whether each row stands for a whole number of cases."""
        return self.weight_kind == "frequency" and bool(np.all(self.weights % 1 == 0))

    @property
    def is_divisible(self) -> bool:
        """Whether some row stands for several independent cases, which folds may part."""
        return self.units is None and self.holds_counts and bool(np.any(self.weights > 1))

    @property
    def outline(self) -> "Dataset":
        return replace(self, table=self.table.select([]))

    @property
    def cases(self) -> np.ndarray:
        """How much of one independent case each row is."""
        return self._evidence().cases

    def rescaled(self) -> "Dataset":
        """With weights that add up to the evidence in just these rows."""
        return replace(self, weights=self._evidence().weights)

    def _evidence(self) -> Evidence:
        y = self.y if self.units is None else self.halves
        return weigh_evidence(self.weights, y, self.units, self.weight_kind)

    def take(self, rows: np.ndarray | slice) -> "Dataset":
        """Some rows, with the same fields and classes."""
        taken = {name: values[rows] for name, values in self._by_row.items()}
        return replace(self, table=self.table.take(rows), **taken)

    def weighted(self, weights: np.ndarray) -> "Dataset":
        """The rows with these weights, less those that have none."""
        return replace(self, weights=weights).take(np.flatnonzero(weights))

    def with_classes(self, present: np.ndarray) -> "Dataset":
        """Without the other classes, which must have no rows."""
        y = (np.cumsum(present) - 1).astype(np.int32)[self.y]
        return replace(self, y=y, classes=self.classes[present])

    @property
    def _by_row(self) -> dict[str, Any]:
        names = (*Observed._fields, "weights", "positions", "units", "numbers", "case_numbers")
        return {name: values for name in names if (values := getattr(self, name)) is not None}

    @staticmethod
    def join(pieces: "Sequence[Dataset]") -> "Dataset":
        """Pieces with the same fields, one under another, in memory of their own."""
        columns = tuple(
            Column(parts[0].field, np.concatenate([part.values for part in parts]))
            for parts in zip(*(piece.table for piece in pieces), strict=True)
        )
        names = pieces[0]._by_row
        arrays: Any = {n: np.concatenate([getattr(piece, n) for piece in pieces]) for n in names}
        return replace(pieces[0], table=Table(columns, len(arrays["y"])), **arrays)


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


def as_weights(sample_weight: Any, n_rows: int, may_be_nothing: bool = False) -> np.ndarray:
    """A part of a table, unlike the whole, may have no weight at all."""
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
    if n_rows and not (may_be_nothing or weights.any()):
        raise InputError("Every row weight is zero, so there is nothing to learn from.")
    return weights


def with_groups(dataset: Dataset, groups: Any) -> Dataset:
    """`groups` labels each row of the input. A row whose group is blank is a group by itself."""
    if (shape := np.shape(groups)) != (dataset.n_input_rows,):
        raise InputError(f"groups has shape {shape}, expected ({dataset.n_input_rows},).")
    labels = pd.Series(np.asarray(groups)[dataset.positions], name=getattr(groups, "name", None))
    codes, distinct = pd.factorize(labels)
    units = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    return replace(dataset, units=units, group_labels=pd.Series(distinct, name=labels.name))


def cross_count(
    codes: np.ndarray, n_codes: int, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    """The weight of each class at each code from 0 up, shape (codes, classes)."""
    cells = codes.astype(np.intp, copy=False) * n_classes + y
    sums = np.bincount(cells, weights, minlength=n_codes * n_classes)
    return sums.astype(np.float64, copy=False).reshape(n_codes, n_classes)
