"""Plots of which columns matter, which repeat each other, and how many are needed."""

import json

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.cluster import hierarchy

from steelyard.features.clusters import FeatureClusters
from steelyard.features.needed import FeaturesNeededByTrial
from steelyard.features.stopping import FeaturesNeeded
from steelyard.report.style import BLUE, GREY, PALETTE, RED, plain, prepare_axes, shorten_apart

MOST_BARS, MOST_LEAVES = 25, 60
_PALE = "#cfd4da"
_MARKERS = "osD^vPX*"
_LONGEST_LABEL = 40


def chart_size(n_lines: int) -> tuple[float, float]:
    """The inches that a plot with a line for each of so many columns needs."""
    return 7.5, 1.6 + 0.24 * n_lines


def plot_ranking(ranking: pd.DataFrame, ax: Axes | None = None, top: int = MOST_BARS) -> Axes:
    """The best rows of `rank_features`: a bar for the consensus and a mark for each method.

    A bar is pale, and a mark is hollow, if shuffled labels scored as much.
    """
    shown = ranking.head(top)
    ax, lines = prepare_axes(ax, chart_size(len(shown))), np.arange(len(shown))
    beats = np.asarray(shown.get("beats_shuffled", np.ones(len(shown), bool)))
    bars = (beats, "#9cc3df", "consensus"), (~beats, _PALE, "within chance")
    for chosen, colour, legend in bars:
        if chosen.any():
            ax.barh(lines[chosen], shown["consensus"][chosen], 0.7, color=colour, label=legend)
    for number, method in enumerate(ranking.attrs.get("methods", ())):
        colour, level = PALETTE[number % len(PALETTE)], shown.get(f"{method}_shuffled", -np.inf)
        shares = shown[method].clip(lower=0) / (ranking[method].clip(lower=0).max() or 1.0)
        faces = np.where(shown[method] > level, colour, "none")
        marker = _MARKERS[number % len(_MARKERS)]
        ax.scatter(shares, lines, 20, faces, marker=marker, edgecolors=colour, label=plain(method))
    ax.set_yticks(lines, list(map(plain, shorten_apart(shown.index, _LONGEST_LABEL))))
    ax.set(xlim=(-0.02, 1.03), ylim=(len(shown) - 0.4, -0.6), xlabel="Share of the best score")
    if len(shown) < len(ranking):
        ax.set_title(f"The best {len(shown)} of {len(ranking):,} columns", loc="left")
    ax.legend(loc="upper left", bbox_to_anchor=(1.04, 1), fontsize="small")
    return ax


def plot_dendrogram(clusters: pd.DataFrame | FeatureClusters, ax: Axes | None = None) -> Axes:
    """The tree of the columns, from `rank_features` or `cluster_features`.

    Columns that join left of the dashed line repeat each other. In a large tree a leaf is a branch.
    """
    names, linkage, threshold = _tree(clusters)
    ax = prepare_axes(ax, chart_size(min(len(names), MOST_LEAVES)))
    ax.set(xlim=(-0.02, 1.02), xlabel="Distance (0: the same column, 1: unrelated)")
    if len(names) < 2:
        ax.set_yticks([])
        ax.set_title("Fewer than two columns vary", loc="left")
        return ax
    tree = hierarchy.dendrogram(linkage, MOST_LEAVES, "lastp", no_plot=True)
    for heights, places in zip(tree["dcoord"], tree["icoord"], strict=True):
        ax.plot(heights, places, color=RED if max(heights) <= threshold else BLUE, linewidth=1.3)
    ax.axvline(threshold, color=GREY, linestyle="--", linewidth=1)
    nodes = hierarchy.to_tree(linkage, rd=True)[1]
    branches = [nodes[number].pre_order() for number in tree["leaves"]]
    firsts = shorten_apart((names[min(own)] for own in branches), _LONGEST_LABEL)
    leaves = [
        plain(f"{first} and {len(own) - 1:,} more" if len(own) > 1 else first)
        for first, own in zip(firsts, branches, strict=True)
    ]
    ax.set_yticks(np.arange(len(leaves)) * 10 + 5, leaves)
    ax.set_ylim(len(leaves) * 10, 0)
    return ax


def plot_needed(needed: FeaturesNeeded | FeaturesNeededByTrial, ax: Axes | None = None) -> Axes:
    """The chance that n features are not enough or, from a trial, the quality that they give."""
    ax = prepare_axes(ax)
    if isinstance(needed, FeaturesNeeded):
        table = needed.table
        ax.fill_between(table.index, table["lower"], table["upper"], step="post", color=_PALE)
        ax.step(table.index, table["survival"], where="post", color=BLUE)
        ax.set(ylabel="Chance that more are needed", ylim=(0, 1.02))
    else:
        for number, (size, quality) in enumerate(needed.quality.items()):
            ax.plot(quality, ".-", color=PALETTE[number % len(PALETTE)], label=f"{size:,} rows")
        ax.axhline(needed.q0, color=GREY, linestyle="--", linewidth=1)
        ax.set_ylabel("Quality on rows held out")
        ax.legend(frameon=False)
    ax.set_xlabel("Number of features, best first")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _tree(clusters: pd.DataFrame | FeatureClusters) -> tuple[list[str], np.ndarray, float]:
    if isinstance(clusters, FeatureClusters):
        return clusters.distances.index.tolist(), clusters.linkage, clusters.threshold
    tree = json.loads(clusters.attrs["tree"])
    return tree["names"], np.array(tree["linkage"]), tree["threshold"]
