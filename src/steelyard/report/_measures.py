"""The figures as a page shows them, each with what it means for this outcome."""

from typing import NamedTuple

from steelyard.knowledge import KnowledgeBase
from steelyard.report.figures import MEASURES, format_figure
from steelyard.study.assessment import Assessment
from steelyard.tables.outcomes import OutcomeKind

_MEANINGS = {
    "concordance": "chance that the earlier of two events has the higher risk; 0.5 is a coin toss",
    "auc": "0.5 is a coin toss, 1 is perfect",
    "gini": "twice the AUC, less 1",
    "ks": "widest gap between the shares of events and of others that are flagged",
    "log_loss": "error of the probabilities; lower is better",
    "brier": "squared error of the probabilities; lower is better",
    "rps": "squared error of the chance of reaching each level; lower is better",
    "rps_skill": "0 is no better than the frequencies, 1 is perfect",
    "r_squared": "0 is no better than the mean, 1 is perfect",
    "deviance_explained": "0 is no better than one rate for all, 1 is perfect",
    "deviance": "Poisson error; lower is better",
    "mae": "the usual miss, in the outcome's units",
    "rmse": "in the outcome's units; large misses count for more",
    "coverage": "share of cases that fell inside their prediction interval",
    "accuracy": "share of cases that get the right decision",
    "cost": "mean cost of the decisions; lower is better",
    "sensitivity": "share of events that are caught",
    "specificity": "share of the others that are cleared",
    "calibration_slope": "1 is ideal; below 1, predictions are too extreme",
    "calibration_ratio": "1 is ideal; above 1, too few are predicted",
    "bias": "0 is ideal; above 0, predictions are too high",
}
_HEADLINES = {
    OutcomeKind.CLASSES: (
        "auc",
        "brier",
        "accuracy",
        "sensitivity",
        "specificity",
        "calibration_slope",
    ),
    OutcomeKind.ORDERED: ("rps_skill", "auc", "accuracy", "bias"),
    OutcomeKind.NUMBER: ("r_squared", "mae", "coverage", "calibration_slope"),
    OutcomeKind.COUNT: ("deviance_explained", "mae", "calibration_ratio"),
    OutcomeKind.TIME: ("concordance", "auc", "brier", "calibration_slope"),
}


class Figure(NamedTuple):
    name: str
    value: str  # with its interval
    meaning: str


def all_figures(assessment: Assessment, kb: KnowledgeBase) -> dict[str, Figure]:
    own, meanings = assessment.of(), dict(_MEANINGS)
    if kb.link.outcome is OutcomeKind.TIME:
        meanings |= {name: f"at the horizon; {meanings[name]}" for name in ("auc", "brier")}
    elif not kb.link.has_event:
        over = "cuts between levels" if kb.link.has_one_score else "classes"
        meanings["auc"] = f"mean over the {over}; {meanings['auc']}"
    return {
        name: Figure(MEASURES[name].heading, format_figure(own, name), meaning)
        for name, meaning in meanings.items()
        if name in own.index
    }


def headline_figures(assessment: Assessment, kb: KnowledgeBase) -> list[Figure]:
    """With costs, accuracy misleads, and gives way to the cost."""
    found = all_figures(assessment, kb)
    names = ("cost" if n == "accuracy" and kb.losses else n for n in _HEADLINES[kb.link.outcome])
    return [found[name] for name in names if name in found]
