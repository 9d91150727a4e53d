"""The priors and losses that the classifiers share."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from steelyard.decisions import Losses, find_class, find_event, make_losses
from steelyard.errors import InputError, listing

_TOLERANCE_OF_SUM = 1e-5


def event_losses(loss: Any, classes: np.ndarray, event: Any, actions: Any = None) -> Losses:
    """As `make_losses`, but one number is the cost of missing the event, which is never guessed."""
    labels, is_number = classes.tolist(), isinstance(loss, Real) and len(classes) == 2
    position = find_event(labels, event, "loss" if is_number else None)
    return make_losses({labels[position]: loss} if is_number else loss, classes, actions)


def make_priors(priors: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Priors from `None` (the shares of `totals`), "equal", `{class: prior}` or a list."""
    if priors is None:
        return totals / totals.sum()
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    values = _one_for_each_class(priors, classes)
    if not np.all(values > 0):
        raise InputError(f"Each prior must be above 0, but they are {values.tolist()}.")
    if abs(values.sum() - 1) > _TOLERANCE_OF_SUM:
        raise InputError(f"The priors must sum to 1, but these sum to {values.sum():g}.")
    return values / values.sum()


def _one_for_each_class(priors: Any, classes: np.ndarray) -> np.ndarray:
    wanted = f"priors must be 'equal' or a number for each class ({listing(classes)})"
    listed = priors
    if isinstance(priors, Mapping | pd.Series):
        placed = {find_class(label, classes.tolist()): prior for label, prior in priors.items()}
        listed = [placed[position] for position in sorted(placed)]
    try:
        return np.array(listed, dtype=np.float64).reshape(len(classes))
    except (TypeError, ValueError):
        raise InputError(f"{wanted}, not {priors!r}.") from None


def shift_priors(posteriors: np.ndarray, totals: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Probabilities under `priors`, from posteriors (or votes) under the shares of `totals`."""
    factors = np.divide(priors, totals / totals.sum(), out=np.zeros(len(priors)), where=totals > 0)
    shifted = posteriors * factors
    return shifted / shifted.sum(axis=1, keepdims=True)
