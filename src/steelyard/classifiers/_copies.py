"""Training rows in a form that depends neither on their order nor on how copies are written."""

from dataclasses import replace

import numpy as np
import pandas as pd

from steelyard.tables import Dataset

# Leave-one-out looks at this many rows at most, each against all the others.
MOST_TRIALS = 1_000


def merge_copies(data: Dataset) -> tuple[Dataset, np.ndarray, np.ndarray]:
    """One weighted row for each distinct row, class and group.

    With them come the number of each one's distinct row, and how many separate rows it stands for.
    They are in the order of a hash, which is as good as random: the first rows are a fair sample,
    and a file that is sorted by class wins no ties.
    """
    columns = pd.DataFrame(dict(enumerate(column.values for column in data.table)), copy=False)
    hashes = pd.util.hash_pandas_object(columns, index=False).to_numpy()
    _, places = np.unique(hashes, return_inverse=True)
    keys = places * data.n_classes + data.y
    if data.units is not None:
        keys = keys * (data.units.max() + 1) + data.units
    _, members, merged = np.unique(keys, return_index=True, return_inverse=True)
    counts = weights = np.bincount(merged, data.weights)
    if data.weight_kind == "survey":
        counts = np.maximum(1, np.bincount(merged, data.cases).round())
    return replace(data.take(members), weights=weights), places[members], counts


def trial_rows(n_rows: int) -> np.ndarray:
    """The rows to leave out in turn, evenly spread."""
    return np.linspace(0, n_rows - 1, min(n_rows, MOST_TRIALS)).round().astype(np.intp)


def brier_score(votes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The mean squared error of the shares of `votes`, which has shape (rows, classes)."""
    totals = votes.sum(axis=1, keepdims=True)
    errors = votes / np.where(totals > 0, totals, 1.0)
    errors[np.arange(len(y)), y] -= 1
    return float(np.average(np.square(errors).sum(axis=1), weights=weights))
