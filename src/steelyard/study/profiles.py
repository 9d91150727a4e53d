"""Observed and predicted risk along one column, in bins too large to show any one row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from steelyard.discretize.quantiles import code_column, equal_frequency_cuts
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.study._single_column import sum_by_bin
from steelyard.tables import Column, Dataset, Field, Kind

MISSING_BIN, OTHER_BIN = "(missing)", "(other)"
_MOST_BINS, _CASES_PER_BIN, _MOST_LEVELS = 10, 25, 9


@dataclass(frozen=True, eq=False)
class Profile:
    """`bins` has a `label` for a level or a gap, a `middle` for numbers, and the `rows`.

    `observed` and `predicted` have a row for each bin and a column for each class.
    """

    field: Field
    bins: pd.DataFrame
    observed: np.ndarray
    predicted: np.ndarray


def make_profiles(kb: KnowledgeBase, data: Dataset) -> dict[str, Profile]:
    """A profile of each column that the rules use."""
    probabilities = kb.predict_proba(data.table)
    return {f.name: _profile(data.table[f.name], data, probabilities) for f in kb.fields}


def common_levels(column: Column, data: Dataset) -> np.ndarray:
    """The codes of the levels that enough cases share, commonest first."""
    counts = _count_cases(column.values + 1, data)[1:]
    return np.argsort(-counts, kind="stable")[: np.sum(counts >= FEWEST_CASES)]


def _count_cases(codes: np.ndarray, data: Dataset) -> np.ndarray:
    """Many visits of one patient are still one person."""
    if data.units is not None:
        return np.bincount(np.unique(np.stack([codes, data.units]), axis=1)[0])
    return np.bincount(codes, data.cases)


def _profile(column: Column, data: Dataset, probabilities: np.ndarray) -> Profile:
    bin_of = _bin_levels if column.kind.has_levels else _bin_numbers
    codes, labels = bin_of(column, data)
    counts = sum_by_bin(codes, data)
    shown = np.flatnonzero(_count_cases(codes, data) >= FEWEST_CASES)
    shown = np.r_[shown[shown > 0], shown[shown == 0]]
    rows = counts.sum(axis=1)[shown]
    values = np.full(len(codes), np.nan) if column.kind.has_levels else column.values
    middles, *predicted = (_sum(codes, data, v)[shown] / rows for v in (values, *probabilities.T))
    bins = pd.DataFrame({"label": np.array(labels)[shown], "middle": middles, "rows": rows})
    return Profile(column.field, bins, counts[shown] / rows[:, None], np.transpose(predicted))


def _sum(codes: np.ndarray, data: Dataset, values: np.ndarray) -> np.ndarray:
    return np.bincount(codes, data.weights * values)


def _bin_numbers(column: Column, data: Dataset) -> tuple[np.ndarray, list[str]]:
    n_bins = int(np.clip(data.weights.sum() // _CASES_PER_BIN, 3, _MOST_BINS))
    edges = equal_frequency_cuts(column.values, n_bins)
    return code_column(column, edges)[0] + 1, [MISSING_BIN, *[""] * (len(edges) + 1)]


def _bin_levels(column: Column, data: Dataset) -> tuple[np.ndarray, list[str]]:
    kept = common_levels(column, data)[:_MOST_LEVELS]
    kept = kept if column.kind is Kind.CATEGORY else np.sort(kept)
    bins = np.full(column.field.unseen + 2, len(kept) + 1)
    bins[0], bins[kept + 1] = 0, np.arange(1, len(kept) + 1)
    return bins[column.values + 1], [
        MISSING_BIN,
        *(column.field.levels[k] for k in kept),
        OTHER_BIN,
    ]
