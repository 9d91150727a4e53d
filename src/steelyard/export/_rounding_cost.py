"""What rounding a model to points does to its predictions on some rows."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from steelyard.errors import InputError
from steelyard.export._observed import KnownRows
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard, Identity, Log, Logit
from steelyard.knowledge.spelling import quote
from steelyard.study import metrics
from steelyard.tables import Table


@dataclass(frozen=True, eq=False)
class RoundingCost:
    """Changes are as `Card.largest_change` has them, and errors are in a total.

    `measures` has the columns `rules` and `card`.
    """

    n_rows: int
    mean_change: float
    largest_change: float
    n_decisions_changed: int
    measures: pd.DataFrame | None
    mean_error: float
    largest_error: float


def measure_cost(
    kb: KnowledgeBase,
    rounded: KnowledgeBase,
    table: Table,
    weights: np.ndarray,
    known: KnownRows | None,
) -> RoundingCost:
    if not table.n_rows:
        raise InputError("There are no rows on which to measure the card.")
    link, models = kb.link, {"rules": kb, "card": rounded}
    totals = [model.totals(table) for model in models.values()]
    exact, by_card = map(link.predict, totals)
    errors, changes = np.abs(np.subtract(*totals)), np.abs(by_card - exact).max(axis=1)
    if isinstance(link, Log):
        changes /= np.maximum(exact[:, 0], 1e-300)
    n_changed = (
        int((kb.decide(exact) != kb.decide(by_card)).sum()) if link.outcome.has_levels else 0
    )
    measures = None
    if known:
        measures = pd.DataFrame({name: _measures(model, known) for name, model in models.items()})
    mean_change = np.average(changes, weights=weights)
    mean_error = np.average(errors.mean(axis=1), weights=weights)
    return RoundingCost(
        len(exact), mean_change, changes.max(), n_changed, measures, mean_error, errors.max()
    )


def _measures(kb: KnowledgeBase, known: KnownRows) -> dict[str, float]:
    table, seen, weights = known
    link, outputs, mean = kb.link, kb.outputs(table), partial(np.average, weights=weights)
    if link.outcome.has_levels:
        return _class_measures(kb, outputs, seen.y, weights)
    if isinstance(link, Identity):
        errors = np.abs(outputs[:, 0] - seen.amounts)
        return {
            "mean absolute error": mean(errors),
            "root mean square error": np.sqrt(mean(errors**2)),
        }
    events, expected = seen.amounts, outputs[:, 0] * seen.exposure
    if isinstance(link, Hazard):  # follow-up stops where the model's did
        events = seen.y * (seen.exposure <= link.times[-1])
        hazards = link.hazards(np.minimum(seen.exposure, link.times[-1]))
        expected = np.exp(np.minimum(kb.totals(table)[:, 0], 600)) * hazards
    logs = np.log(np.maximum([events, expected], metrics.LEAST_PROBABILITY))
    return {"mean deviance": 2 * mean(events * (logs[0] - logs[1]) - events + expected)}


def ranking_measures(kb: KnowledgeBase, known: KnownRows) -> dict[str, float]:
    """For two classes, the figures that lenders use."""
    table, seen, weights = known
    ranks = np.unique(kb.totals(table)[:, 0].round(12), return_inverse=True)[1]
    events, others = (np.bincount(ranks, weights * (seen.y == k)) for k in (kb.event, 1 - kb.event))
    if not (events.any() and others.any()):
        return {}
    gaps = np.cumsum(events / events.sum() - others / others.sum())
    return {
        "Gini": 2 * events @ metrics.share_below(others) / events.sum() - 1,
        "KS": abs(gaps).max(),
    }


def _class_measures(
    kb: KnowledgeBase, shares: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    # Equal totals must tie, in whatever order their points were added.
    ranked = np.log(np.maximum(shares, 1e-300)).round(12)
    losses, mean = kb.stakes, partial(np.average, weights=weights)
    chosen = losses.choose(shares)
    if set(losses.actions) == set(kb.classes):
        named = np.array([kb.classes.index(action) for action in losses.actions])
        of_decision = {"accuracy": mean(named[chosen] == codes)}
    else:  # an action that is no class is neither right nor wrong
        actions = enumerate(map(str, losses.actions))
        of_decision = {f"share given {quote(a)}": mean(chosen == at) for at, a in actions}
    measures = {
        "AUC": metrics.auc(codes, ranked, weights),
        **of_decision,
        "log loss": metrics.log_loss(codes, shares, weights),
        "mean loss": metrics.cost(codes, shares, kb.losses, weights) if kb.losses else np.nan,
    }
    return {name: value for name, value in measures.items() if not np.isnan(value)}


def _thresholds(kb: KnowledgeBase) -> tuple[list[str], list[str]]:
    """With two classes: the risks at which the decision changes, and the actions around them."""
    losses = kb.stakes
    lines = np.array(losses.matrix)[:, [1 - kb.event, kb.event]]
    is_missing = (a - b for a, b in combinations(lines, 2))
    edges = np.unique(np.round([0, 1, *(a / (a - b) for a, b in is_missing if a * b < 0)], 12))
    risks = (edges[:-1] + edges[1:]) / 2
    chosen = (np.c_[1 - risks, risks] @ lines.T).argmin(axis=1)
    changes = np.flatnonzero(np.diff(chosen)) + 1
    actions = [quote(str(losses.actions[at])) for at in chosen[np.r_[0, changes]]]
    return [f"{100 * edge:.4g}%" for edge in edges[changes]], actions


def decision_rule(kb: KnowledgeBase) -> str:
    if not isinstance(kb.link, Logit):
        return "the action of least expected loss" if kb.losses else "the likeliest class"
    risks, (first, *others) = _thresholds(kb)
    later = (f"{action} above a risk of {r}" for r, action in zip(risks, others, strict=True))
    return ", then ".join([first, *later])


def labelled_measures(kb: KnowledgeBase, measures: pd.DataFrame) -> pd.DataFrame:
    """The figures that rest on the decision, each with its threshold in its name."""
    if not kb.link.outcome.has_levels:
        return measures
    at = f" by {decision_rule(kb)}"
    if isinstance(kb.link, Logit):
        at = f" at {' and '.join(_thresholds(kb)[0]) or 'any'} risk"
    return measures.rename(lambda n: n if n in ("AUC", "Gini", "KS", "log loss") else n + at)
