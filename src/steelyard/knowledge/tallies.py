"""How the training cases fall along a column, in the cells that its rules tell apart."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.conditions import COMPARISONS, Condition, Graded, Interval, Levels
from steelyard.knowledge.rules import check_counts
from steelyard.tables import Column, Field

Edge = tuple[float, str]  # a value, and the ">=" or ">" that passes it
Point = float | str


@dataclass(frozen=True)
class Tally:
    """The cells are the ranges that `edges` part, then `points`, then the missing values.

    A point is a number or a level that is counted apart. A column without an order has one range,
    for all its other levels. Each cell has `counts` of its cases; see `Link.cases`.
    """

    column: str
    edges: tuple[Edge, ...]
    points: tuple[Point, ...]
    counts: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def of(
        cls, field: Field, conditions: Iterable[Condition], points: Iterable[Point] = ()
    ) -> "Tally":
        """The cells that some conditions need, with no counts yet."""
        cuts: set[Edge] = set()
        knots: set[float] = set()
        named, has_levels = set(points), field.kind.has_levels
        for condition in conditions:
            if isinstance(condition, Levels):
                named.update(condition.levels)
            elif isinstance(condition, Graded):
                low, high = sorted((condition.start, condition.end))
                # Levels have nothing between them, so each on a slope has a cell of its own.
                knots.update(np.arange(low, high).tolist() if has_levels else (low, high))
            elif isinstance(condition, Interval) and (point := condition.point) is not None:
                named.add(point)
            elif isinstance(condition, Interval):
                for sign, value in condition.bounds:
                    cuts.add((value, ">=" if sign in (">=", "<") else ">"))
        if has_levels:
            cuts |= {(knot, ">") for knot in knots}
            edges = {(value + (sign == ">"), ">=") for value, sign in cuts}
            edges = {edge for edge in edges if edge[0] < len(field.levels)}
        else:  # a slope is the same on both sides of its knot, so a cut there will do
            edges = cuts | {(knot, ">") for knot in knots - {value for value, _ in cuts}}
        in_order = sorted(edges, key=lambda edge: (edge[0], edge[1] == ">"))
        return cls(field.name, tuple(in_order), tuple(sorted(named, key=lambda p: place(field, p))))

    @property
    def n_ranges(self) -> int:
        return len(self.edges) + 1

    @property
    def n_cells(self) -> int:
        return self.n_ranges + len(self.points) + 1

    def cells_of(self, column: Column) -> np.ndarray:
        field = column.field
        if field.kind.has_levels:  # by way of a table, which ends with unseen and then missing
            cells = self._cells_of_numbers(np.r_[np.arange(field.unseen), np.nan, np.nan], field)
            cells[-2] *= field.kind.has_order
            return cells[column.values]
        return self._cells_of_numbers(column.values, field)

    def _cells_of_numbers(self, values: np.ndarray, field: Field) -> np.ndarray:
        cells = np.zeros(len(values), np.min_scalar_type(self.n_cells))
        for value, sign in self.edges:
            cells += COMPARISONS[sign](values, value).view(np.uint8)
        for cell, point in enumerate(self.points, self.n_ranges):
            cells[values == place(field, point)] = cell
        cells[np.isnan(values)] = self.n_cells - 1
        return cells

    def covers(self, field: Field, conditions: Iterable[Condition]) -> bool:
        """Whether these are all the cells that the conditions need, in order."""
        own = [Interval(field, value, includes_low=sign == ">=") for value, sign in self.edges]
        return replace(self, counts=()) == Tally.of(field, [*own, *conditions], self.points)

    def keeping(self, field: Field, points: Collection[Point]) -> "Tally":
        """With the cases of its other points counted in their ranges."""
        kept = replace(self, points=tuple(point for point in self.points if point in points))
        moved = kept._cells_of_numbers(np.array([place(field, p) for p in self.points]), field)
        counts = np.zeros((kept.n_cells, len(self.counts[0])))
        np.add.at(counts, [*range(self.n_ranges), *moved, -1], self.counts)
        return kept.counting(counts)

    def counting(self, counts: np.ndarray) -> "Tally":
        return replace(self, counts=tuple(map(tuple, counts.tolist())))

    def check(self, field: Field, n_classes: int) -> None:
        """A stored tally must be one that `of` could have made."""
        is_level = field.kind.has_levels
        if not all(p in field.levels if is_level else isinstance(p, float) for p in self.points):
            raise InputError(
                f"The tally of {self.column!r} has values that the column cannot hold."
            )
        for point in () if is_level else self.points:
            Interval(field, float(point))  # refuses what is not on the column's scale
        if not self.covers(field, ()):
            raise InputError(f"The tally of {self.column!r} is out of order.")
        are_filled = all(check_counts(counts, n_classes) for counts in self.counts)
        if len(self.counts) != self.n_cells or not are_filled:
            raise InputError(f"The tally of {self.column!r} needs counts for each of its cells.")


def place(field: Field, point: Point) -> float:
    """Where a point lies on its column's scale, or among its levels."""
    return field.level_codes[point] if isinstance(point, str) else point
