"""What of the data may stand in a page that is passed on: nothing that points to one row."""

from collections.abc import Iterable

from steelyard.errors import Note, loosely
from steelyard.study.profiles import common_levels
from steelyard.study.results import Study
from steelyard.tables import Column, Dataset, Kind

_LONGEST_SCALE = 30
_MISSING_CODES = (
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    *(s + "9" * n for s in ("", "-") for n in range(1, 8)),
)


def shareable_levels(column: Column, cases: Dataset) -> list[str]:
    """Levels that many cases share. A short ordered scale was declared, and tells of no one."""
    levels = column.field.levels
    if column.kind is Kind.ORDERED and len(levels) <= min(_LONGEST_SCALE, cases.n_rows / 2):
        return list(levels)
    return [levels[code] for code in common_levels(column, cases)] if levels else []


def redacted_notices(study: Study, notices: Iterable[Note]) -> list[Note]:
    """Notices quote cells. All of those go, but for names, common levels and missing codes."""
    kb, sample = study.knowledge_base, study.sample
    harmless = {*kb.inputs, kb.target, *kb.class_names, *_MISSING_CODES}
    for column in sample.table:
        harmless.update(shareable_levels(column, sample))
    forms = set(map(loosely, harmless))

    def is_harmless(text: str) -> bool:
        return loosely(text) in forms or not any(map(str.isalnum, text))

    return [notice.withholding(is_harmless) for notice in dict.fromkeys(notices)]
