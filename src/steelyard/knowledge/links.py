"""Links: how a row's summed weights become what is predicted. A link is plain data.

With classes, rules hold a weight for each, which the link reduces to the scores that are printed.
With other outcomes they hold one weight, which is the score.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.spelling import (
    format_amount,
    format_number,
    format_percent,
    quote,
    round_up,
)
from steelyard.tables.kinds import level_text
from steelyard.tables.outcomes import OutcomeKind

COVERAGE, _DEVIATIONS_COVERED = 0.9, 1.6448536269514722  # of a prediction interval
_LARGEST_POWER, _NO_CEILING = 700.0, 1e300
_MOST_LEVELS_DESCRIBED = 7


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
        odds = _power(scores if self.event else -scores)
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
        if len(self.offsets) != len(self.classes) - 1 or not _rises(self.offsets[::-1]):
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


@dataclass(frozen=True)
class Hazard(Link):
    """Proportional hazards. The cumulative hazard is exp(total) times a broken line.

    That starts from 0, passes through `cumulative` at `times`, and is 1 at the `horizon`.
    """

    time: str  # the column's name
    horizon: float
    times: tuple[float, ...]
    cumulative: tuple[float, ...]

    name, outcome, noun = "hazard", OutcomeKind.TIME, "risk"
    ratio, has_event = "hazard", True

    def __post_init__(self) -> None:
        rises = _rises((0.0, *self.times)) and _rises((0.0, *self.cumulative))
        if not (rises and len(self.times) == len(self.cumulative) > 0):
            raise InputError("A baseline needs rising times, each with a rising cumulative hazard.")
        if not math.isclose(self.hazards(self.horizon)[0], 1.0, rel_tol=1e-6):
            raise InputError("A baseline's cumulative hazard must be 1 at the horizon.")

    def hazards(self, times: Any) -> np.ndarray:
        """The baseline's cumulative hazard. Nothing is known of it beyond the follow-up."""
        try:
            times = np.atleast_1d(np.asarray(times, np.float64))
        except (TypeError, ValueError):
            raise InputError(f"Times must be numbers, not {times!r}.") from None
        if times.ndim > 1 or not np.all(times >= 0):
            raise InputError("Times must be a list of numbers of 0 or more.")
        check_horizon(times.max(initial=0), self.times[-1], self.time)
        return np.interp(times, (0.0, *self.times), (0.0, *self.cumulative))

    def risks(self, scores: np.ndarray, times: Any) -> np.ndarray:
        """Shape (rows, times)."""
        return -np.expm1(-_power(scores) * self.hazards(times))

    @property
    def equation(self) -> str:
        return "with a time's weight added, the risk by then = 1 - exp(-exp(total))"

    @property
    def round_times(self) -> list[float]:
        """The last of `times` is left out: it only closes the follow-up."""
        return sorted({*self.times[:-1], self.horizon})

    @property
    def steps(self) -> dict[str, float]:
        logs = np.log(self.hazards(self.round_times)).round(12).tolist()
        return dict(zip(map(format_number, self.round_times), logs, strict=True))

    def chance(self, totals: Any) -> np.ndarray:
        return -np.expm1(-_power(totals))

    def subject(self, target: str) -> str:
        return f"the hazard of {quote(target)} over {quote(self.time)}"

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return self.chance(scores)

    def extras(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {f"risk_by_{t}": self.chance(scores[:, 0] + add) for t, add in self.steps.items()}

    def describe(self, scores: np.ndarray) -> str:
        return f"{super().describe(scores)} by {quote(self.time)} = {format_number(self.horizon)}"


class _OfAmounts(Link):
    """Its counts are the cases, the sum of their amounts, and the exposure behind that sum."""

    def cases(self, counts: Any) -> np.ndarray:
        return np.asarray(counts)[..., 0]


@dataclass(frozen=True)
class Identity(_OfAmounts):
    """The total is the mean. `spread` is the deviation that new cases are expected to show."""

    spread: float

    name, outcome, noun, observed_name = "identity", OutcomeKind.NUMBER, "mean", "mean"

    def __post_init__(self) -> None:
        if not 0 < self.spread < math.inf:
            raise InputError("The spread about the mean must be a number above 0.")

    @property
    def equation(self) -> str:
        within = f"{COVERAGE:.0%} of cases should lie within {self.format(self.margin)} of it"
        return f"the total is the mean, and {within}"

    @property
    def margin(self) -> float:
        """Half the width of the prediction interval."""
        return _DEVIATIONS_COVERED * self.spread

    @property
    def tolerance(self) -> float:
        return 0.02 * self.spread

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def extras(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        means = scores[:, 0]
        return {"prediction_low": means - self.margin, "prediction_high": means + self.margin}

    def format(self, headline: float) -> str:
        return format_amount(headline, self.spread)

    def observed(self, counts: Any) -> np.ndarray:
        _, totals, behind = np.moveaxis(np.asarray(counts), -1, 0)
        return totals / np.where(behind > 0, behind, np.nan)


@dataclass(frozen=True)
class Log(_OfAmounts):
    """exp(total) is the mean count, for each unit of the column `exposure` if there is one.

    It stops at `ceiling`, just above the highest in training. Ratios that never met there would
    otherwise multiply to counts far beyond any that were seen.
    """

    exposure: str | None = None
    ceiling: float = _NO_CEILING

    name, outcome, noun, ratio = "log", OutcomeKind.COUNT, "rate", "rate"

    def __post_init__(self) -> None:
        if not 0 < self.ceiling <= _NO_CEILING:
            raise InputError("The ceiling of a mean count must be a number above 0.")

    def up_to(self, total: float) -> "Log":
        """With a round ceiling that this total stays under."""
        return replace(self, ceiling=round_up(1.02 * float(_power(total)), 2))

    @property
    def equation(self) -> str:
        most = f", but at most {format_number(self.ceiling)}" if self.ceiling < _NO_CEILING else ""
        return f"the mean count{self._per_unit} = exp(total){most}"

    @property
    def _per_unit(self) -> str:
        return "" if self.exposure is None else f" per unit of {quote(self.exposure)}"

    def subject(self, target: str) -> str:
        return f"the rate of {quote(target)}{self._per_unit}"

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return np.minimum(_power(scores), self.ceiling)

    def format(self, headline: float) -> str:
        return format_amount(headline)

    def observed(self, counts: Any) -> np.ndarray:
        return np.asarray(counts)[..., 1]


# Those that hold more than the classes do.
FITTED_LINKS: dict[str, type[Link]] = {
    link.name: link for link in (CumulativeLogit, Hazard, Identity, Log)
}


def class_names(classes: Iterable[Any]) -> tuple[str, ...]:
    """As in the `p_<class>` columns."""
    return tuple(str(c) if isinstance(c, bool) else level_text(c) for c in classes)


def class_link(classes: tuple[str, ...], event: int = 1) -> Link:
    return Logit(classes, event) if len(classes) == 2 else Softmax(classes)


def check_horizon(horizon: float, longest: float, time: str) -> None:
    if horizon > longest:
        raise InputError(
            f"No risk can be given at {time} = {horizon:g}, which is beyond the follow-up. "
            f"That ends at {longest:g}, so choose an earlier horizon."
        )


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-weights, along the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def logistic(scores: Any) -> np.ndarray:
    return 1.0 / (1.0 + _power(-np.asarray(scores)))


def _power(scores: Any) -> np.ndarray:
    return np.exp(np.minimum(scores, _LARGEST_POWER))


def _rises(values: tuple[float, ...]) -> bool:
    return all(map(math.isfinite, values)) and all(a < b for a, b in pairwise(values))
