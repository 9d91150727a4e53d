"""Whether files are too large to learn from in memory. Dask is not needed to find out."""

import os
from collections.abc import Sequence
from pathlib import Path

from steelyard.io.sources import is_parquet, open_parquet

# The cells, the frame, the typed columns and a fold's copy are all held at once.
_COPIES = 5
_GZIP_RATIO = 4
_ALWAYS_FITS = 100_000_000
_BYTES_A_CELL = 8
_READ_WHOLE = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".dta", ".sav", ".zsav")


def fit_in_memory(paths: Sequence[Path]) -> bool:
    size = sum(map(_table_bytes, paths))
    return size < _ALWAYS_FITS or size * _COPIES < memory_limit()


def _table_bytes(path: Path) -> int:
    if path.suffix.lower() in _READ_WHOLE:  # no cluster could read these in parts
        return 0
    if is_parquet(path):
        return sum(row_group_sizes(path))
    return path.stat().st_size * (_GZIP_RATIO if path.suffix.lower() == ".gz" else 1)


def row_group_sizes(path: Path) -> list[int]:
    """About how many bytes each row group of a Parquet file takes once it is read."""
    with open_parquet(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return [max(g.total_byte_size, g.num_rows * g.num_columns * _BYTES_A_CELL) for g in groups]


def memory_limit() -> float:
    """The machine's memory or, where Dask is there to tell it, a container's."""
    try:
        from distributed.system import MEMORY_LIMIT
    except ImportError:
        if not hasattr(os, "sysconf"):
            return float("inf")
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return MEMORY_LIMIT
