"""How a column was written, which new data must not contradict."""

from dataclasses import dataclass
from typing import Literal
from unicodedata import normalize

from steelyard.errors import InputError

SAME_UNITS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "rub": "₽", "руб": "₽", "р": "₽"}
SAME_UNITS |= {"кг": "kg", "г": "g", "м": "m", "см": "cm", "мм": "mm", "лет": "year"}


@dataclass(frozen=True)
class Notation:
    """What a file showed of a column besides its values. "" is what it did not show.

    A single-precision value is the shortest decimal that it stands for. With the `precision`
    "single", which training values of that type give, so is a double that equals such a value.
    With "binary", that of version 1 models, every value is taken bit for bit.
    """

    unit: str = ""
    decimal: Literal["", ".", ","] = ""
    separator: str = ""  # between the cells of the file that had this decimal mark
    day_order: Literal["", "dmy", "mdy", "ymd"] = ""  # of dates such as 01/02/2024
    dotted_order: Literal["dmy", "mdy", "ymd"] = "dmy"  # of dates such as 01.02.2024
    first_year: int = 0  # the earliest that a year of two digits may mean, if the user gave it
    precision: Literal["double", "single", "binary"] = "double"
    label: str = ""  # what the file says that the column is, such as a survey's question
    labels: tuple[tuple[str, str], ...] = ()  # SPSS or Stata codes, each with its label
    assumed: bool = False  # neither the column nor the user settled the mark or the order
    fractions: bool = False  # from a workbook that shows percentages, and stores 85% as 0.85


def unit_key(unit: str) -> str:
    """One form for "day" and "days", "ml" and "mL", or "€" and "EUR"."""
    key = normalize("NFKC", unit).casefold().removesuffix(".").replace("μ", "u")
    key = key.removesuffix("s") if len(key) > 2 else key
    return SAME_UNITS.get(key, key)


def check_notation(name: str, new: Notation, trained: Notation) -> None:
    """Refuse a column whose values may not mean what they meant in training."""
    if new.unit and trained.unit and unit_key(new.unit) != unit_key(trained.unit):
        raise InputError(
            f"Column {name!r} was in {trained.unit!r} in training, but here is in {new.unit!r}. "
            f"Convert it to {trained.unit!r}; in a frame, then drop attrs['steelyard.notation']."
        )
    if (trained.unit == "%" and new.fractions and not trained.fractions) or (
        new.unit == "%" and trained.fractions and not trained.unit
    ):
        signed, stored = ("here", "in training") if trained.unit != "%" else ("in training", "here")
        raise InputError(
            f"Column {name!r} has % signs {signed}, but {stored} comes from a workbook, which may "
            "store 85% as 0.85. If it does, name the column in --fractions, and if not, in "
            "--numbers (in Python, fractions= or numbers= of read_table, with fields=)."
        )
    for key, what in (("decimal", "decimal mark"), ("day_order", "day order")):
        ours, theirs = getattr(trained, key), getattr(new, key)
        if new.assumed and ours and theirs and ours != theirs:
            raise InputError(
                f"Column {name!r} had the {what} {ours!r} in training, but here {theirs!r} was "
                f"assumed. Give the right one in --{key.replace('_', '-')} ({key}= of read_table)."
            )
