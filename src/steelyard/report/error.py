"""Plots of how well the rules do on rows that they never saw."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from steelyard.errors import InputError
from steelyard.report.rules import drawn_classes
from steelyard.report.style import BLUE, GREY, PALETTE, RED, label, prepare_axes
from steelyard.study.assessment import BOOSTING, LOGISTIC, RULES, SINGLE, Assessment
from steelyard.study.results import Study

_LOOKS: dict[str, dict[str, Any]] = {
    RULES: {"color": RED, "linewidth": 2.2, "zorder": 3},
    LOGISTIC: {"color": BLUE, "linewidth": 1.1},
    BOOSTING: {"color": PALETTE[2], "linewidth": 1.1, "linestyle": "--"},
    SINGLE: {"color": GREY, "linewidth": 1.1, "linestyle": "-."},
}


def plot_roc(study: Study, ax: Axes | None = None) -> Axes:
    """The rules beside the baselines or, with many classes, each class against the rest."""
    roc, kb = _error_of(study).roc, study.knowledge_base
    if roc is None:
        raise InputError("A number or a count has no ROC curve.")
    ax = _square(ax, 1.0, "False alarms (1 − specificity)", "Cases found (sensitivity)")
    by, looks = "model", _LOOKS
    if not kb.link.ratio:
        by, looks = "class", {kb.class_names[k]: {"color": c} for k, c in drawn_classes(kb).items()}
    curves = {name: points for name in looks if len(points := roc[roc[by] == name])}
    lines = [ax.plot(p["false_alarms"], p["hits"], **looks[name])[0] for name, p in curves.items()]
    ax.legend(lines, [label(name, 24) for name in curves], frameon=False, loc="lower right")
    return ax


def plot_calibration(study: Study, ax: Axes | None = None) -> Axes:
    """Observed against predicted risk, with 95% intervals. Many classes are pooled."""
    bands = _error_of(study).calibration
    top = min(1.0, 1.1 * bands[["predicted", "observed", "high"]].max(axis=None))
    ax = _square(ax, top, "Predicted risk", "Observed risk")
    ax.vlines(bands["predicted"], bands["low"], bands["high"], color=RED, linewidth=1)
    ax.plot(bands["predicted"], bands["observed"], "o-", color=RED, markersize=4, linewidth=1)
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
    ax.set(xlabel="Conditions learned", ylabel="Log loss on held-out rows")
    ax.legend(frameon=False)
    return ax


def _error_of(study: Study) -> Assessment:
    if study.error is None:
        raise InputError("This study did not measure the error, so there is nothing to plot.")
    return study.error


def _square(ax: Axes | None, top: float, xlabel: str, ylabel: str) -> Axes:
    ax, limits = prepare_axes(ax, (4.2, 4.0)), (-0.02 * top, 1.02 * top)
    ax.plot([0, top], [0, top], color=GREY, linestyle=":", linewidth=1)
    ax.set(xlim=limits, ylim=limits, xlabel=xlabel, ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1))
    return ax
