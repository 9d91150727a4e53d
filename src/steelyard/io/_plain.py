"""The quick way to read a column of numbers, which declines whatever needs a closer look."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.io._arrays import as_mask, holds_any, is_among, matching, text_bytes
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS, Cells

# Leading zeros mean something, and long numbers would lose their last digits.
CODE = r"0\d+(\.\d*)?|\d{16,}"
SURELY_DECIMAL = r"[+-]?((0|\d{4,})?[.,]\d*|\d+[.,](\d?\d?|\d{4,}))([eE].*)?"
_PROBE = 250


@dataclass(frozen=True, eq=False)
class Plain:
    values: np.ndarray  # one for each row
    mark: str | None  # `None` for whole numbers
    markers: Counter[str]
    is_sure: bool  # false if every point seen might set off thousands, as in 1.234


def read_plain(cells: Cells) -> Plain | None:
    """The column, if it has only bare numbers with one decimal mark, and gap markers."""
    rows, markers = cells.rows, MEASUREMENT_MISSING_MARKERS.union(["", *cells.missing])
    top = len(rows) // len(cells.stacked) if cells.stacked else _PROBE
    probe = pa.concat_arrays(rows[:top].chunks + rows[top:][-_PROBE:].chunks)
    trim = pc.ascii_trim_whitespace if holds_any(probe, " ") else lambda texts: texts
    probed, found = Counter[str](), Counter[str]()
    bare = _blank_markers(trim(probe), markers, probed)
    mark = next((mark for mark in ".," if holds_any(bare, mark)), None)
    if _cast(bare, mark) is None:
        return None
    is_sure = mark is None or any(re.fullmatch(SURELY_DECIMAL, text.as_py() or "") for text in bare)
    if (mark == "," and not is_sure) or (mark and _has_codes(bare)):
        return None
    # Arrow's memory has just been used for parsing. New pages would have to be mapped first.
    values = np.frombuffer(pa.allocate_buffer(8 * len(rows)), np.float64 if mark else np.int64)
    start = 0
    for chunk in map(trim, rows.chunks):  # so that the work stays in the processor's cache
        # Arrow is slow to fail, so once a marker has turned up, markers go first.
        numbers = None if probed or found else _cast(chunk, mark)
        if numbers is None or (mark and pc.any(pc.is_nan(numbers)).as_py()):
            numbers = _cast(_blank_markers(chunk, markers, found), mark)
        if numbers is None:
            return None
        if numbers.null_count:
            values = values.astype(np.float64, copy=False)
        values[start : (start := start + len(chunk))] = numbers.to_numpy(zero_copy_only=False)
    del found[""]
    return Plain(values, mark, found, is_sure)


def _has_codes(texts: pa.StringArray) -> bool:
    """Whether reading the cells as numbers would lose leading zeros or last digits."""
    if not len(data := np.frombuffer(text_bytes(texts), np.uint8)):
        return False
    offsets = _offsets(texts)
    lengths, starts = offsets[1:] - offsets[:-1], offsets[:-1] - offsets[0]
    zeros = np.flatnonzero((data.take(starts, mode="clip") == ord("0")) & (lengths > 1))
    suspects = lengths > 15
    suspects[zeros] = data[starts[zeros] + 1] >= ord("0")  # not 0.5 or 0,5
    return bool(suspects.any() and matching(texts.filter(suspects), rf"{CODE}|0[xX].*").any())


def _offsets(texts: pa.StringArray) -> np.ndarray:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def _rebuilt(texts: pa.StringArray, data: np.ndarray, valid: np.ndarray) -> pa.StringArray:
    """The texts with other bytes of the same lengths, or with further gaps."""
    offsets = _offsets(texts)
    buffers = np.packbits(valid, bitorder="little"), offsets - offsets[0], data
    return pa.Array.from_buffers(pa.string(), len(texts), list(map(pa.py_buffer, buffers)))


def _blank_markers(
    texts: pa.StringArray, markers: frozenset[str], found: Counter[str]
) -> pa.StringArray:
    """Only the few cells that do not end in a digit need to be looked up."""
    data = np.frombuffer(text_bytes(texts), np.uint8)
    if not len(data):
        return pa.nulls(len(texts), pa.string())
    offsets = _offsets(texts)
    is_odd = data.take(offsets[1:] - (offsets[0] + 1)) - np.uint8(ord("0")) > 9
    valid = as_mask(texts.is_valid())
    odd = np.flatnonzero(valid & (is_odd | (offsets[1:] == offsets[:-1])))
    if not len(marked := odd[is_among(texts.take(odd), markers)]):
        return texts
    tally = texts.take(marked).value_counts()
    found.update(dict(zip(*(part.to_pylist() for part in tally.flatten()), strict=True)))
    valid[marked] = False
    return _rebuilt(texts, data, valid)


def _cast(texts: pa.StringArray, mark: str | None) -> pa.Array | None:
    if mark == ",":
        data = np.frombuffer(text_bytes(texts), np.uint8)
        # Swapping the two marks makes a point fail, as a comma does in a column of points.
        is_mark = (data | 2) == ord(".")
        texts = _rebuilt(texts, data ^ (is_mark * np.uint8(2)), as_mask(texts.is_valid()))
    try:
        numbers = texts.cast(pa.float64() if mark else pa.int64())
    except pa.ArrowInvalid:
        return None
    return None if mark is None and _has_codes(texts) else numbers
