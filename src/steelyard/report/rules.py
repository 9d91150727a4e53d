"""Plots of what the rules say: their weights, and the prediction along each column."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from steelyard.errors import match_name
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.spelling import quote
from steelyard.report.figures import name_horizon
from steelyard.report.style import (
    BLUE,
    PALETTE,
    RED,
    find_range,
    label,
    mark_scale,
    name_lines,
    plain,
    prepare_axes,
    shorten_apart,
    wrap,
)
from steelyard.study.profiles import Profile
from steelyard.study.results import Study
from steelyard.tables import Kind
from steelyard.tables.outcomes import OutcomeKind

MOST_RULES_DRAWN = 40


def drawn_classes(kb: KnowledgeBase) -> dict[int, str]:
    """The positions and colours of the one score, or of as many of the largest classes as fit."""
    if kb.link.has_one_score:
        return {kb.link.scored[0]: RED}
    largest = np.argsort(-np.array(kb.counts or kb.base), kind="stable")[: len(PALETTE)]
    return dict(zip(sorted(largest.tolist()), PALETTE, strict=False))


def name_weight(kb: KnowledgeBase) -> str:
    """What a weight is measured in."""
    link = kb.link
    if not link.has_one_score:
        return "Weight of each class"
    if link.outcome is OutcomeKind.CLASSES:
        return f"Weight: log-odds of {kb.class_names[kb.event]}"
    return f"Weight: log of the {link.ratio} ratio" if link.ratio else f"Change in {kb.target}"


def name_prediction(kb: KnowledgeBase) -> str:
    """What the link's `headline` is."""
    link, target = kb.link, quote(kb.target)
    if isinstance(link, Hazard):
        return f"risk by {name_horizon(link)}"
    if link.outcome is OutcomeKind.CLASSES:
        return "risk" if link.has_event else "probability"
    if link.outcome is OutcomeKind.COUNT and not getattr(link, "exposure", None):
        return f"mean count of {target}"
    if link.outcome is OutcomeKind.COUNT:
        return link.subject(kb.target).removeprefix("the ")
    return f"{link.noun} of {target}"


def largest_rules(kb: KnowledgeBase) -> np.ndarray:
    return np.argsort(-np.abs(kb.scores[1:]).max(axis=1), kind="stable")[:MOST_RULES_DRAWN]


def plot_weights(source: Study | KnowledgeBase, ax: Axes | None = None) -> Axes:
    """Each rule's weight, the largest first, with its interval if there is one (one score)."""
    kb = source.knowledge_base if isinstance(source, Study) else source
    weights, order = kb.scores[1:], largest_rules(kb)
    ax = prepare_axes(ax, (6.5, 0.9 + 0.22 * max(len(order), len(drawn_classes(kb)))))
    lines = np.arange(len(order))
    if kb.link.has_one_score:
        ax.barh(lines, weights[order, 0], 0.66, color=np.where(weights[order, 0] > 0, RED, BLUE))
        if isinstance(source, Study) and source.intervals is not None:
            _draw_intervals(ax, source.intervals.iloc[order + 1])
    else:
        for k, colour in drawn_classes(kb).items():
            ax.plot(weights[order, k], lines, "o", color=colour, alpha=0.85)
        _name_classes(ax, kb)
        ax.grid(axis="y", color="#e5e7eb")
    ax.set_xlabel(label(name_weight(kb)))
    ax.axvline(0, color="black", linewidth=0.8)
    texts = shorten_apart((kb.rules[n].text for n in order), 50)
    ax.set_yticks(lines, [f"{plain(t)}  ({n + 1})" for t, n in zip(texts, order, strict=True)])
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
    names = list(map(plain, shorten_apart((kb.class_names[k] for k in drawn_classes(kb)), 20)))
    ax.legend(ax.lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def plot_factor(study: Study, column: str, ax: Axes | None = None) -> Axes:
    """The prediction against a column that the rules use, in the rows that they were learned from.

    The bold line, or bars for levels, is the factor: the mean prediction if every case had that
    value. Rings are what was observed, and crosses the rules' mean predictions for the same rows.
    """
    kb, profile = study.knowledge_base, study.profiles[match_name(column, list(study.profiles))]
    ax, colours, link = prepare_axes(ax, (4.0, 3.0)), drawn_classes(kb), kb.link
    if profile.by_level:
        _draw_levels(ax, profile, colours)
    else:
        _draw_scale(ax, profile, colours, kb)
    is_share = link.has_event or not link.has_one_score
    axis = ax.xaxis if profile.by_level else ax.yaxis
    mark_scale(axis, 4 if profile.by_level else 5, is_share)
    axis.grid(color="#e5e7eb")
    noun = f"{link.noun}, from 1" if link.outcome is OutcomeKind.ORDERED else link.noun
    axis.set_label_text(noun if link.has_one_score else "probability")
    # One scale for every column, so that their plots can be compared.
    arrays = (a for p in study.profiles.values() for a in (p.observed, p.predicted, p.adjusted))
    values = np.concatenate([own[:, list(colours)].ravel() for own in arrays])
    low, high = find_range(values, with_zero=is_share or link.outcome is OutcomeKind.COUNT)
    room = 0.05 * (high - low) or 0.001
    (ax.set_xlim if profile.by_level else ax.set_ylim)(low - room, high + room)
    ax.set_axisbelow(True)
    ax.set_title(wrap(profile.field.name, 32), loc="left", fontweight="bold")
    return ax


def _draw_bins(
    ax: Axes, observed: Sequence[np.ndarray], predicted: Sequence[np.ndarray], colour: str
) -> None:
    ax.plot(*observed, "o", color=colour, markersize=5, markerfacecolor="white")
    ax.plot(*predicted, "+", color=colour, markersize=5, markeredgewidth=0.8)


def _draw_levels(ax: Axes, profile: Profile, colours: dict[int, str]) -> None:
    lines = name_lines(ax, profile.bins["label"].tolist(), 15)
    for k, colour in colours.items():
        adjusted = profile.adjusted[:, k]
        ax.plot(adjusted, lines, "|", color=colour, markersize=12, markeredgewidth=2.5)
        _draw_bins(ax, (profile.observed[:, k], lines), (profile.predicted[:, k], lines), colour)


def _draw_scale(ax: Axes, profile: Profile, colours: dict[int, str], kb: KnowledgeBase) -> None:
    middles, apart = profile.bins["middle"].to_numpy(), dict[str, Line2D]()
    known = ~np.isnan(middles)
    for k, colour in colours.items():
        ax.plot(profile.places, profile.adjusted[:, k], color=colour, linewidth=2)
        observed, predicted = profile.observed[known, k], profile.predicted[known, k]
        _draw_bins(ax, (middles[known], observed), (middles[known], predicted), colour)
        for at, dashes in zip(np.flatnonzero(~known), cycle((":", "--"))):
            value, text = profile.observed[at, k], profile.bins["label"][at].strip("()")
            if np.isfinite(value):
                if len(colours) == 1:
                    text += f": {kb.link.format(value)} observed"
                apart.setdefault(text, ax.axhline(value, color=colour, ls=dashes, linewidth=1))
    if apart:
        ax.legend(list(apart.values()), list(apart), frameon=False, fontsize="small")
    if profile.field.kind is Kind.DATE:  # Matplotlib too counts days from 1970
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        mark_scale(ax.xaxis, 4)
