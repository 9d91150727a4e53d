"""The least-risk action, from probabilities and losses."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, listing
from steelyard.tables.labels import evident_event, find_class


@dataclass(frozen=True)
class Losses:
    """`matrix[a][k]` is the loss of taking `actions[a]` when the true class is the `k`-th."""

    actions: tuple[Hashable, ...]
    matrix: tuple[tuple[float, ...], ...]

    def risks(self, probabilities: np.ndarray) -> np.ndarray:
        """The expected loss of each action, shape (rows, actions)."""
        return probabilities @ np.array(self.matrix).T

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's least-risk action, as a position in `actions`. Ties go to the first."""
        return np.argmin(self.risks(probabilities), axis=1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's least-risk action."""
        return label_array(self.actions)[self.choose(probabilities)]


def label_array(labels: Sequence[Hashable]) -> np.ndarray:
    """Labels as an array in which numbers stay numbers and text stays text."""
    has_text = any(isinstance(label, str) for label in labels)
    return np.array(labels, dtype=object if has_text else None)


def find_event(classes: Sequence[Hashable], event: Any, needed_for: str | None = None) -> int:
    """The position of the event. If a setting, `needed_for`, turns on it, it is never guessed."""
    if event is not None:
        if len(classes) != 2:
            raise InputError(f"An event needs two classes, but there are {len(classes)}.")
        return find_class(event, classes)
    evident = evident_event(classes)
    if evident is None and needed_for and len(classes) == 2:
        raise InputError(
            f"{needed_for} depends on which of {listing(classes)} is the event. "
            f"Name it, as in event={classes[0]!r}."
        )
    return 1 if evident is None else evident


def make_losses(
    loss: Any, classes: Sequence[Hashable] | np.ndarray, actions: Sequence[Hashable] | None = None
) -> Losses:
    """Check a user's losses, given in any of these forms.

    - `None`: every error costs 1.
    - A number, for two classes: the cost of missing the second class, in false alarms.
    - `{class: cost}`: the cost of missing each class; those not named cost 1.
    - A matrix with a row per action and a column per class. Actions default to the classes.
    - A DataFrame with actions as its index and classes as its columns.
    """
    labels = tuple(classes.tolist() if isinstance(classes, np.ndarray) else classes)
    if isinstance(loss, Losses):
        loss, actions = loss.matrix, loss.actions
    elif isinstance(loss, pd.DataFrame):
        order = [find_class(label, loss.columns.tolist()) for label in labels]
        loss, actions = loss.to_numpy()[:, order], loss.index.tolist()
    elif loss is None or isinstance(loss, Real | Mapping):
        loss = (1 - np.eye(len(labels))) * _costs_of_misses(loss, labels)
    names = labels if actions is None else tuple(pd.Index(actions, dtype=object).tolist())
    if len(set(names)) < len(names):
        raise InputError(f"The actions must differ from each other: {listing(names)}.")
    return Losses(names, tuple(map(tuple, _check_matrix(loss, names, labels).tolist())))


def _costs_of_misses(loss: Any, classes: tuple[Hashable, ...]) -> np.ndarray:
    if isinstance(loss, Real):
        if len(classes) != 2:
            raise InputError(
                "One number sets the loss only for two classes. Give each class's cost: "
                "--loss CLASS=N, or {class: cost} in Python."
            )
        loss = {classes[1]: loss}
    costs = np.ones(len(classes))
    for label, cost in (loss or {}).items():
        if not isinstance(cost, Real) or not 0 < float(cost) < np.inf:
            raise InputError(f"The cost of missing {label!r} must be above 0, not {cost!r}.")
        costs[find_class(label, classes)] = cost
    return costs


def _check_matrix(
    loss: Any, actions: Sequence[Hashable], classes: Sequence[Hashable]
) -> np.ndarray:
    wanted = (
        f"The loss matrix must have shape ({len(actions)}, {len(classes)}): a row for each action "
        f"({listing(actions)}) and a column for each class ({listing(classes)})."
    )
    try:
        matrix = np.array(loss, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(wanted) from None
    if matrix.shape != (len(actions), len(classes)):
        raise InputError(f"{wanted} This one has shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise InputError("The loss matrix must hold finite numbers.")
    return matrix
