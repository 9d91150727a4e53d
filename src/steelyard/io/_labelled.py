"""Stata and SPSS files, in which numbers may stand for labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from steelyard.errors import InputError, notify
from steelyard.io._arrays import from_frame
from steelyard.io._cells import MISSING_MARKERS
from steelyard.tables.attributes import pack_notations
from steelyard.tables.kinds import level_text
from steelyard.tables.notation import Notation


def read_stata(path: Path) -> pa.Table:
    frame = pd.read_stata(path, convert_categoricals=False)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "int64"))
    # pandas says which labels belong to which column only by applying them.
    worded = pd.read_stata(path, order_categoricals=False).select_dtypes("category")
    labels = {}
    for name, words in worded.items():
        pairs = pd.DataFrame({"code": frame[name], "word": words}).drop_duplicates()
        labels[name] = {code: word for code, word in pairs.to_numpy() if isinstance(word, str)}
    return _apply_labels(frame, labels, ordinal=set())


def read_spss(path: Path, encoding: str | None) -> pa.Table:
    try:
        import pyreadstat
    except ImportError:
        raise InputError("SPSS files need an extra: pip install 'steelyard[spss]'.") from None
    frame, about = pyreadstat.read_sav(str(path), dates_as_pandas_datetime=True, encoding=encoding)
    ordinal = {name for name, measure in about.variable_measure.items() if measure == "ordinal"}
    return _apply_labels(frame, about.variable_value_labels, ordinal)


def _apply_labels(
    frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]], ordinal: set[str]
) -> pa.Table:
    """Labels replace codes, unless they only mark a few points of a scale."""
    scales, notations = [], {}
    for name, words in labels.items():
        pairs = ((level_text(code), word.strip()) for code, word in words.items() if word.strip())
        notations[name] = Notation(labels=tuple(pairs))
        codes = sorted(frame[name].dropna().unique())
        if frame[name].dtype.kind in "iuf" and 2 * sum(c in words for c in codes) <= len(codes):
            scales.append(name)
            continue
        level_of = {code: words.get(code, "").strip() or level_text(code) for code in codes}
        frame[name] = frame[name].map(level_of)
        if name in ordinal or any(level[:1].isdigit() for level in level_of.values()):
            levels = list(dict.fromkeys(level_of.values()))
            if name not in ordinal and not any(word[:1].isdigit() for word in words.values()):
                # As in a column of words, which this is when every code in it has a label.
                levels = [level for level in levels if level not in MISSING_MARKERS - {"NA"}]
            known = frame[name].where(frame[name].isin(levels))
            frame[name] = pd.Categorical(known, levels, ordered=name in ordinal)
    if worded := [name for name in labels if name not in scales]:
        notify("labels_read", columns=worded)
    if scales:
        notify("labels_unused", columns=scales)
    return from_frame(frame).replace_schema_metadata(pack_notations(notations))
