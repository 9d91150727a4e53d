"""The rows or the columns of a mixed table as points in a few dimensions."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from steelyard.distances import Space, tiles
from steelyard.features._distances import feature_distances
from steelyard.features.base import varies
from steelyard.features.sampling import checked_table
from steelyard.tables import Table
from steelyard.tables.identifiers import identifier_reason

_MOST_DIMENSIONS = 5
_POINTS_PER_DIMENSION = 15
_MOST_LEVELS = 20


def row_coordinates(X: Any, n_dimensions: int | None) -> pd.DataFrame:
    """Principal components of the mixed space, without identifiers. A gap stands at the mean."""
    table = checked_table(X)
    table = table.select([c.name for c in table if varies(c) and not identifier_reason(c)])
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(_principal(_as_matrix(table), n_dimensions), index)


def column_coordinates(X: Any, n_dimensions: int | None, random_state: Any) -> pd.DataFrame:
    """Classical scaling, in which the adjusted distance plays the part of a squared length."""
    distances = feature_distances(X, adjusted=True, random_state=random_state)
    inner = -distances.to_numpy()
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    n_wanted = _count_dimensions(inner.shape, n_dimensions, least=2)
    axes, lengths, _ = randomized_svd(inner, n_wanted, random_state=0)
    return pd.DataFrame(axes * np.sqrt(lengths.round(12)), distances.index)


def _as_matrix(table: Table) -> np.ndarray:
    points, lines = Space.fit(table).embed(table), [np.zeros(table.n_rows)]
    for values, how in zip(points.values, points.hows, strict=False):
        known = ~np.isnan(values)
        parts = [values]
        if how == tiles.MISMATCH:
            counts = np.bincount(values[known].astype(np.intp))
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            parts = [(values == level) / np.sqrt(2) for level in common]
        lines += [np.where(known, part - part[known].mean(), 0.0) for part in parts]
    return np.transpose(lines)


def _count_dimensions(shape: tuple[int, ...], wanted: int | None, least: int = 1) -> int:
    by_default = min(_MOST_DIMENSIONS, max(least, shape[0] // _POINTS_PER_DIMENSION))
    return min(wanted or by_default, *shape)


def _principal(matrix: np.ndarray, n_dimensions: int | None) -> np.ndarray:
    n_wanted = _count_dimensions(matrix.shape, n_dimensions)
    axes, lengths, _ = randomized_svd(matrix, n_wanted, random_state=0)
    kept = (lengths > 1e-7 * lengths[0]) | (np.arange(n_wanted) == 0)
    return (axes * lengths)[:, kept]
