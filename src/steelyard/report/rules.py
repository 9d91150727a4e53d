"""Plots of what the rules say: their weights, and the risk along each column."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from steelyard.errors import match_name
from steelyard.knowledge import KnowledgeBase
from steelyard.report.style import BLUE, GREY, PALETTE, RED, label, prepare_axes
from steelyard.study.profiles import Profile
from steelyard.study.results import Study
from steelyard.tables import Kind

MOST_RULES_DRAWN = 40


def drawn_classes(kb: KnowledgeBase) -> dict[int, str]:
    """The positions and colours of the event, or of as many of the largest classes as fit."""
    if kb.link.ratio:
        return {kb.event: RED}
    largest = np.argsort(-np.array(kb.counts or kb.base), kind="stable")[: len(PALETTE)]
    return dict(zip(sorted(largest.tolist()), PALETTE, strict=False))


def weights_size(kb: KnowledgeBase) -> tuple[float, float]:
    return 6.5, 0.9 + 0.22 * max(min(len(kb.rules), MOST_RULES_DRAWN), len(drawn_classes(kb)))


def plot_weights(source: Study | KnowledgeBase, ax: Axes | None = None) -> Axes:
    """Each rule's weight, the largest first, with its interval if there is one (two classes)."""
    kb = source.knowledge_base if isinstance(source, Study) else source
    ax, weights = prepare_axes(ax, weights_size(kb)), kb.scores[1:]
    order = np.argsort(-np.abs(weights).max(axis=1), kind="stable")[:MOST_RULES_DRAWN]
    lines = np.arange(len(order))
    if kb.link.ratio:
        ax.barh(lines, weights[order, 0], 0.66, color=np.where(weights[order, 0] > 0, RED, BLUE))
        ax.set_xlabel(f"Weight: log-odds of {label(kb.class_names[kb.event], 30)}")
        if isinstance(source, Study) and source.intervals is not None:
            _draw_intervals(ax, source.intervals.iloc[order + 1])
    else:
        for k, colour in drawn_classes(kb).items():
            ax.plot(weights[order, k], lines, "o", color=colour, alpha=0.85)
        _name_classes(ax, kb)
        ax.grid(axis="y", color="#e5e7eb")
        ax.set_xlabel("Weight of each class")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(lines, [f"{label(kb.rules[n].text, 50)}  ({n + 1})" for n in order])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(max(len(order), 1) - 0.4, -0.6)
    return ax


def _draw_intervals(ax: Axes, intervals: pd.DataFrame) -> None:
    lines = np.arange(len(intervals))
    ax.hlines(lines, intervals["low"], intervals["high"], color="black", linewidth=1)
    ax.plot(intervals["estimate"], lines, "o", color="black", markersize=3.5)


def _name_classes(ax: Axes, kb: KnowledgeBase) -> None:
    """Labels are passed outright, since Matplotlib hides those that begin with an underscore."""
    names = [label(kb.class_names[k], 20) for k in drawn_classes(kb)]
    ax.legend(ax.lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def plot_factor(study: Study, column: str, ax: Axes | None = None) -> Axes:
    """Risk against a column that the rules use, in the rows that they were learned from.

    The bold line, or bars for levels, is the factor: the mean risk if every case had that value.
    Rings are the observed shares, and crosses the rules' mean predictions for the same rows.
    """
    kb, profile = study.knowledge_base, study.profiles[match_name(column, list(study.profiles))]
    ax = prepare_axes(ax, (4.0, 3.0))
    draw = _draw_levels if profile.by_level else _draw_scale
    for k, colour in drawn_classes(kb).items():
        draw(ax, profile, k, colour)
    risk_axis, n_ticks = (ax.xaxis, 3) if profile.by_level else (ax.yaxis, 5)
    risk_axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 2.5, 5, 10]))
    risk_axis.set_major_formatter(PercentFormatter(1))
    risk_axis.grid(color="#e5e7eb")
    # One scale for every column, so that their plots can be compared.
    classes = list(drawn_classes(kb))
    shares = [
        s[:, classes]
        for p in study.profiles.values()
        for s in (p.observed, p.predicted, p.adjusted)
    ]
    top = max(0.001, *(share.max(initial=0) for share in shares))
    (ax.set_xlim if profile.by_level else ax.set_ylim)(-0.04 * top, 1.05 * top)
    ax.set_axisbelow(True)
    ax.set_title(textwrap.fill(label(profile.field.name, 60), 32), loc="left", fontweight="bold")
    return ax


def _draw_bins(
    ax: Axes, observed: Sequence[np.ndarray], predicted: Sequence[np.ndarray], colour: str
) -> None:
    ax.plot(*observed, "o", color=colour, markersize=5, markerfacecolor="white")
    ax.plot(*predicted, "+", color=colour, markersize=5, markeredgewidth=0.8)


def _draw_levels(ax: Axes, profile: Profile, k: int, colour: str) -> None:
    lines = np.arange(len(profile.bins))
    ax.plot(profile.adjusted[:, k], lines, "|", color=colour, markersize=14, markeredgewidth=2.5)
    _draw_bins(ax, (profile.observed[:, k], lines), (profile.predicted[:, k], lines), colour)
    ax.set_yticks(lines, [label(text, 18) for text in profile.bins["label"]])
    ax.set_ylim(max(len(lines), 1) - 0.5, -0.5)


def _draw_scale(ax: Axes, profile: Profile, k: int, colour: str) -> None:
    middles = profile.bins["middle"].to_numpy()
    known = ~np.isnan(middles)
    ax.plot(profile.places, profile.adjusted[:, k], color=colour, linewidth=2)
    observed, predicted = (
        (middles[known], s[known, k]) for s in (profile.observed, profile.predicted)
    )
    _draw_bins(ax, observed, predicted, colour)
    for share, text in zip(profile.observed[~known, k], profile.bins["label"][~known], strict=True):
        ax.axhline(share, color=colour, linestyle=":", linewidth=1)
        ax.text(
            1,
            share,
            text.strip("()"),
            color=GREY,
            ha="right",
            va="bottom",
            transform=ax.get_yaxis_transform(),
        )
    if profile.field.kind is Kind.DATE:  # Matplotlib too counts days from 1970
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
