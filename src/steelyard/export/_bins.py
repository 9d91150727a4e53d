"""A factor as bins: every value of its column is in just one, and each has one weight."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from steelyard.export._bands import roundest
from steelyard.knowledge import Condition, Gap, Interval, KnowledgeBase, Levels
from steelyard.knowledge.conditions import COMPARISONS
from steelyard.knowledge.factors import (
    ANY_OTHER,
    NOT_KNOWN,
    Factor,
    Line,
    describe_range,
    own_conditions,
)
from steelyard.knowledge.spelling import quote
from steelyard.knowledge.tallies import Edge, Tally
from steelyard.tables import MISSING, Column, Field, Table

_BOTTOM, _TOP = (-math.inf, ">="), (math.inf, ">=")


@dataclass(frozen=True, eq=False)
class Bin:
    """It holds the values that meet one of `conditions`. `weight` is against the reference.

    A model knows the cases of a sloping line only as a whole. Its first bin has them as `counts`
    and the others have NaN; all name it as their `line`.
    """

    text: str
    conditions: Sequence[Condition]
    weight: float
    counts: np.ndarray
    line: str = ""
    is_special: bool = False  # one value, which is taken out of the range that it lies in
    points: int = 0


def find_bins(kb: KnowledgeBase, factor: Factor, rise: float, most: int) -> list[Bin]:
    """A sloping line is cut wherever it changes by about `rise`, or into about `most` bins."""
    field, tally = factor.field, factor.tally
    assert field and tally
    if field.kind.has_levels:
        return list(_level_bins(kb, factor, field))
    ends = np.hstack([factor.effects(kb, at_start=True), factor.effects(kb)]).tolist()
    *lines, (unknown, (if_unknown, _)) = zip(factor.lines, ends, strict=True)
    values = {cell: float(point) for cell, point in enumerate(tally.points, tally.n_ranges)}
    points = {values[line.cells[0]]: (line, w) for line, (w, _) in lines if line.cells[0] in values}
    if len(points) < len(lines):
        edges = list(pairwise([_BOTTOM, *tally.edges, _TOP]))
        ranges = [
            piece
            for line, weights in lines[: tally.n_ranges]
            for piece in _cut(line, *edges[line.cells[0]], weights, rise, most)
        ]
    else:  # training had only these values, so each gets the range around it
        needed = Tally.of(field, [c for c in own_conditions(kb, field) if isinstance(c, Interval)])
        usual = sorted(points.keys() - set(needed.points) or points)
        cuts = (_between(field, *pair, needed) for pair in pairwise(usual))
        edges = list(pairwise([_BOTTOM, *cuts, _TOP]))
        listed = zip(edges, map(points.pop, usual), strict=True)
        ranges = [(*ends, weight, line.counts, "") for ends, (line, weight) in listed]
    bins = []
    for lower, upper, weight, counts, slope in ranges:
        is_rest = points and (lower, upper) == (_BOTTOM, _TOP)
        text = ANY_OTHER if is_rest else describe_range(field, lower, upper)
        if conditions := _around(field, lower, upper, sorted(points)):
            bins.append(Bin(text, conditions, weight, counts, slope))
    for value, (line, weight) in points.items():
        alone = Interval(field, value, value, includes_high=True)
        bins.append(Bin(f"exactly {line.value}", [alone], weight, line.counts, is_special=True))
    return [*bins, Bin(NOT_KNOWN, [Gap(field)], if_unknown, unknown.counts)]


def _cut(
    line: Line, lower: Edge, upper: Edge, ends: list[float], rise: float, most: int
) -> Iterator[tuple[Edge, Edge, float, np.ndarray, str]]:
    """Real values heap on round numbers. So those get their own weight, and cuts fall between."""
    (low, _), (high, sign), (start, end) = lower, upper, ends
    if (n_pieces := min(abs(end - start) / rise, most)) < 1.5:
        yield lower, upper, (start + end) / 2, line.counts, ""
        return
    # A width of 2 would put its cuts on whole numbers.
    power = math.floor(math.log10(wanted := (high - low) / n_pieces))
    width = min((m * 10.0**power for m in (1, 3, 5, 10)), key=lambda w: abs(math.log(w / wanted)))
    inside = range(math.ceil(low / width - 0.25), math.floor(high / width - 0.75) + 1)
    cuts = sorted({c for k in inside if low < (c := round((k + 0.5) * width, 1 - power)) < high})
    if width == 1 and low % 1 == 0 and lower[1] == ">":  # or a bin might hold no whole number
        cuts = cuts[1:]
    for below, above in pairwise([lower, *((cut, sign) for cut in cuts), upper]):
        middle = (below[0] + above[0]) / 2
        at = round(middle / width) * width
        is_within = COMPARISONS[below[1]](at, below[0]) and not COMPARISONS[above[1]](at, above[0])
        weight = float(np.interp(at if is_within else middle, (low, high), ends))
        counts = line.counts * (1 if below is lower else np.nan)
        yield below, above, weight, counts, line.value if cuts else ""


def _between(field: Field, low: float, high: float, needed: Tally) -> Edge:
    """The model's own cut between two values, or else a round one."""
    for cut, sign in needed.edges:
        if COMPARISONS[sign](high, cut) and not COMPARISONS[sign](low, cut):
            return cut, sign
    return roundest(field, *np.linspace(low, high, 5)[1:4].tolist()), ">="


def _around(field: Field, lower: Edge, upper: Edge, points: list[float]) -> list[Condition]:
    """The parts of a range that some points leave."""

    def place(edge: Edge) -> tuple[float, bool]:
        return edge[0], edge[1] == ">"

    if not points and (lower, upper) == (_BOTTOM, _TOP):
        return [Gap(field, False)]
    starts = [max(lower, edge, key=place) for edge in [lower, *((p, ">") for p in points)]]
    stops = [min(upper, edge, key=place) for edge in [*((p, ">=") for p in points), upper]]
    parts: list[Condition] = []
    for start, stop in zip(starts, stops, strict=True):
        if place(start) < place(stop):
            low, high = (value if math.isfinite(value) else None for value, _ in (start, stop))
            parts.append(Interval(field, low, high, start[1] == ">=", stop[1] == ">"))
    return parts


def _level_bins(kb: KnowledgeBase, factor: Factor, field: Field) -> Iterator[Bin]:
    """The factor's lines, and bins without cases for the levels that those leave out."""
    codes = np.r_[MISSING, : field.unseen + 1]
    table = Table((Column(field, codes),), len(codes))
    numbers, weights = factor.lines_of(kb, table), factor.contributions(kb, table)[:, 0].round(12)
    if weights[0] != weights[-1] and field.kind.has_order:  # off the scale is not as missing
        numbers[-1] = -1
    groups = defaultdict(set)
    for code, number, weight in zip(codes.tolist(), numbers, weights.tolist(), strict=True):
        groups[len(factor.lines) - 1.5 if number < 0 else number, weight].add(code)
    for (number, weight), own in sorted(groups.items()):
        inside = [level for code, level in enumerate(field.levels) if code in own]
        conditions: list[Condition] = [Gap(field)] if MISSING in own else []
        if field.unseen in own:
            outside = tuple(level for code, level in enumerate(field.levels) if code not in own)
            conditions.append(Levels(field, outside, True) if outside else Gap(field, False))
        elif inside:
            conditions.append(Levels(field, tuple(inside)))
        names, counts = list(map(quote, inside)), factor.lines[0].counts * 0
        if not number % 1:
            line = factor.lines[int(number)]
            names, counts = [line.value], line.counts
        if field.unseen in own and names not in ([ANY_OTHER], ["known"], [NOT_KNOWN]):
            names.append(ANY_OTHER)
        yield Bin(", ".join(names), conditions, weight, counts)
