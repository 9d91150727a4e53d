"""Links: how a row's summed weights become what is predicted. A link is plain data.

Rules hold a weight for each class. A link reduces them to its scores, which are what is printed.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steelyard.knowledge.spelling import quote


@dataclass(frozen=True)
class Softmax:
    """A score for each class. The probabilities are in proportion to their exponentials."""

    classes: tuple[str, ...]

    name: ClassVar = "softmax"
    formula: ClassVar = (
        "Add each class's weights: the probabilities are in proportion to exp(total)."
    )
    last_step: ClassVar = "The probabilities are in proportion to exp(total)."
    ratio: ClassVar[str | None] = None  # what a weight multiplies, if there is one score

    @property
    def scored(self) -> list[int]:
        """The classes that have a score of their own."""
        return list(range(len(self.classes)))

    @property
    def score_names(self) -> list[str]:
        return [f"weight_{name}" for name in self.classes]

    def subject(self, target: str) -> str:
        return quote(target)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """From weights by class, along the last axis."""
        return weights

    def weights(self, scores: np.ndarray) -> np.ndarray:
        """Weights by class that have these scores."""
        weights = np.zeros((*scores.shape[:-1], len(self.classes)))
        weights[..., self.scored] = scores
        return weights

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores)


@dataclass(frozen=True)
class Logit(Softmax):
    """Two classes, and one score: the log-odds of the event."""

    event: int

    name = "logit"
    formula = "Add the weights of the rules that apply: risk = 1 / (1 + exp(-total))."
    last_step = "Then risk = 1 / (1 + exp(-total))."
    ratio = "odds"

    @property
    def scored(self) -> list[int]:
        return [self.event]

    @property
    def score_names(self) -> list[str]:
        return ["weight"]

    def subject(self, target: str) -> str:
        event, other = (quote(self.classes[k]) for k in (self.event, 1 - self.event))
        return f"{quote(target)} = {event}, against {other}"

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return weights[..., [self.event]] - weights[..., [1 - self.event]]

    def predict(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(np.minimum(scores if self.event else -scores, 700.0))
        against = 1.0 / (1.0 + odds)
        return np.concatenate([against, odds * against], axis=-1)


Link = Softmax | Logit


def class_link(classes: tuple[str, ...], event: int = 1) -> Link:
    return Logit(classes, event) if len(classes) == 2 else Softmax(classes)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-weights, along the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
