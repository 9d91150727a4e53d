"""The values that an evaluation is repeated by, and which of them may be shown."""

from functools import reduce

import numpy as np
import pandas as pd

from steelyard.engine.rows import add
from steelyard.errors import InputError
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.study._cases import Sums, count_units
from steelyard.tables import Kind
from steelyard.tables.dates import to_days
from steelyard.tables.kinds import decide_kind, factorize

MOST_GROUPS = 200
MISSING_GROUP, SMALL_GROUPS = "(missing)", "(small groups)"


def label_rows(by: pd.Series) -> pd.Categorical:
    if decide_kind(by) is Kind.DATE:
        months = np.floor(to_days(by)).astype("datetime64[D]").astype("datetime64[M]")
        codes, distinct = pd.factorize(months)
        texts = list(np.datetime_as_string(distinct))
    else:
        codes, texts = factorize(by)
    labels = [text.strip() or MISSING_GROUP for text in texts]
    merged, names = pd.factorize(np.array([*labels, MISSING_GROUP], object))
    return pd.Categorical.from_codes(merged[codes], names)


def _in_natural_order(name: str) -> tuple[bool, float, str]:
    is_number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return name == MISSING_GROUP, float(name) if is_number else np.inf, name


def check_groups(n_groups: int) -> None:
    if n_groups > MOST_GROUPS:
        raise InputError(
            f"The column to repeat by has over {MOST_GROUPS} values. Group them first."
        )


def reportable(groups: dict[str, Sums], by: str) -> dict[str, Sums]:
    """In order. A value that few rows share could point to a person, so those are pooled."""
    small = [sums for sums in groups.values() if _is_small(sums)]
    names = sorted(groups, key=_in_natural_order)
    parts = {name: groups[name] for name in names if not _is_small(groups[name])}
    if not parts:
        raise InputError(
            f"No value of {by!r} is shared by {FEWEST_CASES} cases, so nothing can be repeated "
            "by it. Group its values first or, if they are dates, write them as dates."
        )
    if small and not _is_small(pooled := reduce(add, small)):
        parts[SMALL_GROUPS] = pooled
    return {name: _without_few_outcomes(sums) for name, sums in parts.items()}


def _is_small(sums: Sums) -> bool:
    return count_units(sums) < FEWEST_CASES


def _without_few_outcomes(sums: Sums) -> Sums:
    """However large a group is, the figures of a few cases would give away their outcomes."""
    if "tested" not in sums or not _is_small(sums["tested"]):
        return sums
    return sums | {"tested": None, "outcomes": {}}
