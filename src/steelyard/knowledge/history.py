"""What a model file keeps of its making, so that it can be edited and watched without the rows."""

from dataclasses import dataclass

import numpy as np

from steelyard.errors import InputError
from steelyard.tables import Field


@dataclass(frozen=True)
class Recipe:
    """Rules are named by their text."""

    learner: str = ""  # with the settings that were not left at their defaults
    version: str = ""
    weight_kind: str = "survey"
    ridge: float | None = None
    monotone: tuple[tuple[str, int], ...] = ()  # columns, with 1 if the score may only rise
    fixed: tuple[str, ...] = ()  # rules whose weights an expert fixed
    special: tuple[str, ...] = ()  # rules that give a code its own line
    edits: tuple[str, ...] = ()
    written: tuple[Field, ...] = ()  # see `Outcome`

    def __post_init__(self) -> None:
        if not 0 <= (self.ridge or 0) < 1e9 or any(way not in (1, -1) for _, way in self.monotone):
            raise InputError("The ridge must be 0 or more, and each direction 1 or -1.")


@dataclass(frozen=True)
class ScoreBands:
    """About ten bands of the total, or else the likeliest classes, with their training shares."""

    edges: tuple[float, ...]
    shares: tuple[float, ...]

    def __post_init__(self) -> None:
        if np.any(np.diff(self.edges) <= 0) or not all(0 <= share <= 1 for share in self.shares):
            raise InputError("Bands of the score need rising edges, and shares from 0 to 1.")

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray) -> "ScoreBands":
        edges = _tenths(scores[:, 0], weights) if scores.shape[1] == 1 else ()
        totals = cls(edges, ()).count(scores, weights)
        return cls(edges, tuple((totals / totals.sum()).round(6).tolist()))

    def count(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight in each band. `scores` has shape (rows, scores)."""
        if scores.shape[1] > 1:
            return np.bincount(scores.argmax(axis=1), weights, scores.shape[1])
        return np.bincount(np.searchsorted(self.edges, scores[:, 0]), weights, len(self.edges) + 1)


def _tenths(totals: np.ndarray, weights: np.ndarray) -> tuple[float, ...]:
    """Each lies on a grid between the totals, so that it is no case's own and parts no tie."""
    order = totals.argsort()
    reached = weights[order].cumsum()
    marks = totals[order[reached.searchsorted(np.arange(1, 10) / 10 * reached[-1])]]
    if not (width := totals[order[-1]] - totals[order[0]]):
        return ()
    step = 10.0 ** np.floor(np.log10(width / 500))
    edges = np.unique((np.ceil(marks / step - 0.377) + 0.377) * step)
    return tuple(edges[edges < totals[order[-1]]].tolist())
