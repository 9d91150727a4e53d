"""What rounding a model to points does to its predictions on some rows."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, counted, listing, notify
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.spelling import quote
from steelyard.tables import MISSING
from steelyard.tables.conforming import class_field, conform_values


@dataclass(frozen=True, eq=False)
class RoundingCost:
    """Changes are in a row's probabilities. `measures` has the columns `rules` and `card`."""

    n_rows: int
    mean_change: float
    largest_change: float
    n_decisions_changed: int
    measures: pd.DataFrame | None


def measure_cost(kb: KnowledgeBase, rounded: KnowledgeBase, X: Any, y: Any) -> RoundingCost:
    table = kb.conform(X)
    if not table.n_rows:
        raise InputError("There are no rows on which to measure the card.")
    exact, by_card = kb.predict_proba(table), rounded.predict_proba(table)
    changes = np.abs(by_card - exact).max(axis=1)
    n_changed = int((kb.decide(exact) != kb.decide(by_card)).sum())
    measures = None
    if y is not None:
        codes = _class_codes(kb, y, table.n_rows)
        known = codes != MISSING
        both = {"rules": exact[known], "card": by_card[known]}
        measures = pd.DataFrame({n: _measures(kb, p, codes[known]) for n, p in both.items()})
    return RoundingCost(len(exact), changes.mean(), changes.max(), n_changed, measures)


def _class_codes(kb: KnowledgeBase, y: Any, n_rows: int) -> np.ndarray:
    field = class_field(kb.target, kb.classes)
    codes = conform_values(pd.Series(y), field)
    if len(codes) != n_rows:
        raise InputError(f"There are {counted(n_rows, 'row')} but {counted(len(codes), 'label')}.")
    codes[codes == field.unseen] = MISSING
    n_left_out = int((codes == MISSING).sum())
    if n_left_out == n_rows:
        raise InputError(f"No row has one of the model's classes, {listing(kb.class_names)}.")
    if n_left_out:
        notify("accuracy_leaves_out", rows=n_left_out)
    return codes


def _measures(kb: KnowledgeBase, shares: np.ndarray, codes: np.ndarray) -> dict[str, float]:
    from steelyard.study import metrics

    # Equal totals must tie, in whatever order their points were added.
    ranked = np.log(np.maximum(shares, 1e-300)).round(12)
    losses = kb.stakes
    chosen = losses.choose(shares)
    if set(losses.actions) == set(kb.classes):
        named = np.array([kb.classes.index(action) for action in losses.actions])
        of_decision = {"accuracy": (named[chosen] == codes).mean()}
    else:  # an action that is no class is neither right nor wrong
        actions = enumerate(map(str, losses.actions))
        of_decision = {f"share given {quote(a)}": (chosen == at).mean() for at, a in actions}
    measures = {
        "AUC": metrics.auc(codes, ranked),
        **of_decision,
        "log loss": metrics.log_loss(codes, shares),
        "mean loss": metrics.cost(codes, shares, kb.losses) if kb.losses else np.nan,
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
    if not kb.link.ratio:
        return "the action of least expected loss" if kb.losses else "the likeliest class"
    risks, (first, *others) = _thresholds(kb)
    later = (f"{action} above a risk of {r}" for r, action in zip(risks, others, strict=True))
    return ", then ".join([first, *later])


def labelled_measures(kb: KnowledgeBase, measures: pd.DataFrame) -> pd.DataFrame:
    """The figures that rest on the decision, each with its threshold in its name."""
    if not kb.link.ratio:
        at = f" by {decision_rule(kb)}"
    else:
        at = f" at {' and '.join(_thresholds(kb)[0]) or 'any'} risk"
    return measures.rename(lambda name: name if name in ("AUC", "log loss") else name + at)
