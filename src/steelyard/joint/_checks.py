"""Checks of the numbers that joint tests take."""

from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_whole
from steelyard.errors import InputError, counted, match_name
from steelyard.tables.frames import as_frame, column_names, has_names
from steelyard.tables.kinds import to_floats

MOST_OBSERVATIONS = 10**9
SUM_TOLERANCE = 1e-6
# Decimals such as 0.1 and 0.2 add up to a hair more than 0.3 in binary.
ROUNDING = 1e-14


def check_size(n: Any, name: str, least: int) -> int:
    """A sample size. Plans and the command line hold it as a float."""
    is_whole = isinstance(n, float) and n.is_integer()
    return check_whole(int(n) if is_whole else n, name, least, MOST_OBSERVATIONS)


def as_numbers(values: Any, name: str) -> np.ndarray:
    """A flat array of floats, with NaN for gaps."""
    try:
        series = pd.Series(values)
        if series.dtype.kind == "M":
            raise TypeError("these are dates")
        return to_floats(series)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a list of numbers: {error}.") from None


def check_probabilities(prior: Any, count: int) -> np.ndarray:
    """`count` probabilities that sum to one."""
    weights = as_numbers(prior, "The prior")
    if len(weights) != count:
        raise InputError(
            f"The prior has {counted(len(weights), 'probability', 'probabilities')} "
            f"for {counted(count, 'effect')}. Give one for each effect."
        )
    if (wrong := weights[~((weights >= 0) & (weights <= 1))]).size:
        raise InputError(f"A prior probability must lie between 0 and 1, not {wrong[0]:g}.")
    if abs(weights.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"The prior must sum to 1, but it sums to {weights.sum():.8g}.")
    return weights / weights.sum()


def check_p_values(
    data: Any, names: tuple[str, ...] | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """P-values as an array of shape (cases, tests), and the tests' names.

    With `names`, those columns are taken: by name, or by position if the table has no names.
    """
    frame = as_frame(data)
    found = tuple(column_names(frame))
    if names is not None and has_names(frame):
        frame = frame.iloc[:, [found.index(match_name(name, found)) for name in names]]
    elif names is not None and len(names) != len(found):
        raise InputError(f"Expected p-values of {counted(len(names), 'test')}, got {len(found)}.")
    names = names or found
    if frame.empty:
        raise InputError("There are no p-values. Give a row a case and a column a test.")
    p_values = _floats_of(frame, names)
    if not (p_values.min() >= 0 and p_values.max() <= 1):
        row, column = np.argwhere(~((p_values >= 0) & (p_values <= 1)))[0]
        value = p_values[row, column]
        fault = "is missing (enter 1 for a test not run)" if np.isnan(value) else f"is {value:g}"
        raise InputError(
            f"P-values must lie between 0 and 1, but that of {names[column]!r} "
            f"in row {row + 1:,} {fault}."
        )
    return p_values, names


def _floats_of(frame: pd.DataFrame, names: tuple[str, ...]) -> np.ndarray:
    if (frame.dtypes == np.float64).all():
        return frame.to_numpy()
    columns = zip(names, (series for _, series in frame.items()), strict=True)
    return np.column_stack([as_numbers(series, f"Column {name!r}") for name, series in columns])
