"""Each column's intervals with their class rates, as tables and as plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steelyard.discretize import DEFAULT_DISCRETIZER, make_discretizer
from steelyard.discretize.binning import find_lines
from steelyard.tables import make_dataset

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
    **constraints: Any,
) -> dict[str, pd.DataFrame]:
    """For each column, the rows of each class in each bin, and among the gaps if it has any.

    Bins are named by the roundest numbers that divide these rows as the discretiser's cuts do.
    With sampling weights, copies or groups, the counts add up to the effective number of cases.
    `weight_kind` defaults to the discretiser's. If only some `columns` are wanted, the others
    still serve to tell copies from cases that look alike. The `constraints` are `event`,
    `monotone`, `special`, `cuts` and `min_share`, as in `WeightOfEvidence`.
    """
    method = make_discretizer(discretizer)
    kind = weight_kind or method.weight_kind
    data = make_dataset(X, y, sample_weight, weight_kind=kind, groups=groups)
    names = [name for name in columns or data.table.names if name not in data.set_aside]
    tables = (lines.table(data) for lines in find_lines(data, method, names, **constraints))
    return {name: t[t.to_numpy().any(axis=1)] for name, t in zip(names, tables, strict=True)}


def shortened(
    counts: pd.DataFrame, most: int | None, sizes: pd.Series | None = None
) -> pd.DataFrame:
    """The `most - 1` largest rows in their order, and the others as one."""
    if most is None or len(counts) <= most:
        return counts
    sizes = counts.sum(axis=1) if sizes is None else sizes
    largest = sizes.rank(method="first", ascending=False).to_numpy() < most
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
