"""`steelyard edit`: remove or add rules, fit the weights again, or recalibrate."""

from pathlib import Path
from typing import Annotated

import typer

from steelyard.cli._fit_options import parse_rule
from steelyard.cli._inputs import DataArgument, Reading, files_of
from steelyard.cli._options import (
    HorizonOption,
    ListRulesOption,
    ModelArgument,
    option,
    with_option_groups,
)
from steelyard.cli._outcome_columns import OutcomeColumns
from steelyard.cli._terminal import say, show
from steelyard.files import check_outputs
from steelyard.io import read_requested
from steelyard.io.tidying import Request
from steelyard.knowledge import KnowledgeBase


@with_option_groups
def command(
    model: ModelArgument,
    data: DataArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the edited model.")],
    remove: Annotated[
        list[str] | None, option("TEXT", "A rule, or a column with all its rules.")
    ] = None,
    add: Annotated[
        list[str] | None, option("TEXT[ => W]", "A rule, whose weight W fixes; or a column.")
    ] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Keep the rules' weights, and fit only the base.")
    ] = False,
    slope: Annotated[
        bool, typer.Option("--slope", help="Recalibrate with one multiplier for all weights too.")
    ] = False,
    horizon: HorizonOption = None,
    list_rules: ListRulesOption = False,
    *,
    columns: OutcomeColumns,
    reading: Reading,
) -> None:
    """Change a saved model, and fit its weights to a table. There is no new search."""
    from steelyard.rules.editing import edit

    check_outputs([output], [model, *files_of(data)])
    kb = KnowledgeBase.load(model)
    request = Request(reading.options, columns.fields(kb), for_learning=bool(add))
    rows = columns.find(kb, read_requested(data, request))
    edited = edit(
        kb if horizon is None else kb.at_horizon(horizon),
        rows.X,
        rows.y,
        remove=remove,
        add=[parse_rule(text) for text in add or ()],
        recalibrate="slope" if slope else recalibrate,
        sample_weight=rows.sample_weight,
        groups=rows.groups,
        exposure=rows.exposure,
        weight_kind=columns.weight_kind.value,
    )
    edited.save(output)
    say(f"Wrote {output}.")
    show(edited.list_rules() if list_rules else str(edited))
