"""Plots of best joint tests."""

from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steelyard.joint import PseudoBestSplit, SampleSplit, Split, TwoSidedSplit
from steelyard.report.style import BLUE, GREY, RED, label, new_figure, prepare_axes

_CHANCES = np.sin(np.linspace(0.02, np.pi / 2 - 0.02, 61)) ** 2
_MOST_BARS = 30


@lru_cache(maxsize=1)
def _across_priors(result: TwoSidedSplit) -> list[TwoSidedSplit]:
    return [result.with_fall_chance(chance) for chance in _CHANCES]


def plot_best_level(result: TwoSidedSplit, ax: Axes | None = None) -> Axes:
    """The best left level against the prior probability of a fall."""
    lefts = [split.levels[0] for split in _across_priors(result)]
    ax = _against_prior(result, lefts, result.levels[0], ax)
    ax.axhline(result.level / 2, color=GREY, linestyle="--", linewidth=1, label="Equal tails")
    if isinstance(result, PseudoBestSplit):
        ax.axhspan(*result.left_range, color=BLUE, alpha=0.1, label="Range of best levels")
    ax.set(ylabel="Level of the left tail", ylim=(-0.02 * result.level, 1.02 * result.level))
    ax.legend(frameon=False)
    return ax


def plot_gain(result: TwoSidedSplit, ax: Axes | None = None) -> Axes:
    """The power gained over equal tails against the prior probability of a fall."""
    ax = _against_prior(result, [split.gain for split in _across_priors(result)], result.gain, ax)
    ax.set(ylabel="Power gained over equal tails")
    ax.legend(frameon=False)
    return ax


def _against_prior(result: TwoSidedSplit, values: list[float], own: float, ax: Axes | None) -> Axes:
    ax = prepare_axes(ax)
    ax.plot(_CHANCES, values, color=BLUE, label="Best test")
    ax.plot(result.fall_chance, own, "o", color=RED, label="This plan")
    ax.set(xlabel="Prior probability of a fall", xlim=(0, 1))
    return ax


def plot_power(result: TwoSidedSplit, ax: Axes | None = None) -> Axes:
    """Power against the effect, for this plan and for equal tails."""
    ax, design = prepare_axes(ax), result.design
    reach = 5.5 * design.standard_error
    low, high = design.effect_range
    effects = np.linspace(max(low, -reach), min(high, reach), 201)
    ax.plot(effects, result.power(effects), color=BLUE, label="This plan")
    ax.plot(effects, result.power(effects, even=True), "--", color=GREY, label="Equal tails")
    ax.axhline(result.level, color=GREY, linewidth=0.6, linestyle=":")
    effect = f"Effect: true {design.parameter} minus {design.null_value:g}"
    ax.set(xlabel=effect, ylabel="Power", ylim=(0, 1.02))
    ax.legend(frameon=False, loc="upper center")
    return ax


def plot_levels(result: SampleSplit, ax: Axes | None = None) -> Axes:
    """The tests' levels, highest first, beside an even split."""
    ax = prepare_axes(ax)
    shown = np.argsort(-result.levels, kind="stable")[:_MOST_BARS]
    names = [label(result.names[test], 40) for test in shown]
    ax.barh(range(len(shown)), result.levels[shown], color=BLUE, tick_label=names)
    ax.axvline(result.level / len(result.names), color=GREY, linestyle="--", label="Even split")
    n_tests = len(result.names)
    cut = f" (the highest {len(shown)} of {n_tests:,})" if len(shown) < n_tests else ""
    ax.set(xlabel=f"Level{cut}", ylim=(len(shown) - 0.4, -0.6))
    ax.legend(frameon=False, loc="lower right")
    return ax


def draw_split(result: Split) -> Figure:
    """All the plots that suit a result, side by side."""
    if isinstance(result, SampleSplit):
        figure = new_figure(6, 2 + 0.2 * min(len(result.names), _MOST_BARS))
        plot_levels(result, figure.add_subplot())
        return figure
    assert isinstance(result, TwoSidedSplit)
    plots = (plot_best_level, plot_gain, plot_power) if result.has_both_sides else (plot_power,)
    figure = new_figure(4.4 * len(plots), 3.8)
    for position, plot in enumerate(plots, start=1):
        plot(result, figure.add_subplot(1, len(plots), position))
    return figure
