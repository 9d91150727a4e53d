"""Pure interactions, such as XOR, which a beam cannot see: all pairs of splits are counted."""

import math
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from steelyard.engine.bitsets import class_planes, pack, popcount
from steelyard.engine.coding import Codebook
from steelyard.engine.families import Family
from steelyard.kernels import kernel
from steelyard.rules._layout import CellLayout
from steelyard.rules._sums import FoldBlock
from steelyard.rules._terms import (
    COLUMN,
    FULL_DEGREE,
    HOLE,
    NO_HOLE,
    TERM,
    TOP,
    is_cut,
    make_candidate,
    opposite,
)

_MOST_KEPT = 4
_MOST_COUNTS = 4_000_000  # pairs times classes
_MOST_WORD_PAIRS = 2e8
_QUARTILES = np.array([0.5, 0.25, 0.75])
_MOST_LEVELS = 4


def list_splits(layout: CellLayout, n_rows: int, n_classes: int) -> np.ndarray:
    """Each split's term and its opposite, shape (splits, 2, 4). Of too many, medians come first."""
    books = layout.codebooks
    most = int(math.sqrt(min(_MOST_COUNTS, _MOST_WORD_PAIRS * 128 / n_rows) / n_classes))
    by_column = ([[column, *term] for term in _split_column(b)] for column, b in enumerate(books))
    by_rank = zip_longest(*islice(filter(None, by_column), most))
    terms = islice(filter(None, chain.from_iterable(by_rank)), most)
    splits = [(term, opposite(term, books[term[COLUMN]])) for term in terms]
    return np.array(splits, TERM).reshape(-1, 2, 4)


def _split_column(book: Codebook) -> list[tuple[int, int, int]]:
    if len(book.values) <= 2:
        return [(2, TOP, NO_HOLE)] * (len(book.values) - 1)
    if is_cut(book):
        reached = book.weights.cumsum()
        nearest = np.abs(reached[:-1] - _QUARTILES[:, None] * reached[-1]).argmin(axis=1) + 2
        return [(code, TOP, NO_HOLE) for code in dict.fromkeys(nearest.tolist())]
    commonest = (-book.weights).argsort(kind="stable")[:_MOST_LEVELS] + 1
    return [(code, code, NO_HOLE) for code in commonest.tolist()]


class PairCounts(NamedTuple):
    counts: np.ndarray  # (classes, splits, splits), lower triangles: the weight within both
    totals: np.ndarray


def count_pairs(block: FoldBlock, splits: np.ndarray, family: Family) -> PairCounts:
    rows = block.train
    sets = pack(rows.find_degrees(splits[:, :1].copy()) == FULL_DEGREE)
    y, n_classes = family.sides(rows.observed)
    counts = _count_pairs(sets, *class_planes(y, rows.weights), n_classes)
    return PairCounts(counts, np.bincount(y, rows.weights, n_classes).astype(np.float64))


def find_interactions(
    pairs: PairCounts, splits: np.ndarray, usable: np.ndarray, max_length: int
) -> np.ndarray:
    """Conjunctions of `usable` columns that interact more than the best of so many by chance.

    Two columns with an order give one conjunction, whose cuts can move. Levels give a few.
    """
    found: list[np.ndarray] = []
    columns = splits[:, 0, COLUMN].copy()
    statistics = _test_pairs(*pairs, columns)
    statistics[~usable[columns]] = statistics[:, ~usable[columns]] = 0
    threshold = 4 * math.log(len(splits) + 1) + len(pairs.totals) - 2
    while max_length > 1 and len(found) < _MOST_KEPT and statistics.max(initial=0) > threshold:
        best = divmod(statistics.argmax(), len(splits))
        one, other = (columns == columns[split] for split in best)
        alike = np.argwhere(np.tril(np.outer(one, other) | np.outer(other, one)))
        n_levels = max(np.sum(splits[part, 1, HOLE] != NO_HOLE) for part in (one, other))
        strongest = np.argsort(-statistics[*alike.T], kind="stable")[: max(2 * n_levels, 1)]
        for first, second in alike[strongest]:
            corner = _best_corner(pairs, first, second) if statistics[first, second] > 1 else 0
            found.append(make_candidate(splits[[first, second], divmod(corner, 2)], max_length))
        statistics[*alike.T] = 0
    return np.array(found, TERM).reshape(-1, max_length, 4)


@kernel
def _count_pairs(
    sets: np.ndarray, planes: np.ndarray, classes: np.ndarray, worths: np.ndarray, n_classes: int
) -> np.ndarray:
    counts = np.zeros((n_classes, len(sets), len(sets)))
    within = np.empty(sets.shape[1], np.uint64)
    for plane in range(len(planes)):
        for first in range(len(sets)):
            for word in range(len(within)):
                within[word] = sets[first, word] & planes[plane, word]
            for second in range(first + 1):
                shared = 0
                for word in range(len(within)):
                    shared += popcount(within[word] & sets[second, word])
                counts[classes[plane], first, second] += shared * worths[plane]
    return counts


@kernel
def _test_pairs(counts: np.ndarray, totals: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Woolf's statistic for unequal odds ratios among the classes."""
    n_splits = len(columns)
    statistics, margins = np.zeros((n_splits, n_splits)), np.empty((len(totals), n_splits))
    for first in range(n_splits):
        for k in range(len(totals)):
            margins[k, first] = counts[k, first, first]
        for second in range(first):
            if columns[first] == columns[second]:
                continue
            precision, mean, squares = 0.0, 0.0, 0.0
            for k in range(len(totals)):
                a = counts[k, first, second]
                b, c = margins[k, first] - a, margins[k, second] - a
                a, b, c, d = a + 0.5, b + 0.5, c + 0.5, totals[k] - a - b - c + 0.5
                ratio, own = math.log(a * d / (b * c)), 1 / (1 / a + 1 / b + 1 / c + 1 / d)
                precision += own
                mean += own * ratio
                squares += own * ratio**2
            statistics[first, second] = squares - mean * mean / precision
    return statistics


def _best_corner(pairs: PairCounts, first: int, second: int) -> int:
    """Of the four cells that two splits make, the one whose classes differ most from the whole."""
    counts, totals = pairs
    a = counts[:, first, second]
    b, c = counts[:, first, first] - a, counts[:, second, second] - a
    cells = np.column_stack([a, b, c, totals - a - b - c]) + 0.5
    expected = cells.sum(axis=0) * (totals[:, None] + 0.5) / totals.sum()
    return int(np.argmax(np.sum((cells - expected) ** 2 / expected, axis=0)))
