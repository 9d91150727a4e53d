"""Files and frames become typed columns."""

from steelyard.tables.columns import MISSING, Column, Field, Kind, Table
from steelyard.tables.conforming import conform_table
from steelyard.tables.dataset import Dataset, make_dataset
from steelyard.tables.kinds import make_table
from steelyard.tables.notation import Notation

__all__ = [
    "MISSING",
    "Column",
    "Dataset",
    "Field",
    "Kind",
    "Notation",
    "Table",
    "conform_table",
    "make_dataset",
    "make_table",
]
