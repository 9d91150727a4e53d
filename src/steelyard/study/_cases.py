"""How many independent cases some rows are, from sums that add over blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import notify
from steelyard.tables.copies import ROWS_SCREENED
from steelyard.tables.dataset import Dataset
from steelyard.tables.kinds import factorize
from steelyard.tables.training import find_copies

_HASHES_KEPT = 4_096

Sums = dict[str, Any]


@dataclass(frozen=True)
class _Distinct:
    """Counts hashes in constant memory, by the smallest of them. A few thousand count exactly."""

    smallest: np.ndarray

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return _Distinct(np.union1d(self.smallest, other.smallest)[:_HASHES_KEPT])

    @property
    def count(self) -> float:
        size = len(self.smallest)
        return size if size < _HASHES_KEPT else (size - 1) * 2.0**62 / float(self.smallest[-1])


def sum_cases(weights: np.ndarray, units: np.ndarray | None) -> Sums:
    sums = {"rows": len(weights), "weight": weights.sum(), "squares": np.square(weights).sum()}
    if units is None:
        return sums | {"ungrouped": len(weights)}
    return sums | {"units": _Distinct(np.unique(units)[:_HASHES_KEPT])}


def count_units(sums: Sums) -> float:
    """Many visits of one patient are still one person."""
    return sums.get("ungrouped", 0) + (sums["units"].count if "units" in sums else 0)


def hash_copies(tested: Dataset, positions: np.ndarray) -> np.ndarray | None:
    """A row and its copies are one group. A large table is spared the search."""
    if positions[-1] >= ROWS_SCREENED or not tested.n_rows:
        return None
    if (found := find_copies(tested, tested)) is None:
        return None
    firsts, codes = positions.copy(), np.unique(found, return_index=True)[1]
    firsts[tested.positions] = positions[tested.positions[codes[found]]]
    notify("copies", rows=len(found) - len(codes))
    return hash_groups(pd.Series(firsts), positions)


def hash_groups(groups: pd.Series, positions: np.ndarray) -> np.ndarray:
    """The same for a label in any block. A row whose group is blank is a group by itself."""
    codes, texts = factorize(groups)
    of_labels = pd.util.hash_array(np.array([*texts, ""], object))[codes]
    hashes = np.where(codes < 0, pd.util.hash_array(positions), of_labels)
    return (hashes >> np.uint64(2)).astype(np.int64)
