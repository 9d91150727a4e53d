"""What a two-sided test is, whatever its statistic: tails, critical values and misses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from steelyard.checks import check_between
from steelyard.errors import InputError
from steelyard.joint._checks import check_size


@dataclass(frozen=True)
class Design(ABC):
    """A test and its sample size. An effect is the true parameter minus its null value.

    The test rejects when its statistic is at most the lower critical value, or at least the upper.
    """

    n: float

    test: ClassVar[str]
    parameter: ClassVar[str]
    statistic_name: ClassVar[str]
    least_n: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_size(self.n, "The sample size n", self.least_n)

    @property
    @abstractmethod
    def null_value(self) -> float:
        """The parameter under the null hypothesis."""

    @property
    @abstractmethod
    def standard_error(self) -> float:
        """The size of effect at which power starts to grow."""

    @abstractmethod
    def law(self, effects: Any) -> Any:
        """The statistic's SciPy distribution under each effect."""

    @abstractmethod
    def statistic(self, *samples: np.ndarray) -> float: ...

    @property
    def effect_range(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @cached_property
    def null_law(self) -> Any:
        return self.law(0.0)

    def resized(self, n: float) -> Self:
        return replace(self, n=n)

    def sized_for(self, *samples: np.ndarray) -> Self:
        if len(samples) != 1:
            raise InputError(f"The {self.test} test takes one sample, not {len(samples)}.")
        return self.resized(len(samples[0]))

    def check_statistic(self, statistic: float) -> None:
        check_between(statistic, "The statistic")
        low, high = self.null_law.support()
        if not low <= statistic <= high:
            raise InputError(f"The statistic must lie from {low:g} to {high:g}, not {statistic:g}.")

    def check_effects(self, effects: np.ndarray) -> None:
        low, high = self.effect_range
        if (wrong := effects[~(np.isfinite(effects) & (effects >= low) & (effects <= high))]).size:
            raise InputError(
                f"An effect of {wrong[0]:g} is impossible. An effect is the true {self.parameter} "
                f"minus its null value {self.null_value:g}, so it lies from {low:g} to {high:g}."
            )

    def below(self, upper: Any) -> Any:
        """The greatest value of the statistic that the right tail leaves out."""
        return upper

    def tails(self, lower: Any, upper: Any) -> tuple[Any, Any]:
        """The null probabilities of a statistic of at most `lower`, and of at least `upper`."""
        return self.null_law.cdf(lower), self.null_law.sf(self.below(upper))

    def lower_critical(self, left: Any) -> Any:
        return np.where(left > 0, self.null_law.ppf(left), -np.inf)

    def upper_critical(self, right: Any) -> Any:
        return np.where(right > 0, self.null_law.isf(right), np.inf)

    def critical(self, left: Any, right: Any) -> tuple[Any, Any]:
        """Critical values whose tails do not exceed the levels; infinite for an unused tail."""
        return self.lower_critical(left), self.upper_critical(right)

    def misses(self, lower: Any, upper: Any, effects: np.ndarray) -> np.ndarray:
        """Type II errors, with an axis for the effects after the critical values' own."""
        lower, last = np.asarray(lower)[..., None], np.asarray(self.below(upper))[..., None]
        falls = effects < 0
        fall, rise = self.law(effects[falls]), self.law(effects[~falls])
        result = np.empty((*lower.shape[:-1], len(effects)))
        # Each side subtracts its two small tails, so that tiny risks keep their digits. SciPy's
        # noncentral t gives NaN for some tails that are too small to compute.
        result[..., falls] = np.nan_to_num(fall.sf(lower)) - np.nan_to_num(fall.sf(last))
        result[..., ~falls] = np.nan_to_num(rise.cdf(last)) - np.nan_to_num(rise.cdf(lower))
        return result.clip(0, 1)

    def log_likelihood_ratios(self, statistics: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Of each effect (columns) against the null, at each statistic (rows)."""
        statistics = statistics[:, None]
        return self.law(effects).logpdf(statistics) - self.null_law.logpdf(statistics)


@dataclass(frozen=True)
class CountDesign(Design):
    """A test on a count, whose tails come in steps."""

    null: float

    statistic_name = "count"

    @property
    def null_value(self) -> float:
        return self.null

    def statistic(self, *samples: np.ndarray) -> float:
        most = self.resized(1).null_law.support()[1]
        values = samples[0]
        if (wrong := values[(values < 0) | (values > most) | (values % 1 != 0)]).size:
            wanted = "0 or 1" if most == 1 else "a whole number, 0 or more"
            raise InputError(f"Each value must be {wanted}, not {wrong[0]:g}.")
        return float(values.sum())

    def check_statistic(self, statistic: float) -> None:
        super().check_statistic(statistic)
        if statistic % 1:
            raise InputError(f"The count must be a whole number, not {statistic:g}.")

    def below(self, upper: Any) -> Any:
        return upper - 1

    def lower_critical(self, left: Any) -> Any:
        count = self._last_count(lambda k: self.null_law.cdf(k) <= left)
        return np.where(self.null_law.cdf(count) > 0, count, -np.inf)

    def upper_critical(self, right: Any) -> Any:
        count = self._last_count(lambda k: self.null_law.sf(k - 1) > right) + 1
        return np.where(self.null_law.sf(count - 1) > 0, count, np.inf)

    def _last_count(self, holds: Any) -> Any:
        """Bisection on the tails themselves: SciPy's quantiles can be a step off near a jump."""
        mean, reach = self.n * self.null, 40 * self.n * self.standard_error + 200
        count = np.float64(max(-1, int(mean - reach)))
        for power in range(int(2 * reach).bit_length(), -1, -1):
            count = count + 2.0**power * holds(count + 2.0**power)
        return count
