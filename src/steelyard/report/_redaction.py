"""What of the data may stand in a page that is passed on: nothing that points to one row."""

from collections.abc import Iterable, Mapping
from itertools import chain

from steelyard.errors import Note, loosely
from steelyard.knowledge import KnowledgeBase
from steelyard.study.profiles import common_levels
from steelyard.tables import Dataset, Field, Kind

_LONGEST_SCALE = 30
_NINES = [sign + "9" * n for sign in ("", "-") for n in range(1, 8)]
_MISSING_CODES = ("na", "n/a", "#n/a", "nan", "null", *_NINES)


def _is_short_scale(field: Field, n_cases: float) -> bool:
    """Such a scale was declared, and tells of no one."""
    return field.kind is Kind.ORDERED and len(field.levels) <= min(_LONGEST_SCALE, n_cases / 2)


def levels_of_rows(cases: Dataset) -> dict[str, list[str]]:
    """For each column, the levels that many cases share."""
    common = {}
    for column in cases.table:
        levels = list(column.field.levels)
        if levels and not _is_short_scale(column.field, cases.n_rows):
            levels = [levels[code] for code in common_levels(column, cases)]
        common[column.name] = levels
    return common


def levels_of_model(kb: KnowledgeBase) -> dict[str, list[str]]:
    """The same without the rows. A model keeps no rare category, but all of an ordered scale."""
    n_cases = float(kb.link.cases(kb.counts)) if kb.counts else 0.0
    return {
        field.name: list(field.levels)
        for field in kb.fields
        if field.kind is not Kind.ORDERED or _is_short_scale(field, n_cases)
    }


def redacted_notices(
    kb: KnowledgeBase, common: Mapping[str, list[str]], notices: Iterable[Note]
) -> list[Note]:
    """Notices quote cells. All of those go, but for names, `common` levels and missing codes."""
    harmless = chain(kb.inputs, [kb.target], kb.class_names, _MISSING_CODES, *common.values())
    forms = set(map(loosely, harmless))

    def is_harmless(text: str) -> bool:
        return loosely(text) in forms or not any(map(str.isalnum, text))

    return [notice.withholding(is_harmless) for notice in dict.fromkeys(notices)]
