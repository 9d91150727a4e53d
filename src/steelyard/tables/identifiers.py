"""Columns that name or describe each row, and so say nothing about a new one."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import notify
from steelyard.tables.columns import MISSING, Column, Kind
from steelyard.tables.kinds import decide_kind, factorize, to_floats

_ID_WORD = re.compile(r"ids?|uid|uuid|guid|pk|key|mrn|ssn|identifier|idx|ид|идентификатор")
# These make an identifier of "patient no", but not of "no of visits".
_LAST_ID_WORD = re.compile(
    r"no|nr|num|number|code|serial|row|#|№|номер|код|"
    r"(row|pat|patient|case|subj|subject|user|record|customer|sample|person)(id|no|num)"
)
# A "body mass index" is a measurement, and a "patient" with numbers is a list of patients.
_ID_NAME = re.compile(r"index|patient|subject|case|record|participant|respondent|(№|номер) .*")
# A "zip code" or a "visit number" repeats too, and says something of a case.
_PERSON = re.compile(r"(pat|patient|case|subj|subject|participant|respondent|person|customer)")
_REPEATED_NAME = re.compile(
    rf"(.* )?({_ID_WORD.pattern})( .*)?|{_PERSON.pattern} ?(id|no|nr|num|number|code|name|#)?"
)
# An unnamed first column may be row names or a measurement, and a bare "number" may be a count.
_DOUBTFUL_NAME = re.compile(r"column 1|unnamed: 0|num|number", re.IGNORECASE)
_TOO_MANY_TO_DIFFER = 50
_FEWEST_REPEATED, _MOST_ROWS_EACH = 10, 20
_KEPT = "steelyard.keep"
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|[#№]")
_FEWEST_NUMBERS = 5
_FEWEST_TEXTS = 10
_LEVELS_SAMPLED = 200
_ROWS_SAMPLED = 2_000


def identifier_reason(column: Column) -> str | None:
    """Why a column looks like an identifier or free text, as a phrase, or `None`."""
    if column.kind is Kind.NUMBER:
        return _reason_of_numbers(column.name, column.values)
    return _reason_of_texts(column) if column.kind is Kind.CATEGORY else None


def possible_identifiers(frame: pd.DataFrame) -> list[str]:
    """A quick test that spares most columns from being typed only for `identifier_reason`."""
    # Plain numbers are judged together: in a wide table, a Series for each is most of the cost.
    is_plain = frame.dtypes.isin([np.dtype(np.float64), np.dtype(np.int64)]).to_numpy()
    tops = iter(frame.iloc[:2, is_plain].to_numpy(np.float64).T.tolist())
    return [
        name
        for name, plain in zip(frame.columns.tolist(), is_plain, strict=True)
        if (_may_number_rows(name, next(tops)) if plain else _may_identify(name, frame[name]))
    ]


def _may_number_rows(name: str, top: list[float]) -> bool:
    return len(top) < 2 or top[1] == top[0] + 1 or has_identifier_name(name)


def _may_identify(name: str, series: pd.Series) -> bool:
    kind = decide_kind(series)
    if kind is Kind.NUMBER:
        return _may_number_rows(name, to_floats(series.iloc[:2]).tolist())
    if kind is not Kind.CATEGORY or len(series) <= _ROWS_SAMPLED:
        return kind is Kind.CATEGORY
    # If over half of all the cells are distinct, a sample is expected to be so too.
    rows = np.random.default_rng(0).choice(len(series), _ROWS_SAMPLED, replace=False)
    codes, texts = factorize(series.take(rows))
    is_filled = np.array([*(bool(text.strip()) for text in texts), False])
    n_filled = is_filled[codes].sum()
    return bool(n_filled < _LEVELS_SAMPLED or 4 * len(texts) > n_filled)


def keep_columns(frame: pd.DataFrame, names: Collection[str]) -> None:
    """Mark columns that the user wants learned from, whatever they look like."""
    frame.attrs[_KEPT] = tuple(names)


def kept_columns(frame: Any) -> Collection[str]:
    return getattr(frame, "attrs", {}).get(_KEPT, ())


def may_name_cases(name: str) -> bool:
    words = " ".join(_WORDS.findall(name)).lower()
    return bool(_REPEATED_NAME.fullmatch(words))


def names_cases(column: Column, n_in_all: int | None = None) -> bool:
    """Whether a column tells whose row each is. It may hold a sample of `n_in_all` rows."""
    if column.kind not in (Kind.NUMBER, Kind.CATEGORY) or not may_name_cases(column.name):
        return False
    known = column.values[~column.is_missing]
    distinct = pd.unique(known)
    n_rows = len(known) * (n_in_all or len(column.values)) / len(column.values)
    # A few values for very many rows, as in "hospital id", are a category like any other.
    is_many = len(distinct) >= max(_FEWEST_REPEATED, min(n_rows / _MOST_ROWS_EACH, n_rows**0.5))
    return bool(is_many and np.all(distinct == np.floor(distinct)))


def repeated_identifier(columns: Iterable[Column]) -> Column | None:
    """Of the columns that name cases, the one with the fewest values, if some of them recur."""
    named = [(len(pd.unique(c.values[~c.is_missing])), c) for c in columns if names_cases(c)]
    recurring = [(n, c) for n, c in named if n < np.count_nonzero(~c.is_missing)]
    return min(recurring, key=lambda pair: pair[0])[1] if recurring else None


def notify_identifiers(columns: Iterable[Column]) -> None:
    """Of those that are not set aside, as only their values give them away."""
    for column in columns:
        if (reason := identifier_reason(column)) and not names_cases(column):
            notify("like_identifier", columns=[column.name], reason=reason)


def notify_set_aside(name: str, as_groups: bool) -> None:
    use = " Rows that share it stay in one fold." if as_groups else ""
    notify("identifier", columns=[name], use=use)


def has_identifier_name(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    return bool(words) and bool(
        _ID_NAME.fullmatch(" ".join(words))
        or _DOUBTFUL_NAME.fullmatch(name)
        or _LAST_ID_WORD.fullmatch(words[-1])
        or any(map(_ID_WORD.fullmatch, words))
    )


def _reason_of_numbers(name: str, values: np.ndarray) -> str | None:
    if len(values) < _FEWEST_NUMBERS:
        return None
    counts_up = values[-1] - values[0] == len(values) - 1 and values[0] % 1 == 0
    if counts_up and np.all(np.diff(values) == 1):
        return "it rises by one down the rows, like a row number"
    if not has_identifier_name(name):
        return None
    known = np.sort(values[np.isfinite(values)])
    if len(known) < _FEWEST_NUMBERS or np.any(known % 1) or not np.diff(known).all():
        return None
    if not _DOUBTFUL_NAME.fullmatch(name):
        return "it has an identifier's name, and a different whole number in every row"
    are_serial = np.all(np.diff(values) > 0) or np.ptp(known) < 2 * len(known)
    if are_serial or len(known) >= _TOO_MANY_TO_DIFFER:
        return "it has a different whole number in every row, like a row's name"
    return None


def _reason_of_texts(column: Column) -> str | None:
    levels = column.field.levels
    if len(levels) < _FEWEST_NUMBERS:
        return None
    n_filled = np.count_nonzero(column.values != MISSING)
    if len(levels) * 2 <= n_filled:
        return None
    sample = levels[:: max(1, len(levels) // _LEVELS_SAMPLED)]
    if n_filled >= _FEWEST_TEXTS and np.mean([len(level.split()) for level in sample]) >= 4:
        return "it holds free text"
    enough = n_filled >= _FEWEST_TEXTS or has_identifier_name(column.name)
    if enough and len(levels) >= 0.9 * n_filled:
        return "nearly every row has a value of its own, like a name or an identifier"
    return None
