"""Rows that are copies of each other more often than chance explains.

In a table of a few categories many cases look alike, and each is evidence. But such likeness
fades as rows get more unusual, and copying does not. So a table holds copies if, in some class,
they are common even among the more unusual half of the rows. The test is Steelyard's own.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from steelyard.tables.columns import Column, Table

ROWS_SCREENED = 20_000
_MOST_EXPECTED = 0.01  # copies of a row, were the columns independent; real ones are not
_FEWEST_COPIED, _LEAST_SHARE_COPIED = 3, 0.1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def screened_rows(positions: np.ndarray, n_in_all: int) -> np.ndarray:
    """Which rows are in the sample. It must be able to hold neighbours, as copies often are."""
    if n_in_all <= ROWS_SCREENED:
        return np.arange(len(positions))
    hashes = pd.util.hash_array(positions, categorize=False)
    return np.flatnonzero(hashes < np.uint64(2**64 * ROWS_SCREENED // n_in_all))


def row_keys(table: Table) -> np.ndarray:
    """A hash of each row's values."""
    keys = np.zeros(table.n_rows, np.uint64)
    for column in table:
        keys ^= _bits(column)
        keys *= _MULTIPLIER
        keys ^= keys >> np.uint64(32)
    return keys


def _bits(column: Column) -> np.ndarray:
    return np.where(column.is_missing, np.inf, column.values + 0.0).view(np.uint64)  # NaNs differ


@dataclass(frozen=True, eq=False)
class Frequencies:
    """For each column, the values that recur within a class, and how common each is there."""

    values: list[pd.Index]
    log_shares: list[np.ndarray]  # and last, that of any other value

    @classmethod
    def of(cls, distinct: Table, y: np.ndarray) -> "Frequencies":
        values, log_shares, class_rows = [], [], np.bincount(y)
        for column in distinct:
            found, first, n = np.unique(_within(column, y), return_index=True, return_counts=True)
            values.append(pd.Index(found[n > 1]))
            log_shares.append(np.log(np.append((n / class_rows[y[first]])[n > 1], 1 / len(y))))
        return cls(values, log_shares)

    def log_chances(self, table: Table, y: np.ndarray) -> np.ndarray:
        """Of each row within its class, were the columns independent."""
        columns = zip(table, self.values, self.log_shares, strict=True)
        logs = (shares[values.get_indexer(_within(c, y))] for c, values, shares in columns)
        return sum(logs, np.zeros(len(y)))


def _within(column: Column, y: np.ndarray) -> np.ndarray:
    return _bits(column) + y.astype(np.uint64) * _MULTIPLIER


def screen(sample: Table, y: np.ndarray, outcomes: np.ndarray, n_in_all: int) -> Frequencies | None:
    """The frequencies by which to judge all the rows, if the sample gives cause to."""
    keys = row_keys(sample)
    is_first = ~pd.Index(keys).duplicated()
    if len(keys) - is_first.sum() < _FEWEST_COPIED:
        return None
    frequencies = Frequencies.of(sample.take(is_first), y[is_first])
    found = find_copies(keys, frequencies.log_chances(sample, y), y, outcomes, n_in_all)
    return None if found is None else frequencies


def find_copies(
    keys: np.ndarray, log_chances: np.ndarray, y: np.ndarray, outcomes: np.ndarray, n_in_all: int
) -> np.ndarray | None:
    """A code for each row that its copies share, or None. Rows may be a sample of `n_in_all`.

    `y` holds the strata, and `outcomes` a code for each distinct outcome.
    """
    patterns = pd.factorize(keys)[0]
    codes = pd.factorize(patterns * (outcomes.max() + 1) + outcomes)[0]
    n_alike, n_copies = np.bincount(patterns)[patterns], np.bincount(codes)[codes]
    shares = np.bincount(outcomes) / len(y)
    is_unlikely = n_in_all * shares[outcomes] * np.exp(log_chances) < _MOST_EXPECTED
    if not (shared := is_unlikely & (n_alike > 1)).any():
        return None
    # Cases that only look alike, as in a designed experiment, differ in their outcomes.
    if np.mean((n_copies[shared] - 1) / (n_alike[shared] - 1)) < (1 + shares @ shares) / 2:
        return None
    distinct = pd.DataFrame({"y": y, "chance": log_chances, "copied": shared & (n_copies > 1)})
    distinct = distinct[~pd.Index(codes).duplicated()]
    unusual = distinct[distinct.chance <= distinct.groupby("y").chance.transform("median")]
    copied = unusual.groupby("y").copied.agg(["sum", "mean"])
    # A sample holds a row's copy only as often as it holds any row.
    is_common = copied["mean"] * n_in_all / len(y) >= _LEAST_SHARE_COPIED
    if copied["sum"][is_common].sum() < _FEWEST_COPIED:
        return None
    is_copy = is_unlikely | np.isin(y, copied.index[is_common])
    return pd.factorize(np.where(is_copy, codes, -1 - np.arange(len(y))))[0]
