"""`assess`: the tallies of the rules and the baselines become an `Assessment`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from steelyard.engine.rows import add
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard
from steelyard.study import _calibration as calibration
from steelyard.study import _survival as survival
from steelyard.study._figures import Terms
from steelyard.study._intervals import cases_behind_shares, compare, figure_table
from steelyard.study._replicates import Scores, replicates_of
from steelyard.study._tally import ErrorTally
from steelyard.study._thresholds import decision_curve, roc_table, threshold_table
from steelyard.study.assessment import PLAIN_BASELINES, RULES, SAME_FOR_ALL, Assessment
from steelyard.tables.outcomes import OutcomeKind

_OF_DECISIONS = ("accuracy", "cost", "sensitivity", "specificity")


def assess(
    repeats: list[dict[str, Any]],
    kb: KnowledgeBase,
    kind: str,
    n_folds: int,
    n_independent: float,
    fine: bool = False,
) -> Assessment:
    """Each repeat holds each model's closed folds, added up; `RULES` is among them."""
    followed, link = repeats[0][RULES], kb.link
    if isinstance(link, Hazard):
        repeats = [{name: _score_follow_up(r[name], link, fine) for name in r} for r in repeats]
    totals = {name: reduce(add, (r[name].tally for r in repeats)) for name in repeats[0]}
    tallies = {name: total.scaled(1 / len(repeats)) for name, total in totals.items()}
    own = tallies[RULES]
    # Batches without rows would pass for replicates that agree.
    filled = (cases := own.sums["rows" if "rows" in own.sums else "cases"]) > 0
    replicates = {
        name: _stacked([replicates_of(r[name], filled, kb, name == RULES or fine) for r in repeats])
        for name in tallies
    }
    comparisons = compare(replicates, n_folds, link.outcome)
    if kb.losses and (constant := PLAIN_BASELINES[link.outcome][0]) in replicates:
        # Its frequencies then need not decide for the largest class.
        of_decisions = (name for name in _OF_DECISIONS if name in replicates[RULES])
        replicates[SAME_FOR_ALL] = {name: replicates[constant].pop(name) for name in of_decisions}
    figures = figure_table(replicates, cases_behind_shares(own, n_independent), n_folds)
    groups = None
    if isinstance(link, Hazard):
        rows = np.concatenate(followed)
        bands = survival.calibration_table(rows, link, n_independent)
        groups = survival.risk_groups(rows, link, n_independent)
    elif own.amounts.size:
        least = 0.0 if link.outcome is OutcomeKind.COUNT else -np.inf
        bands = calibration.amounts_table(own.amounts[:, filled], n_independent, least)
    else:
        bands = calibration.calibration_table(own.histograms[filled], n_independent)
    found = Assessment(kind, n_folds, float(cases.sum().round(6)), figures, comparisons, bands)
    found = replace(found, risk_groups=groups, n_repeats=len(repeats))
    return _with_curves(found, tallies, kb) if own.curves.any() else found


def _score_follow_up(folds: Sequence[np.ndarray], link: Hazard, fine: bool) -> Scores:
    return reduce(add, map(Scores.of, survival.tally_folds(folds, link, fine)))


def _with_curves(
    found: Assessment, tallies: dict[str, ErrorTally], kb: KnowledgeBase
) -> Assessment:
    own, found = tallies[RULES], replace(found, roc=roc_table(tallies, kb))
    if own.decisions.size:
        decisions = pd.DataFrame(own.decisions, list(kb.stakes.actions), kb.class_names)
        found = replace(found, decisions=decisions)
    if not own.flagged.size:
        return found
    curve = decision_curve({name: tally.flagged for name, tally in tallies.items()})
    return replace(found, thresholds=threshold_table(own.flagged, kb), decision_curve=curve)


def _stacked(repeats: list[Terms]) -> Terms:
    return {measure: np.array([r[measure] for r in repeats]) for measure in repeats[0]}
