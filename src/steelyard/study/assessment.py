"""The figures of the rules and the baselines on rows that they never saw, from tallies alone."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.engine.rows import add
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard
from steelyard.study import _calibration as calibration
from steelyard.study import _survival as survival
from steelyard.study._figures import FIGURES, LOSSES, Terms
from steelyard.study._followed import Followed
from steelyard.study._jackknife import divide, interval, leave_out, margin, share_interval
from steelyard.study._tally import ErrorTally
from steelyard.study._thresholds import decision_curve, threshold_table
from steelyard.tables.outcomes import OutcomeKind

RULES, SAME_FOR_ALL = "rules", "one decision for all"
SINGLE, BOOSTING = "best single column", "gradient boosting"
MAJORITY, LOGISTIC = "majority class", "logistic regression"
# The baseline that gives every case the same prediction, and the linear one.
PLAIN_BASELINES = {
    OutcomeKind.CLASSES: (MAJORITY, LOGISTIC),
    OutcomeKind.ORDERED: ("frequencies", "proportional odds"),
    OutcomeKind.NUMBER: ("mean", "ridge regression"),
    OutcomeKind.COUNT: ("mean", "Poisson regression"),
    OutcomeKind.TIME: ("Kaplan-Meier estimate", "linear hazards"),
}
LIMITS = ["estimate", "low", "high"]
_OF_DECISIONS = ("accuracy", "cost", "sensitivity", "specificity")
_UP_TO_1 = ("r_squared", "deviance_explained", "rps_skill", "ks")
_SIGNED = ("cost", "calibration_slope", "bias", "r_squared", "deviance_explained", "rps_skill")
_ROC_POINTS = 200
_ROUNDING = 1e-9


class Scores(NamedTuple):
    """A fold's `ErrorTally`, reduced to what adds over folds.

    AUC compares rows only within a fold, since each fold has a model of its own.
    """

    tally: ErrorTally  # its histograms are summed over the curves
    pairs: np.ndarray  # (replicates, curves, ordered rightly or all)

    @classmethod
    def of(cls, tally: ErrorTally) -> "Scores":
        if not (histograms := tally.histograms).size:
            return cls(tally, histograms)
        pairs = _count_pairs(histograms[..., histograms.any(axis=(0, 1, 2))])
        if tally.curves.shape != histograms.shape[1:]:  # the finer bins settle more ties
            finer = _count_pairs(tally.curves[None])[0, :, 0]
            gained = np.nan_to_num(divide(finer - pairs[0, :, 0], pairs[0, :, 1]))
            pairs[..., 0] += gained * pairs[..., 1]
        return cls(tally._replace(histograms=histograms.sum(axis=1)), pairs)


def close_fold(tally: ErrorTally | Followed) -> Any:
    """What is kept of a model's tally on a whole fold. It adds over folds."""
    return deque([tally.rows()]) if isinstance(tally, Followed) else Scores.of(tally)


@dataclass(frozen=True, eq=False)
class Assessment:
    """One way of testing, with all that it found.

    kind : "folds", "split", "test", "held back", "later" or, from `evaluate`, "new"
    figures : `estimate`, `low` and `high` of a 95% interval, indexed by model and measure
    comparisons : for each baseline, the rules' gain in two measures, and a `verdict`
    roc : `false_alarms` and `hits` as shares, for each `model` and `class`
    calibration : the rules' `predicted` and `observed` risk, mean or rate, in bands
    decisions : the weight of the rows that got each action, by true class
    thresholds, decision_curve : for the risk of one event, what flagging from each risk would do
    risk_groups : for a time to an event, Kaplan-Meier curves of thirds by predicted risk
    best_column : the column that most often served as the best single one
    n_repeats : how often the folds were drawn; all figures are means over the repeats

    A table that has no meaning for the outcome is None.
    """

    kind: str
    n_folds: int
    n_rows: float
    figures: pd.DataFrame
    comparisons: pd.DataFrame
    calibration: pd.DataFrame
    roc: pd.DataFrame | None = None
    decisions: pd.DataFrame | None = None
    thresholds: pd.DataFrame | None = None
    decision_curve: pd.DataFrame | None = None
    risk_groups: pd.DataFrame | None = None
    best_column: str | None = None
    n_repeats: int = 1

    @property
    def models(self) -> list[str]:
        return self.figures.index.unique("model").tolist()

    def of(self, model: str = RULES) -> pd.DataFrame:
        """One model's figures, indexed by measure. A few censored rows may give none at all."""
        if self.figures.empty:
            return self.figures.droplevel("model")
        return self.figures.loc[model]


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
        name: _stacked([_replicates(r[name], filled, kb, name == RULES or fine) for r in repeats])
        for name in tallies
    }
    comparisons = _compare(replicates, n_folds, link.outcome)
    if kb.losses and (constant := PLAIN_BASELINES[link.outcome][0]) in replicates:
        # Its frequencies then need not decide for the largest class.
        of_decisions = (name for name in _OF_DECISIONS if name in replicates[RULES])
        replicates[SAME_FOR_ALL] = {name: replicates[constant].pop(name) for name in of_decisions}
    figures = _figure_table(replicates, _cases_behind_shares(own, n_independent), n_folds)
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


def count_cases(closed: Any) -> float:
    """The weight that was tested."""
    if isinstance(closed, Scores):
        return float(closed.tally.sums["cases"].sum())
    return float(sum(rows["weight"].sum() for rows in closed))


def _with_curves(
    found: Assessment, tallies: dict[str, ErrorTally], kb: KnowledgeBase
) -> Assessment:
    own, found = tallies[RULES], replace(found, roc=_roc_table(tallies, kb))
    if own.decisions.size:
        decisions = pd.DataFrame(own.decisions, list(kb.stakes.actions), kb.class_names)
        found = replace(found, decisions=decisions)
    if not own.flagged.size:
        return found
    curve = decision_curve({name: tally.flagged for name, tally in tallies.items()})
    return replace(found, thresholds=threshold_table(own.flagged, kb), decision_curve=curve)


def _stacked(repeats: list[Terms]) -> Terms:
    return {measure: np.array([r[measure] for r in repeats]) for measure in repeats[0]}


def _count_pairs(histograms: np.ndarray) -> np.ndarray:
    """Of the pairs of a case and another row, those in the right order (ties half), and all."""
    others, cases = np.moveaxis(leave_out(histograms), 2, 0)
    ordered = np.sum(cases * (others.cumsum(axis=-1) - others / 2), axis=-1)
    return np.stack([ordered, cases.sum(axis=-1) * others.sum(axis=-1)], axis=-1)


def _replicates(scores: Scores, filled: np.ndarray, kb: KnowledgeBase, in_full: bool) -> Terms:
    tally = scores.tally
    totals = {name: leave_out(by_batch[filled]) for name, by_batch in tally.sums.items()}
    figures = FIGURES[kb.link.outcome].of_sums(totals)
    if not tally.curves.any():
        return figures
    figures = {"auc": _aucs(scores, filled), **figures}
    if in_full and kb.link.outcome is not OutcomeKind.ORDERED:  # whose cuts alone would give 1
        figures["calibration_slope"] = calibration.slope_replicates(tally.histograms[filled])
    if in_full and kb.link.has_event:
        coarse = _widest_gaps(leave_out(tally.histograms[filled]))
        figures["ks"] = coarse - coarse[0] + _widest_gaps(tally.curves)
    return figures


def _aucs(scores: Scores, filled: np.ndarray) -> np.ndarray:
    pairs = scores.pairs
    if not pairs[0, :, 1].any() and len(scores.tally.curves) == 1:  # no fold held both classes
        pairs = _count_pairs(scores.tally.histograms[:, None])
    aucs = divide(*np.moveaxis(pairs[np.r_[True, filled]], 2, 0))
    # One of many classes that lies in one batch must not come and go between replicates.
    is_absent = np.isnan(aucs) & ~np.isnan(aucs).all(axis=1, keepdims=True)
    aucs = np.where(is_absent, aucs[0], aucs)[:, ~np.isnan(aucs[0])]
    return aucs.mean(axis=1) if aucs.size else np.full(len(aucs), np.nan)


def _widest_gaps(histograms: np.ndarray) -> np.ndarray:
    """Between the distributions of the others and the cases, for each of a stack of histograms."""
    reached = histograms[..., histograms[0].any(axis=0)].cumsum(axis=-1)
    return np.ptp(divide(reached, reached[..., -1:]), axis=1).max(axis=-1)


def _cases_behind_shares(tally: ErrorTally, n_independent: float) -> dict[str, float]:
    """For each figure that is a share, the cases that it is a share of."""
    cases = max(tally.sums["cases"].sum(), 1e-300)
    if "events" in tally.sums or not tally.decisions.size:
        events = n_independent * np.sum(tally.sums.get("events", 0.0)) / cases
    else:
        events = n_independent * (1 - tally.decisions.sum(axis=0).max() / cases)
    return {
        "auc": min(events, n_independent - events) if tally.flagged.size else events,
        "concordance": max(events, 1.0),
        "accuracy": n_independent,
        "coverage": n_independent,
        "sensitivity": events,
        "specificity": n_independent - events,
    }


def _figure_table(
    replicates: dict[str, Terms], evidence: dict[str, float], n_folds: int
) -> pd.DataFrame:
    figures = {}
    for name, measures in replicates.items():
        for measure, values in measures.items():
            if not np.isnan(values[:, 0]).any():
                figures[name, measure] = _interval(measure, values, evidence, n_folds)
        if (name, "ks") in figures and (name, "auc") in figures:
            figures[name, "gini"] = tuple(2 * limit - 1 for limit in figures[name, "auc"])
    index = pd.MultiIndex.from_tuples(list(figures), names=["model", "measure"])
    return pd.DataFrame(list(figures.values()), index, LIMITS)


def _interval(
    measure: str, replicates: np.ndarray, evidence: dict[str, float], n_folds: int
) -> tuple[float, ...]:
    # Each case counts twice: it is tested in one fold, and learned from in the others.
    widening = n_folds / max(n_folds - 1, 1)
    half = margin(replicates, n_folds, widening)
    if measure in evidence:
        share, low, high = share_interval(replicates, half, evidence[measure])
        if measure in ("auc", "concordance") and n_folds > 1:
            # Wilson's interval leans to a half, but the model has more rows than the folds had.
            high = max(high, min(share + np.nan_to_num(half) * np.sqrt(widening), 1.0))
        return share, low, high
    estimate, low, high = interval(replicates, half, -np.inf if measure in _SIGNED else 0.0)
    return estimate, low, np.minimum(high, 1.0) if measure in _UP_TO_1 else high


def _compare(replicates: dict[str, Terms], n_folds: int, outcome: OutcomeKind) -> pd.DataFrame:
    """Gains are paired: both models have the same folds, and lose the same batch."""
    own, lines, measures = replicates[RULES], {}, FIGURES[outcome][2:]
    for name, other in replicates.items():
        if name != RULES:
            paired = ((own[m] - other[m]) * (-1 if m in LOSSES else 1) for m in measures)
            second, deciding = (interval(gain, margin(gain, n_folds)) for gain in paired)
            lines[name] = (*second, *deciding, _verdict(_clear_sign(second), _clear_sign(deciding)))
    gains = [f"{measure}_gain{end}" for measure in measures for end in ("", "_low", "_high")]
    return pd.DataFrame(list(lines.values()), pd.Index(lines, name="baseline"), [*gains, "verdict"])


def _clear_sign(limits: tuple[float, float, float]) -> int:
    _, low, high = limits
    return int(low > _ROUNDING) - int(high < -_ROUNDING)


def _verdict(second: int, deciding: int) -> str:
    """From the signs of clear gains. Either measure can lose, unless the other wins."""
    if second + deciding < 0:
        return "worse"
    return "better" if deciding > 0 <= second else "unclear"


def _roc_table(tallies: dict[str, ErrorTally], kb: KnowledgeBase) -> pd.DataFrame:
    """For ordered levels, a class stands for itself and those above it."""
    is_of_classes = kb.link.outcome is OutcomeKind.CLASSES
    names = [kb.class_names[k] for k in kb.link.scored] if is_of_classes else kb.class_names[1:]
    points = [
        (model, name, *point)
        for model, found in tallies.items()
        for name, curve in zip(names, found.curves, strict=True)
        if (model == RULES or len(names) == 1) and curve.any(axis=1).all()
        for point in _roc_points(curve).tolist()
    ]
    return pd.DataFrame(points, columns=["model", "class", "false_alarms", "hits"])


def _roc_points(curve: np.ndarray) -> np.ndarray:
    shares = np.vstack([[0, 0], curve.T[::-1].cumsum(axis=0) / curve.sum(axis=1)])
    _, kept = np.unique(np.ceil(shares.mean(axis=1) * _ROC_POINTS), return_index=True)
    return np.vstack([shares[kept], [1, 1]])
