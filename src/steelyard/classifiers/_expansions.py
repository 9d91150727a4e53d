"""The two ways to hold sums of potentials: by the rows that carry them, or in a finite basis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from steelyard.classifiers.base import trial_rows
from steelyard.classifiers.encoding import common_levels
from steelyard.distances import Points, Space, block
from steelyard.distances.points import blocks, share_rows
from steelyard.tables import Column, Table
from steelyard.threads import map_threads

MOST_PRODUCTS = 300
_N_KNOTS, _COVERINGS = 65, 20
# Below this exponent a potential is nothing, and `exp` takes a slow path.
_LEAST_EXPONENT = -300.0


def gaussian(squares: np.ndarray, bandwidth: float) -> np.ndarray:
    """Turn squared distances into potentials, in place."""
    squares *= -0.5 / bandwidth**2
    return np.exp(np.clip(squares, _LEAST_EXPONENT, 0.0, out=squares), out=squares)


def kernel_horizon(potentials: np.ndarray) -> float:
    """Steps stay long until the rows' potentials have covered the space many times over."""
    return _COVERINGS / float(potentials.mean())


class KernelSum:
    """`f(x) = sum_n r_n exp(-d(x, x_n)^2 / (2 h^2))`, over the rows whose `r_n` is not 0."""

    def __init__(
        self, space: Space, table: Table, bandwidth: float, n_classes: int, n_jobs: int | None
    ) -> None:
        self.space, self.bandwidth, self.n_jobs = space, bandwidth, n_jobs
        sample = space.embed(table.take(trial_rows(table.n_rows)[::4]))
        self.horizon = kernel_horizon(self.potentials(sample))
        self.points, self.numbers = sample.take(slice(0)), np.empty(0, np.intp)
        self.coefficients = np.empty((0, n_classes))

    def embed(self, table: Table) -> Points:
        return self.space.embed(table)

    def potentials(self, rows: Points) -> np.ndarray:
        return gaussian(block(rows, rows), self.bandwidth)

    def values(self, rows: Points) -> np.ndarray:
        def add_up(task: slice) -> np.ndarray:
            parts = blocks(rows.take(task), self.points)
            return np.vstack([gaussian(d, self.bandwidth) @ self.coefficients for _, d in parts])

        return np.vstack(map_threads(add_up, share_rows(rows, self.points, 30), self.n_jobs))

    def add(self, rows: Points, numbers: np.ndarray, corrections: np.ndarray) -> None:
        """A row that comes round again, by its number, adds to the coefficient that it has."""
        places = pd.Index(self.numbers).get_indexer(numbers)
        self.coefficients[places[places >= 0]] += corrections[places >= 0]
        new = (places < 0) & corrections.any(axis=1)
        self.points = self.points.join(rows.take(new))
        self.numbers = np.append(self.numbers, numbers[new])
        self.coefficients = np.vstack([self.coefficients, corrections[new]])


@dataclass(frozen=True, eq=False)
class _Cosines:
    """A column spread over 0 to 1, and the functions `sqrt(2) cos(pi j u)` of that place."""

    knots: np.ndarray
    places: np.ndarray
    orders: np.ndarray  # of each function: `j` for a measured column, 1 for a column of names

    @classmethod
    def fit(cls, column: Column, degree: int) -> "_Cosines":
        if not column.kind.has_order:
            codes = np.sort(common_levels(column, np.ones(len(column.values))))
            places = (np.arange(len(codes)) + 0.5) / max(1, len(codes))
            return cls(codes, places, np.ones(max(0, len(codes) - 1), int))
        distinct, counts = np.unique(column.values[~column.is_missing], return_counts=True)
        if len(distinct) < 2:
            return cls(distinct, distinct, np.empty(0, int))
        places = (np.cumsum(counts) - counts / 2) / counts.sum()
        kept = np.unique(np.searchsorted(places, np.linspace(0, places[-1], _N_KNOTS)))
        return cls(distinct[kept], places[kept], np.arange(1, min(degree + 1, len(distinct))))

    def evaluate(self, column: Column) -> np.ndarray:
        """Shape (functions, rows). What is unknown gives 0, which is each function's mean."""
        if not len(self.orders):
            return np.empty((0, len(column.values)))
        places = np.interp(column.as_numbers(), self.knots, self.places)
        if not column.kind.has_order:
            places[~np.isin(column.values, self.knots)] = np.nan
        angles = np.pi * np.outer(np.arange(1, len(self.orders) + 1), places)
        return np.nan_to_num(np.sqrt(2) * np.cos(angles), copy=False)


class BasisSum:
    """`f(x) = sum_j c_j phi_j(x)`: a constant, each column's cosines, and products of pairs."""

    def __init__(self, table: Table, degree: int, n_classes: int) -> None:
        self.columns = [_Cosines.fit(column, degree) for column in table]
        self.pairs = _pairs([cosines.orders for cosines in self.columns], degree)
        self.n_terms = 1 + sum(len(c.orders) for c in self.columns) + self.pairs.shape[1]
        self.horizon = 2.0 * self.n_terms
        self.coefficients = np.zeros((self.n_terms, n_classes))

    def embed(self, table: Table) -> np.ndarray:
        """Shape (rows, terms), scaled so that a row's potential on itself is about 1."""
        each = [c.evaluate(column) for c, column in zip(self.columns, table, strict=True)]
        singles = np.vstack(each)
        products = singles[self.pairs[0]] * singles[self.pairs[1]]
        return np.vstack([np.ones(table.n_rows), singles, products]).T / np.sqrt(self.n_terms)

    def potentials(self, rows: np.ndarray) -> np.ndarray:
        return rows @ rows.T

    def values(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.coefficients

    def add(self, rows: np.ndarray, numbers: np.ndarray, corrections: np.ndarray) -> None:
        self.coefficients = self.coefficients + rows.T @ corrections


def _pairs(orders: list[np.ndarray], degree: int) -> np.ndarray:
    """Pairs of functions of two columns, by rising total order while a whole order has room."""
    owners = np.repeat(np.arange(len(orders)), [len(each) for each in orders])
    flat = np.concatenate(orders)
    if np.sum(flat == 1) > MOST_PRODUCTS:
        return np.empty((2, 0), int)
    pairs = np.array(np.nonzero(owners[:, None] < owners))
    totals = flat[pairs].sum(axis=0)
    highest = max(d for d in range(degree + 1) if np.sum(totals <= d) <= MOST_PRODUCTS)
    return pairs[:, totals <= highest]
