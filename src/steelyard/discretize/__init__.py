"""Supervised cut points, and grouping of levels.

Each method is a function from `counts`, of shape (ascending values, classes) and without empty
rows, to ascending cut positions. Position `p` cuts between rows `p - 1` and `p`.
"""

from steelyard.discretize._bins import Bins
from steelyard.discretize._methods import (
    CAIM,
    DEFAULT_DISCRETIZER,
    DISCRETIZERS,
    MDLP,
    TSE,
    ChiMerge,
    ChiSplit,
    KexBins,
    make_discretizer,
)
from steelyard.discretize.transformer import Discretizer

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
    "make_discretizer",
]
