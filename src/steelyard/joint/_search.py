"""The best split among three or more tests: exchanges between pairs, then branch and bound.

Work is counted in p-values visited, not in seconds, so that the result never depends on the clock.
"""

import heapq
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

from steelyard.joint._bounds import relax, step_prices
from steelyard.joint._counting import count_misses, count_rejections, needed_levels
from steelyard.joint._pairs import best_pairs

_ROOT_STEPS, _STEPS = 150, 20
# What a call costs besides its p-values, in the same unit.
_CALL = 500
_SLACK = 1e-6


@dataclass(order=True)
class _Box:
    """The splits with levels from `low` to `high`, none of which misses fewer than `floor`."""

    floor: float
    low: np.ndarray = field(compare=False)
    high: np.ndarray = field(compare=False)
    prices: np.ndarray = field(compare=False)


@dataclass
class _Open:
    """The p-values that a box leaves undecided, of the cases that its lowest levels miss."""

    values: np.ndarray
    costs: np.ndarray
    cases: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    n_missed: int

    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]


class Search:
    """Finds `levels` that sum to at most `budget`, their `misses`, and a proven `floor`."""

    def __init__(self, p_values: np.ndarray, budget: float, work: float) -> None:
        reachable = (p_values <= budget).any(axis=0)
        self._p_values = p_values.compress(reachable, axis=1)
        self._n_lost = p_values.shape[1] - self._p_values.shape[1]
        self._budget, self._work = budget, work
        self._orders = [_order_within(row, budget) for row in self._p_values]
        self._sorted = [row[order] for row, order in zip(self._p_values, self._orders, strict=True)]
        self.levels = np.full(len(p_values), budget / len(p_values))
        self.misses = count_misses(p_values, self.levels)
        self.floor = self._branch_and_bound()

    def _branch_and_bound(self) -> int:
        n_tests, n_cases = self._p_values.shape
        self._exchange(self.levels)
        prices = np.full(n_cases, 0.5, np.float32)
        root = _Box(self._n_lost, np.zeros(n_tests), np.full(n_tests, self._budget), prices)
        boxes = self._divide(root, _ROOT_STEPS)
        while boxes and self._may_improve(boxes[0].floor) and self._work > 0:
            for box in self._divide(heapq.heappop(boxes), _STEPS):
                heapq.heappush(boxes, box)
        return min([self.misses, *(int(np.ceil(box.floor - _SLACK)) for box in boxes[:1])])

    def _may_improve(self, floor: float) -> bool:
        return floor <= self.misses - 1 + _SLACK

    def _offer(self, levels: np.ndarray) -> int:
        misses = self._n_lost + count_misses(self._p_values, levels)
        if misses < self.misses:
            self.levels, self.misses = levels.copy(), misses
        return misses

    def _exchange(self, levels: np.ndarray) -> None:
        """Give each pair of tests in turn the best split of their levels and of what is unspent."""
        p_values, before, after = self._p_values, np.inf, self._offer(levels)
        work_kept = self._work / 2
        while after < before:
            levels = needed_levels(p_values, levels)
            counts = count_rejections(p_values, levels)
            for pair in map(list, combinations(range(len(levels)), 2)):
                if self._work < work_kept:
                    break
                self._exchange_pair(pair, levels, counts)
            before, after = after, self._offer(levels)

    def _exchange_pair(self, pair: list[int], levels: np.ndarray, counts: np.ndarray) -> None:
        budget = self._budget - levels.sum() + levels[pair].sum()
        rows = self._p_values[pair]
        self._work -= len(counts) + 15 * _CALL
        if budget > 0:
            counts -= count_rejections(rows, levels[pair])
            theirs = rows.compress(counts == 0, axis=1)
            levels[pair] = needed_levels(theirs, best_pairs(theirs, budget)[0])
            counts += count_rejections(rows, levels[pair])

    def _divide(self, box: _Box, steps: int) -> list[_Box]:
        """Raise the box's floor, and halve what is left of it if that may still hold the best."""
        spare = self._budget - box.low.sum()
        if spare < 0:
            return []
        undecided = self._undecided(box.low, np.minimum(box.high, box.low + spare))
        if not len(undecided.values):
            self._offer(box.low)
            return []
        floor, prices, worth = self._highest_floor(box, undecided, spare, steps)
        if not self._may_improve(floor):
            return []
        low, high = box.low.copy(), box.high.copy()
        gains = prices[undecided.cases]
        choices = []
        for test, span in enumerate(undecided.spans()):
            values = np.append(low[test], undecided.values[span])
            profit = np.append(0, gains[span].cumsum() - worth * undecided.costs[span])
            # A level whose shortfall alone lifts the floor to the best so far is out.
            kept = values[profit >= profit.max() + floor - (self.misses - 1 + _SLACK)]
            low[test], high[test] = kept[0], kept[-1]
            choices.append(kept)
        all_prices = box.prices.copy()
        all_prices[undecided.members] = prices
        return _halves(_Box(max(floor, box.floor), low, high, all_prices), choices)

    def _undecided(self, low: np.ndarray, high: np.ndarray) -> _Open:
        missed = count_rejections(self._p_values, low) == 0
        values, cases = [], []
        for row, order, *ends in zip(self._sorted, self._orders, low, high, strict=True):
            span = slice(*row.searchsorted(ends, side="right"))
            counts = missed[order[span]]
            values.append(row[span][counts])
            cases.append(order[span][counts])
        sizes = list(map(len, values))
        all_values, all_cases = np.concatenate(values), np.concatenate(cases)
        is_member = np.zeros(len(missed), bool)
        is_member[all_cases] = True
        self._work -= self._p_values.size / 4 + 10 * _CALL * len(low)
        return _Open(
            all_values,
            all_values - low.repeat(sizes),
            (is_member.cumsum() - 1)[all_cases],
            np.cumsum([0, *sizes]),
            np.flatnonzero(is_member),
            self._n_lost + int(np.count_nonzero(missed)),
        )

    def _highest_floor(
        self, box: _Box, undecided: _Open, spare: float, steps: int
    ) -> tuple[float, np.ndarray, float]:
        """The highest floor on misses that the steps reach, its prices and the worth of level."""
        prices = box.prices[undecided.members].astype(float)
        cover, drift = np.zeros((2, len(prices)))
        taken, best_taken = np.zeros((2, len(box.low)), np.int64)
        best, most_rejected, pace = (-np.inf, prices, 0.0), -1, 1.0
        for _ in range(steps):
            self._work -= len(undecided.costs) + len(prices) + 2 * _CALL
            ceiling, worth = relax(
                undecided.costs, undecided.cases, undecided.starts, spare, prices, cover, taken
            )
            if (rejected := int(np.count_nonzero(cover >= 1))) > most_rejected:
                most_rejected, best_taken = rejected, taken.copy()
            floor = undecided.n_missed - ceiling
            if floor > best[0]:
                best = floor, prices.copy(), worth
            else:
                pace *= 1 - 3 / steps
            if not self._may_improve(floor):
                break
            step_prices(prices, cover, drift, pace * (self.misses - floor))
        last_taken = undecided.values[undecided.starts[:-1] + best_taken - 1]
        levels, misses = np.where(best_taken > 0, last_taken, box.low), self.misses
        if self._offer(levels) < misses or steps == _ROOT_STEPS:
            self._exchange(levels)
        return best


def _order_within(row: np.ndarray, budget: float) -> np.ndarray:
    cases = np.flatnonzero(row <= budget)
    return cases[row[cases].argsort(kind="stable")]


def _halves(box: _Box, choices: list[np.ndarray]) -> list[_Box]:
    """Cut the test with the most levels left to choose from at their median."""
    sizes = [len(kept) * (kept[0] < kept[-1]) for kept in choices]
    test = int(np.argmax(sizes))
    if not sizes[test]:
        return [box]
    values = np.unique(choices[test])
    high, low = box.high.copy(), box.low.copy()
    high[test], low[test] = values[len(values) // 2 - 1 :][:2]
    return [_Box(box.floor, box.low, high, box.prices), _Box(box.floor, low, box.high, box.prices)]
