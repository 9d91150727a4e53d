"""Terms such as `pain is severe` or `40 <= age < 60`, refitted on each fold from sums alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steelyard.discretize import Discretizer
from steelyard.engine.coding import Codebook, encode_table, make_codebooks
from steelyard.engine.rows import Rows
from steelyard.engine.splitter import Fold, split
from steelyard.engine.training import TrainingRows, rows_meant
from steelyard.kernels import kernel
from steelyard.knowledge import Condition, Interval, Levels
from steelyard.stats import chi_square_by_row
from steelyard.tables import Dataset
from steelyard.threads import spans

NO_TERM = -1
_FEW_VALUES = 4
_CELLS_PER_ROUND = 2**23

# Column positions, best first, judged by a fold's training rows. Columns left out are not used.
Ranking = Callable[[Fold | None], np.ndarray]


class CodedBlock(NamedTuple):
    block: Dataset
    codes: np.ndarray  # (columns, rows)


@dataclass(frozen=True, eq=False)
class CodedRows:
    training: TrainingRows
    rows: Rows  # of `CodedBlock`
    codebooks: list[Codebook]


def code_rows(training: TrainingRows) -> CodedRows:
    codebooks = make_codebooks(training)
    return CodedRows(training, training.rows.map(_code_block, codebooks), codebooks)


def _code_block(block: Dataset, codebooks: Sequence[Codebook]) -> CodedBlock:
    # Only the codes are kept, so that a table that is read in parts is never whole in memory.
    return CodedBlock(block.outline, encode_table(block.table, codebooks))


class TermIndex(NamedTuple):
    """Code `c` of column `columns[i]` satisfies term `lookup[offsets[i] + c]`."""

    columns: np.ndarray
    offsets: np.ndarray
    lookup: np.ndarray
    starts: np.ndarray  # the first term of each ranked column, then the number of terms


@dataclass(frozen=True, eq=False)
class Terms:
    """The frequent terms, numbered column by column, from the best-ranked column down."""

    index: TermIndex
    counts: np.ndarray  # (terms, classes)
    class_totals: np.ndarray
    least_support: float

    @property
    def ranks(self) -> np.ndarray:
        """The place of each term's column in the ranking, from 0."""
        return np.repeat(np.arange(len(self.index.starts) - 1), np.diff(self.index.starts))

    @property
    def columns(self) -> np.ndarray:
        """The position of each term's column in the table."""
        return self.index.columns[self.ranks]

    def condition(self, term: int, codebooks: Sequence[Codebook]) -> Condition:
        columns, offsets, lookup, starts = self.index
        rank = int(np.searchsorted(starts, term, side="right")) - 1
        book = codebooks[columns[rank]]
        held = np.flatnonzero(lookup[offsets[rank] + 1 : offsets[rank + 1]] == term)
        if not book.field.kind.has_order:
            return Levels(book.field, tuple(book.field.levels[int(v)] for v in book.values[held]))
        low = float(book.cuts[held[0] - 1]) if held[0] else None
        high = float(book.cuts[held[-1]]) if held[-1] < len(book.cuts) else None
        return Interval(book.field, low, high)


class _Binned(NamedTuple):
    bins: np.ndarray  # of each code, or NO_TERM
    counts: np.ndarray  # (bins, classes)


def make_terms(
    coded: CodedRows,
    fold: Fold | None,
    discretizer: Discretizer,
    grouper: Discretizer,
    min_support: float,
    ranking: Ranking | None = None,
) -> Terms:
    """Discretise and rank on a fold's training rows."""
    binned = []
    for book, histogram in zip(coded.codebooks, _histograms(coded, fold), strict=True):
        class_totals = histogram.sum(axis=0)
        least = rows_meant(min_support, class_totals)
        method = discretizer if book.field.kind.has_order else grouper
        binned.append(_keep_frequent(_bin_codes(book, histogram, method), least))
    columns = ranking(fold) if ranking else _rank_by_chi_square(binned, class_totals)
    ranked = [binned[column] for column in columns]
    starts = np.cumsum([0, *(len(counts) for _, counts in ranked)])
    offsets = np.cumsum([0, *(len(bins) for bins, _ in ranked)])
    lookup = np.concatenate([bins for bins, _ in ranked])
    lookup = np.where(lookup == NO_TERM, NO_TERM, lookup + starts[:-1].repeat(np.diff(offsets)))
    index = TermIndex(np.array(columns, np.int64), offsets, lookup.astype(np.int32), starts)
    return Terms(index, np.vstack([counts for _, counts in ranked]), class_totals, least)


def _histograms(coded: CodedRows, fold: Fold | None) -> Iterator[np.ndarray]:
    """Each column's weight of each class at each code."""
    sizes = np.array([book.n_codes for book in coded.codebooks])
    step = max(1, _CELLS_PER_ROUND // (sizes.max() * len(coded.training.classes)))
    for columns in spans(len(sizes), step):
        offsets = np.cumsum([0, *sizes[columns]])
        yield from np.split(coded.rows.sum(_count_codes, fold, columns, offsets), offsets[1:-1])


def _count_codes(
    coded: CodedBlock, fold: Fold | None, columns: slice, offsets: np.ndarray
) -> np.ndarray:
    block = coded.block
    counts = np.zeros((offsets[-1], block.n_classes))
    _add_codes(coded.codes[columns], offsets, block.y, split(block, fold)[0], counts)
    return counts


@kernel
def _add_codes(
    codes: np.ndarray, offsets: np.ndarray, y: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    for column in range(len(codes)):
        for row in range(len(y)):
            counts[offsets[column] + codes[column, row], y[row]] += weights[row]


def _bin_codes(book: Codebook, histogram: np.ndarray, discretizer: Discretizer) -> _Binned:
    known = slice(1, 1 + len(book.values))
    bins, counts = np.full(len(histogram), NO_TERM), histogram[known]
    if book.field.kind.has_order:
        present = np.flatnonzero(counts.any(axis=1))
        cuts = discretizer.find_cuts(counts[present])
        if not len(cuts) and len(present) <= _FEW_VALUES:
            cuts = np.arange(1, len(present))  # a flag or a code may matter only in combination
        if not len(cuts):
            return _Binned(bins, counts[:0])
        # Codes that only held-out rows have are shared between the two sides of a cut.
        firsts = (present[cuts - 1] + present[cuts] + 1) // 2
        bins[known] = np.searchsorted(firsts, np.arange(len(counts)), side="right")
    else:
        bins[known] = discretizer.find_groups(counts)
    pooled = np.zeros((bins.max() + 1, counts.shape[1]))
    np.add.at(pooled, bins[known], counts)
    return _Binned(bins, pooled)


def _keep_frequent(binned: _Binned, least_support: float) -> _Binned:
    frequent = binned.counts.sum(axis=1) >= least_support
    if frequent.all():
        return binned
    numbers = np.append(np.where(frequent, np.cumsum(frequent) - 1, NO_TERM), NO_TERM)
    return _Binned(numbers[binned.bins], binned.counts[frequent])


def _rank_by_chi_square(binned: list[_Binned], class_totals: np.ndarray) -> np.ndarray:
    """By the significance of each column's terms, so that many levels give no advantage."""
    sizes = np.array([len(counts) for _, counts in binned])
    by_term = chi_square_by_row(np.vstack([counts for _, counts in binned]), class_totals)
    statistics = np.bincount(np.arange(len(sizes)).repeat(sizes), by_term, len(sizes))
    degrees = np.maximum(sizes - 1, 1) * (len(class_totals) - 1)
    # The signed root of the tail's exponent orders as the p-value does, and cannot underflow.
    ratios = np.maximum(statistics / degrees, 1e-300)
    scores = np.sign(ratios - 1) * np.sqrt(np.abs(degrees * (ratios - 1 - np.log(ratios))))
    return np.argsort(np.where(sizes, -scores.round(9), np.inf), kind="stable")
