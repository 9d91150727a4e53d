"""A points card: the rules with whole points, and a table from the total to the risk."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from steelyard.errors import InputError
from steelyard.export._bands import LEAST_RISE, MOST_STEPS, Curve, bands, sizes
from steelyard.export._card import (
    EXTREME_LOG_ODDS,
    Card,
    if_unknown,
    largest_leads,
    merged,
    scored_rules,
    with_scores,
)
from steelyard.knowledge import Gap, Graded, KnowledgeBase, Rule
from steelyard.knowledge.links import Identity, Link, logistic
from steelyard.knowledge.spelling import quote
from steelyard.outputs import find_output
from steelyard.tables.outcomes import OutcomeKind

MAX_POINTS = 1_000
_TYPICAL_ERROR = 0.1  # that rounding may add by default, in log-odds
_USUAL_RISE, _MOST_STEPS_IF_STEEP = 0.5, 20  # beyond that rise a step, a slope gets more bands


class PointsCard(Card):
    def points(self) -> pd.DataFrame:
        """A line per rule. With many classes, the first line holds the points to start with."""
        kb, has_one_score = self.rounded, self.rounded.link.has_one_score
        names = [name.replace("weight", "points", 1) for name in kb.link.score_names]
        frame = pd.DataFrame(np.rint(kb.scores / self.unit).astype(int), columns=names)
        frame.insert(0, "rule", ["Start with", *map(line_text, kb.rules)])
        return frame[int(has_one_score) :].reset_index(drop=True)

    def risks(self) -> pd.DataFrame:
        """What each total predicts; or, with many classes, the odds for each deficit.

        The first and last lines may stand for all totals beyond them.
        """
        kb, link = self.rounded, self.rounded.link
        if not link.has_one_score:
            lead = largest_leads(kb.scores[0], kb.rules).max()
            furthest = min(round(lead / self.unit), np.ceil(EXTREME_LOG_ODDS / self.unit))
            behind = np.arange(int(furthest) + 1)
            return pd.DataFrame({"behind": behind, "share": np.exp(-self.unit * behind)})
        outputs = self._outputs(self._bands)
        frame = pd.DataFrame({"total": self._bands, link.noun: link.headline(outputs)})
        if link.outcome is OutcomeKind.ORDERED:
            frame = frame[["total"]].join(pd.DataFrame(outputs, columns=link.output_names))
        if link.outcome.has_levels:
            frame["decision"] = kb.decide(outputs)
        if self.observed is None:
            return frame
        return frame.join(self.observed.drop(columns="predicted", errors="ignore"))

    @cached_property
    def _bands(self) -> np.ndarray:
        """A total is left out only where a chance is extreme, and the decision that of the end."""
        kb, link, (low, high) = self.rounded, self.rounded.link, self.total_range
        outputs = self._outputs(totals := np.arange(low, high + 1))
        if link.outcome.has_amounts:
            return totals
        risks = link.headline(outputs)
        ends = np.array([1 - risks, risks] if link.has_event else outputs.T[[0, -1]])
        is_beyond = ends > logistic(EXTREME_LOG_ODDS)
        if link.outcome.has_levels:
            decisions = kb.decide(outputs)
            is_beyond &= decisions == decisions[[0, -1], None]
        n_below, n_above = np.maximum(is_beyond.sum(axis=1) - 1, 0)
        return totals[n_below : len(totals) - n_above]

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
    base, rules, scale = kb.scores[0], scored_rules(kb), _scale(kb.link)
    known = [replace(rule, shares=()) for rule in rules if not rule.is_graded]
    crisp = merged([*known, *(line for rule in rules for _, line in if_unknown(rule))])
    weights = _as_shown(np.reshape([line.weights for line in crisp], (-1, len(base))))
    shares = np.array([_share(kb, line) for line in crisp])
    curves = _curves(rules)
    unit = _choose_unit(weights, shares, curves, max_points, scale)
    rounded = _whole(weights, unit)
    lines = [
        Rule(r.conditions, tuple(w), shares=r.shares) for r, w in zip(crisp, rounded, strict=True)
    ]
    rise = unit if max_points else max(unit, LEAST_RISE * scale)
    for curve in curves:
        for_steepness = int(min(curve.travelled[-1] / (_USUAL_RISE * scale), _MOST_STEPS_IF_STEEP))
        most = 2 * max_points if max_points else max(MOST_STEPS, for_steepness)
        cuts, heights = curve.steps(rise, most)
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

    return PointsCard(kb, with_scores(kb, base, sorted(lines, key=place)), unit)


def _scale(link: Link) -> float:
    """The weight that matters about as much as 1 does in log-odds."""
    return link.spread if isinstance(link, Identity) else 1.0


def _as_shown(weights: np.ndarray) -> np.ndarray:
    """With many classes only differences count, so a line's least weight can be made 0."""
    return weights - weights.min(axis=-1, keepdims=True) if weights.shape[-1] > 2 else weights


def _curves(rules: list[Rule]) -> list[Curve]:
    by_field = defaultdict(list)
    for rule in rules:
        if isinstance(graded := rule.conditions[0], Graded):
            by_field[graded.field].append((graded, np.array(rule.weights)))
    return [Curve.of(rules) for rules in by_field.values()]


def _share(kb: KnowledgeBase, rule: Rule) -> float:
    """The share of the training rows that a rule covers; a half if that was not saved."""
    return 0.5 if (share := kb.mean_degree(rule)) is None else share


def _whole(weights: np.ndarray, unit: float) -> np.ndarray:
    return np.rint(weights / unit) * unit + 0.0


def _choose_unit(
    weights: np.ndarray,
    shares: np.ndarray,
    curves: list[Curve],
    max_points: int | None,
    scale: float,
) -> float:
    def typical_error(unit: float) -> float:
        """The standard deviation of the error in a score, were the rules independent."""
        variance = (shares * (1 - shares)) @ (_whole(weights, unit) - weights) ** 2
        in_bands = len(curves) * unit**2 / 24  # even errors, on about half of the rows
        in_start = unit**2 / 12 if weights.shape[1] > 2 else 0
        return float(np.sqrt(variance.max() + in_bands + in_start))

    largest = float(sizes(np.vstack([weights, *(c.weights for c in curves)])).max(initial=0))
    if largest < (allowed := _TYPICAL_ERROR * scale) / MAX_POINTS:
        return allowed
    if max_points:
        return min((largest / np.linspace(0.6, 1, 41) / max_points).tolist(), key=typical_error)
    units = (max(largest, LEAST_RISE * scale) / np.geomspace(1, MAX_POINTS, 500)).tolist()
    return next((unit for unit in units if typical_error(unit) <= allowed), units[-1])


def line_text(line: Rule) -> str:
    """On a card, only a condition that stands for an unknown ordered level has a share."""
    return " AND ".join(
        f"{quote(c.field.name)} is missing or off the scale" if share else str(c)
        for c, share in zip(line.conditions, line.shares, strict=True)
    )
