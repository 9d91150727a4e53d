"""How many independent cases a table's rows are worth, given their weights and groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from steelyard.errors import InputError, notify
from steelyard.tables.columns import Table

WEIGHT_KINDS = ("survey", "frequency")
_FEWEST_PERSONS, _MOST_ROWS_OF_A_PERSON = 30, 20
_LEAST_AGREEMENT_OF_A_PERSON = 0.5
_MOST_CELLS_A_ROW = 20


class Evidence(NamedTuple):
    weights: np.ndarray  # which add up to the effective number of cases
    cases: np.ndarray  # how much of one case each row is, whatever its sampling weight


def weigh_evidence(
    weights: np.ndarray, y: np.ndarray, units: np.ndarray | None, weight_kind: str
) -> Evidence:
    """Sampling weights are rescaled to Kish's effective size, with a group as one case.

    Few or large groups whose rows differ in outcome are places, such as hospitals, of many cases.
    """
    cases = weights if weight_kind == "frequency" else np.ones(len(weights))
    if units is not None and not _are_places(units, y):
        cases = 1 / np.bincount(units)[units]
    else:
        units = None
    if weight_kind == "frequency":
        return Evidence(weights, cases)
    relative = weights / weights.max()
    totals = relative if units is None else np.bincount(units, relative)
    return Evidence(relative * kish_scale(totals.sum(), float(totals @ totals)), cases)


def kish_scale(total: float, squares: float) -> float:
    """Rounded, so that the same rows in another order or other blocks get the same weights."""
    return float(np.float32(total / squares))


def _are_places(units: np.ndarray, y: np.ndarray) -> bool:
    sizes = np.bincount(units)
    n_groups = np.count_nonzero(sizes)
    if n_groups == len(units) or _FEWEST_PERSONS <= n_groups >= len(units) / _MOST_ROWS_OF_A_PERSON:
        return False
    cells = np.unique(units * (y.max() + 1) + y, return_counts=True)[1]
    agreement = cells @ (cells - 1.0) / (sizes @ (sizes - 1.0))
    by_chance = np.square(np.bincount(y) / len(y)).sum()
    return bool(agreement - by_chance < _LEAST_AGREEMENT_OF_A_PERSON * (1 - by_chance))


def merge_copies(weights: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The first of a row's copies takes all their weight, and the others have none."""
    first, merged = np.unique(copies, return_index=True)[1], np.zeros(len(weights))
    merged[first] = np.bincount(copies, weights)
    notify("copies", rows=len(copies) - len(first))
    return merged


def could_be_counts(sample: Table) -> bool:
    """Whether the columns have so few values that the rows could be the cells of a cross-table."""
    cells = 1.0
    for column in sample:
        if (cells := cells * len(pd.unique(column.values))) > _MOST_CELLS_A_ROW * sample.n_rows:
            return False
    return True


def notify_counts(n_rows: int, total: float) -> None:
    notify("like_counts", most=n_rows, total=total)


def check_counts_of_cases(total: float) -> None:
    if total < 2:
        raise InputError(
            f"As counts, the weights add up to only {total:g} cases. For sampling weights, "
            "leave out --weight-kind frequency or weight_kind='frequency'."
        )
