"""pandas, polars, Arrow and NumPy input as one kind of frame."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, listing


def library_of(data: Any) -> str:
    """The top-level package of an object's type, found without importing that package."""
    return type(data).__module__.partition(".")[0]


def is_dask(data: Any) -> bool:
    return library_of(data) in ("dask", "dask_expr")


def as_frame(data: Any) -> pd.DataFrame:
    """Any supported table as a pandas frame, sharing memory where it can."""
    if isinstance(data, pd.DataFrame):
        return data
    if is_dask(data):
        raise InputError(
            "Only the rule classifiers take a Dask table. Call .compute() on it first."
        )
    if library_of(data) in ("polars", "pyarrow") and len(getattr(data, "shape", ())) == 2:
        return data.to_pandas(date_as_object=False)
    if hasattr(data, "toarray"):
        raise TypeError("Sparse input is not supported. Pass a dense table, such as X.toarray().")
    if isinstance(data, dict):
        return pd.DataFrame(data if any(map(np.ndim, data.values())) else [data])
    return _frame_of_array(data)


def as_new_frame(data: Any) -> pd.DataFrame:
    """Rows to score. A model's fields say which texts are numbers, not the other rows."""
    is_text = isinstance(data, np.ndarray) and data.dtype.kind == "U"
    return as_frame(data.astype(object) if is_text else data)


def _frame_of_array(data: Any) -> pd.DataFrame:
    if isinstance(data, list) and data and isinstance(data[0], dict):
        return pd.DataFrame(data)
    if isinstance(data, np.ma.MaskedArray) and data.ndim == 2:
        return pd.DataFrame(data)
    # Lists go through objects, or one text cell would turn every number into text.
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"Expected a table with rows and columns, got an array of shape {array.shape}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    frame = pd.DataFrame(array, copy=False)
    return frame.apply(_restore_numbers) if array.dtype.kind == "U" and array.size else frame


def _restore_numbers(texts: pd.Series) -> pd.Series:
    """NumPy turns every cell into text if one is. Codes with leading zeros were text before."""
    try:
        return texts if texts.str.match(r"0\d").any() else texts.astype(np.float64)
    except ValueError:
        return texts


def has_names(frame: pd.DataFrame) -> bool:
    """Whether columns are matched by name. Columns numbered 0, 1, 2... match by position."""
    labels = frame.columns
    return not (labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels))))


def column_names(frame: pd.DataFrame) -> list[str]:
    """The columns' names as text; x0, x1, ... for an array."""
    if not has_names(frame):
        return [f"x{position}" for position in range(frame.shape[1])]
    names = [str(label) for label in frame.columns.tolist()]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    return names
