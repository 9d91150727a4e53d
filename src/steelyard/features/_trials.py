"""A classifier tried on some of the columns: the user's own, or a vote of nearest neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from steelyard import progress
from steelyard.distances import Points, Space, blocks, nearest
from steelyard.engine.estimator import class_probabilities
from steelyard.errors import collect_notices, match_name
from steelyard.tables import Column, Dataset, Kind, Table

N_VOTERS = 5
QUALITIES = ("accuracy", "balanced_accuracy", "likelihood")
_PROBABILITY_FLOOR = 0.01

Trial = Callable[[np.ndarray], np.ndarray]


def vote(
    queries: Points, points: Points, train: Dataset, own: np.ndarray | None, n_jobs: int | None
) -> np.ndarray:
    """Class shares among the nearest rows but a query's `own`, and all that tie with the last."""
    own = np.full(len(queries), -1) if own is None else own
    squares, voters = nearest(queries, points, N_VOTERS + 1, leave_out=own, n_jobs=n_jobs)
    ballots = np.zeros((len(points) + 1, train.n_classes))  # the last is for row -1, nobody
    ballots[np.arange(len(points)), train.y] = train.weights
    votes, reach = ballots[voters[:, :-1]].sum(axis=1), squares[:, -2] * (1 + 1e-9)
    # With few columns of names, hundreds of rows tie, and the first five would be a poor jury.
    tied = np.flatnonzero((squares[:, -1] <= reach) & (voters[:, -1] >= 0))
    for part, block in blocks(queries.take(tied), points):
        rows = tied[part]
        votes[rows] = (block <= reach[rows, None]) @ ballots[:-1] - ballots[own[rows]]
    votes += 1e-9 * ballots[voters[:, 0]]  # the nearest voter settles a draw
    return votes / votes.sum(axis=1, keepdims=True)


def make_trial(classifier: Any, train: Dataset, test: Table) -> Trial:
    """From positions of columns to the test rows' class probabilities, learned on those columns."""
    if classifier is None:
        space = Space.fit(train.table)
        known, new = space.embed(train.table), space.embed(test)
    else:
        old_rows, new_rows = as_pandas(train.table), as_pandas(test)

    def trial(columns: np.ndarray) -> np.ndarray:
        with collect_notices(), progress.listening(None):
            if classifier is None:
                return vote(new.select(columns), known.select(columns), train, None, 1)
            model = clone(classifier).fit(old_rows.iloc[:, columns], train.classes[train.y])
            return class_probabilities(model, new_rows.iloc[:, columns], train.classes)

    return trial


def credits(quality: str, shares: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What each row adds to a quality: a hit, or the log of its own class's probability."""
    if match_name(str(quality), QUALITIES, "quality") == "likelihood":
        return np.log(np.maximum(shares[np.arange(len(y)), y], _PROBABILITY_FLOOR))
    return (shares.argmax(axis=1) == y).astype(np.float64)


def overall(quality: str, row_credits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The quality, between 0 and 1, from credits whose last axis is the rows."""
    quality = match_name(str(quality), QUALITIES, "quality")
    weights = 1 / np.bincount(y)[y] if quality == "balanced_accuracy" else None
    mean = np.average(row_credits, axis=-1, weights=weights)
    return np.exp(mean) if quality == "likelihood" else mean


def as_pandas(table: Table) -> pd.DataFrame:
    """Numbers and dates as floats, and levels as categories."""
    return pd.DataFrame({column.name: _as_array(column) for column in table})


def _as_array(column: Column) -> Any:
    if not column.kind.has_levels:
        return column.values
    if column.kind is Kind.BOOLEAN:
        return column.as_numbers()
    return pd.Categorical.from_codes(column.values, column.field.levels, column.kind.has_order)
