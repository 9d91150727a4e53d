"""A training table as the learners get it: blocks of rows, and what is true of them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steelyard.errors import InputError
from steelyard.induction.blocks import Block, Fold, sample_block
from steelyard.induction.rows import MemoryRows, Rows
from steelyard.knowledge.remembering import Extremes
from steelyard.tables import Dataset, Field
from steelyard.threads import spans

ROWS_PER_BLOCK = 32_768
_MOST_BLOCKS = 16  # enough for the threads; a sample of many small blocks would be slow
_WEIGHT_STEP = 2.0**-16
_LARGEST_WEIGHT = 1e12


@dataclass(frozen=True, eq=False)
class TrainingRows:
    rows: Rows  # of `Block`
    fields: tuple[Field, ...]
    classes: np.ndarray
    target: str
    class_rows: np.ndarray  # rows of each class
    class_totals: np.ndarray  # weight of each class
    folds: tuple[Fold, ...]

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def sample(self, most_rows: int, seed: int = 0) -> "TrainingRows":
        """At most about `most_rows` rows. Large classes are thinned first; rare ones stay whole."""
        if self.n_rows <= most_rows:
            return self
        strides = sample_strides(self.class_rows, most_rows)
        rows = self.rows.map(sample_block, strides, seed + most_rows)
        return replace(self, rows=rows).recounted()

    def recounted(self) -> "TrainingRows":
        class_rows, class_totals = self.rows.sum(count_classes)
        return replace(self, class_rows=class_rows, class_totals=class_totals)

    def rows_with(self, fields: Sequence[Field]) -> Rows:
        """The rows, of which only these columns are needed. That saves reading the others."""
        return self.rows

    def extremes(self, fields: Sequence[Field]) -> list[Extremes]:
        return self.rows.sum(find_extremes, fields)


def find_extremes(block: Block, fields: Sequence[Field]) -> list[Extremes]:
    return [Extremes.of(block.table[field.name]) for field in fields]


def sample_strides(class_rows: np.ndarray, most_rows: int) -> np.ndarray:
    """For each class, one row in how many goes into a sample of about `most_rows`."""
    ascending = np.sort(class_rows)
    smaller = np.cumsum(ascending) - ascending
    most_of_a_class = np.max((most_rows - smaller) / np.arange(len(class_rows), 0, -1))
    return np.ceil(class_rows / most_of_a_class).astype(np.int64)


def count_classes(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the weight of each class."""
    n_classes = len(block.rows_before)
    return np.bincount(block.y, minlength=n_classes), np.bincount(block.y, block.weights, n_classes)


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
    dataset: Dataset,
    folds: tuple[Fold, ...] = (),
    listed: np.ndarray | None = None,
    keep_rows_whole: bool = False,
    n_jobs: int | None = 1,
    rows_per_block: int | None = None,
) -> TrainingRows:
    """Divide a dataset into blocks, which share its memory. See `Block` for `listed`."""
    weights = fix_weights(dataset.weights)
    divisible = not keep_rows_whole and np.array_equal(weights, np.rint(weights))
    class_rows, class_totals = np.zeros(dataset.n_classes, np.int64), np.zeros(dataset.n_classes)
    cases = None if dataset.units is None and keep_rows_whole else dataset.cases
    n_rows, blocks = len(weights), []
    n_blocks = min(math.ceil(n_rows / (rows_per_block or ROWS_PER_BLOCK)), _MOST_BLOCKS)
    for span in spans(n_rows, math.ceil(n_rows / n_blocks)):
        block = Block(
            dataset.table if n_blocks == 1 else dataset.table.take(span),
            dataset.y[span],
            weights[span],
            class_rows,
            class_totals.astype(np.int64) if divisible else None,
            None if listed is None else listed[:, :, span],
            None if cases is None else cases[span],
        )
        blocks.append(block)
        rows, totals = count_classes(block)
        class_rows, class_totals = class_rows + rows, class_totals + totals
    described = (dataset.table.fields, dataset.classes, dataset.target)
    return TrainingRows(MemoryRows(blocks, n_jobs), *described, class_rows, class_totals, folds)
