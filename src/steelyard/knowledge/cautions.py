"""Values of new rows about which the training rows say little: unusual, unseen or unknown ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steelyard.errors import InputError, notify
from steelyard.knowledge.conditions import Gap
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.rules import Rule
from steelyard.knowledge.spelling import format_value, quote
from steelyard.tables import Field, Table

FEWEST_BLANKS_REFUSED = 20
_ANY_VALUE = (-np.inf, np.inf)


class Doubts(NamedTuple):
    """Which rows of a column hold a value unlike those of training, and which hold none."""

    field: Field
    unusual: np.ndarray
    unknown: np.ndarray


def columns_judged_missing(rules: Sequence[Rule]) -> set[str]:
    """Where a rule says what a missing value means, there is no doubt about it."""
    return {c.field.name for rule in rules for c in rule.conditions if isinstance(c, Gap)}


def find_doubts(table: Table, judged_missing: set[str]) -> Iterator[Doubts]:
    """`table` is conformed to a model's fields. Columns with nothing to doubt may be left out."""
    for column in table if table.n_rows else ():
        field, values = column.field, column.values
        low, high = (0, field.unseen - 1) if field.kind.has_levels else field.usual or _ANY_VALUE
        least, most = (values[0],) * 2 if table.n_rows == 1 else (values.min(), values.max())
        if not (low <= least and most <= high):
            missing = column.is_missing
            unusual = ((values < low) | (values > high)) & ~missing
            yield Doubts(field, unusual, missing & (field.name not in judged_missing))


def caution_texts(table: Table, judged_missing: set[str]) -> np.ndarray:
    texts = np.full(table.n_rows, "", object)
    for field, unusual, unknown in find_doubts(table, judged_missing):
        rows = np.flatnonzero(unusual | unknown)
        before = texts[rows]
        texts[rows] = np.where(before == "", field.name, before + f", {field.name}")
    return texts


def review(table: Table, judged_missing: set[str]) -> None:
    """Count the doubtful rows of a whole table in notices, and refuse a column that was lost."""
    for field, unusual, unknown in find_doubts(table, judged_missing):
        notify_doubts(field, int(unusual.sum()), int(unknown.sum()), table.n_rows)


def notify_doubts(field: Field, n_unusual: int, n_unknown: int, n_rows: int) -> None:
    """Unseen levels are counted, with their names, where they are read."""
    if field.complete and n_unknown == n_rows >= FEWEST_BLANKS_REFUSED:
        raise InputError(
            f"Column {field.name!r} is blank in all {n_rows:,} rows, but never was in training. "
            "Fill it in, or fit a model without it."
        )
    if n_unusual and field.usual:
        low, high = (format_value(field, end) for end in field.usual)
        notify("out_of_range", columns=[field.name], rows=n_unusual, low=low, high=high)
    if n_unknown and field.complete:
        notify("new_missing", columns=[field.name], rows=n_unknown)


def scale_note(field: Field) -> str:
    """Such as 'in kg, usually 40 to 130'. Empty if the model knows neither."""
    ends = " to ".join(format_value(field, end) for end in field.usual or ())
    unit = field.notation.unit
    return ", ".join(filter(None, [unit and f"in {quote(unit)}", ends and f"usually {ends}"]))


def doubt_notes(kb: RuleModel, case: Table) -> list[str]:
    """A line for each column of a one-row table that `kb.cautions` names."""
    notes = []
    for field, unusual, unknown in find_doubts(case, columns_judged_missing(kb.rules)):
        if unknown[0]:
            notes.append(f"{quote(field.name)} is unknown")
        elif unusual[0] and field.kind.has_levels:
            notes.append(f"{quote(field.name)} has a level that was rare or unseen in training")
        elif unusual[0]:
            value = format_value(field, case[field.name].values[0])
            notes.append(f"{quote(field.name)} = {value} is out of range ({scale_note(field)})")
    return [f"Caution: {note}." for note in notes]
