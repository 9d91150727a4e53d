"""The sums that the search asks of a block.

A block caches the degrees and residuals of the last model that it was asked about. Every request
names that model in full, so a block that is lost and rebuilt gives the same answers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steelyard.engine.coding import encode_table
from steelyard.engine.families import Family
from steelyard.engine.splitter import Fold, split
from steelyard.knowledge import Condition
from steelyard.knowledge.rules import conjunction_degree
from steelyard.knowledge.tallies import Tally
from steelyard.rules import _row_kernels, _tuning
from steelyard.rules._layout import CELL, CellIndex, CellLayout
from steelyard.rules._terms import FULL_DEGREE
from steelyard.tables import Dataset, Table
from steelyard.tables.outcomes import Observed

Conjunction = tuple[Condition, ...]
Shares = Mapping[Condition, float]  # the degree to which each condition holds on an unknown value


class Model(NamedTuple):
    """`coefficients` has a row for the base rule, then each given rule, then each found rule."""

    family: Family
    found: np.ndarray  # candidates
    coefficients: np.ndarray  # (rules, scores)

    @property
    def weights(self) -> np.ndarray:
        """Those of the found rules."""
        return self.coefficients[len(self.coefficients) - len(self.found) :]

    def with_rules(self, found: np.ndarray, weights: np.ndarray) -> "Model":
        fixed = self.coefficients[: len(self.coefficients) - len(self.found)]
        return Model(self.family, found, np.concatenate([fixed, weights]))


class DesignMatrix:
    """Rows with the degree to which each rule applies."""

    def __init__(self, given: np.ndarray, observed: Observed, weights: np.ndarray) -> None:
        self.degrees, self.observed, self.weights = given, observed, weights
        self.statistics = self.expected = np.empty((0, 0))
        self.loss = 0.0
        self._scored: tuple[bytes, Family] | None = None

    def score(self, model: Model) -> None:
        key = model.found.tobytes() + model.coefficients.tobytes(), model.family
        if key == self._scored:
            return
        self._fill_scores(model)
        self.loss = model.family.fill_statistics(
            self.statistics, self.observed, self.weights, self.expected
        )
        self._scored = key

    def imitate(self, reference: Model) -> None:
        """From now on, the outcomes are those that `reference` expects."""
        self.expected = reference.family.expected(self.scores_of(reference), self.observed)
        self.weights = self.weights * _tuning.REFERENCE_WEIGHT

    def scores_of(self, model: Model) -> np.ndarray:
        """Shape (rows, scores), until the next request."""
        self._fill_scores(model)
        self._scored = None
        return self.statistics[:, 1::2][:, : model.family.n_scores]

    def _fill_scores(self, model: Model) -> None:
        self._update_degrees(model.found)
        if not self.statistics.size:
            width = _row_kernels.count_statistics(model.family.n_scores)
            self.statistics = np.zeros((len(self.weights), width))
        _row_kernels.fill_scores(self.degrees, model.coefficients, self.statistics)

    def _update_degrees(self, found: np.ndarray) -> None:
        """With no codes there is no search, and all rules are given."""


class CodedDesign(DesignMatrix):
    def __init__(self, block: "SearchBlock", weights: np.ndarray) -> None:
        (rows,) = weights.nonzero()
        super().__init__(
            block.given.take(rows, axis=1), block.rows.observed.take(rows), weights[rows]
        )
        self.codes, self.cells = block.codes.take(rows, axis=1), block.cells
        self._n_given = len(block.given)
        self._found = b""

    def find_degrees(self, candidates: np.ndarray) -> np.ndarray:
        return _row_kernels.find_degrees(candidates, self.codes, self.cells)

    def _update_degrees(self, found: np.ndarray) -> None:
        key, n_kept = found.tobytes(), len(self.degrees) - self._n_given
        if key != self._found:
            n_kept = n_kept if key.startswith(self._found) else 0
            kept = self.degrees[: self._n_given + n_kept]
            self.degrees = np.concatenate([kept, self.find_degrees(found[n_kept:])])
            self._found = key


@dataclass(frozen=True, eq=False)
class SearchBlock:
    rows: Dataset
    codes: np.ndarray
    given: np.ndarray
    cells: CellIndex


class FoldBlock:
    """A block's training rows and test rows in one fold."""

    def __init__(
        self, block: SearchBlock, fold: Fold | None, reference: Model | None = None
    ) -> None:
        self.train, self.test = (CodedDesign(block, weights) for weights in split(block.rows, fold))
        self.starts, self.listed = _row_kernels.list_cells(self.train.codes, block.cells)
        if reference is not None:
            self.train.imitate(reference)


class FinalBlock:
    """All of a block's rows, under rules that are settled."""

    def __init__(
        self, block: Dataset, rules: Sequence[Conjunction], shares: Shares, tallies: Sequence[Tally]
    ) -> None:
        self._rows = given_degrees(block.table, rules, shares), block.observed, block.weights
        cells = [(tally.cells_of(block.table[tally.column]), tally.n_cells) for tally in tallies]
        cells += [((conjunction_degree(r, block.table) > 0).view(np.uint8), 2) for r in rules]
        cells.append((np.zeros(block.n_rows, np.uint8), 1))
        if block.amounts is None:
            summed = block.y, block.weights, block.n_classes
            self.counts = [_row_kernels.count_by_class(own, n, *summed) for own, n in cells]
        else:
            terms = 1.0, block.amounts, block.observed.exposure_or_ones
            weighted = np.column_stack([block.weights * term for term in terms])
            self.counts = [_row_kernels.add_by_cell(*own, weighted) for own in cells]

    @property
    def train(self) -> DesignMatrix:
        """Made afresh: no model is asked about twice, and statistics take most of the memory."""
        return DesignMatrix(*self._rows)


def code_block(
    block: Dataset, layout: CellLayout, given: Sequence[Conjunction], shares: Shares
) -> SearchBlock:
    codes = encode_table(block.table, layout.codebooks)
    return SearchBlock(block, codes, given_degrees(block.table, given, shares), layout.cells)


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
    block: FoldBlock | FinalBlock, model: Model, with_curvature: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss, the rules' moments, and their products with each other if wanted."""
    return _measure_rows(block.train, model, with_curvature)


def measure_test_fit(block: FoldBlock, model: Model) -> tuple[float, np.ndarray, np.ndarray]:
    return _measure_rows(block.test, model, True)


def _measure_rows(
    rows: DesignMatrix, model: Model, with_curvature: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    n_scores = model.family.n_scores
    rows.score(model)
    moments = _row_kernels.sum_moments(rows.degrees, rows.statistics, n_scores)
    wanted = rows.degrees if with_curvature else rows.degrees[:0]
    products = _row_kernels.sum_products(wanted, rows.degrees, rows.statistics, n_scores, True)
    return rows.loss, moments, products


def measure_test_loss(block: FoldBlock, model: Model) -> float:
    block.test.score(model)
    return block.test.loss


def sum_test_weight(block: FoldBlock) -> float:
    return float(block.test.weights.sum())


class CandidateSums(NamedTuple):
    moments: np.ndarray  # see `_row_kernels.sum_moments`
    products: np.ndarray  # (scores, candidates, rules)
    mutual: np.ndarray  # (scores, candidates, candidates), lower triangles, or empty


def measure_candidates(
    block: FoldBlock, model: Model, candidates: np.ndarray, mutual: bool
) -> CandidateSums:
    rows, n_scores = block.train, model.coefficients.shape[1]
    rows.score(model)
    degrees = rows.find_degrees(candidates)
    paired = degrees if mutual else degrees[:0]
    return CandidateSums(
        _row_kernels.sum_moments(degrees, rows.statistics, n_scores),
        _row_kernels.sum_products(degrees, rows.degrees, rows.statistics, n_scores, False),
        _row_kernels.sum_products(paired, degrees, rows.statistics, n_scores, True),
    )


def sum_by_cell(block: FoldBlock, model: Model, parents: np.ndarray) -> np.ndarray:
    """For each parent, a histogram over all columns' cells of the rows that satisfy it."""
    rows = block.train
    rows.score(model)
    n_cells = len(rows.cells.cell_places) + 1
    degrees = rows.find_degrees(parents)
    return _row_kernels.add_histograms(
        degrees, block.starts, block.listed, rows.statistics, n_cells
    )


def sum_by_code(
    block: FoldBlock, model: Model, parents: np.ndarray, columns: list[int]
) -> list[np.ndarray]:
    """For each parent, a histogram over one column's codes of the rows that satisfy it."""
    rows = block.train
    rows.score(model)
    starts, first_code = np.arange(len(rows.weights) + 1), rows.cells.first_code
    histograms = []
    for degree, j in zip(rows.find_degrees(parents), columns, strict=True):
        codes, n_codes = rows.codes[j].astype(CELL), first_code[j + 1] - first_code[j]
        own = _row_kernels.add_histograms(degree[None], starts, codes, rows.statistics, n_codes)
        histograms.append(own[0])
    return histograms


def count_cases(block: FinalBlock) -> list[np.ndarray]:
    """In each cell of each tally, then outside and inside each rule, then in all."""
    return block.counts


def sum_statistics(block: FoldBlock, model: Model) -> np.ndarray:
    block.train.score(model)
    return np.add.reduce(block.train.statistics)


def sum_for_shape(block: FoldBlock | FinalBlock, model: Model) -> Any:
    rows = block.train
    return model.family.shape_sums(rows.scores_of(model)[:, 0], rows.observed, rows.weights)


def find_top_score(block: FinalBlock, model: Model) -> float:
    return float(block.train.scores_of(model).max(initial=-np.inf))
