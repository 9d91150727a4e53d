"""A scorecard in the lenders' convention: whole points for disjoint bins, and higher is safer."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from steelyard.checks import check_between, check_positive
from steelyard.errors import InputError
from steelyard.export._bands import LEAST_RISE, MOST_STEPS
from steelyard.export._bins import Bin, find_bins
from steelyard.export._card import EXTREME_LOG_ODDS, Card, if_unknown, scored_rules, with_scores
from steelyard.export._observed import KnownRows
from steelyard.export._rounding_cost import ranking_measures
from steelyard.export.sql.scorecards import scorecard_sql
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.factors import reference_scores
from steelyard.knowledge.links import Logit
from steelyard.knowledge.rules import conjunction_degree
from steelyard.knowledge.weight_of_evidence import weigh_bins
from steelyard.outputs import find_output
from steelyard.tables import Field
from steelyard.tables.frames import is_dask

_LARGEST_SETTING = 1e6
_MOST_BINS_OF_A_SLOPE = 100
_MOST_BANDS = 14


class Adjustment(NamedTuple):
    """A joint rule. Its `points` go by which conditions, counted from 1, have unknown values."""

    rule: Rule
    points: dict[tuple[int, ...], int]
    counts: np.ndarray


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Scorecard(Card):
    """A score is `start`, plus the points of one of each column's `bins`, plus `joint` rules."""

    pdo: float
    base_score: float
    base_odds: float
    bins: dict[Field, list[Bin]]
    joint: list[Adjustment]
    counts: np.ndarray  # of each class: in training or, once measured with outcomes, in those rows

    def score(self, X: Any) -> np.ndarray:
        """Each row's whole points. For a Dask table the result is a Dask array."""
        second = self.rounded.decision_function(X if is_dask(X) else self._reviewed(X))
        return self._points(second if self.rounded.event else -second)

    def points(self) -> pd.DataFrame:
        """The points to start with, then each bin.

        Where only a whole slope's cases are known, they have a row of their own, without points.
        """
        unknown = self.counts * np.nan
        rows: list[tuple[Any, ...]] = [("Start with", "", self.start, unknown)]
        for field, bins in self.bins.items():
            for one in bins:
                if one.line and not np.isnan(one.counts).any():
                    rows.append((field.name, f"{one.line}, as a whole", None, one.counts))
                rows.append((field.name, one.text, one.points, unknown if one.line else one.counts))
        frame = pd.DataFrame(rows, columns=["factor", "bin", "points", "counts"])
        counted = self._counted(frame.pop("counts").tolist())
        cases, events = counted["cases"], counted["events"]
        woe, iv = self._evidence(np.c_[cases - events, events])
        return frame.astype({"points": "Int64"}).join(counted).assign(woe=woe, iv=iv)

    def adjustments(self) -> pd.DataFrame:
        """Each joint rule's points, and those that it adds instead where values are unknown."""
        unknowns = sorted(
            {u for one in self.joint for u in one.points} | {()}, key=lambda u: (len(u), u)
        )
        frame = pd.DataFrame({"rule": [one.rule.text for one in self.joint]})
        for unknown in unknowns:
            name = f"without_{'_'.join(map(str, unknown))}" if unknown else "points"
            frame[name] = pd.array([one.points.get(unknown) for one in self.joint], "Int64")
        return frame.join(self._counted([one.counts for one in self.joint]))

    def risks(self) -> pd.DataFrame:
        """Bands of the score, with the risk at each end and, once measured, what they held."""
        lows, link = self._bands, self.rounded.link
        ends = {"low": lows, "high": np.r_[lows[1:] - 1, self.total_range[1]]}
        risks = {f"risk_at_{end}": link.headline(self._outputs(s)) for end, s in ends.items()}
        frame = pd.DataFrame(ends | risks)
        return frame if self.observed is None else frame.join(self.observed)

    def to_sql(
        self, table: str, dialect: str = "sqlite", schema: str | None = None, reasons: int = 0
    ) -> str:
        """A SELECT that adds `score`, the points that make it up, any reasons, and `caution`."""
        return scorecard_sql(self, self.bins, self.scaling, (schema, table), dialect, reasons)

    @property
    def scaling(self) -> str:
        return (
            f"{self.base_score:,.10g} points stand for odds of {self.base_odds:,.10g} to 1 against "
            f"the event, and each {self.pdo:,.10g} more double them."
        )

    @cached_property
    def _bands(self) -> np.ndarray:
        """Each doubles the odds or, if that would make too many, quadruples them."""
        (low, high), reach = self.total_range, math.ceil(EXTREME_LOG_ODDS / math.log(2))
        doublings = np.arange(-reach, reach + 1) - round(math.log2(self.base_odds))
        cuts = np.ceil(self.base_score + self.pdo * doublings).astype(int)
        is_used = (cuts > low) & (cuts <= high)
        if is_used.sum() >= _MOST_BANDS:
            is_used &= doublings % 2 == 0
        return np.unique([low, *cuts[is_used]])

    def _counted(self, counts: list[np.ndarray]) -> pd.DataFrame:
        by_class = np.reshape(counts, (-1, 2))
        cases, events = pd.Series(by_class.sum(axis=1)), by_class[:, self.original.event]
        share = cases / self.counts.sum()
        return pd.DataFrame(
            {"cases": cases, "share": share, "events": events, "event_rate": events / cases}
        )

    def _evidence(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = self.counts[[1 - self.original.event, self.original.event]]
        filled = np.where(counts.any(axis=1, keepdims=True), counts, np.nan)
        return weigh_bins(filled, np.where(totals.all(), totals, np.nan))

    def _counting(self, known: KnownRows) -> Self:
        table, seen, weights = known

        def count(rows: Any) -> np.ndarray:
            return np.bincount(seen.y[rows], weights[rows], minlength=2).astype(float)

        def recounted(one: Bin, field: Field) -> Bin:
            holds = np.any([c.degree(table[field.name]) for c in one.conditions], axis=0)
            return replace(one, counts=count(holds), line="")

        bins = {f: [recounted(one, f) for one in own] for f, own in self.bins.items()}
        joint = [
            a._replace(counts=count(conjunction_degree(a.rule.conditions, table)))
            for a in self.joint
        ]
        assert self.cost and self.cost.measures is not None
        models = {"rules": self.original, "card": self.rounded}
        more = pd.DataFrame({n: ranking_measures(kb, known) for n, kb in models.items()})
        cost = replace(self.cost, measures=pd.concat([more, self.cost.measures]))
        card = super()._counting(known)
        return replace(card, bins=bins, joint=joint, counts=count(slice(None)), cost=cost)

    def __repr__(self) -> str:
        return find_output("scorecard text")(self)


def scorecard(
    kb: KnowledgeBase,
    pdo: float = 20,
    base_score: float = 600,
    base_odds: float = 50,
    step: float | None = None,
) -> Scorecard:
    """Scale a model of two classes to `base_score + pdo * log2(odds of no event / base_odds)`.

    Where the points slope, neighbouring bins differ by about `step` of them.
    """
    if not isinstance(kb.link, Logit):
        raise InputError(
            "A scorecard's points double the odds of one event, so it needs a model of two "
            "unordered classes. This one can have a points card: --format points, or points_card."
        )
    unit = -math.log(2) / check_between(pdo, "pdo", 0.01, _LARGEST_SETTING)
    check_between(base_score, "base_score", -_LARGEST_SETTING, _LARGEST_SETTING)
    at_zero = -math.log(check_positive(base_odds, "base_odds")) - unit * base_score
    rise, most = max(LEAST_RISE, -unit), MOST_STEPS
    if step is not None:
        rise, most = -unit * max(check_positive(step, "step"), 1), _MOST_BINS_OF_A_SLOPE
    counts = np.array(kb.counts or [np.nan] * 2)
    factors = {factor.field: factor for factor in kb.all_factors if factor.field}
    base, bins = reference_scores(kb, list(factors.values()))[0], {}
    for field, factor in factors.items():
        found = find_bins(kb, factor, rise, most)
        riskiest = max(one.weight for one in found)
        bins[field] = [replace(one, points=round((one.weight - riskiest) / unit)) for one in found]
        # The start takes up the mean error, so that the mean score stays where it was.
        errors = (
            (b.weight - riskiest - unit * b.points) * b.counts.sum()
            for b in bins[field]
            if not b.line
        )
        base += riskiest + np.nan_to_num(sum(errors) / (counts.sum() or 1))
    lines = [
        Rule((c,), (unit * b.points,)) for own in bins.values() for b in own for c in b.conditions
    ]
    joint = []
    for rule in (rule for rule in scored_rules(kb) if len(rule.conditions) > 1):
        points = {}
        for unknown, line in [((), replace(rule, shares=())), *if_unknown(rule)]:
            whole = round(line.weights[0] / unit)
            points[tuple(rule.conditions.index(c) + 1 for c in unknown)] = whole
            lines.append(replace(line, weights=(unit * whole,)))
        joint.append(Adjustment(rule, points, np.array(rule.counts or counts * np.nan)))
    start = round((base - at_zero) / unit)
    rounded = with_scores(kb, np.array([at_zero + unit * start]), lines)
    scaling: Any = {"pdo": pdo, "base_score": base_score, "base_odds": base_odds}
    return Scorecard(
        kb, rounded, unit, start=start, bins=bins, joint=joint, counts=counts, **scaling
    )
