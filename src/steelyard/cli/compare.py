"""`steelyard compare`."""

from pathlib import Path
from typing import Annotated

import typer

from steelyard.cli._fit_options import parse_loss
from steelyard.cli._inputs import DataArgument, Reading, files_of, read_training
from steelyard.cli._options import (
    GroupsOption,
    JobsOption,
    LossOption,
    SeedOption,
    TargetOption,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    with_option_groups,
)
from steelyard.cli._terminal import INTERRUPTED, say, show
from steelyard.comparison import METHODS, compare_classifiers
from steelyard.comparison.running import DEFAULT_SECONDS
from steelyard.engine.splitter import MOST_FOLDS
from steelyard.files import check_outputs, free_name
from steelyard.io.writing import check_format, write_table


@with_option_groups
def command(
    data: DataArgument,
    target: TargetOption,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"One or more of: {', '.join(METHODS)}. Default: all."),
    ] = None,
    cv: Annotated[
        int, typer.Option("--cv", "--folds", min=2, max=MOST_FOLDS, help="The number of folds.")
    ] = 5,
    weights: WeightsOption = None,
    weight_kind: WeightKindOption = WeightKind.SURVEY,
    groups: GroupsOption = None,
    loss: LossOption = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For each method, over all its folds.")
    ] = DEFAULT_SECONDS,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the table to this file.")
    ] = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    *,
    reading: Reading,
) -> None:
    """Compare the rule learners with the classical classifiers, on the same folds."""
    check_format(output)
    check_outputs([output], files_of(data))
    training = read_training(data, target, reading, weights, groups)
    result = compare_classifiers(
        training.X,
        training.y,
        [name for names in method for name in names.split(",")] if method else None,
        cv=cv,
        sample_weight=training.weights,
        weight_kind=weight_kind.value,
        groups=training.groups,
        loss=parse_loss(None, loss, training.y),
        time_limit=time_limit,
        n_jobs=jobs,
        random_state=seed,
    )
    try:
        if output and result.best is not None:  # unfinished work replaces no file
            output = free_name(output, "-interrupted") if result.interrupted else output
            write_table(result.table.reset_index(), output)
            say(f"Wrote {output}.")
    finally:
        show(str(result))
    if result.interrupted or result.best is None:
        raise typer.Exit(INTERRUPTED if result.interrupted else 1)
