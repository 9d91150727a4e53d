"""What a model keeps of its columns: enough to notice strange values, and nothing private."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steelyard.knowledge._knowledge_base import KnowledgeBase
from steelyard.knowledge.conditions import Levels
from steelyard.knowledge.factors import own_conditions
from steelyard.knowledge.links import Log
from steelyard.knowledge.tallies import Tally, place
from steelyard.tables import Column, Dataset, Field, Kind
from steelyard.tables.conforming import _plain_form

FEWEST_CASES = 5  # a value that fewer share could point to a person


@dataclass(frozen=True)
class Extremes:
    """A column's least and greatest value, and whether none is missing. They add over blocks."""

    low: float
    high: float
    complete: bool

    @classmethod
    def of(cls, column: Column) -> "Extremes":
        values = column.values
        if column.kind.has_levels:
            return cls(math.nan, math.nan, bool(values.min(initial=0) >= 0))
        if not len(values):
            return cls(math.nan, math.nan, True)
        if not math.isnan(low := values.min()):
            return cls(low, values.max(), True)
        return cls(np.fmin.reduce(values), np.fmax.reduce(values), False)

    def __add__(self, other: "Extremes") -> "Extremes":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Extremes(low, high, self.complete and other.complete)


def count_level_cases(column: Column, cases: np.ndarray) -> np.ndarray:
    """How many cases share each level. `cases` says how much of one each row is."""
    return np.bincount(column.values + 1, cases, len(column.field.levels) + 2)[1:-1]


def remember(kb: KnowledgeBase, extremes: Sequence[Extremes], sample: Dataset) -> KnowledgeBase:
    """With usual ranges, and without the rare levels of categories that no rule names."""
    named: dict[str, set[str]] = {field.name: set() for field in kb.fields}
    conditions = dict.fromkeys(c for rule in kb.rules for c in rule.conditions)
    for condition in (c for c in conditions if isinstance(c, Levels)):
        named[condition.field.name].update(condition.levels)
    fields, cases = {}, sample.cases
    for field, own in zip(kb.fields, extremes, strict=True):
        levels = field.levels
        if field.kind is Kind.CATEGORY:
            shared = count_level_cases(sample.table[field.name], cases)
            levels = _levels_to_keep(field, named[field.name], shared)
        usual = None if math.isnan(own.low) else _round_outwards(own.low, own.high, field.kind)
        fields[field.name] = replace(field, levels=levels, usual=usual, complete=own.complete)
    renewed = {c: replace(c, field=fields[c.field.name]) for c in conditions}
    rules = (replace(r, conditions=tuple(renewed[c] for c in r.conditions)) for r in kb.rules)
    tallies = (_without_rare_points(kb, t, sample.table[t.column], cases) for t in kb.tallies)
    kb = replace(kb, rules=tuple(rules), tallies=tuple(tallies))
    if not kb.link.outcome.has_amounts:
        return kb
    return _without_own_amounts(kb, FEWEST_CASES * max(np.max(sample.weights / cases), 1.0))


def _without_own_amounts(kb: KnowledgeBase, fewest: float) -> KnowledgeBase:
    """The mean of a few cases is private. Others are rounded, or differences would give it away."""

    def hide(counts: Sequence[float]) -> tuple[float, ...]:
        cases, total, behind = counts
        is_few = cases < fewest - 1e-6
        if isinstance(kb.link, Log):
            return cases, round(total, 6), 0.0 if is_few else float(f"{behind:.3g}")
        if is_few:
            return cases, 0.0, 0.0
        return cases, float(kb.link.format(total / behind).replace(",", "")) * behind, behind

    return replace(
        kb,
        counts=hide(kb.counts),
        rules=tuple(replace(rule, counts=hide(rule.counts)) for rule in kb.rules),
        tallies=tuple(replace(t, counts=tuple(map(hide, t.counts))) for t in kb.tallies),
    )


def _without_rare_points(
    kb: KnowledgeBase, tally: Tally, column: Column, cases: np.ndarray
) -> Tally:
    """A column is listed value by value only if enough cases share each that no rule names."""
    named = Tally.of(column.field, own_conditions(kb, column.field)).points
    places = (place(column.field, point) for point in tally.points if point not in named)
    if all(cases[column.values == value].sum() > FEWEST_CASES - 1e-6 for value in places):
        return tally
    return tally.keeping(column.field, named)


def _levels_to_keep(field: Field, named: set[str], cases: np.ndarray) -> tuple[str, ...]:
    is_common = cases > FEWEST_CASES - 1e-6
    if is_common.all():
        return field.levels
    kept = named | {field.levels[code] for code in np.flatnonzero(is_common)}
    # A rare "AA" stays beside a named "Aa", or it would be read as a respelling of it.
    forms = set(map(_plain_form, named))
    return tuple(level for level in field.levels if level in kept or _plain_form(level) in forms)


def _round_outwards(low: float, high: float, kind: Kind) -> tuple[float, float]:
    """The extremes are single cases' values, so they widen to whole years or round numbers."""
    if kind is Kind.DATE:
        days = np.floor([low, high]).astype(np.int64).astype("datetime64[D]")
        years = (days.astype("datetime64[Y]") + np.arange(2)).astype("datetime64[D]")
        years = years.clip(np.datetime64("0001-01-01"), np.datetime64("9999-12-31"))
        first, last = years.view(np.int64)
        return float(first), float(last)
    # A step of 1, 2 or 5 times a power of ten, from a tenth to a quarter of the range.
    tenth = max((high - low) or abs(high) or 1.0, 1e-290) / 10
    exponent = math.floor(math.log10(tenth))
    step = next(s for s in (m * 10.0**exponent for m in (1, 2, 5, 10)) if s >= tenth)
    lowest = min(round(math.floor(low / step) * step, -exponent), low)
    highest = max(round(math.ceil(high / step) * step, -exponent), high)
    return float(lowest) + 0.0, float(highest) + 0.0
