"""The two ways to hold sums of potentials: by the rows that carry them, or in a finite basis."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass, replace

import numpy as np
import pandas as pd

from steelyard.classifiers.base import trial_rows
from steelyard.distances import Points, Space, block
from steelyard.distances.points import share_rows, strips
from steelyard.engine.encoding import common_levels
from steelyard.tables import Column, Table
from steelyard.threads import map_threads

MOST_PRODUCTS = 300
_N_KNOTS, _COVERINGS = 65, 20
# Below this exponent a potential is nothing, and `exp` takes a slow path.
_LEAST_EXPONENTS = {np.float64: -300.0, np.float32: -60.0}
_FARTHEST_SINGLE = 1e12

# From the functions' values at some rows, and their potentials on each other, to each row's `r_n`.
Corrector = Callable[[np.ndarray, np.ndarray], np.ndarray]


def gaussian(squares: np.ndarray, bandwidth: float) -> np.ndarray:
    """Turn squared distances into potentials, in place."""
    squares *= -0.5 / bandwidth**2
    np.clip(squares, _LEAST_EXPONENTS[squares.dtype.type], 0.0, out=squares)
    return np.exp(squares, out=squares)


def kernel_horizon(potentials: np.ndarray) -> float:
    """Steps stay long until the rows' potentials have covered the space many times over."""
    return _COVERINGS / float(potentials.mean())


@dataclass(eq=False)
class KernelSum:
    """`f(x) = sum_n r_n exp(-d(x, x_n)^2 / (2 h^2))`, over the rows whose `r_n` is not 0.

    Once the `most` rows are stored, a new row's `r_n` goes to the nearest of them.
    """

    space: Space
    table: InitVar[Table]
    n_classes: int
    bandwidth: float
    most: int
    is_single: bool  # whether potentials are worked out in single precision
    n_jobs: int | None

    def __post_init__(self, table: Table) -> None:
        sample = self.embed(table.take(trial_rows(table.n_rows)[::4]))
        self.horizon = kernel_horizon(self.potentials(sample))
        self.points, self.numbers = sample.take(slice(0)), pd.Index([], np.intp)
        self.coefficients = np.empty((0, self.n_classes))

    def embed(self, table: Table) -> Points:
        points = self.space.embed(table)
        if not self.is_single:
            return points
        values, to_missing = np.clip(points.side, -_FARTHEST_SINGLE, _FARTHEST_SINGLE).astype("f4")
        return replace(points, values=values, to_missing=to_missing)

    def potentials(self, rows: Points) -> np.ndarray:
        return gaussian(block(rows, rows), self.bandwidth).astype(np.float64, copy=False)

    def values(self, rows: Points) -> np.ndarray:
        return self._values(rows, None)

    def _values(self, rows: Points, nearest: np.ndarray | None) -> np.ndarray:
        """The same distances can fill in each row's `nearest` stored row."""
        values = np.zeros((len(rows), self.n_classes))
        coefficients = self.coefficients.astype(rows.values.dtype, copy=False)

        def add_up(task: slice) -> None:
            least = np.full(task.stop - task.start, np.inf)
            for stored, squares in strips(rows.take(task), self.points):
                if nearest is not None:
                    places = squares.argmin(axis=1)
                    found = squares[np.arange(len(places)), places]
                    np.copyto(nearest[task], stored.start + places, where=found < least)
                    least = np.minimum(least, found)
                values[task] += gaussian(squares, self.bandwidth) @ coefficients[stored]

        map_threads(add_up, share_rows(rows, self.points, 30), self.n_jobs)
        return values

    def learn(self, rows: Points, numbers: np.ndarray, correct: Corrector) -> np.ndarray:
        """A row that comes round again, by its number, adds to the coefficient that it has."""
        room, nearest = self.most - len(self.points), np.zeros(len(rows), np.intp)
        values = self._values(rows, nearest if room < len(rows) else None)
        corrections = correct(values, self.potentials(rows))
        places = self.numbers.get_indexer(numbers)
        is_corrected = corrections.any(axis=1)
        if len(new := np.flatnonzero(is_corrected & (places < 0))[:room]):
            places[new] = len(self.points) + np.arange(len(new))
            self.points = self.points.join(rows.take(new))
            self.numbers = self.numbers.append(pd.Index(numbers[new]))
            self.coefficients = np.vstack([self.coefficients, np.zeros_like(corrections[new])])
        places = np.where(places < 0, nearest, places)
        np.add.at(self.coefficients, places[is_corrected], corrections[is_corrected])
        return corrections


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

    def values(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.coefficients

    def learn(self, rows: np.ndarray, numbers: np.ndarray, correct: Corrector) -> np.ndarray:
        corrections = correct(self.values(rows), rows @ rows.T)
        self.coefficients = self.coefficients + rows.T @ corrections
        return corrections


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
