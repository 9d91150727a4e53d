"""The search for the subspace of features with the least guaranteed risk."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from steelyard import progress
from steelyard.classifiers._margins import (
    MOST_LIBSVM_ROWS,
    Hyperplane,
    capacity,
    hard_margin,
    soft_margin,
)
from steelyard.classifiers._newton import WarmMargins, heights_over
from steelyard.stats import guaranteed_risk, log_subsets
from steelyard.tables import Dataset

Subspace = tuple[int, ...]

# The path goes on this far past the least bound, so that its plot shows the turn.
_SIZES_PAST_BEST = 3
# Up to this size every dimension is tried, and features are dropped one at a time.
MOST_SINGLE_STEPS = 40
_MOST_EXHAUSTIVE, _MOST_BACKWARD = 5, 300
_GROWTH = 1.25
_SPENT = 1e-9
_RIDGE = 1e-6
# Warm starts keep the products of all features and, of many classes, a copy of each pair's rows.
_MOST_WARM_FEATURES, _LEAST_ROWS_PER_FEATURE, _MOST_COPIED_CELLS = 500, 10, 100_000_000


@dataclass(frozen=True, eq=False)
class Portrait:
    """The hyperplanes between each pair of classes in one subspace, and what they guarantee."""

    subspace: Subspace
    weights: np.ndarray  # (pairs, features)
    constants: np.ndarray  # (pairs,)
    error: float
    capacity: float
    bound: float

    @property
    def merit(self) -> tuple[float, float, int]:
        """Less is better. Where no bound is finite, the training error has to decide."""
        return self.bound, self.error, len(self.subspace)


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """Each pair's hyperplane is positive on the side of its second class."""
    return list(combinations(range(n_classes), 2))


def least_heights(heights: np.ndarray, n_classes: int) -> np.ndarray:
    """From heights over the planes, (rows, pairs), each class's least against any other."""
    scores = np.full((n_classes, len(heights)), np.inf)
    for (first, second), height in zip(class_pairs(n_classes), heights.T, strict=True):
        np.minimum(scores[first], -height, out=scores[first])
        np.minimum(scores[second], height, out=scores[second])
    return scores.T


@dataclass(eq=False)
class SubspaceSearch:
    """Draws portraits in subspaces of `matrix`, each once. `searched` charges for the choice."""

    matrix: np.ndarray
    data: Dataset
    ordering: str
    penalty: float | None  # None: a hard margin where there is one, and otherwise 1
    solver: str
    eta: float
    error_free: bool
    searched: bool
    drawn: dict[Subspace, Portrait] = field(default_factory=dict)

    def portrait(self, features: Sequence[int]) -> Portrait:
        subspace = tuple(sorted(features))
        if subspace not in self.drawn:
            self.drawn[subspace] = self._draw(subspace)
            progress.advance("Trying subspaces", len(self.drawn))
        return self.drawn[subspace]

    @cached_property
    def _warm(self) -> dict[tuple[int, int], WarmMargins]:
        """For each pair of classes that has many rows."""
        data, n_features, warm = self.data, self.matrix.shape[1], {}
        too_large = (data.n_classes - 2) * self.matrix.size > _MOST_COPIED_CELLS
        if self.solver != "auto" or too_large or not 0 < n_features <= _MOST_WARM_FEATURES:
            return {}
        least = max(MOST_LIBSVM_ROWS, _LEAST_ROWS_PER_FEATURE * n_features)
        for pair in class_pairs(data.n_classes):
            if len(y := data.y[rows := self._rows(pair)]) > least:
                lines, weights = np.ascontiguousarray(self.matrix[rows].T), data.weights[rows]
                warm[pair] = WarmMargins(lines, y == pair[1], weights, self.penalty or 1.0)
        return warm

    def _rows(self, pair: tuple[int, int]) -> np.ndarray | slice:
        y = self.data.y
        return slice(None) if self.data.n_classes == 2 else (y == pair[0]) | (y == pair[1])

    def _draw(self, subspace: Subspace) -> Portrait:
        data, x = self.data, cache(lambda: self.matrix[:, list(subspace)])
        planes = [self._fit_pair(x, subspace, pair) for pair in class_pairs(data.n_classes)]
        weights = np.array([plane.weights for plane, _ in planes])
        constants = np.array([plane.constant for plane, _ in planes])
        if self._warm and data.n_classes == 2:
            features = np.array(subspace, np.intp)
            winners = heights_over(self.matrix.T, features, weights[0], constants[0]) > 0
        else:
            winners = least_heights(x() @ weights.T + constants, data.n_classes).argmax(axis=1)
        error = float(np.average(winners != data.y, weights=data.weights))
        h = (data.n_classes - 1) * max(each for _, each in planes)
        bound = self._bound(error, h, len(subspace))
        return Portrait(subspace, weights, constants, error, h, bound)

    def _fit_pair(
        self, columns: Callable[[], np.ndarray], subspace: Subspace, pair: tuple[int, int]
    ) -> tuple[Hyperplane, float]:
        """`columns` copies the subspace, which is slow beside a warm start."""
        warm = self._warm.get(pair) if subspace else None
        soft = cache(lambda: warm and warm.solve(subspace))
        if warm and warm.overlap and self.ordering != "support" and (plane := soft()):
            return plane, 1.0 + len(subspace)
        rows = self._rows(pair)
        x, weights = columns()[rows], self.data.weights[rows]
        positive = self.data.y[rows] == pair[1]
        if not subspace:
            return Hyperplane(np.empty(0), 2 * np.average(positive, weights=weights) - 1, 0), 1.0
        wants_hard = self.penalty is None or self.error_free
        widest = hard_margin(x, positive) if wants_hard or self.ordering != "dimension" else None
        plane = (widest if wants_hard else None) or soft()
        plane = plane or soft_margin(x, positive, weights, self.penalty or 1.0, self.solver)
        return plane, capacity(x, plane, widest, self.ordering)

    def _bound(self, error: float, h: float, size: int) -> float:
        price = log_subsets(self.matrix.shape[1], size) if self.searched else 0.0
        n_rows = float(self.data.weights.sum())
        return guaranteed_risk(
            error, n_rows, h, eta=self.eta, log_choices=price, error_free=self.error_free
        )

    @property
    def best(self) -> Portrait:
        return min((p for p in self.drawn.values() if p.subspace), key=lambda p: p.merit)

    def climb(self, most: int, offers: Callable[[int], Iterator[Sequence[int]]]) -> None:
        """Try the subspaces offered for each size, until no larger one can have a lower bound."""
        sizes, n_past = _sizes(most), 0
        for size in sizes:
            if n_past >= _SIZES_PAST_BEST and self._is_hopeless(size, sizes[-1]):
                return
            for features in offers(size):
                self.portrait(features)
            n_past = 0 if len(self.best.subspace) == size else n_past + 1

    def try_subsets(self, most: int) -> None:
        n_rows, n_features = self.matrix.shape
        if n_features <= _MOST_EXHAUSTIVE:
            self.climb(most, lambda size: combinations(range(n_features), size))
            return
        # Quick least-squares fits give the orders in which features are offered.
        problem = _weighted_problem(self.matrix, self.data)
        ranked = [_forward_order(*problem, min(most, n_rows, _MOST_BACKWARD))]
        if n_features <= min(n_rows // 2, _MOST_BACKWARD):
            ranked.append(_backward_order(*problem))
        for feature in _single_order(problem[1])[:_MOST_EXHAUSTIVE]:
            self.portrait([feature])
        self.climb(most, lambda size: (order[:size] for order in ranked))
        if len(self.best.subspace) <= MOST_SINGLE_STEPS:
            self.prune()

    def _is_hopeless(self, size: int, largest: int) -> bool:
        """Whether even a portrait without errors would lose. Only dimension makes `h` rise."""
        if self.ordering != "dimension" or math.isinf(self.best.bound):
            return False
        per_feature = self.data.n_classes - 1
        floors = (self._bound(0.0, per_feature * (m + 1), m) for m in (size, largest))
        return min(floors) >= self.best.bound

    def without_each(self, portrait: Portrait) -> list[Portrait]:
        features = portrait.subspace
        return [self.portrait(features[:i] + features[i + 1 :]) for i in range(len(features))]

    def prune(self) -> None:
        """Drop features from the best subspace for as long as that lowers its bound."""
        best = None
        while best is not self.best:
            self.without_each(best := self.best)


def _sizes(most: int) -> list[int]:
    sizes = list(range(1, min(most, MOST_SINGLE_STEPS) + 1))
    while sizes[-1] < most:
        sizes.append(min(most, round(sizes[-1] * _GROWTH)))
    return sizes


def _weighted_problem(matrix: np.ndarray, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Features of unit length, and their products with each class's indicator."""
    roots = np.sqrt(data.weights / data.weights.sum())
    x = matrix * roots[:, None]
    return x, np.array([(roots * (data.y == k)) @ x for k in range(data.n_classes)]).T


def _single_order(products: np.ndarray) -> list[int]:
    """Features by what each explains on its own."""
    return np.argsort(-np.square(products).sum(axis=1).round(12), kind="stable").tolist()


def _forward_order(x: np.ndarray, products: np.ndarray, n_steps: int) -> list[int]:
    """Each next feature explains the most that is left. After `n_steps`, the most on its own."""
    left, unexplained = np.ones(x.shape[1]), products.copy()
    directions, order = np.zeros((n_steps, x.shape[1])), []
    for direction in directions:
        gains = np.square(unexplained).sum(axis=1) / np.maximum(left, _SPENT) * (left > _SPENT)
        if gains[best := int(gains.round(12).argmax())] <= 0:
            break
        length = np.sqrt(left[best])
        direction[:] = (x[:, best] @ x - directions[:, best] @ directions) / length
        unexplained -= np.outer(direction, unexplained[best] / length)
        left -= np.square(direction)
        order.append(best)
    return list(dict.fromkeys([*order, *_single_order(products)]))


def _backward_order(x: np.ndarray, products: np.ndarray) -> list[int]:
    """The reverse of dropping the least needed feature. It sees pairs that work only together."""
    inverse = np.linalg.inv(x.T @ x + _RIDGE * np.eye(x.shape[1]))
    remaining, dropped = list(range(x.shape[1])), []
    while remaining:
        costs = np.square(inverse @ products[remaining]).sum(axis=1) / inverse.diagonal()
        least = len(costs) - 1 - int(costs[::-1].round(12).argmin())
        inverse = inverse - np.outer(inverse[least], inverse[least] / inverse[least, least])
        inverse = np.delete(np.delete(inverse, least, 0), least, 1)
        dropped.append(remaining.pop(least))
    return dropped[::-1]
