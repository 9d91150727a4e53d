"""Bins as a person reads them: round bounds, special codes apart, and the analyst's constraints."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import as_list, check_share
from steelyard.discretize._monotone import monotone_starts
from steelyard.discretize.transformer import Bins, Discretizer
from steelyard.engine.rounding import roundest
from steelyard.errors import InputError, match_name, notify
from steelyard.knowledge import Interval
from steelyard.knowledge.decisions import find_event
from steelyard.knowledge.spelling import format_value, parse_value, quote
from steelyard.tables import MISSING, Column, Dataset, Field
from steelyard.tables.dataset import cross_count
from steelyard.tables.kinds import level_text

_MOST_LEVELS_NAMED = 6


@dataclass(frozen=True, eq=False)
class BinLines:
    """The lines of a column's table: its bins, then each special code, then the missing values."""

    bins: Bins
    special: np.ndarray  # ascending points on the column's scale

    def codes(self, column: Column) -> np.ndarray:
        """Each row's line. An unseen level shares the last with the missing values."""
        codes, n_bins = self.bins.codes(column), self.bins.n_bins
        codes[codes == MISSING] = n_bins + len(self.special)
        for line, value in enumerate(self.special, n_bins):
            codes[column.values == value] = line
        return codes

    def count(self, data: Dataset) -> np.ndarray:
        """The weight of each class on each line."""
        codes, n_lines = self.codes(data.table[self.bins.field.name]), self.bins.n_bins + 1
        return cross_count(codes, n_lines + len(self.special), data.y, data.weights, data.n_classes)

    def table(self, data: Dataset) -> pd.DataFrame:
        """The same, with the lines and classes named."""
        field = self.bins.field
        special = (f"special {format_value(field, value)}" for value in self.special)
        labels = pd.Index([*self._bin_labels(), *special, "missing"], name=field.name)
        classes = pd.Index(map(level_text, data.classes.tolist()), name=data.target)
        return pd.DataFrame(self.count(data), labels, classes)

    def _bin_labels(self) -> list[str]:
        field = self.bins.field
        if field.kind.has_levels:
            apart = {field.levels[int(value)] for value in self.special}
            return [_name_levels([m for m in own if m not in apart]) for own in self.bins.members]
        if not (cuts := [format_value(field, point) for point in self.bins.cuts]):
            return ["any value"]
        between = (f"{low} to < {high}" for low, high in pairwise(cuts))
        return [f"< {cuts[0]}", *between, f">= {cuts[-1]}"]


def _name_levels(levels: list[str]) -> str:
    named, more = ", ".join(map(quote, levels[:_MOST_LEVELS_NAMED])), levels[_MOST_LEVELS_NAMED:]
    return f"{named} and {len(more):,} more" if more else named


def find_lines(
    data: Dataset,
    method: Discretizer,
    names: list[str],
    *,
    event: Any = None,
    monotone: Any = None,
    special: Any = None,
    cuts: Any = None,
    min_share: float = 0.0,
) -> list[BinLines]:
    """The lines of the columns with these `names`. The options are those of `WeightOfEvidence`."""
    least = check_share(min_share, "min_share") * data.weights.sum()
    codes, given = _read_points(special, "special", data), _read_points(cuts, "cuts", data)
    directions = _read_directions(monotone, event, data)
    if absent := [
        f"{name} = {format_value(data.table[name].field, value)}"
        for name, values in codes.items()
        for value in values[~np.isin(values, data.table[name].values)]
    ]:
        notify("special_absent", rules=", ".join(absent))
    columns = tuple(_without(data.table[name], codes.get(name)) for name in names)
    ordinary, lines = replace(data, table=replace(data.table, columns=columns)), []
    for column, bins in zip(columns, method.bin_table(ordinary), strict=True):
        if column.kind.has_order:
            below, above = bins.neighbours
            bins = _at(bins, given.get(column.name, roundest(below, above, column.kind)[0]))
        if least or column.name in directions:
            counts = bins.count(column, data.y, data.weights, data.n_classes)[:-1]
            bins = _pooled(bins, counts, data.class_totals, directions.get(column.name), least)
        lines.append(BinLines(bins, codes.get(column.name, np.empty(0))))
    return lines


def _without(column: Column, codes: np.ndarray | None) -> Column:
    if codes is None:
        return column
    blank = MISSING if column.kind.has_levels else np.nan
    return Column(column.field, np.where(np.isin(column.values, codes), blank, column.values))


def _at(bins: Bins, points: np.ndarray) -> Bins:
    """Cut exactly at the points, so that new rows fall where the printed bounds say."""
    return replace(bins, neighbours=np.array([points, points]))


def _pooled(
    bins: Bins, counts: np.ndarray, totals: np.ndarray, directions: list[int] | None, least: float
) -> Bins:
    least *= 1 - 1e-9  # a bin of exactly the least share stays
    if not bins.field.kind.has_order:
        # Levels have no neighbours, so the rare ones form one bin, which comes last.
        kept = np.where(counts.sum(axis=1) < least, len(counts), np.arange(len(counts)))
        return replace(bins, groups=np.unique(kept[bins.groups], return_inverse=True)[1])
    starts = np.flatnonzero(counts.any(axis=1))  # given cuts may leave a bin empty
    if len(starts) > 1:
        starts = starts[_large_starts(counts[starts], least)]
        if directions:
            starts = starts[monotone_starts(np.add.reduceat(counts, starts), totals, directions)]
    return _at(bins, bins.cuts[starts[1:] - 1])


def _large_starts(counts: np.ndarray, least: float) -> np.ndarray:
    """The smallest bin joins the neighbour that is more like it, until none is too small."""
    starts, sizes = np.arange(len(counts)), counts.sum(axis=1)
    below = np.vstack([np.zeros_like(counts[:1]), counts.cumsum(axis=0)])
    while len(starts) > 1 and sizes[small := int(sizes.argmin())] < least:
        gone = max(small, 1)
        if 0 < small < len(starts) - 1:
            three = np.diff(below[[*starts[small - 1 : small + 3], -1][:4]], axis=0)
            steps = np.square(np.diff(three / sizes[small - 1 : small + 2, None], axis=0))
            gone += int(steps.sum(axis=1).argmin())
        sizes[gone - 1] += sizes[gone]
        starts, sizes = np.delete(starts, gone), np.delete(sizes, gone)
    return starts


def _by_field(setting: Any, name: str, example: str, data: Dataset) -> list[tuple[Field, Any]]:
    if not isinstance(setting, Mapping | None):
        raise InputError(f"{name} must be a mapping such as {example}, not {setting!r}.")
    names, pairs = data.table.names, (setting or {}).items()
    return [(data.table[match_name(str(column), names)].field, value) for column, value in pairs]


def _read_points(setting: Any, name: str, data: Dataset) -> dict[str, np.ndarray]:
    points = {}
    for field, listed in _by_field(setting, name, '{"months": [-9, 12]}', data):
        if not field.kind.has_order:
            raise InputError(f"Column {field.name!r} has no order, so {name} cannot name it.")
        values = [parse_value(field, level_text(value)) for value in as_list(listed)]
        for value in values:
            Interval(field, value)  # refuses what is no point on the column's scale
        points[field.name] = np.unique(values)
    return points


def _read_directions(monotone: Any, event: Any, data: Dataset) -> dict[str, list[int]]:
    """By column, the ways in which the second class's rate may go."""
    if isinstance(monotone, bool):
        monotone = dict.fromkeys(data.table.names, "auto") if monotone else None
    directions = {}
    for field, way in _by_field(monotone, "monotone", '{"age": 1}, or True', data):
        if way not in (1, -1, 0, "auto"):
            raise InputError(
                f"monotone[{field.name!r}] must be 1 (risk rises), -1 (risk falls) or 'auto'."
            )
        if way and data.n_classes != 2:
            raise InputError(f"Monotone bins need two classes, but there are {data.n_classes}.")
        if way == "auto":
            directions[field.name] = [1, -1]
        elif way and not field.kind.has_order:
            raise InputError(f"Column {field.name!r} has no order, so it cannot be monotone.")
        elif way:
            is_second = find_event(data.classes.tolist(), event, "monotone") == 1
            directions[field.name] = [way if is_second else -way]
    return directions
