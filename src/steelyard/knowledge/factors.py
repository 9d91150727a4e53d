"""A model by factor: a column's own rules add up to disjoint lines, and joint rules follow."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from steelyard.knowledge.conditions import Condition, Graded, Interval
from steelyard.knowledge.links import Link
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.rules import conjunction_degree
from steelyard.knowledge.spelling import format_value, quote
from steelyard.knowledge.tallies import Edge, Tally, place
from steelyard.tables import MISSING, Column, Field, Kind, Table

NOT_KNOWN, ANY_OTHER = "not known", "any other"
_LONGEST_LISTING = 45


@dataclass(frozen=True, eq=False)
class Line:
    """The degrees of a factor's rules where the line starts and ends, and its cases' counts."""

    value: str
    start: np.ndarray
    end: np.ndarray
    counts: np.ndarray  # see `Link.cases`; NaN if the model has none
    cases: float
    cells: tuple[int, ...] = ()
    ending: str = ""  # where a line that slopes reaches its second weight

    @property
    def slopes(self) -> bool:
        return not np.array_equal(self.start, self.end)


@dataclass(frozen=True, eq=False)
class Factor:
    """The first line is the reference. A joint rule has no `field`, and two lines: no and yes."""

    name: str
    field: Field | None
    positions: list[int]  # of its rules in the model
    lines: list[Line]
    tally: Tally | None = None

    def contrasts(self, n_rules: int, at_start: bool = False) -> np.ndarray:
        """For each line, what each weight counts for against the reference; the base's is first."""
        contrasts = np.zeros((len(self.lines), n_rules + 1))
        degrees = np.array([line.start if at_start else line.end for line in self.lines])
        contrasts[:, np.add(self.positions, 1)] = degrees - self.lines[0].start
        return contrasts

    def effects(self, kb: RuleModel, at_start: bool = False) -> np.ndarray:
        """Shape (lines, scores)."""
        return self.contrasts(len(kb.rules), at_start) @ kb.scores

    def contributions(self, kb: RuleModel, table: Table) -> np.ndarray:
        """What it adds to each row, against the reference. Shape (rows, scores)."""
        degrees = np.array([kb.rules[at].degree(table) for at in self.positions], float)
        return (degrees.T - self.lines[0].start) @ kb.scores[1:][self.positions]

    def lines_of(self, kb: RuleModel, table: Table) -> np.ndarray:
        """Each row's line, or -1 for a value of a kind that training did not have."""
        if self.tally is None:
            return (kb.rules[self.positions[0]].degree(table) > 0).astype(int)
        numbers = np.full(self.tally.n_cells, -1)
        for number, line in enumerate(self.lines):
            numbers[list(line.cells)] = number
        return numbers[self.tally.cells_of(table[self.name])]


def find_factors(kb: RuleModel) -> list[Factor]:
    tallies, joint = usable_tallies(kb), []
    singles: dict[Field, list[int]] = {}
    totals = np.array(kb.counts or _no_counts(kb))
    for at, rule in enumerate(kb.rules):
        if len(rule.conditions) == 1:
            singles.setdefault(rule.conditions[0].field, []).append(at)
            continue
        counts, (no, yes) = np.array(rule.counts or totals * np.nan), np.array([[0.0], [1.0]])
        sides = ("no", no, totals - counts), ("yes", yes, counts)
        lines = [Line(value, at, at, n, float(kb.link.cases(n))) for value, at, n in sides]
        joint.append(Factor(rule.text, None, [at], lines))
    columns = [_column_factor(kb, f, own, tallies.get(f.name)) for f, own in singles.items()]
    return columns + joint


def _no_counts(kb: RuleModel) -> np.ndarray:
    return np.full(len(kb.classes) or 3, np.nan)


def usable_tallies(kb: RuleModel) -> dict[str, Tally]:
    """Rules may have been removed or added by hand since the cases were counted."""
    stored, usable = {tally.column: tally for tally in kb.tallies}, {}
    for field in kb.fields:
        own = own_conditions(kb, field)
        if (tally := stored.get(field.name)) and tally.covers(field, own):
            usable[field.name] = tally
    return usable


def own_conditions(kb: RuleModel, field: Field) -> list[Condition]:
    """Those of the rules on this column alone."""
    return [r.conditions[0] for r in kb.rules if [c.field for c in r.conditions] == [field]]


def reference_scores(kb: RuleModel, factors: Sequence[Factor]) -> np.ndarray:
    """Those of a case on the first line of every factor."""
    weights = kb.scores
    return sum((f.lines[0].start @ weights[1:][f.positions] for f in factors), weights[0])


def factors_frame(kb: RuleModel, factors: Sequence[Factor]) -> pd.DataFrame:
    """A row for each line or, with many classes, for each line and class."""
    link = kb.link

    def outcomes(line: Line) -> Iterable[tuple[Any, float]]:
        if link.has_one_score:
            return [(None, float(link.observed(line.counts)))]
        return zip(kb.classes, line.counts, strict=True)

    rows = [
        (factor.name, line.value, label, end, start, line.cases, observed)
        for factor in factors
        for line, *ends in zip(
            factor.lines, factor.effects(kb), factor.effects(kb, True), strict=True
        )
        for (label, observed), end, start in zip(outcomes(line), *ends, strict=True)
    ]
    names = ["factor", "value", "class", "weight", "start_weight", "rows", "events"]
    frame = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names[3:], float))
    if link.observed_name == "mean":
        frame = frame.assign(mean=frame["events"], events=np.nan)
    return frame.drop(columns="class") if link.has_one_score else frame


def _column_factor(
    kb: RuleModel, field: Field, positions: list[int], tally: Tally | None
) -> Factor:
    rules = [kb.rules[at] for at in positions]
    conditions = [rule.conditions[0] for rule in rules]
    needed = Tally.of(field, conditions)
    tally = tally or needed.counting(np.tile(_no_counts(kb), (needed.n_cells, 1)))
    cells = _Cells(field, conditions, tally, kb.link)
    if not field.kind.has_order:
        lines = cells.groups_of_levels()
    else:
        ranges, points = list(cells.ranges()), list(cells.points())
        if points and not sum(line.cases for line in ranges):
            ranges = []  # the points are all the values that there were
        if ranges or len(points) > 2:  # a special code is never the reference
            values = dict(enumerate(tally.points, tally.n_ranges))
            points.sort(key=lambda line: values[line.cells[0]] in needed.points)
        lines = ranges + points
    blank = Table((Column(field, np.array([MISSING if field.kind.has_levels else np.nan])),), 1)
    unknown = np.array([conjunction_degree(r.conditions, blank, r.shares)[0] for r in rules], float)
    lines.append(cells.line(NOT_KNOWN, [tally.n_cells - 1], unknown))
    return Factor(field.name, field, positions, lines, tally)


@dataclass(frozen=True)
class _Cells:
    """Makes lines of a tally's cells."""

    field: Field
    conditions: Sequence[Condition]
    tally: Tally
    link: Link

    def line(self, value: str, cells: Sequence[int], degrees: np.ndarray) -> Line:
        counts = np.sum([self.tally.counts[cell] for cell in cells], axis=0)
        return Line(value, degrees, degrees, counts, float(self.link.cases(counts)), tuple(cells))

    def degrees(self, value: float) -> np.ndarray:
        column = Column(self.field, np.array([value]))
        return np.array([condition.degree(column)[0] for condition in self.conditions], float)

    def points(self) -> Iterator[Line]:
        for cell, point in enumerate(self.tally.points, self.tally.n_ranges):
            value = place(self.field, point)
            text = quote(point) if isinstance(point, str) else format_value(self.field, point)
            text = f'"{text}"' if text == ANY_OTHER else text
            yield self.line(text, [cell], self.degrees(value))

    def groups_of_levels(self) -> list[Line]:
        """Levels that the rules treat alike share a line. The largest group is the reference."""
        other = self.line(ANY_OTHER, [0], self.degrees(self.field.unseen))
        groups: dict[bytes, list[Line]] = {}
        for line in [*self.points(), other]:
            groups.setdefault(line.end.tobytes(), []).append(line)
        lines = []
        for group in groups.values():
            names = [line.value for line in group if line is not other]
            if other in group and (other.cases or len(", ".join(names)) > _LONGEST_LISTING):
                names = [other.value if len(groups) > 1 else "known"]
            if names:
                lines.append(self.line(", ".join(names), [g.cells[0] for g in group], group[0].end))
        return sorted(lines, key=lambda line: (-np.nan_to_num(line.cases), 0 not in line.cells))

    def ranges(self) -> Iterator[Line]:
        edges: list[Edge] = [(-math.inf, ">="), *self.tally.edges, (math.inf, ">=")]
        for cell, (lower, upper) in enumerate(pairwise(edges)):
            if not self.field.kind.has_levels:
                yield self._range_of_numbers(cell, lower, upper)
            elif codes := [
                code
                for code, level in enumerate(self.field.levels)
                if lower[0] <= code < upper[0] and level not in self.tally.points
            ]:
                names = [quote(self.field.levels[code]) for code in codes]
                text = ", ".join(names) if len(codes) < 3 else f"{names[0]} to {names[-1]}"
                yield self.line(text, [cell], self.degrees(codes[0]))

    def _range_of_numbers(self, cell: int, lower: Edge, upper: Edge) -> Line:
        (low, sign), (high, _) = lower, upper
        inside = self.degrees(low if sign == ">=" else math.nextafter(low, math.inf))
        inside *= [not (isinstance(c, Interval) and c.point is not None) for c in self.conditions]
        graded = [isinstance(condition, Graded) for condition in self.conditions]
        start, end = (np.where(graded, self.degrees(value), inside) for value in (low, high))
        line = self.line(describe_range(self.field, lower, upper), [cell], start)
        if np.array_equal(start, end):
            return line
        short = "just before" if self.field.kind is Kind.DATE else "just under"
        where = short if upper[1] == ">=" else "at"
        return replace(line, end=end, ending=f"{where} {format_value(self.field, high)}")


def describe_range(field: Field, lower: Edge, upper: Edge) -> str:
    is_date = field.kind is Kind.DATE
    under, over, more = ("before", "after", "later") if is_date else ("under", "over", "more")
    low, high = (format_value(field, v) if math.isfinite(v) else "" for v, _ in (lower, upper))
    start = f"{over} {low}" if lower[1] == ">" else low
    stop = f"{under} {high}" if upper[1] == ">=" else high
    if low and high:
        return low if low == high else f"{start} to {stop}"
    if high:
        return stop if upper[1] == ">=" else f"up to {high}"
    return (start if lower[1] == ">" else f"{low} or {more}") if low else "known"
