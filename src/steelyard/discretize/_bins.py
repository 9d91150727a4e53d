"""What a discretiser has learnt about one column."""

from dataclasses import dataclass

import numpy as np

from steelyard.tables import MISSING, Column, Field
from steelyard.tables.dataset import cross_count


@dataclass(frozen=True, eq=False)
class Bins:
    """Intervals of a column with an order, or groups of the levels of one without."""

    field: Field
    neighbours: np.ndarray  # (2, cuts): the training values just below and just above each cut
    groups: np.ndarray  # each level's bin; empty for a column with an order

    @property
    def cuts(self) -> np.ndarray:
        """Ascending midpoints. A value on a cut belongs above it."""
        below, above = self.neighbours
        middle = below / 2 + above / 2
        return np.where(middle > below, middle, above)  # adjacent floats have nothing between

    @property
    def n_bins(self) -> int:
        has_order = self.field.kind.has_order
        return len(self.cuts) + 1 if has_order else int(self.groups.max(initial=-1)) + 1

    @property
    def members(self) -> list[tuple[str, ...]]:
        """The levels in each bin. Empty for numbers and dates."""
        if not self.field.kind.has_levels:
            return []
        levels: list[list[str]] = [[] for _ in range(self.n_bins)]
        codes = self.codes(Column(self.field, np.arange(len(self.field.levels))))
        for level, code in zip(self.field.levels, codes, strict=True):
            levels[code].append(level)
        return list(map(tuple, levels))

    def codes(self, column: Column) -> np.ndarray:
        """Each row's bin as int32, and `MISSING` for a gap or an unseen level."""
        if not self.field.kind.has_order:
            return np.append(self.groups, [MISSING, MISSING]).astype(np.int32)[column.values]
        values = column.as_numbers()
        codes = np.searchsorted(self.cuts, values, side="right").astype(np.int32)
        codes[np.isnan(values)] = MISSING
        return codes

    def count(
        self, column: Column, y: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> np.ndarray:
        """The weight of each class in each bin, and in a last row for the gaps."""
        n_rows = self.n_bins + 1
        return cross_count(self.codes(column) % n_rows, n_rows, y, weights, n_classes)
