"""The sums that the search asks of a block.

A block caches the degrees and residuals of the last base that it was asked about. Every request
names that base in full, so a block that is lost and rebuilt gives the same answers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steelyard.induction.additive import row_kernels
from steelyard.induction.additive.layout import CELL, Cells, Layout
from steelyard.induction.additive.terms import FULL_DEGREE
from steelyard.induction.blocks import Block, Fold
from steelyard.induction.coding import encode_table
from steelyard.knowledge import Condition
from steelyard.knowledge.rules import conjunction_degree
from steelyard.tables import Table

Conjunction = tuple[Condition, ...]
Shares = Mapping[Condition, float]  # the degree to which each condition holds on an unknown value


class Base(NamedTuple):
    """`logits` has a row for the base rule, each given rule and each found rule, in that order."""

    found: np.ndarray  # candidates
    logits: np.ndarray  # (rules, 1) for two classes, else (rules, classes)


class Design:
    """Rows with the degree to which each rule applies."""

    def __init__(self, given: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.degrees, self.y, self.weights = given, y, weights
        self.lanes = np.empty((0, 0))
        self.loss = 0.0
        self._scored: bytes | None = None

    def score(self, base: Base) -> None:
        if (key := base.found.tobytes() + base.logits.tobytes()) == self._scored:
            return
        self._update_degrees(base.found)
        if self._scored is None:
            self.lanes = np.zeros((len(self.y), row_kernels.count_lanes(base.logits.shape[1])))
        self.loss = row_kernels.fill_lanes(
            self.degrees, base.logits, self.y, self.weights, self.lanes
        )
        self._scored = key

    def _update_degrees(self, found: np.ndarray) -> None:
        """With no codes there is no search, and all rules are given."""


class CodedDesign(Design):
    def __init__(self, block: "CodedBlock", weights: np.ndarray) -> None:
        (rows,) = weights.nonzero()
        super().__init__(block.given.take(rows, axis=1), block.rows.y[rows], weights[rows])
        self.codes, self.cells = block.codes.take(rows, axis=1), block.cells
        self._n_given = len(block.given)
        self._found = b""

    def find_degrees(self, candidates: np.ndarray) -> np.ndarray:
        return row_kernels.find_degrees(candidates, self.codes, self.cells)

    def _update_degrees(self, found: np.ndarray) -> None:
        key, n_kept = found.tobytes(), len(self.degrees) - self._n_given
        if key != self._found:
            n_kept = n_kept if key.startswith(self._found) else 0
            kept = self.degrees[: self._n_given + n_kept]
            self.degrees = np.concatenate([kept, self.find_degrees(found[n_kept:])])
            self._found = key


@dataclass(frozen=True, eq=False)
class CodedBlock:
    rows: Block
    codes: np.ndarray
    given: np.ndarray
    cells: Cells


class FoldBlock:
    """A block's training rows and test rows in one fold."""

    def __init__(self, block: CodedBlock, fold: Fold | None) -> None:
        self.train, self.test = (CodedDesign(block, weights) for weights in block.rows.split(fold))
        self.starts, self.listed = row_kernels.list_cells(self.train.codes, block.cells)


class FinalBlock:
    """All of a block's rows, under rules that are settled."""

    def __init__(self, block: Block, rules: Sequence[Conjunction], shares: Shares) -> None:
        self._rows = given_degrees(block.table, rules, shares), block.y, block.weights

    @property
    def train(self) -> Design:
        """Made afresh: no base is asked about twice, and lanes would be most of the memory."""
        return Design(*self._rows)


def code_block(
    block: Block, layout: Layout, given: Sequence[Conjunction], shares: Shares
) -> CodedBlock:
    codes = encode_table(block.table, layout.codebooks)
    return CodedBlock(block, codes, given_degrees(block.table, given, shares), layout.cells)


def given_degrees(table: Table, rules: Sequence[Conjunction], shares: Shares) -> np.ndarray:
    """Degrees of the base rule, then of `rules`."""
    degrees = np.full((len(rules) + 1, table.n_rows), FULL_DEGREE, np.uint8)
    for row, rule in zip(degrees[1:], rules, strict=True):
        degree = conjunction_degree(rule, table, [shares[c] for c in rule])
        row[:] = (
            degree.view(np.uint8) * FULL_DEGREE
            if degree.dtype == bool
            else degree * FULL_DEGREE + 0.5
        )
    return degrees


def measure_fit(
    block: FoldBlock | FinalBlock, base: Base, with_curvature: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log loss, the rules' moments, and their products with each other if wanted."""
    rows, n_logits = block.train, base.logits.shape[1]
    rows.score(base)
    moments = row_kernels.sum_moments(rows.degrees, rows.lanes, n_logits)
    wanted = rows.degrees if with_curvature else rows.degrees[:0]
    return (
        rows.loss,
        moments,
        row_kernels.sum_products(wanted, rows.degrees, rows.lanes, n_logits, True),
    )


def measure_test_loss(block: FoldBlock, base: Base) -> float:
    block.test.score(base)
    return block.test.loss


def sum_test_weight(block: FoldBlock) -> float:
    return float(block.test.weights.sum())


class CandidateSums(NamedTuple):
    moments: np.ndarray  # see `row_kernels.sum_moments`
    products: np.ndarray  # (logits, candidates, rules)
    mutual: np.ndarray  # (logits, candidates, candidates), lower triangles, or empty


def measure_candidates(
    block: FoldBlock, base: Base, candidates: np.ndarray, mutual: bool
) -> CandidateSums:
    rows, n_logits = block.train, base.logits.shape[1]
    rows.score(base)
    degrees = rows.find_degrees(candidates)
    paired = degrees if mutual else degrees[:0]
    return CandidateSums(
        row_kernels.sum_moments(degrees, rows.lanes, n_logits),
        row_kernels.sum_products(degrees, rows.degrees, rows.lanes, n_logits, False),
        row_kernels.sum_products(paired, degrees, rows.lanes, n_logits, True),
    )


def sum_by_cell(block: FoldBlock, base: Base, parents: np.ndarray) -> np.ndarray:
    """For each parent, a histogram over all columns' cells of the rows that satisfy it."""
    rows = block.train
    rows.score(base)
    n_cells = len(rows.cells.cell_places) + 1
    degrees = rows.find_degrees(parents)
    return row_kernels.add_histograms(degrees, block.starts, block.listed, rows.lanes, n_cells)


def sum_by_code(
    block: FoldBlock, base: Base, parents: np.ndarray, columns: list[int]
) -> list[np.ndarray]:
    """For each parent, a histogram over one column's codes of the rows that satisfy it."""
    rows = block.train
    rows.score(base)
    starts, first_code = np.arange(len(rows.y) + 1), rows.cells.first_code
    return [
        row_kernels.add_histograms(
            degree[None],
            starts,
            rows.codes[j].astype(CELL),
            rows.lanes,
            first_code[j + 1] - first_code[j],
        )[0]
        for degree, j in zip(rows.find_degrees(parents), columns, strict=True)
    ]


def count_coverage(block: FinalBlock, n_classes: int) -> np.ndarray:
    """The weight of each class that each rule covers, times `FULL_DEGREE`."""
    rows = block.train
    return row_kernels.sum_by_class(rows.degrees, rows.y, rows.weights, n_classes)
