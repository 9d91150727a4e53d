"""What every link does, and the arithmetic that links share."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from steelyard.knowledge.spelling import format_percent, quote
from steelyard.tables.outcomes import OutcomeKind

_LARGEST_POWER = 700.0


class Link(ABC):
    name: ClassVar[str]
    outcome: ClassVar[OutcomeKind]
    noun: ClassVar[str]  # what is predicted
    ratio: ClassVar[str | None] = None  # what exp(weight) multiplies, if there is one score
    observed_name: ClassVar[str | None] = "events"
    has_event: ClassVar[bool] = False  # whether `headline` is the risk of one event

    @property
    def scored(self) -> list[int]:
        """The weights that have a score of their own."""
        return [0]

    @property
    def n_weights(self) -> int:
        return 1

    @property
    def has_one_score(self) -> bool:
        return len(self.scored) == 1

    @property
    def score_names(self) -> list[str]:
        return ["weight"]

    @property
    def output_names(self) -> list[str]:
        """Of the columns of `predict`."""
        return ["prediction"]

    @property
    @abstractmethod
    def equation(self) -> str:
        """From the total to the prediction, for a reader."""

    @property
    def formula(self) -> str:
        return f"Add the weights of the rules that apply: {self.equation}."

    @property
    def last_step(self) -> str:
        return f"Then {self.equation}."

    @property
    def tolerance(self) -> float:
        """The error in a total that misleads nobody. A risk's slope is about a quarter at most."""
        return 0.02

    @property
    def steps(self) -> dict[str, float]:
        """Times or levels, each with what it adds to the total. See `chance`."""
        return {}

    def chance(self, totals: Any) -> np.ndarray:
        """For a total to which one of `steps` has been added."""
        return logistic(totals)

    def subject(self, target: str) -> str:
        return quote(target)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """From a rule's weights, along the last axis."""
        return weights

    def weights(self, scores: np.ndarray) -> np.ndarray:
        """A rule's weights that have these scores."""
        weights = np.zeros((*scores.shape[:-1], self.n_weights))
        weights[..., self.scored] = scores
        return weights

    @abstractmethod
    def predict(self, scores: np.ndarray) -> np.ndarray:
        """A probability for each class or level, or else one column: a mean, a rate or a risk."""

    def extras(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Further columns for a file of predictions."""
        return {}

    def headline(self, predictions: np.ndarray) -> np.ndarray:
        """With one score, one figure for each row that rises with it."""
        return predictions[..., 0]

    def format(self, headline: float) -> str:
        return format_percent(headline)

    def describe(self, scores: np.ndarray) -> str:
        """One case's prediction, in words."""
        return f"{self.noun} {self.format(float(self.headline(self.predict(scores))))}"

    def cases(self, counts: Any) -> np.ndarray:
        """From counts, along the last axis: of each class or level, or of no event and event."""
        return np.sum(counts, axis=-1)

    def observed(self, counts: Any) -> np.ndarray:
        """What those counts show, under `observed_name`."""
        return np.asarray(counts)[..., -1]


def logistic(scores: Any) -> np.ndarray:
    return 1.0 / (1.0 + safe_exp(-np.asarray(scores)))


def safe_exp(scores: Any) -> np.ndarray:
    return np.exp(np.minimum(scores, _LARGEST_POWER))


def is_rising(values: tuple[float, ...]) -> bool:
    return all(map(math.isfinite, values)) and all(a < b for a, b in pairwise(values))
