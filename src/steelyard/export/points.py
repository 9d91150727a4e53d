"""A points card: the rules with whole points, and a table from the total to the risk."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from steelyard.consult import Consultation
from steelyard.errors import InputError
from steelyard.export._bands import Curve, bands
from steelyard.export._portable import compares_levels, split_by_share
from steelyard.export._rounding_cost import RoundingCost, measure_cost
from steelyard.knowledge import Condition, Gap, Graded, Interval, KnowledgeBase, Rule
from steelyard.knowledge.links import softmax
from steelyard.knowledge.spelling import quote
from steelyard.outputs import find_output

MAX_POINTS = 1_000
# By default, in log-odds: the error that rounding may add, and the change from band to band.
_TYPICAL_ERROR, _LEAST_RISE = 0.1, 0.25
_MOST_STEPS = 8
_MOST_UNKNOWN = 3  # values of one rule for which, all unknown at once, there is a line
_EXTREME_LOG_ODDS = 6.9  # beyond a risk of 0.1% or 99.9%, totals share a line


@dataclass(frozen=True, repr=False)
class PointsCard:
    """`rounded` is the card as a knowledge base; each of its points is a weight of `unit`."""

    original: KnowledgeBase
    rounded: KnowledgeBase
    unit: float
    cost: RoundingCost | None = None

    def measured(self, X: Any, y: Any = None) -> "PointsCard":
        """The card with what its rounding costs on these rows. Without `y`, only the changes."""
        return replace(self, cost=measure_cost(self.original, self.rounded, X, y))

    def points(self) -> pd.DataFrame:
        """A line per rule. With many classes, the first line holds the points to start with."""
        kb = self.rounded
        weights = np.rint(kb.link.weights(kb.scores) / self.unit).astype(int)
        frame = pd.DataFrame(weights, columns=[f"points_{name}" for name in kb.class_names])
        if kb.link.ratio:
            frame = pd.DataFrame({"points": weights[1:, kb.event]})
        start = ["Start with"] * (not kb.link.ratio)
        frame.insert(0, "rule", [*start, *map(line_text, kb.rules)])
        return frame

    def risks(self) -> pd.DataFrame:
        """The risk and decision for each total; or, with many classes, the odds for each deficit.

        With two classes, the first and last lines may stand for all totals beyond them.
        """
        kb = self.rounded
        if not kb.link.ratio:
            furthest = min(
                round(self._leads.max() / self.unit), np.ceil(_EXTREME_LOG_ODDS / self.unit)
            )
            behind = np.arange(int(furthest) + 1)
            return pd.DataFrame({"behind": behind, "share": np.exp(-self.unit * behind)})
        low, high = self.total_range
        totals = np.arange(low, high + 1)
        log_odds = self._offset + self.unit * totals
        shares = softmax(log_odds[:, None] * np.eye(2)[kb.event])
        decisions = kb.decide(shares)
        # A line is left out only where the risk is extreme and the decision is that of the end.
        at_bottom = (log_odds < -_EXTREME_LOG_ODDS) & (decisions == decisions[0])
        at_top = (log_odds > _EXTREME_LOG_ODDS) & (decisions == decisions[-1])
        frame = pd.DataFrame({"total": totals, "risk": shares[:, kb.event], "decision": decisions})
        first, last = max(at_bottom.sum() - 1, 0), len(frame) - max(at_top.sum() - 1, 0)
        return frame.iloc[first:last].reset_index(drop=True)

    @property
    def total_range(self) -> tuple[int, int]:
        """With two classes, bounds on the total."""
        event, leads = self.rounded.event, self._leads
        ends = (-leads[1 - event, event], leads[event, 1 - event])
        low, high = (round((end - self._offset) / self.unit) for end in ends)
        return low, high

    @cached_property
    def largest_change(self) -> float:
        """A bound, for any row at all, on how far rounding moves a probability."""
        undone = [replace(r, weights=tuple(-w for w in r.weights)) for r in self.original.rules]
        base = tuple(np.subtract(self.rounded.base, self.original.base))
        errors = KnowledgeBase(self.rounded.classes, base, _merged([*self.rounded.rules, *undone]))
        return float(np.tanh(Consultation(errors).outlook.leads.max() / 4))

    @property
    def _offset(self) -> float:
        kb = self.rounded
        return kb.base[kb.event] - kb.base[1 - kb.event]

    @cached_property
    def _leads(self) -> np.ndarray:
        return Consultation(self.rounded).outlook.leads

    def __repr__(self) -> str:
        return find_output("card text")(self)


def points_card(kb: KnowledgeBase, max_points: int | None = None) -> PointsCard:
    """Round the weights to whole points, of which no line gets more than `max_points`.

    By default the points are the smallest with which rounding seldom matters.
    """
    if max_points is not None and not (
        isinstance(max_points, Integral) and 1 <= max_points <= MAX_POINTS
    ):
        raise InputError(f"The most points of a rule must be from 1 to {MAX_POINTS:,}.")
    base, *rows = kb.link.weights(kb.scores)
    rules = [replace(rule, weights=tuple(w)) for rule, w in zip(kb.rules, rows, strict=True)]
    known = [replace(rule, shares=()) for rule in rules if not rule.is_graded]
    crisp = _merged([*known, *(line for rule in rules for line in _if_unknown(rule))])
    weights = _as_shown(np.reshape([line.weights for line in crisp], (-1, len(base))))
    shares = np.array([_share(kb, line) for line in crisp])
    curves = _curves(kb, rows)
    unit = _choose_unit(weights, shares, curves, max_points)
    rounded = _whole(weights, unit)
    lines = [
        Rule(r.conditions, tuple(w), shares=r.shares) for r, w in zip(crisp, rounded, strict=True)
    ]
    for curve in curves:
        steps = (unit, 2 * max_points) if max_points else (max(unit, _LEAST_RISE), _MOST_STEPS)
        cuts, heights = curve.steps(*steps)
        found = bands(curve.field, cuts, _whole(_as_shown(heights), unit))
        lines += [Rule((band,), height) for band, height in found]
    if kb.counts:  # the base takes up the mean error, so that the mean risk stays where it was
        base = base + shares @ (weights - rounded)
    if len(base) > 2:
        base = _whole(_as_shown(base), unit)
    # Lines that start with the same column stand together, so that each is looked up once.
    order = {field: position for position, field in enumerate(kb.fields)}

    def place(line: Rule) -> tuple[bool, int, bool]:
        is_for_unknown = line.conditions[0] == Gap(line.conditions[0].field) or any(line.shares)
        is_seldom_needed = is_for_unknown and len(line.conditions) > 1
        return is_seldom_needed, order[line.conditions[0].field], is_for_unknown

    kept = sorted((line for line in lines if any(line.weights)), key=place)
    return PointsCard(kb, replace(kb, base=tuple(base), rules=tuple(kept), tallies=()), unit)


def _if_unknown(rule: Rule) -> Iterator[Rule]:
    """What a rule adds where values are unknown, as lines that apply in full or not at all."""
    shares = dict(split_by_share(rule)[1])
    for size in range(1, _MOST_UNKNOWN + 1):
        for unknown in combinations(shares, size):
            rest = [(c, 0.0) for c in rule.conditions if c not in unknown]
            conditions, wholes = zip(*map(_not_known, unknown), *rest, strict=True)
            weights = np.prod([shares[c] for c in unknown]) * np.array(rule.weights)
            yield Rule(conditions, tuple(weights), (0,) * len(weights), shares=wholes)


def _not_known(condition: Condition) -> tuple[Condition, float]:
    """A condition and a share that hold just where this one's value is unknown."""
    if compares_levels(condition):  # no level is below the lowest, so only the share counts
        return Interval(condition.field, high=0), 1.0
    return Gap(condition.field), 0.0


def _as_shown(weights: np.ndarray) -> np.ndarray:
    """With many classes only differences count, so a line's least weight can be made 0."""
    return weights - weights.min(axis=-1, keepdims=True) if weights.shape[-1] > 2 else weights


def _curves(kb: KnowledgeBase, weights: list[np.ndarray]) -> list[Curve]:
    by_field = defaultdict(list)
    for rule, row in zip(kb.rules, weights, strict=True):
        if isinstance(graded := rule.conditions[0], Graded):
            by_field[graded.field].append((graded, row))
    return [Curve.of(rules) for rules in by_field.values()]


def _share(kb: KnowledgeBase, rule: Rule) -> float:
    """The share of the training rows that a rule covers; a half if that was not saved."""
    return 0.5 if (share := kb.mean_degree(rule)) is None else share


def _whole(weights: np.ndarray, unit: float) -> np.ndarray:
    return np.rint(weights / unit) * unit + 0.0


def _choose_unit(
    weights: np.ndarray, shares: np.ndarray, curves: list[Curve], max_points: int | None
) -> float:
    def typical_error(unit: float) -> float:
        """The standard deviation of the error in a score, were the rules independent."""
        variance = (shares * (1 - shares)) @ (_whole(weights, unit) - weights) ** 2
        in_bands = len(curves) * unit**2 / 24  # even errors, on about half of the rows
        in_start = unit**2 / 12 if weights.shape[1] > 2 else 0
        return float(np.sqrt(variance.max() + in_bands + in_start))

    largest = float(np.ptp(np.vstack([weights, *(c.weights for c in curves)]), 1).max(initial=0))
    if largest < _TYPICAL_ERROR / MAX_POINTS:
        return _TYPICAL_ERROR
    if max_points:
        return min((largest / np.linspace(0.6, 1, 41) / max_points).tolist(), key=typical_error)
    units = (max(largest, _LEAST_RISE) / np.geomspace(1, MAX_POINTS, 500)).tolist()
    return next((unit for unit in units if typical_error(unit) <= _TYPICAL_ERROR), units[-1])


def _merged(rules: list[Rule]) -> tuple[Rule, ...]:
    """One rule for each set of conditions and shares: the first, with the weights of all."""
    merged: dict[frozenset[Any], Rule] = {}
    for rule in rules:
        key = frozenset(zip(rule.conditions, rule.shares, strict=True))
        if first := merged.get(key):
            merged[key] = replace(first, weights=tuple(np.add(first.weights, rule.weights)))
        else:
            merged[key] = rule
    return tuple(merged.values())


def line_text(line: Rule) -> str:
    """On a card, only a condition that stands for an unknown ordered level has a share."""
    return " AND ".join(
        f"{quote(c.field.name)} is missing or off the scale" if share else str(c)
        for c, share in zip(line.conditions, line.shares, strict=True)
    )
