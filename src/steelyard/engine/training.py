"""A training table as the learners get it: blocks of rows, and what is true of them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from steelyard.engine import splitter
from steelyard.engine.rows import MemoryRows, Rows
from steelyard.engine.splitter import Fold
from steelyard.errors import InputError
from steelyard.knowledge.remembering import Extremes
from steelyard.tables import Dataset, Field
from steelyard.tables.outcomes import Outcome, OutcomeKind
from steelyard.threads import spans

ROWS_PER_BLOCK = 32_768
_MOST_BLOCKS = 16  # enough for the threads; a sample of many small blocks would be slow
_WEIGHT_STEP = 2.0**-16
_LARGEST_WEIGHT = 1e12
_SHARE_OF_EVENTS = 0.1  # of a sample, up to which they are all kept


@dataclass(frozen=True, eq=False)
class TrainingRows:
    rows: Rows  # each block is a `Dataset`
    header: Dataset  # with no rows
    class_rows: np.ndarray  # rows of each class
    class_totals: np.ndarray  # weight of each class
    is_divisible: bool
    folds: tuple[Fold, ...] = ()
    samples: dict[int, "TrainingRows"] = field(default_factory=dict)  # those drawn so far, by size
    surveyed: dict[str, Extremes] = field(default_factory=dict)

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.header.table.fields

    @property
    def classes(self) -> np.ndarray:
        return self.header.classes

    @property
    def outcome(self) -> Outcome:
        return self.header.outcome

    @property
    def n_events(self) -> float:
        return self.outcome.count_events(self.class_totals)

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    @cached_property
    def outline(self) -> Dataset:
        return self.gather(fields=())

    @cached_property
    def n_groups(self) -> int:
        return 0 if self.header.units is None else int(self.outline.unit_codes.max()) + 1

    @property
    def is_grouped(self) -> bool:
        return self.n_groups > 1

    @property
    def n_independent(self) -> float:
        """Cases, or the groups that they come in."""
        total = float(self.class_totals.sum())
        return total if self.is_divisible else min(total, self.n_groups or self.n_rows)

    def over(self, rows: Rows) -> "TrainingRows":
        """Some of these rows."""
        class_rows, totals = rows.only(()).sum(count_classes)
        return TrainingRows(rows, self.header, class_rows, totals, self.is_divisible)

    def part(self, fold: Fold, side: int = 0) -> "TrainingRows":
        return self.over(self.rows.view(splitter.part, fold, side))

    def without_absent_classes(self) -> "TrainingRows":
        if (present := self.class_rows > 0).all() or not self.outcome.kind.has_levels:
            return self
        training = replace(self, header=self.header.with_classes(present))
        return training.over(self.rows.view(Dataset.with_classes, present))

    def sample(self, most_rows: int) -> "TrainingRows":
        """At most about `most_rows` rows. See `sample_plan`."""
        if self.n_rows <= most_rows and self.rows.is_local:
            return self
        if most_rows not in self.samples:
            plan = sample_plan(self.outcome.kind, self.class_rows, most_rows)
            self.samples[most_rows] = self.over(self.rows.shrink(thin_block, *plan))
        return replace(self.samples[most_rows], folds=self.folds)

    def gather(
        self, rates: np.ndarray | float = 1.0, fields: Sequence[Field] | None = None
    ) -> Dataset:
        """A random share of each class's rows, in this process. `fields` picks the columns."""
        fields = self.fields if fields is None else fields
        pieces = self.rows.only(fields).collect(_draw, rates, [field.name for field in fields])
        return pieces[0] if len(pieces) == 1 else Dataset.join(pieces)

    def extremes(self, fields: Sequence[Field]) -> list[Extremes]:
        if self.surveyed:
            return [self.surveyed[field.name] for field in fields]
        return self.rows.only(fields).sum(find_extremes, [field.name for field in fields])


def _draw(block: Dataset, rates: np.ndarray | float, names: list[str]) -> Dataset:
    return splitter.draw(replace(block, table=block.table.select(names)), rates)


def find_extremes(block: Dataset, names: list[str]) -> list[Extremes]:
    return [Extremes.of(block.table[name]) for name in names]


def sample_plan(
    kind: OutcomeKind, class_rows: np.ndarray, most_rows: int
) -> tuple[np.ndarray | None, int]:
    """The arguments of `thin_block`: for each stratum, one row in how many is kept; and the seed.

    Large classes are thinned first, which moves only the base rule. Other outcomes are thinned
    evenly, except that rare events are spared.
    """
    if class_rows.sum() <= most_rows:
        return None, most_rows
    if kind is OutcomeKind.CLASSES:
        strides = np.ceil(class_rows / splitter.class_ceiling(class_rows, most_rows))
    else:
        strides = np.minimum(np.ceil(class_rows.sum() / most_rows), class_rows)
    if kind is OutcomeKind.TIME:
        strides[1] = min(strides[1], np.ceil(class_rows[1] / (_SHARE_OF_EVENTS * most_rows)))
    return strides.astype(np.int64).clip(1), most_rows


def thin_block(block: Dataset, strides: np.ndarray | None, seed: int) -> Dataset:
    if strides is None:
        return block
    thinned = splitter.thin(block, strides, seed)
    if block.outcome.kind is not OutcomeKind.TIME or strides[0] <= strides[1]:
        return thinned
    # As in a case-cohort study, those without the event stand for the others' time at risk.
    weights = thinned.weights * (strides / strides[1])[thinned.y]
    return replace(thinned, weights=fix_weights(weights))


def count_classes(block: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the weight of each class."""
    return np.bincount(block.y, minlength=block.n_classes), block.class_totals


def rows_meant(support: float, class_totals: np.ndarray) -> float:
    """A support below 1 is a share of the rows."""
    return float(support * class_totals.sum() if support < 1 else support)


def fix_weights(weights: np.ndarray) -> np.ndarray:
    """Weights in fixed point, whose sums are exact in any order."""
    if weights.max(initial=0) > _LARGEST_WEIGHT:
        raise InputError(
            f"A row's weight can be at most {_LARGEST_WEIGHT:g}, not {weights.max():g}."
        )
    return np.maximum(np.rint(weights / _WEIGHT_STEP), 1) * _WEIGHT_STEP


def rows_in_memory(
    dataset: Dataset, n_jobs: int | None = 1, rows_per_block: int = ROWS_PER_BLOCK
) -> TrainingRows:
    """Divide a dataset into blocks, which share its memory."""
    whole = replace(dataset, weights=fix_weights(dataset.weights))
    whole = splitter.numbered(whole, 0, 0 if (is_divisible := whole.is_divisible) else None)
    n_blocks = min(math.ceil(whole.n_rows / rows_per_block), _MOST_BLOCKS)
    parts = spans(whole.n_rows, math.ceil(whole.n_rows / n_blocks))
    rows = MemoryRows([whole] if n_blocks == 1 else [whole.take(span) for span in parts], n_jobs)
    return TrainingRows(rows, whole.take(slice(0)), *count_classes(whole), is_divisible)
