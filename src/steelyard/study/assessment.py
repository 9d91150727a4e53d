"""The figures of the rules and the baselines on rows that they never saw, from tallies alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from steelyard.knowledge import KnowledgeBase
from steelyard.study import _calibration as calibration
from steelyard.study._jackknife import divide, interval, leave_out, margin, share_interval
from steelyard.study._tally import RATIOS, ErrorTally
from steelyard.study.baselines import MAJORITY

RULES, SAME_FOR_ALL = "rules", "one decision for all"
_OF_DECISIONS = ("accuracy", "cost", "sensitivity", "specificity")
_LIMITS = ["estimate", "low", "high"]
_ROC_POINTS = 200
_ROUNDING = 1e-9


class Scores(NamedTuple):
    """A fold's `ErrorTally`, reduced to what adds over folds.

    AUC compares rows only within a fold, since each fold has a model of its own.
    """

    ratios: np.ndarray  # as in `ErrorTally`
    pairs: np.ndarray  # (replicates, scored classes, ordered rightly or all)
    curves: np.ndarray  # the histograms, summed over batches
    reliability: np.ndarray  # the histograms, summed over scored classes
    decisions: np.ndarray

    @classmethod
    def of(cls, tally: ErrorTally) -> "Scores":
        histograms = tally.histograms
        curves, reliability = histograms.sum(axis=0), histograms.sum(axis=1)
        pairs = _count_pairs(histograms[..., curves.any(axis=(0, 1))])
        return cls(tally.ratios, pairs, curves, reliability, tally.decisions)


@dataclass(frozen=True, eq=False)
class Assessment:
    """One way of testing, with all that it found.

    kind : "folds", "split", "test" or "held back"
    figures : `estimate`, `low` and `high` of a 95% interval, indexed by model and measure
    comparisons : for each baseline, the rules' gain in AUC and log loss, and a `verdict`
    roc : `false_alarms` and `hits` as shares, for each `model` and `class`
    calibration : the rules' `predicted` and `observed` risk, in bands
    decisions : the weight of the rows that got each action, by true class
    best_column : the column that most often served as the best single one
    n_repeats : how often the folds were drawn; all figures are means over the repeats
    """

    kind: str
    n_folds: int
    n_rows: float
    figures: pd.DataFrame
    comparisons: pd.DataFrame
    roc: pd.DataFrame
    calibration: pd.DataFrame
    decisions: pd.DataFrame
    best_column: str | None = None
    n_repeats: int = 1

    @property
    def models(self) -> list[str]:
        return self.figures.index.unique("model").tolist()

    def of(self, model: str = RULES) -> pd.DataFrame:
        """One model's figures, indexed by measure."""
        return self.figures.loc[model]


def assess(
    repeats: list[dict[str, Scores]],
    kb: KnowledgeBase,
    kind: str,
    n_folds: int,
    n_independent: float,
) -> Assessment:
    """Each repeat holds each model's scores, added over its folds; `RULES` is among them."""
    scores = {name: _mean([r[name] for r in repeats]) for name in repeats[0]}
    own = scores[RULES]
    # Batches without rows would pass for replicates that agree.
    filled = own.reliability.sum(axis=(1, 2)) > 0
    replicates = {
        name: _stacked([_replicates(r[name], filled) for r in repeats]) for name in scores
    }
    replicates[RULES]["calibration_slope"] = np.array(
        [calibration.slope_replicates(r[RULES].reliability[filled]) for r in repeats]
    )
    comparisons = _compare(replicates, n_folds)
    if kb.losses and MAJORITY in replicates:  # its frequencies then need not decide for that class
        replicates[SAME_FOR_ALL] = {name: replicates[MAJORITY].pop(name) for name in _OF_DECISIONS}
    totals = own.decisions.sum(axis=0)
    evidence = _cases_behind_shares(totals / totals.sum() * n_independent, kb.event)
    figures = {
        (name, measure): _interval(measure, values, evidence, n_folds)
        for name, measures in replicates.items()
        for measure, values in measures.items()
        if not np.isnan(values[:, 0]).any()
    }
    index = pd.MultiIndex.from_tuples(figures, names=["model", "measure"])
    return Assessment(
        kind,
        n_folds,
        float(totals.sum().round(6)),
        pd.DataFrame(list(figures.values()), index, _LIMITS),
        comparisons,
        _roc_table(scores, kb),
        calibration.calibration_table(own.reliability[filled], n_independent),
        pd.DataFrame(own.decisions, list(kb.stakes.actions), kb.class_names),
        n_repeats=len(repeats),
    )


def _mean(repeats: list[Scores]) -> Scores:
    return Scores(*(np.mean(sums, axis=0) for sums in zip(*repeats, strict=True)))


def _stacked(repeats: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {measure: np.array([r[measure] for r in repeats]) for measure in repeats[0]}


def _count_pairs(histograms: np.ndarray) -> np.ndarray:
    """Of the pairs of a case and another row, those in the right order (ties half), and all."""
    others, cases = np.moveaxis(leave_out(histograms), 2, 0)
    ordered = np.sum(cases * (others.cumsum(axis=-1) - others / 2), axis=-1)
    return np.stack([ordered, cases.sum(axis=-1) * others.sum(axis=-1)], axis=-1)


def _replicates(scores: Scores, filled: np.ndarray) -> dict[str, np.ndarray]:
    pairs = scores.pairs
    if not pairs[0, :, 1].any() and len(scores.curves) == 1:  # no fold held both classes
        pairs = _count_pairs(scores.reliability[:, None])
    aucs = divide(*np.moveaxis(pairs[np.r_[True, filled]], 2, 0))
    # One of many classes that lies in one batch must not come and go between replicates.
    is_absent = np.isnan(aucs) & ~np.isnan(aucs).all(axis=1, keepdims=True)
    aucs = np.where(is_absent, aucs[0], aucs)[:, ~np.isnan(aucs[0])]
    auc = aucs.mean(axis=1) if aucs.size else np.full(len(aucs), np.nan)
    ratios = divide(*leave_out(scores.ratios[filled]).T)
    return {"auc": auc, **dict(zip(RATIOS, ratios, strict=True))}


def _cases_behind_shares(class_cases: np.ndarray, event: int) -> dict[str, float]:
    return {
        "auc": class_cases.sum() - class_cases.max(),
        "accuracy": class_cases.sum(),
        "sensitivity": class_cases[event],
        "specificity": class_cases[1 - event],
    }


def _interval(
    measure: str, replicates: np.ndarray, evidence: dict[str, float], n_folds: int
) -> tuple[float, float, float]:
    # Each case counts twice: it is tested in one fold, and learned from in the others.
    widening = n_folds / max(n_folds - 1, 1)
    half = margin(replicates, n_folds, widening)
    if measure in evidence:
        share, low, high = share_interval(replicates, half, evidence[measure])
        if measure == "auc" and n_folds > 1:
            # Wilson's interval leans to a half, but the model has more rows than the folds had.
            high = max(high, min(share + np.nan_to_num(half) * np.sqrt(widening), 1.0))
        return share, low, high
    return interval(replicates, half, -np.inf if measure in ("cost", "calibration_slope") else 0.0)


def _compare(replicates: dict[str, dict[str, np.ndarray]], n_folds: int) -> pd.DataFrame:
    """Gains are paired: both models have the same folds, and lose the same batch."""
    own, lines = replicates[RULES], {}
    for name, other in replicates.items():
        if name != RULES:
            paired = own["auc"] - other["auc"], other["log_loss"] - own["log_loss"]
            auc, loss = (interval(gain, margin(gain, n_folds)) for gain in paired)
            lines[name] = (*auc, *loss, _verdict(_clear_sign(auc), _clear_sign(loss)))
    gains = [
        f"{measure}_gain{end}" for measure in ("auc", "log_loss") for end in ("", "_low", "_high")
    ]
    return pd.DataFrame(list(lines.values()), pd.Index(lines, name="baseline"), [*gains, "verdict"])


def _clear_sign(limits: tuple[float, float, float]) -> int:
    _, low, high = limits
    return int(low > _ROUNDING) - int(high < -_ROUNDING)


def _verdict(auc_sign: int, loss_sign: int) -> str:
    """A win needs a clearly lower log loss. Either measure can lose, unless the other wins."""
    if auc_sign + loss_sign < 0:
        return "worse"
    return "better" if loss_sign > 0 <= auc_sign else "unclear"


def _roc_table(scores: dict[str, Scores], kb: KnowledgeBase) -> pd.DataFrame:
    names = [kb.class_names[k] for k in kb.link.scored]
    points = [
        (model, name, *point)
        for model, found in scores.items()
        for name, curve in zip(names, found.curves, strict=True)
        if (model == RULES or len(names) == 1) and curve.any(axis=1).all()
        for point in _roc_points(curve).tolist()
    ]
    return pd.DataFrame(points, columns=["model", "class", "false_alarms", "hits"])


def _roc_points(curve: np.ndarray) -> np.ndarray:
    shares = np.vstack([[0, 0], curve.T[::-1].cumsum(axis=0) / curve.sum(axis=1)])
    _, kept = np.unique(np.ceil(shares.mean(axis=1) * _ROC_POINTS), return_index=True)
    return np.vstack([shares[kept], [1, 1]])
