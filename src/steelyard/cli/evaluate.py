"""`steelyard evaluate`: judge a saved model on new rows, and measure their drift."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from steelyard.cli._dask import SchedulerOption, score_batches
from steelyard.cli._inputs import DataArgument, Reading, files_of
from steelyard.cli._options import (
    HorizonOption,
    ModelArgument,
    command_line,
    option,
    with_option_groups,
)
from steelyard.cli._outcome_columns import OutcomeColumns
from steelyard.cli._terminal import say, show
from steelyard.errors import collect_notices, merge_notes, relay
from steelyard.files import check_outputs
from steelyard.io.streaming import Batch
from steelyard.io.tidying import Request
from steelyard.progress import advance
from steelyard.study.evaluating import Evaluator, Sums


@with_option_groups
def command(
    context: typer.Context,
    model: ModelArgument,
    data: DataArgument,
    by: Annotated[
        str | None, option("COL", "Repeat for each value or, of dates, each month.")
    ] = None,
    against: Annotated[
        Path | None, option("MODEL", "Another model, to compare on the same rows.")
    ] = None,
    horizon: HorizonOption = None,
    report: Annotated[Path | None, typer.Option(help="Write the report, as HTML.")] = None,
    scheduler: SchedulerOption = None,
    *,
    columns: OutcomeColumns,
    reading: Reading,
) -> None:
    """Judge a saved model on new rows. Without their outcomes, measure only their drift."""
    check_outputs([report], [model, *filter(None, [against]), *files_of(data)])
    evaluator = Evaluator.of(model, against, horizon, columns.weight_kind.value)
    others = [field for kb in evaluator.models.values() for field in kb.fields]
    request = Request(reading.options, [*others, *columns.fields(evaluator.kb)])
    surveys = score_batches(partial(_survey, evaluator, columns, by), data, request, scheduler)
    with collect_notices() as notices, closing(surveys):
        evaluation = evaluator.finish(surveys, by)
    relay(notices := merge_notes(notices))
    try:
        if report:
            line = command_line(context, "evaluate", ["model", "data"], ["against"])
            replace(evaluation, notices=tuple(notices)).write_report(report, command=line)
            say(f"Wrote {report}.")
    finally:
        show(str(evaluation))


def _survey(
    evaluator: Evaluator, columns: OutcomeColumns, by: str | None, batches: Iterator[Batch]
) -> Generator[Sums, None, None]:
    n_rows = 0
    for _, frame in batches:
        yield evaluator.survey(n_rows, columns.find(evaluator.kb, frame, by))
        advance("Rows evaluated", n_rows := n_rows + len(frame))
