"""Files and frames become typed columns."""

from steelyard.tables.columns import MISSING, Column, Field, Kind, Table
from steelyard.tables.conforming import conform_table
from steelyard.tables.dataset import Dataset
from steelyard.tables.kinds import make_table
from steelyard.tables.notation import Notation
from steelyard.tables.training import make_dataset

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
