"""Plots of how well the rules do on rows that they never saw."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steelyard.errors import InputError
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.report._costs import operating_points
from steelyard.report.figures import COMPARED, MEASURES, format_risk, name_model
from steelyard.report.rules import drawn_classes, name_prediction
from steelyard.report.style import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    find_range,
    mark_scale,
    name_lines,
    prepare_axes,
    wrap,
)
from steelyard.study.assessment import BOOSTING, PLAIN_BASELINES, RULES, SINGLE, Assessment
from steelyard.study.evaluation import OTHER_MODEL, Evaluation
from steelyard.study.results import Study
from steelyard.tables.outcomes import OutcomeKind

Tested = Study | Evaluation
_THIN_BLUE = {"color": BLUE, "linewidth": 1.1}
_LOOKS: dict[str, dict[str, Any]] = {
    RULES: {"color": RED, "linewidth": 2.2, "zorder": 3},
    OTHER_MODEL: _THIN_BLUE,
    **{linear: _THIN_BLUE for _, linear in PLAIN_BASELINES.values()},
    BOOSTING: {"color": PALETTE[2], "linewidth": 1.1, "linestyle": "--"},
    "treat all": {"color": GREY},
    "treat none": {"color": "black", "linewidth": 0.8},
    SINGLE: {"color": PALETTE[4], "linewidth": 1.3, "linestyle": ":"},
}
_LINE_OF_TEXT = 12  # points


def plot_roc(study: Tested, ax: Axes | None = None) -> Axes:
    """The rules beside the other models, with a mark at each threshold of their decision.

    Many classes have a curve each, against the rest; and ordered levels, against those below.
    """
    error, kb = _error_of(study), study.knowledge_base
    if (roc := error.roc) is None:
        raise InputError("There is no ROC curve for a number, a count, or rows of one outcome.")
    ax = _square(ax, 0, 1, "False alarms (1 − specificity)", "Cases found (sensitivity)", True)
    by, lines = "model" if kb.link.has_event else "class", {}
    looks: dict[str, tuple[str, dict[str, Any] | None]]
    if by == "model":
        looks = {m: (name_model(m, error, kb), _LOOKS.get(m)) for m in error.models}
    elif kb.link.has_one_score:
        levels = kb.class_names[1 :: math.ceil((len(kb.classes) - 1) / len(PALETTE))]
        looks = {n: (f"{n} or higher", {"color": c}) for n, c in zip(levels, PALETTE, strict=False)}
    else:
        drawn = ((kb.class_names[k], colour) for k, colour in drawn_classes(kb).items())
        looks = {name: (name, {"color": colour}) for name, colour in drawn}
    roc = roc if by == "model" else roc[roc["model"] == RULES]
    for key, (name, look) in looks.items():
        if look and len(points := roc[roc[by] == key]):
            (lines[name],) = ax.plot(points["false_alarms"], points["hits"], **look)
    for (risk, alarms, hits), marker in zip(operating_points(kb, error), cycle("oD")):
        name = f"at a risk of {format_risk(risk)}: {hits:.0%} found, {alarms:.0%} false alarms"
        (lines[name],) = ax.plot(alarms, hits, marker, color="black", zorder=4)
    return _with_legend(ax, lines, "lower right")


def plot_calibration(study: Tested, ax: Axes | None = None) -> Axes:
    """Observed against predicted, in bands, with 95% intervals. Classes or levels are pooled."""
    bands, kb = _error_of(study).calibration, study.knowledge_base
    outcome = kb.link.outcome
    if outcome.has_amounts:  # the mean of a few cases is private
        bands = bands[bands["rows"] >= FEWEST_CASES]
    values = bands[["predicted", "observed", "low", "high"]].to_numpy(float)
    low, high = find_range(values, with_zero=outcome is not OutcomeKind.NUMBER)
    what = "chance of at least a level" if outcome is OutcomeKind.ORDERED else name_prediction(kb)
    observed = "Kaplan-Meier risk" if outcome is OutcomeKind.TIME else "Observed"
    ax = _square(ax, low, high, f"Predicted {what}", observed, not outcome.has_amounts)
    ax.vlines(bands["predicted"], bands["low"], bands["high"], color=RED, linewidth=1)
    ax.plot(bands["predicted"], bands["observed"], "o-", color=RED, markersize=4, linewidth=1)
    return ax


def plot_decision_curve(study: Tested, ax: Axes | None = None) -> Axes:
    """The net benefit of treating the cases above each risk, beside treating all or none."""
    error, kb = _error_of(study), study.knowledge_base
    if (curve := error.decision_curve) is None or error.thresholds is None:
        raise InputError("A decision curve needs the risk of one event.")
    ax, events = prepare_axes(ax, (4.2, 4.0)), max(curve["treat all"].max(), 1e-4)
    chosen = [risk for risk, *_ in operating_points(kb, error)] if kb.losses else []
    last_used = curve.index[error.thresholds["flagged"] > events / 20].to_numpy().max(initial=0)
    curve = curve.loc[: min(1.25 * max(last_used, events, *chosen), 0.95)]
    lines = {
        name_model(model, error, kb): ax.plot(curve.index, curve[model], **_LOOKS[model])[0]
        for model in curve
        if model in _LOOKS
    }
    for risk in chosen:
        lines[f"threshold: {format_risk(risk)}"] = ax.axvline(risk, color="black", ls="--", lw=0.8)
    ax.set(xlim=(0, curve.index[-1]), ylim=(-0.15 * events, 1.05 * events))
    ax.set(xlabel="Risk from which a case is treated", ylabel="Net benefit")
    mark_scale(ax.xaxis, 5, True)
    mark_scale(ax.yaxis, 6)
    return _with_legend(ax, lines, "upper right")


def plot_risk_groups(study: Tested, ax: Axes | None = None) -> Axes:
    """Kaplan-Meier's risk in thirds by predicted risk, with the numbers at risk under the axis."""
    table, link = _error_of(study).risk_groups, study.knowledge_base.link
    if table is None or not isinstance(link, Hazard):
        raise InputError("Only a time to an event has Kaplan-Meier curves.")
    ax, groups, lines = prepare_axes(ax, (5.0, 4.5)), table.groupby("group", sort=False), {}
    ax.set_xlabel(time := wrap(link.time, 40))
    colours = (BLUE, "#59616e", RED) if groups.ngroups == 3 else (BLUE, RED)

    def write(text: str, x: float, row: int, left: int = 0, **style: Any) -> None:
        place = -left, -_LINE_OF_TEXT * (3 + time.count("\n") + row)
        units = "axes fraction" if left else "data", "axes fraction"
        ax.annotate(text, (x, 0), place, units, "offset points", va="top", **style)

    write("At risk", 0, 0, 18, ha="right", fontweight="bold")
    for row, ((name, own), colour) in enumerate(zip(groups, colours, strict=False), 1):
        times = own["time"]
        (lines[str(name)],) = ax.plot(times, own["risk"], color=colour, drawstyle="steps-post")
        ax.fill_between(times, own["low"], own["high"], step="post", color=colour, alpha=0.13, lw=0)
        (predicted,) = ax.plot(times, own["predicted"], "--", color=colour, linewidth=1)
        write(str(name).removesuffix(" risk"), 0, row, 18, ha="right", color=colour)
        for mark, n in own.loc[own["is_mark"], ["time", "at_risk"]].to_numpy():
            at_risk = f"{n / 1000:,.0f}k" if n >= 1e4 else f"{n:.0f}"
            write(at_risk, mark, row, ha="center", color=colour)
    mark_scale(ax.xaxis, 6)
    mark_scale(ax.yaxis, 5, True)
    ax.set_xticks(table.loc[table["is_mark"], "time"].unique())
    ax.set(xlim=(0, table["time"].max()), ylim=(0, None), ylabel="Risk by then")
    return _with_legend(ax, lines | {"predicted (dashed)": predicted}, "upper left")


def plot_groups(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The main figure, with its 95% interval, for each value of `by`. A line marks all the rows'.

    Without outcomes, it is the drift of the prediction.
    """
    if not evaluation.groups:
        raise InputError("This evaluation has no groups. Give `by`, with values that 5 rows share.")
    measure = COMPARED[evaluation.knowledge_base.link.outcome][0]
    is_tested = measure in evaluation.figures.index

    def limits_of(own: Evaluation) -> np.ndarray:
        if is_tested:
            return own.figures.reindex([measure]).to_numpy()[0]
        return np.full(3, own.risk_drift.psi if own.risk_drift else np.nan)

    ax = prepare_axes(ax, (5.0, 1.2 + 0.3 * len(evaluation.groups)))
    lines = name_lines(ax, list(evaluation.groups), 18)
    estimates, lows, highs = np.transpose([limits_of(own) for own in evaluation.groups.values()])
    ax.hlines(lines, lows, highs, color=RED, linewidth=1.2)
    ax.plot(estimates, lines, "o", color=RED, markersize=5)
    ax.axvline(limits_of(evaluation)[0], color=GREY, linestyle="--", linewidth=1)
    ax.set_xlabel(MEASURES[measure].heading if is_tested else "PSI of the prediction")
    mark_scale(ax.xaxis, 4)
    return ax


def has_sizes(study: Study) -> bool:
    """Whether the learner chose among sizes, so that `plot_size` has something to draw."""
    return any(getattr(study.model, n, None) is not None for n in ("size_curve_", "risk_table_"))


def plot_size(study: Study, ax: Axes | None = None) -> Axes:
    """The error by which the learner chose the size, with its deviation over the folds."""
    if not has_sizes(study):
        raise InputError("This model's size was given, so there is no error against size to plot.")
    if hasattr(study.model, "risk_table_"):
        from steelyard.report.kex import plot_risks

        return plot_risks(study.model.risk_table_, ax=ax)
    ax, curve = prepare_axes(ax), study.model.size_curve_
    sizes, loss, spread = curve["conditions"], curve["log_loss"], curve["std"]
    ax.fill_between(sizes, loss - spread, loss + spread, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(sizes, loss, color=BLUE)
    chosen = sum(rule.n_conditions for rule in study.knowledge_base.rules if not rule.expert)
    ax.axvline(chosen, color=RED, linestyle="--", linewidth=1, label=f"chosen: {chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    loss_name = "Log loss" if study.knowledge_base.link.outcome.has_levels else "Loss"
    ax.set(xlabel="Conditions learned", ylabel=f"{loss_name} on held-out rows")
    mark_scale(ax.yaxis, 5)
    ax.legend(frameon=False)
    return ax


def _error_of(study: Tested) -> Assessment:
    if study.error is None:
        kind = type(study).__name__.lower()
        raise InputError(f"This {kind} did not measure the error, so there is nothing to plot.")
    return study.error


def _with_legend(ax: Axes, lines: dict[str, Any], place: Any) -> Axes:
    """Labels are passed outright, since Matplotlib hides those that begin with an underscore."""
    names = [wrap(name, 32) for name in lines]
    ax.legend(list(lines.values()), names, frameon=False, loc=place, fontsize="small")
    return ax


def _square(
    ax: Axes | None, low: float, high: float, xlabel: str, ylabel: str, is_share: bool
) -> Axes:
    ax, room = prepare_axes(ax, (4.2, 4.0)), 0.03 * (high - low) or 0.01
    limits = low - room, high + room
    ax.plot(limits, limits, color=GREY, linestyle=":", linewidth=1)
    ax.set(xlim=limits, ylim=limits, xlabel=wrap(xlabel, 40), ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        mark_scale(axis, 6 if is_share else 5, is_share)
    return ax
