"""The link of a time to an event."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.links._link import Link, is_rising, safe_exp
from steelyard.knowledge.spelling import format_number, quote
from steelyard.tables.outcomes import OutcomeKind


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
        rises = is_rising((0.0, *self.times)) and is_rising((0.0, *self.cumulative))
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
        return -np.expm1(-safe_exp(scores) * self.hazards(times))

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
        return -np.expm1(-safe_exp(totals))

    def subject(self, target: str) -> str:
        return f"the hazard of {quote(target)} over {quote(self.time)}"

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return self.chance(scores)

    def extras(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {f"risk_by_{t}": self.chance(scores[:, 0] + add) for t, add in self.steps.items()}

    def describe(self, scores: np.ndarray) -> str:
        return f"{super().describe(scores)} by {quote(self.time)} = {format_number(self.horizon)}"


def check_horizon(horizon: float, longest: float, time: str) -> None:
    if horizon > longest:
        raise InputError(
            f"No risk can be given at {time} = {horizon:g}, which is beyond the follow-up. "
            f"That ends at {longest:g}, so choose an earlier horizon."
        )
