"""Each column's intervals with their class rates, as tables and as plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steelyard.discretize import DEFAULT_DISCRETIZER, Bins, make_discretizer
from steelyard.engine.rounding import roundest
from steelyard.knowledge.spelling import format_value, quote
from steelyard.tables import make_dataset
from steelyard.tables.kinds import level_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LEVELS_NAMED = 6
_MOST_BARS = 20
_LONGEST_LABEL = 32


def bin_tables(
    X: Any,
    y: Any,
    discretizer: Any = DEFAULT_DISCRETIZER,
    sample_weight: Any = None,
    *,
    weight_kind: str | None = None,
    groups: Any = None,
    columns: Sequence[str] = (),
) -> dict[str, pd.DataFrame]:
    """For each column, the rows of each class in each bin, and among the gaps if it has any.

    Bins are named by the roundest numbers that divide these rows as the discretiser's cuts do.
    With sampling weights, copies or groups, the counts add up to the effective number of cases.
    `weight_kind` defaults to the discretiser's. If only some `columns` are wanted, the others
    still serve to tell copies from cases that look alike.
    """
    method = make_discretizer(discretizer)
    kind = weight_kind or method.weight_kind
    data = make_dataset(X, y, sample_weight, weight_kind=kind, groups=groups)
    names = [name for name in columns or data.table.names if name not in data.set_aside]
    data = replace(data, table=data.table.select(names))
    classes, tables = pd.Index(map(level_text, data.classes.tolist()), name=data.target), {}
    for column, bins in zip(data.table, method.bin_table(data), strict=True):
        counts = bins.count(column, data.y, data.weights, data.n_classes)
        labels = pd.Index([*_labels(bins), "missing"], name=column.name)
        tables[column.name] = pd.DataFrame(counts, labels, classes)[counts.any(axis=1)]
    return tables


def _labels(bins: Bins) -> list[str]:
    if bins.field.kind.has_levels:
        return [_name_levels(levels) for levels in bins.members]
    points, _ = roundest(bins.neighbours[0], bins.neighbours[1], bins.field.kind)
    cuts = [format_value(bins.field, point) for point in points]
    if not cuts:
        return ["any value"]
    return [
        f"< {cuts[0]}",
        *(f"{low} to < {high}" for low, high in pairwise(cuts)),
        f">= {cuts[-1]}",
    ]


def _name_levels(levels: tuple[str, ...]) -> str:
    more = len(levels) - _MOST_LEVELS_NAMED
    return ", ".join(map(quote, levels[:_MOST_LEVELS_NAMED])) + (f" and {more:,} more" * (more > 0))


def shortened(counts: pd.DataFrame, most: int) -> pd.DataFrame:
    """The `most - 1` largest rows in their order, and the others as one."""
    if len(counts) <= most:
        return counts
    largest = counts.sum(axis=1).rank(method="first", ascending=False).to_numpy() < most
    others = counts[~largest].sum().to_frame(f"{np.sum(~largest):,} others").T
    return pd.concat([counts[largest], others]).rename_axis(counts.index.name)


def plot_bins(counts: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """One of `bin_tables` as a bar for each bin, divided among the classes."""
    from steelyard.report.style import prepare_axes

    ax = prepare_axes(ax)
    ax.legend(**_draw_bars(counts, ax), loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def bins_figure(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """The plot of each table, one above another."""
    from steelyard.report.style import new_figure, prepare_axes

    heights = [min(len(counts), _MOST_BARS) for counts in tables.values()]
    figure = new_figure(8, 0.25 * sum(heights) + 0.6 * len(heights) + 1)
    axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for counts, ax in zip(tables.values(), axes, strict=True):
        legend = _draw_bars(counts, prepare_axes(ax))
    figure.legend(**legend, loc="outside upper center", ncols=4)
    return figure


def _draw_bars(counts: pd.DataFrame, ax: Axes) -> dict[str, Any]:
    """Returns the arguments of the legend."""
    from matplotlib.ticker import PercentFormatter

    from steelyard.report import style

    label = partial(style.label, width=_LONGEST_LABEL)
    shown = shortened(shortened(counts.T, len(style.PALETTE)).T, _MOST_BARS)
    sizes, places = shown.sum(axis=1), np.arange(len(shown))
    shares = shown.to_numpy().T / sizes.to_numpy()
    bars = [
        ax.barh(places, share, left=end - share, color=colour)
        for share, end, colour in zip(shares, shares.cumsum(axis=0), style.PALETTE, strict=False)
    ]
    ax.set_yticks(places, [f"{label(name)}  (n={size:,.0f})" for name, size in sizes.items()])
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5), title=label(counts.index.name))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    names = [label(name) for name in shown]
    return {"handles": bars, "labels": names, "title": label(counts.columns.name), "frameon": False}
