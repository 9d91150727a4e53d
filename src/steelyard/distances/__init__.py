"""Distances between rows of mixed tables, in blocks, with no rows-by-rows matrix."""

from steelyard.distances._densities import log_kernel_sums
from steelyard.distances._space import Space
from steelyard.distances.points import (
    Points,
    block,
    blocks,
    column_totals,
    nearest,
    nearest_between,
    nearest_within,
)

__all__ = [
    "Points",
    "Space",
    "block",
    "blocks",
    "column_totals",
    "log_kernel_sums",
    "nearest",
    "nearest_between",
    "nearest_within",
]
