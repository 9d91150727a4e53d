"""The links of classes and of ordered levels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.links._link import Link, is_rising, logistic, safe_exp
from steelyard.knowledge.spelling import format_percent, quote
from steelyard.tables.kinds import level_text
from steelyard.tables.outcomes import OutcomeKind

_MOST_LEVELS_DESCRIBED = 7


@dataclass(frozen=True)
class Softmax(Link):
    """A score for each class. The probabilities are in proportion to their exponentials."""

    classes: tuple[str, ...]

    name, outcome, noun = "softmax", OutcomeKind.CLASSES, "probabilities"
    observed_name: ClassVar[str | None] = None

    @property
    def scored(self) -> list[int]:
        return list(range(len(self.classes)))

    @property
    def n_weights(self) -> int:
        return len(self.classes)

    @property
    def score_names(self) -> list[str]:
        return ["weight"] if self.has_one_score else [f"weight_{name}" for name in self.classes]

    @property
    def output_names(self) -> list[str]:
        return [f"p_{name}" for name in self.classes]

    @property
    def equation(self) -> str:
        return "the probabilities are in proportion to exp(total)"

    @property
    def formula(self) -> str:
        return (
            super().formula if self.has_one_score else f"Add each class's weights: {self.equation}."
        )

    @property
    def last_step(self) -> str:
        return super().last_step if self.has_one_score else f"{self.equation.capitalize()}."

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores)


@dataclass(frozen=True)
class Logit(Softmax):
    """Two classes, and one score: the log-odds of the event."""

    event: int

    name, noun, ratio, observed_name, has_event = "logit", "risk", "odds", "events", True

    @property
    def scored(self) -> list[int]:
        return [self.event]

    @property
    def equation(self) -> str:
        return "risk = 1 / (1 + exp(-total))"

    def subject(self, target: str) -> str:
        event, other = (quote(self.classes[k]) for k in (self.event, 1 - self.event))
        return f"{quote(target)} = {event}, against {other}"

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return weights[..., [self.event]] - weights[..., [1 - self.event]]

    def predict(self, scores: np.ndarray) -> np.ndarray:
        odds = safe_exp(scores if self.event else -scores)
        against = 1.0 / (1.0 + odds)
        return np.concatenate([against, odds * against], axis=-1)

    def headline(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[..., self.event]

    def observed(self, counts: Any) -> np.ndarray:
        return np.asarray(counts)[..., self.event]


@dataclass(frozen=True)
class CumulativeLogit(Link):
    """Proportional odds. The log-odds of `classes[k + 1]` or higher is the total + `offsets[k]`."""

    classes: tuple[str, ...]
    offsets: tuple[float, ...]

    name, outcome, noun = "cumulative logit", OutcomeKind.ORDERED, "mean level"
    ratio, observed_name = "odds", "highest"

    def __post_init__(self) -> None:
        if len(self.offsets) != len(self.classes) - 1 or not is_rising(self.offsets[::-1]):
            raise InputError("Each level but the lowest needs an offset, below the one before.")

    @property
    def output_names(self) -> list[str]:
        return [f"p_{name}" for name in self.classes]

    @property
    def equation(self) -> str:
        return "with a level's weight added, the chance of at least that = 1 / (1 + exp(-total))"

    @property
    def steps(self) -> dict[str, float]:
        return dict(zip(map(quote, self.classes[1:]), self.offsets, strict=True))

    def subject(self, target: str) -> str:
        lowest, *_, highest = map(quote, self.classes)
        return f"a higher {quote(target)}, from {lowest} up to {highest}"

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """As products, since a difference of two chances near 1 would lose its digits."""
        offsets = np.array([np.inf, *self.offsets, -np.inf])
        gaps = -np.expm1(np.diff(offsets))
        return logistic(scores + offsets[:-1]) * logistic(-scores - offsets[1:]) * gaps

    def headline(self, predictions: np.ndarray) -> np.ndarray:
        """The levels count from 1."""
        return predictions @ np.arange(1.0, len(self.classes) + 1)

    def format(self, headline: float) -> str:
        return f"{headline:.2f}"

    def describe(self, scores: np.ndarray) -> str:
        chances = self.predict(scores)
        shown = np.sort(np.argsort(-chances, kind="stable")[:_MOST_LEVELS_DESCRIBED])
        return ", ".join(
            f"{format_percent(chances[k])} for {quote(self.classes[k])}" for k in shown
        )


def class_names(classes: Iterable[Any]) -> tuple[str, ...]:
    """As in the `p_<class>` columns."""
    return tuple(str(c) if isinstance(c, bool) else level_text(c) for c in classes)


def class_link(classes: tuple[str, ...], event: int = 1) -> Link:
    return Logit(classes, event) if len(classes) == 2 else Softmax(classes)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-weights, along the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
