"""Helpers for Arrow arrays that reading and writing share."""

from contextlib import suppress
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Array: TypeAlias = pa.Array | pa.ChunkedArray


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A frame's columns, without its index."""
    columns = [_from_series(series) for _, series in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _from_series(series: pd.Series) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # An Arrow column has one type, and text is the one that loses nothing.
        return pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)


def is_text(values: Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def as_text(values: Array) -> Array:
    """Any column as text. Dates are ISO, with a time of day only if some have one."""
    if not pa.types.is_duration(values.type):  # Arrow would give a bare count of its units
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return coarsest(values).cast(pa.string())
    return pa.array([v if v is None else str(v) for v in values.to_pylist()], pa.string())


def coarsest(values: Array) -> Array:
    """Moments as whole days or seconds, where that loses nothing. Other values as they are."""
    if not pa.types.is_timestamp(values.type):
        return values
    zone = values.type.tz
    for unit, kind in [("day", pa.date32()), ("second", pa.timestamp("s", zone))][bool(zone) :]:
        if pc.all(pc.equal(pc.floor_temporal(values, unit=unit), values)).as_py():
            return values.cast(kind)
    return values


def text_bytes(texts: pa.StringArray) -> pa.Buffer:
    """All the texts end to end, without a copy."""
    if texts.null_count == len(texts):
        return pa.py_buffer(b"")
    _, offsets, data = texts.buffers()
    ends = memoryview(offsets)[: 4 * (texts.offset + len(texts) + 1)].cast("i")
    return data.slice(ends[texts.offset], ends[-1] - ends[texts.offset])


def holds_any(texts: Array, characters: str) -> bool:
    """A scan for ASCII characters, many times quicker than a pattern tried on each cell."""
    chunks = texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
    blocks = (text_bytes(chunk).to_pybytes() for chunk in chunks)
    return any(byte in block for block in blocks for byte in characters.encode())


def as_mask(truths: Array) -> np.ndarray:
    """A NumPy mask, false at gaps."""
    return np.asarray(truths.fill_null(False) if truths.null_count else truths)


@lru_cache(maxsize=64)
def _lookup(texts: frozenset[str]) -> pc.SetLookupOptions:
    """A wide table asks about the same few sets thousands of times."""
    return pc.SetLookupOptions(pa.array(texts, pa.string()))


def is_among(texts: Array, choices: frozenset[str]) -> np.ndarray:
    return np.asarray(pc.call_function("is_in", [texts], _lookup(choices)))


def matching(texts: Array, pattern: str) -> np.ndarray:
    """Which texts match, whole, a pattern in RE2 syntax."""
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def extract(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of a pattern, which are empty where it does not match."""
    parts = pc.extract_regex(texts, pattern)
    return {f.name: v.fill_null("") for f, v in zip(parts.type, parts.flatten(), strict=True)}


def try_cast(values: Array, kind: pa.DataType) -> Array | None:
    try:
        values[:100].cast(kind)  # Arrow is slow to fail on a long column
        return values.cast(kind)
    except pa.ArrowInvalid:
        return None
