"""The links of numbers and of counts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.links._link import Link, safe_exp
from steelyard.knowledge.spelling import format_amount, format_number, quote, round_up
from steelyard.tables.outcomes import OutcomeKind

COVERAGE, _DEVIATIONS_COVERED = 0.9, 1.6448536269514722  # of a prediction interval
_NO_CEILING = 1e300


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
        return replace(self, ceiling=round_up(1.02 * float(safe_exp(total)), 2))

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
        return np.minimum(safe_exp(scores), self.ceiling)

    def format(self, headline: float) -> str:
        return format_amount(headline)

    def observed(self, counts: Any) -> np.ndarray:
        return np.asarray(counts)[..., 1]
