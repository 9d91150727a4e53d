"""A file becomes a pandas frame.

`sources` gives batches of cells as they were typed; `tidying` decides each column's format and
applies it. Whatever is decided is said in a notice, and what cannot be decided is an error.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from steelyard.io.folders import open_source
from steelyard.io.options import Names, ReadOptions
from steelyard.io.sources import Readable
from steelyard.io.tidying import Request, tidy
from steelyard.tables.columns import Field


def read_table(
    source: Readable,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    day_order: str | None = None,
    missing: Any = None,
    ignore: Names = None,
    numbers: Names = None,
    categories: Names = None,
    ordered: Mapping[str, Sequence[Any] | None] | Names = None,
    fractions: Names = None,
    first_year: int | None = None,
    fields: Sequence[Field] = (),
) -> pd.DataFrame:
    """Read CSV, TSV, xlsx, xls, ods, Parquet, ARFF, SAS, SPSS or Stata, as people save them.

    Parameters
    ----------
    source : a path, an open file, or "-" for standard input. It may be gzipped.
        A folder, or a pattern such as "2024-*.csv", is one table of all its files.
    sheet : a sheet's name, or its number from 1.
    encoding, separator : those of a text file.
    header_row : the row of column names, from 1; 0 if there is none.
    skip_rows, skip_footer : how many rows under the header, and at the end, are not data.
    decimal : "." or ",", for columns in which 1,234 could be read two ways.
    day_order : "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
    missing : codes for a gap, such as `[-999]`, or by column, as in `{"age": [99]}`.
    ignore : columns to leave out.
    numbers : columns to read as numbers, with any other cell as a gap.
    categories : columns to read as levels, even if they look like numbers.
    ordered : ordered columns, with their levels from low to high: `{"pain": ["mild", "bad"]}`.
    fractions : columns of percentages in which a bare 0.85 is 85%.
    first_year : the earliest year that two digits may mean: with 1925, 31/01/35 is in 1935.
    fields : a model's `fields`, to read new data as the training data was read.

    Column names match regardless of case and stray spaces. Each decision raises a `Notice`
    warning, and a file that cannot be read with confidence raises `InputError`.
    """
    options = ReadOptions(
        *(sheet, encoding, separator, header_row, skip_rows, skip_footer, decimal, day_order),
        *(missing, ignore, numbers, categories, ordered, fractions, first_year),
    )
    return read_requested(source, Request(options, fields, keep_cases=bool(fields)))


def read_requested(source: Readable, request: Request) -> pd.DataFrame:
    """A whole file."""
    with open_source(source, request.file_options) as opened:
        return tidy(pa.concat_tables(opened.batches(whole=True)), request, opened.separator)
