"""Observed and predicted risk along one column, in bins too large to show any one row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from steelyard.discretize.quantiles import code_column, equal_frequency_cuts
from steelyard.engine.splitter import draw
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.factors import own_conditions
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.knowledge.spelling import format_value
from steelyard.knowledge.tallies import Tally
from steelyard.study._single_column import sum_by_bin
from steelyard.study.kaplan_meier import kaplan_meier
from steelyard.tables import Column, Dataset, Field, Kind, Table
from steelyard.tables.outcomes import OutcomeKind

MISSING_BIN, OTHER_BIN = "(missing)", "(other)"
_MOST_BINS, _CASES_PER_BIN, _MOST_LEVELS, _MOST_VALUES = 10, 25, 9, 7
_ROWS_ADJUSTED = 1_000


@dataclass(frozen=True, eq=False)
class Profile:
    """`bins` has a `label` for a level, a code or a gap, a `middle` for numbers, and the `rows`.

    `observed` and `predicted` have a row for each bin and a column for each class or, for other
    outcomes, one for the link's `headline`. `adjusted` is
    the mean risk if every case had one of `places` as its value: the levels' bins, or numbers.
    """

    field: Field
    bins: pd.DataFrame
    observed: np.ndarray
    predicted: np.ndarray
    places: np.ndarray
    adjusted: np.ndarray
    by_level: bool  # as for a column of few whole numbers too


def make_profiles(kb: KnowledgeBase, data: Dataset) -> dict[str, Profile]:
    """A profile of each column that the rules use."""
    probabilities = _drawn(kb, data.table)
    return {f.name: _profile(kb, data.table[f.name], data, probabilities) for f in kb.fields}


def _drawn(kb: KnowledgeBase, table: Table) -> np.ndarray:
    outputs = kb.outputs(table)
    return outputs if kb.link.outcome is OutcomeKind.CLASSES else kb.link.headline(outputs)[:, None]


def _observed(kb: KnowledgeBase, codes: np.ndarray, shown: np.ndarray, data: Dataset) -> np.ndarray:
    """In each of the bins shown. A time to an event has Kaplan-Meier's risk by the horizon."""
    rows, link = data.observed, kb.link
    if isinstance(link, Hazard):
        bins = (codes == code for code in shown)
        curves = (kaplan_meier(rows.take(own), data.weights[own], link.horizon) for own in bins)
        return np.array([curve.risk for curve in curves]).reshape(-1, 1)
    if link.outcome.has_amounts:
        amounts, exposure = _sum(codes, data, rows.amounts), _sum(codes, data, _exposure(data))
        return amounts[shown, None] / exposure[shown, None]
    counts = sum_by_bin(codes, data)[shown]
    shares = counts / counts.sum(axis=1, keepdims=True)
    return shares if link.outcome is OutcomeKind.CLASSES else link.headline(shares)[:, None]


def _exposure(data: Dataset) -> np.ndarray:
    is_count = data.outcome.kind is OutcomeKind.COUNT
    return data.observed.exposure if is_count else np.ones(data.n_rows)


def common_levels(column: Column, data: Dataset) -> np.ndarray:
    """The codes of the levels that enough cases share, commonest first."""
    counts = _count_cases(column.values + 1, data)[1:]
    return np.argsort(-counts, kind="stable")[: np.sum(counts >= FEWEST_CASES)]


def _count_cases(codes: np.ndarray, data: Dataset) -> np.ndarray:
    """Many visits of one patient are still one person."""
    if data.units is not None:
        return np.bincount(np.unique(np.stack([codes, data.units]), axis=1)[0])
    return np.bincount(codes, data.cases)


def _profile(
    kb: KnowledgeBase, column: Column, data: Dataset, probabilities: np.ndarray
) -> Profile:
    if by_level := column.kind.has_levels:
        codes, labels = _bin_levels(column, data)
    else:
        apart = _values_apart(kb, column)
        codes, labels = _bin_numbers(column, data, apart)
        by_level = bool(codes.max() <= len(apart))
    shown = np.flatnonzero(_count_cases(codes, data) >= FEWEST_CASES)
    shown = np.r_[shown[shown > 0], shown[shown == 0]]
    rows, exposure = np.bincount(codes, data.weights)[shown], _exposure(data)
    values = np.where((np.array(labels) == "")[codes], column.values, np.nan)
    middles, behind = _sum(codes, data, values)[shown] / rows, _sum(codes, data, exposure)[shown]
    predicted = [_sum(codes, data, own * exposure)[shown] / behind for own in probabilities.T]
    bins = pd.DataFrame({"label": np.array(labels)[shown], "middle": middles, "rows": rows})
    if by_level:
        places = np.arange(len(shown), dtype=float)
        tried = column.values[[np.argmax(codes == code) for code in shown]]
    else:
        places = tried = _points_of_curve(kb, column, middles[~np.isnan(middles)])
    observed, adjusted = _observed(kb, codes, shown, data), _adjust(kb, column, tried, data)
    return Profile(
        column.field, bins, observed, np.transpose(predicted), places, adjusted, by_level
    )


def _points_of_curve(kb: KnowledgeBase, column: Column, middles: np.ndarray) -> np.ndarray:
    """Over the bins and the rules' own cuts and knots, with a point on each side of those."""
    conditions = (c for r in kb.rules for c in r.conditions if c.field.name == column.name)
    marks = np.array([value for value, _ in Tally.of(column.field, conditions).edges])
    if not len(middles) or len(np.unique(column.values)) <= _MOST_BINS:
        return middles
    ends = np.r_[middles, marks]
    grid = np.linspace(ends.min(), ends.max(), 25)
    return np.unique(np.r_[grid, marks, np.nextafter(marks, -np.inf)])


def _adjust(kb: KnowledgeBase, column: Column, values: np.ndarray, data: Dataset) -> np.ndarray:
    some = draw(data, _ROWS_ADJUSTED / data.n_rows)
    table = some.table.select([field.name for field in kb.fields])
    table = table.take(np.tile(np.arange(some.n_rows), len(values)))
    moved = Column(column.field, values.repeat(some.n_rows))
    table = Table(tuple(moved if c.name == column.name else c for c in table), table.n_rows)
    risks = _drawn(kb, table)
    risks = risks.reshape(len(values), some.n_rows, risks.shape[1])
    return some.weights @ risks / some.weights.sum()


def _sum(codes: np.ndarray, data: Dataset, values: np.ndarray) -> np.ndarray:
    return np.bincount(codes, data.weights * values)


def _values_apart(kb: KnowledgeBase, column: Column) -> np.ndarray:
    """All of a few whole numbers; or else those with a rule of their own, such as special codes."""
    values = np.unique(column.values[~column.is_missing])
    if len(values) <= _MOST_VALUES and not np.any(values % 1):
        return values
    field = next(field for field in kb.fields if field.name == column.name)
    return np.array(Tally.of(field, own_conditions(kb, field)).points, float)


def _bin_numbers(column: Column, data: Dataset, apart: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The gap, the values that stand apart, and then ranges, which have no label."""
    n_bins = int(np.clip(data.weights.sum() // _CASES_PER_BIN, 3, _MOST_BINS))
    is_apart = np.isin(column.values, apart)
    edges = equal_frequency_cuts(np.where(is_apart, np.nan, column.values), n_bins)
    codes = np.where(column.is_missing, 0, code_column(column, edges)[0] + 1 + len(apart))
    codes[is_apart] = 1 + apart.searchsorted(column.values[is_apart])
    names = [format_value(column.field, value) for value in apart]
    return codes, [MISSING_BIN, *names, *[""] * (len(edges) + 1)]


def _bin_levels(column: Column, data: Dataset) -> tuple[np.ndarray, list[str]]:
    kept = common_levels(column, data)[:_MOST_LEVELS]
    kept = kept if column.kind is Kind.CATEGORY else np.sort(kept)
    bins = np.full(column.field.unseen + 2, len(kept) + 1)
    bins[0], bins[kept + 1] = 0, np.arange(1, len(kept) + 1)
    names = [column.field.levels[code] for code in kept]
    return bins[column.values + 1], [MISSING_BIN, *names, OTHER_BIN]
