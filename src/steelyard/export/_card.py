"""What the points card and the scorecard share: a model in whole points, beside its original."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from steelyard.checks import check_choice
from steelyard.consult import Consultation
from steelyard.export._observed import KnownRows, count_bands, read_outcomes
from steelyard.export._portable import compares_levels, split_by_share
from steelyard.export._rounding_cost import RoundingCost, measure_cost
from steelyard.knowledge import Condition, Gap, Interval, KnowledgeBase, Rule, cautions
from steelyard.knowledge.links import Hazard, Identity, Log, Softmax
from steelyard.tables import Table
from steelyard.tables.dataset import as_weights
from steelyard.tables.evidence import WEIGHT_KINDS

EXTREME_LOG_ODDS = 6.9  # beyond a risk of 0.1% or 99.9%, totals share a line
_MOST_UNKNOWN = 3  # values of one rule for which, all unknown at once, there is a line


@dataclass(frozen=True, repr=False, eq=False)
class Card:
    """`rounded` is the card as a knowledge base; each of its points is a weight of `unit`.

    With one score, its base is `start` points, and `observed` has a row for each of `_bands`.
    """

    original: KnowledgeBase
    rounded: KnowledgeBase
    unit: float
    cost: RoundingCost | None = None
    observed: pd.DataFrame | None = None
    start: int = 0

    def measured(
        self,
        X: Any,
        y: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
        weight_kind: str = "survey",
    ) -> Self:
        """The card with what its rounding costs on these rows and, with `y`, what they show.

        `exposure` is that of a count, or the time of follow-up. Weights count as in training.
        """
        check_choice(weight_kind, "weight_kind", WEIGHT_KINDS)
        kb, table = self.original, self._reviewed(X)
        weights = as_weights(sample_weight, table.n_rows)
        known = None if y is None else read_outcomes(kb, y, exposure, table, weights, weight_kind)
        cost = measure_cost(kb, self.rounded, table.take(weights > 0), weights[weights > 0], known)
        card = replace(self, cost=cost, observed=None)
        return card._counting(known) if known and kb.link.has_one_score else card

    def _reviewed(self, X: Any) -> Table:
        """With the original's notices, since a card has a line for every missing value."""
        table = self.original.conform(X)
        cautions.review(table, cautions.columns_judged_missing(self.original.rules))
        return table

    def _counting(self, known: KnownRows) -> Self:
        totals, link = self.rounded.totals(known.table), self.rounded.link
        bands = np.searchsorted(self._bands[1:], self._points(totals[:, 0]), "right")
        return replace(self, observed=count_bands(link, bands, len(self._bands), known, totals))

    @property
    def _bands(self) -> np.ndarray:
        """The least total of each line in the table of risks."""
        raise NotImplementedError

    def _points(self, totals: Any) -> np.ndarray:
        return np.rint((totals - self.rounded.scores[0, 0]) / self.unit).astype(int) + self.start

    def _outputs(self, points: np.ndarray) -> np.ndarray:
        kb = self.rounded
        return kb.link.predict(kb.scores[0] + self.unit * (points[:, None] - self.start))

    @cached_property
    def total_range(self) -> tuple[int, int]:
        """With one score, bounds on the total."""
        leads = largest_leads(self.rounded.scores[0], scored_rules(self.rounded))
        low, high = sorted(self._points(np.array([-leads[0, 1], leads[1, 0]])).tolist())
        return low, high

    @cached_property
    def largest_error(self) -> float:
        """A bound, for any row at all, on how far rounding moves a total, or a lead of one."""
        exact, rounded = self.original, self.rounded
        errors = merged([*scored_rules(rounded), *scored_rules(exact, -1)])
        return float(largest_leads(rounded.scores[0] - exact.scores[0], errors).max())

    @property
    def largest_change(self) -> float:
        """The same for a probability or a mean; for a rate, as a share of it."""
        link, error = self.original.link, self.largest_error
        if isinstance(link, Softmax):
            return math.tanh(error / 4)
        if isinstance(link, Identity | Log):
            return math.expm1(min(error, 700)) if link.ratio else error
        return min(error / (math.e if isinstance(link, Hazard) else 4), 1.0)  # the steepest slope


def scored_rules(kb: KnowledgeBase, times: float = 1) -> list[Rule]:
    """The rules with their weights as they are printed."""
    pairs = zip(kb.rules, kb.scores[1:] * times, strict=True)
    return [replace(rule, weights=tuple(weights)) for rule, weights in pairs]


def with_scores(kb: KnowledgeBase, base: np.ndarray, lines: Sequence[Rule]) -> KnowledgeBase:
    """The model with other rules, whose weights are as they would be printed."""
    base, *weights = kb.link.weights(np.array([base, *(line.weights for line in lines)]))
    pairs = zip(lines, weights, strict=True)
    rules = tuple(Rule(line.conditions, w, shares=line.shares) for line, w in pairs if w.any())
    return replace(kb, base=tuple(base), rules=rules, tallies=())


def largest_leads(base: np.ndarray, rules: Sequence[Rule]) -> np.ndarray:
    """At [j, k], the most by which score j can exceed score k. A lone score follows a zero."""
    weights = np.array([base, *(rule.weights for rule in rules)])
    size = np.abs(weights).max() or 1.0  # amounts may be beyond what a class's weight can be
    base, *rows = np.pad(weights / size, [(0, 0), (int(len(base) == 1), 0)])
    scaled = (Rule(r.conditions, w, shares=r.shares) for r, w in zip(rules, rows, strict=True))
    classes = KnowledgeBase(tuple(range(len(base))), tuple(base), tuple(scaled))
    return Consultation(classes).outlook.leads * size


def if_unknown(rule: Rule) -> Iterator[tuple[tuple[Condition, ...], Rule]]:
    """For each set of conditions whose values may be unknown, a line that applies just then."""
    shares = dict(split_by_share(rule)[1])
    for size in range(1, _MOST_UNKNOWN + 1):
        for unknown in combinations(shares, size):
            rest = [(c, 0.0) for c in rule.conditions if c not in unknown]
            conditions, wholes = zip(*map(_not_known, unknown), *rest, strict=True)
            weights = np.prod([shares[c] for c in unknown]) * np.array(rule.weights)
            yield unknown, Rule(conditions, tuple(weights), (0,) * len(weights), shares=wholes)


def _not_known(condition: Condition) -> tuple[Condition, float]:
    """A condition and a share that hold just where this one's value is unknown."""
    if compares_levels(condition):  # no level is below the lowest, so only the share counts
        return Interval(condition.field, high=0), 1.0
    return Gap(condition.field), 0.0


def merged(rules: list[Rule]) -> list[Rule]:
    """One rule for each set of conditions and shares: the first, with the weights of all."""
    found: dict[frozenset[Any], Rule] = {}
    for rule in rules:
        first = found.get(key := frozenset(zip(rule.conditions, rule.shares, strict=True)))
        found[key] = (
            replace(first, weights=(*np.add(first.weights, rule.weights),)) if first else rule
        )
    return list(found.values())
