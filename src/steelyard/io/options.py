"""What a user can say about a file, where the file itself is ambiguous."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from steelyard.checks import as_list, check_whole
from steelyard.errors import InputError, listing, loosely, match_name
from steelyard.tables.kinds import level_text

Names = str | Iterable[str] | None

_CHOICES = {"decimal": (".", ","), "day_order": ("dmy", "mdy", "ymd")}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, which describes them."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    decimal: str | None = None
    day_order: str | None = None
    missing: Any = None
    ignore: Names = None
    numbers: Names = None
    categories: Names = None
    ordered: Mapping[str, Sequence[Any] | None] | Names = None
    fractions: Names = None
    first_year: int | None = None
    known_words: frozenset[str] = frozenset()  # a row that has one of these is a case
    keep_cases: bool = False  # see `Request`

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{option(name)} is one of {listing(choices)}, not {value!r}.")
        for name in ("header_row", "skip_rows", "skip_footer"):
            check_whole(getattr(self, name), option(name), least=0, also=[None])
        if self.first_year not in (None, *range(1000, 9900)):
            raise InputError(f"{option('first_year')} is a year of four digits, such as 1925.")

    def missing_codes(self, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The texts that stand for a gap in each column."""
        codes: dict[str, tuple[str, ...]] = dict.fromkeys(names, ())
        for entry in as_list(self.missing):
            by_column = entry if isinstance(entry, Mapping) else dict.fromkeys(names, entry)
            for wanted, values in by_column.items():
                name = wanted if wanted in codes else match_name(wanted, names)
                codes[name] += tuple(level_text(value).strip() for value in as_list(values))
        return codes

    def level_orders(self, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The levels of each ordered column, from low to high; none if they sort themselves."""
        if not isinstance(self.ordered, Mapping):
            return dict.fromkeys(match_names(self.ordered, names), ())
        return {
            match_name(name, names): tuple(level_text(level).strip() for level in as_list(levels))
            for name, levels in self.ordered.items()
        }


def option(name: str) -> str:
    """An option as a message names it."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def match_names(wanted: Names, names: Sequence[str]) -> list[str]:
    """The columns that the user means. A text that is no name may list several, with commas."""
    texts = [str(text) for text in as_list(wanted)]
    known = set(map(loosely, names)) if texts else set()
    parts = ([text] if loosely(text) in known else text.split(",") for text in texts)
    return [match_name(name, names) for part in parts for name in part]
