"""SAS, SPSS and Stata files, in which columns have labels, and numbers may stand for words."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steelyard.errors import InputError, Note, loosely, notify, relay
from steelyard.io._arrays import from_frame
from steelyard.io._cells import MISSING_MARKERS
from steelyard.io._decoding import wrong_encoding
from steelyard.tables.attributes import pack_notations
from steelyard.tables.kinds import level_text
from steelyard.tables.notation import Notation

_DAY = 86_400
_ORIGINS = {"SPSS": "1582-10-14", "SAS": "1960-01-01"}
# How display formats start, and for each the seconds in a unit, and whether it is a date.
_CLOCKS = {
    "SPSS": [("[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR", 1, True), ("[DM]?TIME", 1, False)],
    "SAS": [
        ("DATETIME|DATEAMPM|MDYAMPM|DT[DMWY]|NLDATM|([BE]|IS)8601D[NTXZ]", 1, True),
        ("DATE|DDMMYY|MMDDYY|MMYY|MONYY|YYM[MO]|YYQ|W(EEK|ORD)DAT|NLDATE|.S?8601DA", _DAY, True),
        ("TIME|TOD|HHMM|MMSS|([BE]|IS)8601TM", 1, False),
    ],
}


def read_stata(path: Path) -> pa.Table:
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as file:
        frame, sets, titles = file.read(), file.value_labels(), file.variable_labels()
        # The public way to match sets of labels to columns refuses codes that share a label.
        used = zip(frame.columns, file._lbllist, strict=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "int64"))
    labels = {name: sets[key] for name, key in used if key in sets}
    return _apply_labels(frame, titles, labels, ordinal=set())


def read_package(path: Path, package: str, kind: str, encoding: str | None) -> pa.Table:
    """A file of SPSS or SAS. `kind` is pyreadstat's name for its format."""
    try:
        import pyreadstat
    except ImportError:
        command = f"pip install 'steelyard[{package.lower()}]'"
        raise InputError(f"{package} files need an extra: {command}.") from None
    given = {} if kind == "por" else {"encoding": encoding}
    try:
        # Its own conversion wraps times at 24 hours, and refuses a file for one impossible date.
        read = getattr(pyreadstat, f"read_{kind}")
        frame, about = read(str(path), disable_datetime_conversion=True, **given)
    except UnicodeError:
        raise wrong_encoding(encoding or "UTF-8") from None
    for name, shown in about.original_variable_types.items():
        clock = next((c for c in _CLOCKS[package] if re.match(c[0], shown or "", re.I)), None)
        if clock and frame[name].dtype.kind == "f":
            frame[name] = _as_times(frame[name] * clock[1], _ORIGINS[package] * clock[2])
    labels = {
        n: w for n, w in about.variable_value_labels.items() if frame[n].dtype.kind not in "mM"
    }
    ordinal = {name for name, measure in about.variable_measure.items() if measure == "ordinal"}
    return _apply_labels(frame, about.column_names_to_labels, labels, ordinal)


def as_label(text: str, name: str) -> str:
    """One printable line, or "" if it only repeats the column's name."""
    label = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return "" if loosely(label) == loosely(name) else label


def _as_times(seconds: pd.Series, origin: str) -> Any:
    """Dates or, without an origin, durations."""
    start = np.datetime64(origin or "0001", "us")
    low, high = (np.array(["0001", "10000"], "datetime64[us]") - start) / np.timedelta64(1, "s")
    if (impossible := (seconds < (low if origin else -high)) | (seconds >= high)).any():
        notify("impossible_dates", columns=[seconds.name], cells=int(impossible.sum()))
    spans = (seconds.mask(impossible) * 1e6).round().to_numpy().astype("timedelta64[us]")
    return start + spans if origin else spans


def _apply_labels(
    frame: pd.DataFrame,
    titles: Mapping[str, str | None],
    labels: Mapping[str, Mapping[Any, str]],
    ordinal: set[str],
) -> pa.Table:
    """Labels replace codes, unless they only mark a few points of a scale."""
    scales, shared = [], []
    notations = {name: Notation(label=as_label(titles.get(name) or "", name)) for name in frame}
    for name, words in labels.items():
        pairs = ((level_text(code), word.strip()) for code, word in words.items() if word.strip())
        notations[name] = replace(notations[name], labels=tuple(pairs))
        codes = sorted(frame[name].dropna().unique())
        if frame[name].dtype.kind in "iuf" and 2 * sum(c in words for c in codes) <= len(codes):
            scales.append(name)
            continue
        level_of = {code: words.get(code, "").strip() or level_text(code) for code in codes}
        frame[name] = frame[name].map(level_of)
        shared += [name] * (len(set(level_of.values())) < len(codes))
        if name in ordinal or any(level[:1].isdigit() for level in level_of.values()):
            levels = list(dict.fromkeys(level_of.values()))
            if name not in ordinal and not any(word[:1].isdigit() for word in words.values()):
                # As in a column of words, which this is when every code in it has a label.
                levels = [level for level in levels if level not in MISSING_MARKERS - {"NA"}]
            known = frame[name].where(frame[name].isin(levels))
            frame[name] = pd.Categorical(known, levels, ordered=name in ordinal)
    worded = [name for name in labels if name not in scales]
    told = {"labels_read": worded, "labels_unused": scales, "labels_shared": shared}
    relay(Note(code, columns=names) for code, names in told.items() if names)
    return from_frame(frame).replace_schema_metadata(pack_notations(notations))
