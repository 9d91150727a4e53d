"""A target of classes: its labels, their order, and which of two is the event."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, listing, loosely, match_name, notify
from steelyard.tables.frames import library_of
from steelyard.tables.kinds import level_text
from steelyard.tables.limits import MAX_CLASSES

# Numbers with more distinct values than this are a measurement, unless they count 0, 1, 2...
_MOST_WHOLE_LABELS = 20
_MOST_FRACTIONAL_LABELS = 5
# Labels of which the second is the event, however common it is.
EVIDENT_PAIRS = (
    ("no", "yes"), ("n", "y"), ("0", "1"), ("-1", "1"), ("false", "true"), ("f", "t"),
    ("negative", "positive"), ("neg", "pos"), ("absent", "present"),
)  # fmt: skip


def as_labels(y: Any, n_rows: int) -> pd.Series:
    """One label for each row, as a Series that keeps the name and dtype of `y`."""
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    if library_of(y) in ("polars", "pyarrow"):
        y = y.to_pandas()
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | pd.Categorical):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if y.shape != (n_rows,):
        raise InputError(
            f"y should be a 1d array with one label for each of the {n_rows:,} rows, "
            f"but has shape {y.shape}."
        )
    return y if isinstance(y, pd.Series) else pd.Series(y)


def factorize_labels(labels: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels, -1 if blank, and those labels."""
    codes, distinct = labels.array.factorize()
    values = distinct.tolist()
    blank = np.array([isinstance(value, str) and not value.strip() for value in values], bool)
    if blank.any():
        return factorize_labels(labels.mask(np.append(blank, False)[codes]))
    return codes, values


def notify_blank_targets(n_blank: int, n_rows: int, exposure: str | None = None) -> None:
    if n_blank == n_rows:
        raise InputError(
            f"Input y contains NaN only: the target{or_exposure(exposure)} is blank in every row."
        )
    if n_blank:
        notify("blank_target", rows=n_blank, other=or_exposure(exposure))


def or_exposure(name: str | None) -> str:
    return "" if name is None else f" or {name!r}"


def sort_classes(labels: list[Any], target: str, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the position among them of each of the distinct `labels`."""
    is_text = [isinstance(label, str) for label in labels]
    if any(is_text) and not all(is_text):
        raise InputError(f"The target {target!r} mixes text and numbers: {listing(labels)}.")
    values = np.array(labels, dtype=object if all(is_text) else None)
    if values.dtype.kind not in "biuf" and not all(is_text):
        raise InputError(f"Unknown label type: {target!r} must hold text, numbers or booleans.")
    if values.dtype.kind in "iuf" and not isinstance(dtype, pd.CategoricalDtype):
        _refuse_measurement(values, target)
    if len(values) < 2:
        raise InputError(
            f"The target {target!r} has only one class, {listing(labels)}. Two or more are needed."
        )
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"The target {target!r} has {len(values):,} classes. The limit is {MAX_CLASSES:,}."
        )
    classes, ranks = np.unique(values, return_inverse=True)
    return classes, ranks.astype(np.int32)


def _refuse_measurement(values: np.ndarray, target: str) -> None:
    if np.isinf(values).any():
        raise InputError(f"Input y contains infinity: correct the target {target!r}.")
    if looks_measured(values):
        raise InputError(
            f"The target {target!r} looks like a continuous measurement, with {len(values):,} "
            f"values from {values.min():g} to {values.max():g}. This method needs classes: if "
            "these are their codes, declare it a category. For a number, use steelyard fit with "
            "its default method, or RuleRegressor in Python."
        )


def looks_measured(distinct: np.ndarray) -> bool:
    whole = bool(np.all(distinct == np.round(distinct)))
    numbered = whole and distinct.min() in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    most = _MOST_WHOLE_LABELS if whole else _MOST_FRACTIONAL_LABELS
    return not numbered and len(distinct) > most


def find_class(label: Any, classes: Sequence[Hashable]) -> int:
    """The position of the class that a user means, whether typed as text or given as it is."""
    texts = [level_text(known) for known in classes]
    return texts.index(match_name(level_text(label), texts, "class"))


def evident_event(classes: Sequence[Hashable]) -> int | None:
    """The position of the event, if the classes are a pair such as no and yes."""
    forms = [loosely(level_text(label)) for label in classes]
    events = (pair[1] for pair in EVIDENT_PAIRS if sorted(pair) == sorted(forms))
    return next(map(forms.index, events), None)
