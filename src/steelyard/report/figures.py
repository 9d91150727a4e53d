"""Figures of error in words and tables of text, which studies and evaluations share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import COVERAGE, Hazard
from steelyard.knowledge.spelling import format_amount, format_number, format_percent, quote
from steelyard.study.assessment import (
    BOOSTING,
    MAJORITY,
    PLAIN_BASELINES,
    SAME_FOR_ALL,
    SINGLE,
    Assessment,
)
from steelyard.tables.outcomes import OutcomeKind

Cells = list[list[str]]


class Measure(NamedTuple):
    heading: str
    style: str = ""  # none for an amount in the outcome's own units


MEASURES = {
    "auc": Measure("AUC", ".3f"),
    "concordance": Measure("Harrell's C", ".3f"),
    "log_loss": Measure("log loss", ".3f"),
    "brier": Measure("Brier score", "#.3g"),
    "ks": Measure("KS", ".3f"),
    "gini": Measure("Gini", "z.3f"),
    "accuracy": Measure("accuracy", ".1%"),
    "cost": Measure("cost per case", "z.3f"),
    "sensitivity": Measure("sensitivity", ".1%"),
    "specificity": Measure("specificity", ".1%"),
    "calibration_slope": Measure("calibration slope", "z.2f"),
    "calibration_ratio": Measure("observed / predicted events", ".2f"),
    "rps": Measure("ranked probability score", ".4f"),
    "rps_skill": Measure("ranked probability skill", "z.3f"),
    "r_squared": Measure("R squared", "z.3f"),
    "mae": Measure("mean absolute error"),
    "rmse": Measure("root mean squared error"),
    "bias": Measure("predicted less observed"),
    "coverage": Measure(f"coverage of the {COVERAGE:.0%} interval", ".1%"),
    "deviance": Measure("mean deviance", ".3f"),
    "deviance_explained": Measure("deviance explained", "z.3f"),
}
# Those in which models stand side by side, the most telling first.
COMPARED = {
    OutcomeKind.CLASSES: ("auc", "log_loss", "accuracy", "cost"),
    OutcomeKind.ORDERED: ("rps", "auc", "accuracy", "cost"),
    OutcomeKind.NUMBER: ("r_squared", "mae", "rmse"),
    OutcomeKind.COUNT: ("deviance_explained", "mae"),
    OutcomeKind.TIME: ("concordance", "auc", "brier"),
}
_DETAILS = (
    ("For that decision", ("sensitivity", "specificity")),
    ("Calibration, where 1 is ideal", ("calibration_slope", "calibration_ratio")),
    ("Also", ("brier", "ks", "gini", "rps_skill", "coverage", "bias")),
)
_VERDICTS = {"better": "beat", "unclear": "do not clearly beat", "worse": "do worse than"}
_TESTED_ON = {
    "folds": "in cross-validation",
    "split": "on the held-out split",
    "test": "on the test table",
    "later": "on the later rows",
    "held back": "on the rows held back",
    "new": "on these rows",
}
_ROUND_PERCENTS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, *range(20, 91, 10))


def decision_steps(kb: KnowledgeBase) -> list[tuple[float, str]]:
    """For two classes, each action that is taken, with the risk above which it is."""
    losses = kb.stakes
    without, with_event = np.array(losses.matrix)[:, [1 - kb.event, kb.event]].T
    slopes = with_event - without
    with np.errstate(all="ignore"):
        crossings = (without - without[:, None]) / (slopes[:, None] - slopes)
    edges = np.unique(np.r_[0, crossings[(crossings > 0) & (crossings < 1)], 1].round(12))
    chosen = (without + slopes * (edges[:-1, None] + edges[1:, None]) / 2).argmin(axis=1)
    changes = np.flatnonzero(np.diff(chosen, prepend=-1))
    return [(edges[n], quote(str(losses.actions[chosen[n]]))) for n in changes]


def decides_by_risk(kb: KnowledgeBase) -> bool:
    return kb.link.outcome is OutcomeKind.CLASSES and kb.link.has_event


def name_decision(kb: KnowledgeBase) -> str:
    """The decision to which accuracy, cost, sensitivity and specificity belong."""
    if not decides_by_risk(kb):
        likeliest = "level" if kb.link.outcome is OutcomeKind.ORDERED else "class"
        return "on the action of least cost" if kb.losses else f"on the likeliest {likeliest}"
    (_, first), *steps = decision_steps(kb)
    above = [f"{name} when the risk is above {format_risk(risk)}" for risk, name in steps]
    return join_words(above) if above else f"{first} at any risk"


def format_risk(risk: float) -> str:
    return f"{risk:.1%}" if risk >= 0.01 else f"{100 * risk:.2g}%"


def describe_decision(kb: KnowledgeBase) -> list[str]:
    return [f"So decide {name_decision(kb)}."] if kb.losses and decides_by_risk(kb) else []


def name_horizon(link: Hazard) -> str:
    return f"{quote(link.time)} = {format_number(link.horizon)}"


def figure_cells(assessment: Assessment, kb: KnowledgeBase) -> Cells:
    """A line for the rules and for each other model."""
    measures = [name for name in COMPARED[kb.link.outcome] if name in assessment.of().index]
    lines = [["", *(MEASURES[name].heading for name in measures)]]
    for model in assessment.models:
        found = (format_figure(assessment.of(model), name) for name in measures)
        lines.append([name_model(model, assessment, kb), *found])
    return lines


def name_model(model: str, assessment: Assessment, kb: KnowledgeBase) -> str:
    """For what it does. With costs, the class frequencies need not decide for the majority."""
    if model == SINGLE:
        return f"{model} ({quote(str(assessment.best_column))})"
    if model == SAME_FOR_ALL:
        action = kb.stakes.decide(np.array([kb.counts]))[0]
        return f"{model} ({quote(str(action))})"
    return f"same {kb.link.noun} for all" if model == MAJORITY and kb.losses else model


def decision_cells(assessment: Assessment) -> Cells:
    """The tested cases, by what the rules decided and by their true class."""
    if (table := assessment.decisions) is None:
        return []
    lines = [
        [f"rules say {action}", *(f"{n:,.0f}" for n in row)] for action, *row in table.itertuples()
    ]
    return [["", *(f"truly {name}" for name in table.columns)], *lines]


def threshold_cells(assessment: Assessment, kb: KnowledgeBase) -> Cells:
    """At round risks that flag some cases but not all, with the net benefit beside treating all."""
    if (table := assessment.thresholds) is None or (curve := assessment.decision_curve) is None:
        return []
    is_round = np.isin(np.round(100 * table.index, 6), _ROUND_PERCENTS)
    shown = table[is_round & table["flagged"].between(1e-9, 1 - 1e-9)]
    events = max(curve["treat all"].max(), 1e-4)
    shown = shown[(shown["flagged"] < 0.99) | (shown["flagged"].shift(-1, fill_value=0) < 0.99)]
    lines = [
        [
            f"{100 * threshold:.2g}%",
            *("" if np.isnan(share) else f"{share:z.1%}" for share in shares),
            format_amount(cost, abs(shown["cost"]).min()),
            *(format_amount(v, events) for v in curve.loc[threshold, ["rules", "treat all"]]),
        ]
        for threshold, *shares, cost in shown.itertuples()
    ]
    header = ["risk from", "flagged", "sensitivity", "specificity", "PPV", "NPV"]
    header += ["cost" if kb.losses else "errors", "net benefit", "treating all"]
    return [header, *lines] if lines else []


def risk_group_cells(assessment: Assessment, kb: KnowledgeBase) -> Cells:
    """Kaplan-Meier's risk in each group at a few round times, with the numbers still at risk."""
    if (table := assessment.risk_groups) is None or not isinstance(kb.link, Hazard):
        return []
    marks = table[table["is_mark"]]
    times = map(format_number, marks["time"].unique())
    lines = [[f"risk (at risk) by {quote(kb.link.time)}", *times]]
    for name, own in marks.groupby("group", sort=False):
        lines.append([str(name), *map(_risk_and_number, own["risk"], own["at_risk"])])
    return lines


def _risk_and_number(risk: float, at_risk: float) -> str:
    shown = "" if np.isnan(risk) else "0%" if risk == 0 else format_percent(risk)
    return f"{shown} ({at_risk:,.0f})".lstrip()


def format_figure(figures: pd.DataFrame, measure: str) -> str:
    if measure not in figures.index:
        return ""
    return format_limits(figures.loc[measure].to_numpy(), MEASURES[measure].style)


def format_limits(limits: np.ndarray, style: str = "") -> str:
    scale = float(np.nanmax(np.abs(limits)))
    shown = limits[:1] if np.isnan(limits).any() else limits
    estimate, *ends = (format(v, style) if style else format_amount(v, scale) for v in shown)
    return f"{estimate} ({ends[0]} to {ends[1]})" if len(set(ends)) > 1 else estimate


def describe_details(assessment: Assessment, kb: KnowledgeBase) -> list[str]:
    """The rules' decisions, calibration and further figures."""
    own, lines = assessment.of(), []
    figures = "Accuracy and cost are those" if kb.losses else "Accuracy is that"
    if kb.losses or decides_by_risk(kb):
        lines.append(f"{figures} of deciding {name_decision(kb)}.")
    if isinstance(kb.link, Hazard) and "brier" in own.index:
        lines.append(
            f"All but Harrell's C judge the risk by {name_horizon(kb.link)}, "
            "and allow for censoring."
        )
    for lead, measures in _DETAILS:
        shown = [m for m in measures if m in own.index and m not in COMPARED[kb.link.outcome]]
        if known := [f"{MEASURES[m].heading} {format_figure(own, m)}" for m in shown]:
            lines.append(f"{lead}: {', '.join(known).removeprefix('calibration ')}.")
    return lines


def verdict(assessment: Assessment, kb: KnowledgeBase) -> list[str]:
    """How the rules compare with the other models, if there are any, and what that rests on."""
    found, clauses = assessment.comparisons["verdict"], []
    same_for_all, linear = PLAIN_BASELINES[kb.link.outcome]

    def phrase(model: str) -> str:
        name = name_model(model, assessment, kb)
        return name if model in (linear, BOOSTING) else f"the {name}"

    for result, verb in _VERDICTS.items():
        if phrases := list(map(phrase, found.index[found == result])):
            clauses.append(f"{verb} {join_words(phrases, 'or' if result == 'unclear' else 'and')}")
    if not clauses:
        return []
    told = ", and ".join(clauses)
    if (found == "better").any() and clauses[1:]:
        told = f"{clauses[0]}, but {', and '.join(clauses[1:])}"
    gains = assessment.comparisons.columns[[0, 3]]
    second, deciding = (MEASURES[name.removesuffix("_gain")].heading for name in gains)
    basis = f"{deciding}, checked against {second}, {_TESTED_ON[assessment.kind]}"
    lines = [f"The rules {told}.", f"This verdict rests on {basis}."]
    if found.get(same_for_all, "better") != "better":
        lines.insert(0, "Do not rely on these rules: they were not shown to beat guessing.")
    return lines


def join_words(words: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
