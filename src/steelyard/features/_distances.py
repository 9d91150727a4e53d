"""Distances between columns: by correlation, by order of pairs, or by matching levels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from steelyard import progress
from steelyard.errors import InputError
from steelyard.features._coding import Codes, code_table, count_cells
from steelyard.features.sampling import checked_table, sample_table
from steelyard.kernels import kernel
from steelyard.tables import MISSING, Kind, Table

MAX_COLUMNS, MAX_COUNTED_PAIRS = 10_000, 2_000_000
_MOST_COUNTED_CELLS, _MOST_PRODUCTS, _MOST_ROWS = 1e8, 2e10, 100_000
_MOST_DENSE_CELLS = 40_000
_FEWEST_ROWS_TO_TRUST = 10


def feature_distances(
    X: Any, *, adjusted: bool = False, n_bins: int | str = "auto", random_state: Any = 0
) -> pd.DataFrame:
    """The distance from 0 to 1 between each two columns, over the rows in which both are known.

    Two numbers: `1 - |r|`. An order with an order or a number: Kendall-Kemeny. A name with
    anything: Hamming, under the best matching of levels, with numbers cut into `n_bins`.

    With `adjusted`, the last two are divided by what unrelated columns would give, and a reversed
    order counts as the same order. All three then put unrelated columns near 1.
    """
    typed = checked_table(X)
    n_columns, n_counted = len(typed.columns), int(counted_pairs(typed)[-1])
    if n_columns > MAX_COLUMNS or n_counted > MAX_COUNTED_PAIRS:
        raise InputError(
            f"Cannot compare {n_columns:,} columns with each other. The limit is {MAX_COLUMNS:,}, "
            "or 2,000 that are not numbers. Rank them first, and compare the best."
        )
    most = min(_MOST_ROWS, _MOST_PRODUCTS / n_columns**2)
    most = min(most, _MOST_COUNTED_CELLS / max(1, n_counted))
    table = sample_table(typed, most, random_state, "The distance between columns")
    distances = _measure(table, adjusted, n_bins)
    return pd.DataFrame(distances, table.names, table.names, copy=False)


def counted_pairs(table: Table) -> np.ndarray:
    """For the first 0, 1, 2... columns, the pairs that one product of matrices cannot measure."""
    n_all = np.arange(len(table.columns) + 1)
    n_numbers = np.cumsum([0, *(not column.kind.has_levels for column in table)])
    return (n_all * (n_all - 1) - n_numbers * (n_numbers - 1)) // 2


def _measure(table: Table, adjusted: bool, n_bins: int | str) -> np.ndarray:
    fewest = min(_FEWEST_ROWS_TO_TRUST, table.n_rows) if adjusted else 2
    names = np.flatnonzero([not column.kind.has_order for column in table])
    orders = np.flatnonzero([column.kind is Kind.ORDERED for column in table])
    numbers = np.flatnonzero([not column.kind.has_levels for column in table])
    distances = np.ones((len(table.columns),) * 2)
    if len(numbers):
        values = np.array([table.columns[position].values for position in numbers])
        distances[np.ix_(numbers, numbers)] = 1 - np.abs(_correlations(values, fewest))
    if len(orders):
        _fill_orders(distances, table, orders, numbers, adjusted, fewest)
    if len(names):
        _fill_names(distances, code_table(table, n_bins), names, adjusted, fewest)
    distances = np.minimum(distances, distances.T).round(12).clip(0, 1)
    np.fill_diagonal(distances, 0)
    return distances


def _correlations(values: np.ndarray, fewest: int) -> np.ndarray:
    """Pearson's r over the rows where both are known, or 0 where it cannot be had."""
    known = ~np.isnan(values)
    low, high = np.fmin.reduce(values, axis=1)[:, None], np.fmax.reduce(values, axis=1)[:, None]
    z = np.where(known, (values - low) / np.where(high > low, high - low, 1), 0.0)
    z = (z - z.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)) * known
    # Without gaps every pair shares all the rows, and one line of ones serves for all.
    mask = (known[:1] if known.all() else known).astype(np.float64)
    n, sums, squares = mask @ mask.T, z @ mask.T, np.square(z) @ mask.T
    spreads = squares - np.square(sums) / n.clip(1)
    spreads = np.where((spreads > 1e-12 * squares) & (n >= fewest), spreads, np.inf)
    return (z @ z.T - sums * sums.T / n.clip(1)) / np.sqrt(spreads * spreads.T)


def _fill_orders(
    distances: np.ndarray,
    table: Table,
    orders: np.ndarray,
    numbers: np.ndarray,
    adjusted: bool,
    fewest: int,
) -> None:
    for done, first in enumerate(np.concatenate([orders, numbers])):
        progress.advance("Comparing orders", done, len(orders) + len(numbers))
        values = table.columns[first].as_numbers()
        rising = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        for second in orders[:done]:
            levels = table.columns[second].values
            rows = rising[levels[rising] != MISSING]
            if len(rows) >= max(2, fewest):
                distances[first, second] = kendall_kemeny(values[rows], levels[rows], adjusted)


def _fill_names(
    distances: np.ndarray, codes: Codes, names: np.ndarray, adjusted: bool, fewest: int
) -> None:
    pending = np.ones(len(distances), bool)
    for done, first in enumerate(names):
        progress.advance("Matching levels", done, len(names))
        pending[first] = False
        known, others = codes.values[first] != MISSING, np.flatnonzero(pending)
        present, own = np.unique(codes.values[first, known], return_inverse=True)
        if not (len(present) and len(others)):
            continue
        rest = Codes(codes.values[others].compress(known, axis=1), codes.sizes[others])
        cells = count_cells(rest, own, len(present))
        levels, starts = cells.levels, np.searchsorted(cells.slots, cells.starts[:-1] + 1)
        stops = np.searchsorted(cells.slots, cells.starts[1:])
        for second, part in zip(others, map(slice, starts, stops), strict=True):
            if (counts := cells.counts[part]).sum() >= fewest:
                found = _hamming(levels[part], cells.classes[part], counts, adjusted)
                distances[first, second] = found


def _hamming(a: np.ndarray, b: np.ndarray, counts: np.ndarray, adjusted: bool) -> float:
    """From the filled cells of two columns' table of counts."""
    a_sizes, b_sizes, n = np.bincount(a, counts), np.bincount(b, counts), counts.sum()
    left, right, agreeing = _best_matching(a, b, counts, (len(a_sizes), len(b_sizes)))
    by_chance = 1 - a_sizes[left] @ b_sizes[right] / n**2 if adjusted else 1.0
    return (1 - agreeing / n) / by_chance if by_chance > 0 else 1.0


def _best_matching(
    a: np.ndarray, b: np.ndarray, counts: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, float]:
    if shape[0] * shape[1] <= _MOST_DENSE_CELLS:
        table = np.zeros(shape)
        table[a, b] = counts
        left, right = linear_sum_assignment(table, maximize=True)
        return left, right, table[left, right].sum()
    # The sparse solver must match every level, so each gets a spare partner that is worth nothing.
    table = sparse.csr_array((counts + 1, (a.astype(np.int32), b.astype(np.int32))), shape)
    padded = sparse.hstack([table, sparse.eye_array(shape[0])], format="csr")
    left, right = min_weight_full_bipartite_matching(padded, maximize=True)
    real = right < shape[1]
    return left[real], right[real], padded[left, right].sum() - len(left)


def kendall_kemeny(rising: np.ndarray, levels: np.ndarray, adjusted: bool) -> float:
    """For two or more rows without gaps, sorted by the first column; the second is coded from 0.

    Over all pairs, opposite signs differ by 2 and a tie in just one column by 1.
    """
    n_pairs = len(rising) * (len(rising) - 1) / 2
    ends = np.append(np.flatnonzero(np.diff(rising)) + 1, len(rising))
    n_agree, n_oppose = _count_pairs(ends, levels.astype(np.int64), int(levels.max()) + 1)
    first, second = (
        n_pairs - sizes @ (sizes - 1) / 2
        for sizes in (np.diff(ends, prepend=0), np.bincount(levels))
    )
    if not adjusted:
        return (first + second - 2 * n_agree) / (2 * n_pairs)
    by_chance = first + second - first * second / n_pairs
    return (first + second - 2 * max(n_agree, n_oppose)) / by_chance if by_chance else 1.0


@kernel
def _count_pairs(ends: np.ndarray, levels: np.ndarray, n_levels: int) -> tuple[int, int]:
    """Pairs that agree and that oppose. Runs of rows tied in the first column stop at `ends`."""
    tree = np.zeros(n_levels + 1, np.int64)  # a Fenwick tree of the levels in earlier runs
    n_agree, n_oppose, start = 0, 0, 0
    for end in ends:
        for row in range(start, end):
            n_agree += _count_below(tree, levels[row])
            n_oppose += start - _count_below(tree, levels[row] + 1)
        for row in range(start, end):
            place = levels[row] + 1
            while place <= n_levels:
                tree[place] += 1
                place += place & -place
        start = end
    return n_agree, n_oppose


@kernel
def _count_below(tree: np.ndarray, level: int) -> int:
    total = 0
    while level:
        total += tree[level]
        level &= level - 1
    return total
