"""Supervised cut points, and grouping of levels.

Each method maps `counts`, of shape (ascending values, classes) and without empty rows,
to ascending cut positions. Position `p` cuts between rows `p - 1` and `p`.
"""

from steelyard.discretize._least_error import TSE
from steelyard.discretize._merging import ChiMerge, KexBins
from steelyard.discretize._splitting import CAIM, MDLP, ChiSplit
from steelyard.discretize.catalogue import DEFAULT_DISCRETIZER, DISCRETIZERS, make_discretizer
from steelyard.discretize.transformer import Bins, Discretizer
from steelyard.discretize.woe import WeightOfEvidence, woe_summary, woe_table

__all__ = [
    "CAIM",
    "DEFAULT_DISCRETIZER",
    "DISCRETIZERS",
    "MDLP",
    "TSE",
    "Bins",
    "ChiMerge",
    "ChiSplit",
    "Discretizer",
    "KexBins",
    "WeightOfEvidence",
    "make_discretizer",
    "woe_summary",
    "woe_table",
]
