"""Tested rows of a time to an event. Pairs and Kaplan-Meier curves are no sums, so rows are kept.

Past a limit, a random share of the events and of the others stands for them all. It goes by a
row's position alone, so the same rows are kept however the table is divided.
"""

from dataclasses import dataclass, replace

import numpy as np

from steelyard.engine.splitter import chance
from steelyard.tables.outcomes import Observed

MOST_KEPT = 250_000  # of the events, and of the others
_WHOLE, _REAL = ("event", "batch"), ("time", "total", "weight", "draw")
_ROW = np.dtype([(name, "i4") for name in _WHOLE] + [(name, "f8") for name in _REAL])


@dataclass(frozen=True, eq=False)
class Followed:
    pieces: tuple[np.ndarray, ...]
    weights: np.ndarray  # of all the rows without and with the event, kept or not

    @classmethod
    def of(
        cls,
        rows: Observed,
        totals: np.ndarray,
        weights: np.ndarray,
        batches: np.ndarray,
        keys: np.ndarray,
    ) -> "Followed":
        columns = [rows.y, batches, rows.exposure, totals, weights, chance(keys)]
        kept = np.asarray(np.rec.fromarrays(columns, _ROW)).view(_ROW)
        return cls((kept,), np.bincount(rows.y, weights, 2) + 0.0)

    def __add__(self, other: "Followed") -> "Followed":
        pieces = self.pieces + other.pieces
        if sum(map(len, pieces)) > 4 * MOST_KEPT:
            pieces = (_thinned(pieces),)
        return Followed(pieces, self.weights + other.weights)

    def scaled(self, factor: float) -> "Followed":
        return replace(self, weights=self.weights * factor)

    def rows(self) -> np.ndarray:
        rows = _thinned(self.pieces)
        kept = np.bincount(rows["event"], rows["weight"], 2)
        rows["weight"] *= (self.weights / kept.clip(1e-300)).round(12)[rows["event"]]
        return rows


def observed_in(rows: np.ndarray) -> Observed:
    return Observed(rows["event"], exposure=rows["time"])


def _thinned(pieces: tuple[np.ndarray, ...]) -> np.ndarray:
    rows = np.concatenate(pieces)
    limits = np.full(2, np.inf)
    for event in (0, 1):
        if len(draws := rows["draw"][rows["event"] == event]) > MOST_KEPT:
            limits[event] = np.partition(draws, MOST_KEPT)[MOST_KEPT]
    return rows if np.isinf(limits).all() else rows[rows["draw"] < limits[rows["event"]]]
