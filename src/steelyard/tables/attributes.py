"""Missing-value codes and notations, on their way from the reader to a model's fields."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steelyard.tables.columns import TRUTH_CODES, Column, Kind
from steelyard.tables.notation import Notation

_KEY, NOTATION_KEY = "steelyard.missing", "steelyard.notation"


def attach_codes(frame: pd.DataFrame, codes: Mapping[str, Sequence[str]]) -> None:
    """Kept as one text, because pandas copies `attrs` in depth for every column that is taken."""
    if codes:
        frame.attrs[_KEY] = json.dumps(codes)


def attached_codes(frame: pd.DataFrame | pd.Series) -> dict[str, list[str]]:
    return json.loads(frame.attrs[_KEY]) if _KEY in frame.attrs else {}


def pack_notations(notations: Mapping[str, Notation]) -> dict[str, str]:
    """For a frame's `attrs`, or an Arrow table's metadata."""
    shown = {name: keys for name, notation in notations.items() if (keys := _shown(notation))}
    return {NOTATION_KEY: json.dumps(shown)} if shown else {}


@lru_cache(maxsize=64)  # the columns of a wide table share a few notations
def _shown(notation: Notation) -> dict[str, Any]:
    plain = vars(Notation()).items()
    return {key: value for key, value in vars(notation).items() if (key, value) not in plain}


@lru_cache(maxsize=4)
def unpack_notations(text: str | bytes | None) -> Mapping[str, Notation]:
    return {
        name: Notation(**keys | {"labels": tuple(map(tuple, keys.get("labels", ())))})
        for name, keys in json.loads(text or "{}").items()
    }


def attached_notations(frame: pd.DataFrame | pd.Series) -> Mapping[str, Notation]:
    return unpack_notations(frame.attrs.get(NOTATION_KEY))


def stored_notations(batch: pa.Table) -> Mapping[str, Notation]:
    """What the file itself says of its columns."""
    return unpack_notations((batch.schema.metadata or {}).get(NOTATION_KEY.encode()))


def with_attributes(column: Column, codes: Sequence[str], notation: Notation | None) -> Column:
    """The column with what the reader knew of it in its field."""
    column = _with_codes(column, codes)
    if notation is None:
        return column
    typed = column.field.notation  # what the column's type says comes first
    if typed.unit or typed.precision != notation.precision:
        notation = replace(notation, unit=typed.unit or notation.unit, precision=typed.precision)
    return Column(replace(column.field, notation=notation), column.values)


def _with_codes(column: Column, codes: Sequence[str]) -> Column:
    """The column with codes in its field. One that stands among the values is a code no longer."""
    if not codes:
        return column
    field = replace(column.field, missing=tuple(codes))
    taken = {code for code, value in field.missing_values.items() if np.any(column.values == value)}
    if field.kind is Kind.BOOLEAN:
        taken = {code for code in codes if code.casefold() in TRUTH_CODES}
    kept = (code for code in codes if code and code not in taken and code not in field.level_codes)
    return Column(replace(field, missing=tuple(dict.fromkeys(kept))), column.values)
