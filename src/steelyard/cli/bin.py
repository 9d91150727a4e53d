"""`steelyard bin`: each column's intervals, with their class rates."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from steelyard.cli._inputs import DataArgument, Reading, files_of, read_training
from steelyard.cli._options import (
    GroupsOption,
    JobsOption,
    TargetOption,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    with_option_groups,
)
from steelyard.cli._terminal import format_table, show
from steelyard.discretize import DEFAULT_DISCRETIZER, DISCRETIZERS, make_discretizer
from steelyard.errors import match_name, notify
from steelyard.files import check_outputs
from steelyard.report.bins import bin_tables, bins_figure, shortened

_MOST_LINES = 50
_MOST_PANELS = 30


@with_option_groups
def command(
    data: DataArgument,
    target: TargetOption,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(DISCRETIZERS)}.")
    ] = DEFAULT_DISCRETIZER,
    column: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Only this column, shown in full.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The level of the method's test.")] = None,
    max_bins: Annotated[int | None, typer.Option(help="The most intervals a column.")] = None,
    group_levels: Annotated[
        bool, typer.Option("--group-levels", help="With --method kex, join levels too.")
    ] = False,
    weights: WeightsOption = None,
    weight_kind: WeightKindOption = WeightKind.SURVEY,
    groups: GroupsOption = None,
    plot: Annotated[Path | None, typer.Option(help="Write a .png, .svg or .pdf.")] = None,
    jobs: JobsOption = None,
    *,
    reading: Reading,
) -> None:
    """Cut each column into intervals that tell the classes apart, and show their class rates."""
    if plot:
        from steelyard.report import style

        style.check_plot_path(plot)
        check_outputs([plot], files_of(data))
    settings = {"alpha": alpha, "max_bins": max_bins, "group_levels": group_levels or None}
    given = {name: value for name, value in settings.items() if value is not None}
    discretizer = make_discretizer(method, **given, weight_kind=weight_kind.value, n_jobs=jobs)
    rows = read_training(data, target, reading, weights, groups)
    names = dict.fromkeys(match_name(name, list(rows.X)) for name in column or ())
    tables = bin_tables(
        rows.X, rows.y, discretizer, rows.weights, groups=rows.groups, columns=list(names)
    )
    shown = (counts if names else shortened(counts, _MOST_LINES) for counts in tables.values())
    show("\n\n".join(map(_format_rates, shown)))
    if plot:
        if len(tables) > _MOST_PANELS:
            notify("plot_cut_short", most=_MOST_PANELS)
        style.save_figure(bins_figure(dict(list(tables.items())[:_MOST_PANELS])), plot)


def _format_rates(counts: pd.DataFrame) -> str:
    lines = (
        [f"  {label}", f"{round(row.sum(), 2):,.12g}", *(f"{n / row.sum():.1%}" for n in row)]
        for label, row in zip(counts.index, counts.to_numpy(), strict=True)
    )
    return format_table([counts.index.name, "rows", *counts.columns], lines)
