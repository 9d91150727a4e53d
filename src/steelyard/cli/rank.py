"""`steelyard rank`: which columns matter, which repeat each other, and how many are needed."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from steelyard import features
from steelyard.checks import MAX_REPEATS
from steelyard.cli._inputs import DataArgument, Reading, Training, files_of, read_training
from steelyard.cli._options import (
    GroupsOption,
    JobsOption,
    SeedOption,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    check_plots,
    with_option_groups,
)
from steelyard.cli._terminal import format_table, show
from steelyard.errors import InputError, counted, listing, match_name
from steelyard.features.catalogue import DEFAULT_METHODS, METHODS
from steelyard.files import check_outputs
from steelyard.io.writing import check_format, write_table
from steelyard.tables.limits import MAX_COLUMNS

_METHOD_HELP = f"Repeat for more. Default: {' and '.join(DEFAULT_METHODS)}. {', '.join(METHODS)}."


@with_option_groups
def command(
    data: DataArgument,
    target: Annotated[
        list[str], typer.Option("--target", "-t", help="The column to predict. Repeat for more.")
    ],
    method: Annotated[list[str] | None, typer.Option("--method", "-m", help=_METHOD_HELP)] = None,
    shuffles: Annotated[
        int, typer.Option(min=0, max=MAX_REPEATS, help="Shuffles of the labels.")
    ] = 19,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="Columns this near repeat each other.")
    ] = 0.2,
    needed: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="ACCURACY", help="Count the columns that reach this."),
    ] = None,
    weights: WeightsOption = None,
    weight_kind: WeightKindOption = WeightKind.SURVEY,
    groups: GroupsOption = None,
    top: Annotated[
        int | None, typer.Option(min=1, max=MAX_COLUMNS, help="Print only so many columns.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the table: .csv, .xlsx, .parquet.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the ranking: .png, .svg, .pdf.")] = None,
    dendrogram: Annotated[Path | None, typer.Option(help="Draw the tree of the columns.")] = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    *,
    reading: Reading,
) -> None:
    """Rank the columns by what they say about the target, and find those that repeat others."""
    check_outputs([output, plot, dendrogram], files_of(data))
    check_format(output)
    check_plots(plot, dendrogram)
    if csv and needed is not None:
        raise InputError("--needed prints a second table, so use --output in place of --csv.")
    methods = [name.strip() for names in method or DEFAULT_METHODS for name in names.split(",")]
    reading = replace(reading, keep=[*(reading.keep or ()), *target[1:]])
    training = read_training(data, target[0], reading, weights, groups)
    X, targets = _take_targets(training, target[1:])
    shared = {"sample_weight": training.weights, "n_jobs": jobs, "random_state": seed}
    shared |= {"weight_kind": weight_kind.value, "groups": training.groups}
    # Reading has already set aside the identifiers that the user did not ask to keep.
    shared["keep_identifiers"] = True
    found = features.rank_features(
        X, targets, methods, n_shuffles=shuffles, threshold=threshold, **shared
    )
    if output:
        write_table(_flat(found, None), output)
    if plot or dendrogram:
        _draw(found if isinstance(found, pd.DataFrame) else found.joint, plot, dendrogram)
    if csv:
        write_table(_flat(found, top))
    elif isinstance(found, pd.DataFrame):
        show(_describe(found, top, shuffles) + _describe_groups(found))
    else:
        for name, own in found.by_target.items():
            show(f"Target: {name}\n{_describe(own, top, shuffles)}\n")
        show("Jointly, by the mean of each target's consensus:")
        show(_describe(found.joint, top, 0, list(found.by_target)) + _describe_groups(found.joint))
    if needed is not None:
        for name, y in targets.items():
            trial = features.features_needed_by_trial(X, y, needed, **shared)
            heading = f"\nTarget: {name}" if targets.shape[1] > 1 else ""
            show(heading + _describe_needed(trial))


def _take_targets(training: Training, others: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """No target is ranked as a column for another."""
    X, y = training.X, training.y
    roles = [role.name for role in (training.weights, training.groups) if role is not None]
    wanted = (match_name(name, [*X, y.name, *roles]) for name in others)
    names = [name for name in dict.fromkeys(wanted) if name != y.name]
    if both := set(names) & set(roles):
        raise InputError(f"The targets, weights and groups must differ: {listing(sorted(both))}.")
    return X.drop(columns=names), pd.concat([y, X[names]], axis=1)


def _flat(found: "pd.DataFrame | features.Rankings", top: int | None) -> pd.DataFrame:
    """Several rankings go one under another, the joint one last."""
    if isinstance(found, pd.DataFrame):
        return found.iloc[:top].reset_index()
    joint = found.joint.drop(columns=found.joint.attrs["methods"])
    parts = [part.iloc[:top] for part in (*found.by_target.values(), joint)]
    return pd.concat(parts, keys=[*found.by_target, "(joint)"], names=["target"]).reset_index()


def _draw(ranking: pd.DataFrame, plot: Path | None, dendrogram: Path | None) -> None:
    from steelyard.report import features as plots
    from steelyard.report.style import new_figure, save_figure

    for path, draw, most in (
        (plot, plots.plot_ranking, plots.MOST_BARS),
        (dendrogram, plots.plot_dendrogram, plots.MOST_LEAVES),
    ):
        if path:
            figure = new_figure(*plots.chart_size(min(len(ranking), most)))
            draw(ranking, figure.add_subplot())
            save_figure(figure, path)


def _describe(
    ranking: pd.DataFrame, top: int | None, n_shuffles: int, headings: list[str] | None = None
) -> str:
    methods = ranking.attrs["methods"]
    rows = [_cells(name, row, methods) for name, row in ranking.iloc[:top].iterrows()]
    if n_shuffles:
        levels = (f"{ranking[f'{method}_shuffled'].iloc[0]:.3f} " for method in methods)
        rows.append(["(shuffled labels)", "", "", *levels, ""])
    header = ["column", "rank", "consensus", *(f"{m} " for m in headings or methods), ""]
    lines = [format_table(header, rows)]
    if n_shuffles:
        lines.append(f"\n* Above every column's score in {counted(n_shuffles, 'shuffle')}.")
    return "\n".join(lines)


def _describe_groups(ranking: pd.DataFrame) -> str:
    groups = "".join(f"\n  {', '.join(group.index)}" for _, group in ranking.groupby("group"))
    return groups and f"\n\nColumns that repeat each other, the best first:{groups}"


def _cells(name: str, row: pd.Series, methods: list[str]) -> list[str]:
    scores = (_score(row, method) for method in methods)
    return [name, str(row["rank"]), f"{row['consensus']:.2f}", *scores, row["note"]]


def _score(row: pd.Series, method: str) -> str:
    beats = row[method] > row.get(f"{method}_shuffled", row[method]) + 1e-12
    return f"{row[method]:z.3f}{'*' if beats else ' '}"


def _describe_needed(trial: "features.FeaturesNeededByTrial") -> str:
    rows = [
        [f"{size:,}", "not reached" if pd.isna(n) else str(n), f"{trial.quality[size].max():.3f}"]
        for size, n in trial.enough.items()
    ]
    table = format_table(["training rows", "columns needed", "best accuracy"], rows, left=0)
    return (
        f"\nFor an accuracy of {trial.q0:g} by nearest neighbours, from the "
        f"{counted(len(trial.quality), 'column')} with the most information:\n{table}"
    )
