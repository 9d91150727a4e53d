"""Tested rows of a time to an event. Pairs and Kaplan-Meier curves are no sums, so rows are kept.

Past a limit, a random share of the events and of the others stands for them all. It goes by a
row's position alone, so the same rows are kept however the table is divided.
"""

from dataclasses import dataclass

import numpy as np

from steelyard.engine.splitter import chance
from steelyard.tables.outcomes import Observed

MOST_KEPT = 250_000  # of the events, and of the others
_ROW = np.dtype(
    [
        ("event", "i4"),
        ("batch", "i4"),
        ("time", "f8"),
        ("total", "f8"),
        ("weight", "f8"),
        ("lot", "f8"),
    ]
)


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
        kept = np.empty(len(totals), _ROW)
        for name, values in zip(
            _ROW.names or (),
            (rows.y, batches, rows.exposure, totals, weights, chance(keys)),
            strict=True,
        ):
            kept[name] = values
        return cls((kept,), np.bincount(rows.y, weights, 2) + 0.0)

    def __add__(self, other: "Followed") -> "Followed":
        pieces = self.pieces + other.pieces
        if sum(map(len, pieces)) > 4 * MOST_KEPT:
            pieces = (_thinned(pieces),)
        return Followed(pieces, self.weights + other.weights)

    def rows(self) -> np.ndarray:
        rows = _thinned(self.pieces)
        kept = np.bincount(rows["event"], rows["weight"], 2)
        rows["weight"] *= (self.weights / kept.clip(1e-300)).round(12)[rows["event"]]
        return rows


def observed_in(rows: np.ndarray) -> Observed:
    return Observed(rows["event"], exposure=rows["time"])


def _thinned(pieces: tuple[np.ndarray, ...]) -> np.ndarray:
    rows = np.concatenate(pieces)
    lots = (rows["lot"][rows["event"] == side] for side in (0, 1))
    limits = np.array(
        [np.partition(own, MOST_KEPT)[MOST_KEPT] if len(own) > MOST_KEPT else 2.0 for own in lots]
    )
    return rows if limits.min() > 1 else rows[rows["lot"] < limits[rows["event"]]]
