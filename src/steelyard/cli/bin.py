"""`steelyard bin`: each column's intervals, with their class rates or weights of evidence."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from steelyard.cli._fit_options import RuleOptions, choose_event
from steelyard.cli._inputs import DataArgument, Reading, files_of, read_training
from steelyard.cli._options import (
    GroupsOption,
    JobsOption,
    TargetOption,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    check_plots,
    option,
    with_option_groups,
)
from steelyard.cli._terminal import format_table, show
from steelyard.discretize import (
    DEFAULT_DISCRETIZER,
    DISCRETIZERS,
    make_discretizer,
    woe_summary,
    woe_table,
)
from steelyard.errors import match_name, notify
from steelyard.files import check_outputs
from steelyard.io.writing import check_format, write_table
from steelyard.knowledge.decisions import find_event
from steelyard.report.bins import bin_tables, bins_figure, shortened

_MOST_LINES = 50
_MOST_PANELS = 30
_WOE = "WoE is ln(share of non-events / share of events), so higher is safer."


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
    min_share: Annotated[
        float, option("SHARE", "Pool bins with less of the rows, such as 0.05.", min=0, max=1)
    ] = 0.0,
    cuts: Annotated[list[str] | None, option("COL=A,B", "A column's cut points.")] = None,
    special: Annotated[
        list[str] | None, option("COL=A,B", "Codes that get their own lines, outside the order.")
    ] = None,
    woe: Annotated[
        bool, typer.Option("--woe", help="Show weight of evidence and information value.")
    ] = False,
    event: Annotated[str | None, option("CLASS", "The event, of two. Implies --woe.")] = None,
    monotone: Annotated[
        bool, typer.Option("--monotone", help="The event rate goes one way. Implies --woe.")
    ] = False,
    rising: Annotated[list[str] | None, option("COL", "The event rate may only rise.")] = None,
    falling: Annotated[list[str] | None, option("COL", "The event rate may only fall.")] = None,
    weights: WeightsOption = None,
    weight_kind: WeightKindOption = WeightKind.SURVEY,
    groups: GroupsOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the bins: .csv, .xlsx, .parquet.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Write a .png, .svg or .pdf.")] = None,
    jobs: JobsOption = None,
    *,
    reading: Reading,
) -> None:
    """Cut each column into intervals that tell the classes apart, and show their class rates."""
    check_plots(plot)
    check_outputs([output, plot], files_of(data))
    check_format(output)
    settings = {"alpha": alpha, "max_bins": max_bins, "group_levels": group_levels or None}
    given = {name: value for name, value in settings.items() if value is not None}
    discretizer = make_discretizer(method, **given, weight_kind=weight_kind.value, n_jobs=jobs)
    rows = read_training(data, target, reading, weights, groups)
    names = dict.fromkeys(match_name(name, list(rows.X)) for name in column or ())
    expertise = RuleOptions(cuts=cuts, special=special, rising=rising, falling=falling)
    asked = expertise.parameters(list(rows.X))
    directions = dict.fromkeys(rows.X if monotone else (), "auto") | (asked["monotone"] or {})
    if woe := woe or event is not None or bool(directions):
        event = choose_event(*rows.outcomes, event)
    tables = bin_tables(
        rows.X,
        rows.y,
        discretizer,
        rows.weights,
        groups=rows.groups,
        columns=list(names),
        event=event,
        monotone=directions,
        special=asked["special"],
        cuts=asked["cuts"],
        min_share=min_share,
    )
    results = {name: woe_table(own, event) for name, own in tables.items()} if woe else tables
    if output:
        write_table(_stacked(results, woe), output)
    most = None if names else _MOST_LINES
    if woe:
        classes = next(iter(tables.values())).columns
        label = classes[find_event(classes.tolist(), event)]
        parts = [_format_woe(table, most) for table in results.values()]
        parts = [f"The event is {classes.name} = {label}. {_WOE}", *parts, _format_summary(results)]
    else:
        parts = [_format_rates(shortened(counts, most)) for counts in tables.values()]
    show("\n\n".join(parts))
    if plot:
        from steelyard.report.style import save_figure

        if len(tables) > _MOST_PANELS:
            notify("plot_cut_short", most=_MOST_PANELS)
        save_figure(bins_figure(dict(list(tables.items())[:_MOST_PANELS])), plot)


def _format_rates(counts: pd.DataFrame) -> str:
    lines = (
        [f"  {label}", _count(row.sum()), *(f"{n / row.sum():.1%}" for n in row)]
        for label, row in zip(counts.index, counts.to_numpy(), strict=True)
    )
    return format_table([counts.index.name, "rows", *counts.columns], lines)


def _format_woe(table: pd.DataFrame, most: int | None) -> str:
    def cells(label: str, line: Any, woe: str = "") -> list[str]:
        rows, non_events, events = map(_count, (line.rows, line.non_events, line.events))
        share, rate = f"{line.share:.1%}", f"{line.events / line.rows:.1%}"
        return [f"  {label}", rows, share, non_events, events, rate, woe, f"{line.iv:.4f}"]

    shown = shortened(table, most, sizes=table["rows"])
    lines = [cells(line.Index, line, f"{line.woe:+z.4f}") for line in shown.itertuples()]
    if len(shown) < len(table):  # weights of evidence do not add up
        lines[-1][-2] = ""
    header = [table.index.name, "rows", "share", "non-events", "events", "event rate", "WoE", "IV"]
    return format_table(header, [*lines, cells("total", table.sum())])


def _format_summary(tables: dict[str, pd.DataFrame]) -> str:
    summary = woe_summary(tables).itertuples()
    lines = ([name, f"{bins:,}", f"{iv:.4f}", f"{gini:z.3f}"] for name, bins, iv, gini in summary)
    return format_table(["column", "bins", "IV", "Gini"], lines)


def _count(rows: float) -> str:
    return f"{round(rows, 2):,.12g}"


def _stacked(tables: dict[str, pd.DataFrame], woe: bool) -> pd.DataFrame:
    """One table for a file. A class may have any name, even "bin", so its heading gets a prefix."""
    stacked = pd.concat(tables, names=["column", "bin"])
    return stacked.add_prefix("" if woe else "rows_").reset_index()
