"""`steelyard explain`: a model, or its lines that apply to a row, added up by hand."""

from typing import Annotated

import numpy as np
import pandas as pd
import typer

from steelyard.cli._inputs import Reading, read_new
from steelyard.cli._options import ListRulesOption, ModelArgument, with_option_groups
from steelyard.cli._terminal import format_table, show
from steelyard.errors import InputError, notify
from steelyard.knowledge import KnowledgeBase, printing
from steelyard.knowledge.cautions import doubt_notes
from steelyard.knowledge.factor_text import REFERENCE, decimals_for, title_of
from steelyard.knowledge.spelling import format_percent, format_value, quote
from steelyard.tables import Column, Table
from steelyard.tables.outcomes import OutcomeKind

_ROWS_BY_DEFAULT = 10


@with_option_groups
def command(
    model: ModelArgument,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Rows to explain, or - for standard input."),
    ] = None,
    row: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="A row, from 1; repeat for more. Default: the first ten."),
    ] = None,
    every_row: Annotated[bool, typer.Option("--all", help="Explain every row.")] = False,
    list_rules: ListRulesOption = False,
    *,
    reading: Reading,
) -> None:
    """Show a model or, given a table, what each of its factors adds for a row."""
    kb = KnowledgeBase.load(model)
    if data is None and (row or every_row):
        raise InputError("To explain a row, name its table: steelyard explain MODEL DATA --row N")
    if data is None:
        show(kb.list_rules() if list_rules else str(kb))
        return
    frame = read_new(data, kb.fields, reading)
    numbers = _choose_rows(row, every_row, len(frame))
    table = kb.conform(frame.iloc[np.array(numbers, int) - 1])
    by = "factor" if kb.is_shown_by_factor and not list_rules else "rule"
    for at, steps in kb.explain(table, by).groupby("row"):
        case = table.take(slice(at, at + 1))
        show(("\n" if at else "") + _describe(kb, numbers[at], case, steps))


def _choose_rows(wanted: list[int] | None, every_row: bool, n_rows: int) -> list[int]:
    if outside := [number for number in wanted or () if not 1 <= number <= n_rows]:
        raise InputError(f"There is no row {outside[0]}: rows count from 1 to {n_rows:,}.")
    if wanted and not every_row:
        return wanted
    if not every_row and n_rows > _ROWS_BY_DEFAULT:
        notify("first_rows_only", most=_ROWS_BY_DEFAULT, rows=n_rows)
        n_rows = _ROWS_BY_DEFAULT
    return list(range(1, n_rows + 1))


def _describe(kb: KnowledgeBase, number: int, case: Table, steps: pd.DataFrame) -> str:
    so_far, link = steps[kb.link.output_names].to_numpy(), kb.link
    if link.outcome is OutcomeKind.CLASSES:
        shown = [kb.event] if link.has_one_score else np.argsort(-so_far[-1], kind="stable")
        chances = (f"{quote(kb.class_names[k])} is {format_percent(so_far[-1, k])}" for k in shown)
        told = f"probability of {quote(kb.target)} = {', '.join(chances)}"
    else:
        totals = steps[link.score_names].to_numpy().sum(axis=0)
        told = f"{quote(kb.target)}: {link.describe(totals)}"
    if link.outcome.has_levels:
        told += f"; {'decision' if kb.losses else 'prediction'}: {kb.decide(so_far[-1:])[0]}"
    lines = [f"Row {number}: {told}"]
    if case.columns:
        lines.append("; ".join(map(_describe_value, case)))
    return "\n".join([*lines, *doubt_notes(kb, case), "", _sum_by_hand(kb, steps, so_far)])


def _describe_value(column: Column) -> str:
    name, value = quote(column.name), column.values[0]
    if column.is_missing[0]:
        return f"{name} is missing"
    if column.kind.has_levels and value == column.field.unseen:
        return f"{name} has a level unseen in training"
    return f"{name} = {format_value(column.field, value)}"


def _sum_by_hand(kb: KnowledgeBase, steps: pd.DataFrame, so_far: np.ndarray) -> str:
    weights = steps[kb.link.score_names].to_numpy()
    if "factor" in steps:
        decimals, header = decimals_for(kb, kb.all_factors), ["factor", "value"]
        titles = {factor.name: title_of(kb, factor) for factor in kb.all_factors}
        pairs = zip(steps["factor"].iloc[1:], steps["value"].iloc[1:], strict=True)
        texts = [[REFERENCE, ""], *([titles[name], value] for name, value in pairs), ["Total", ""]]
    else:
        decimals, header = printing.decimals_needed(kb.link, kb.scores), [""]
        rules = [
            [f"IF {rule}" + (f" (applies {degree:.0%})" if degree < 1 else "")]
            for rule, degree in zip(steps["rule"], steps["degree"], strict=True)
        ]
        texts = [[printing.BASE_RULE], *rules[1:], ["Total"]]
    decimals = max(decimals, printing.decimals_needed(kb.link, weights))
    lines = [
        [*text, *(printing.format_weight(weight, decimals) for weight in row)]
        for text, row in zip(texts, [*weights, weights.sum(axis=0)], strict=True)
    ]
    link, names = kb.link, [*header, *printing.weight_names(kb)]
    if not link.ratio:
        return format_table(names, lines, len(header))
    ratios = ["", *map(printing.format_multiplier, weights[1:, 0]), ""]
    figures = map(link.format, link.headline(np.vstack([so_far, so_far[-1]])))
    cells = ([*line, *more] for line, *more in zip(lines, ratios, figures, strict=True))
    return format_table([*names, link.ratio, f"{link.noun} so far"], cells, len(header))
