"""The z, t, variance, binomial and Poisson tests."""

from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property
from math import ceil, sqrt
from typing import Any, Self

import numpy as np
import scipy

from steelyard.checks import check_between
from steelyard.errors import InputError, match_name
from steelyard.joint._checks import MOST_OBSERVATIONS, check_size
from steelyard.joint._designs import CountDesign, Design

# Further out, no t test of any use can miss, and SciPy's noncentral t slows down.
_LARGEST_NONCENTRALITY = 1e4


@dataclass(frozen=True)
class _ScaledDesign(Design):
    sigma: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between(self.sigma, "The standard deviation sigma", 0)


@dataclass(frozen=True)
class ZTest(_ScaledDesign):
    null: float = 0.0

    test = "z"
    parameter = "mean"
    statistic_name = "z"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between(self.null, "The null value")

    @property
    def null_value(self) -> float:
        return self.null

    @property
    def standard_error(self) -> float:
        return self.sigma / sqrt(self.n)

    def law(self, effects: Any) -> Any:
        return scipy.stats.norm(effects / self.standard_error)

    def statistic(self, *samples: np.ndarray) -> float:
        return float(samples[0].mean() - self.null) / self.standard_error

    def log_likelihood_ratios(self, statistics: np.ndarray, effects: np.ndarray) -> np.ndarray:
        shifts = effects / self.standard_error
        return shifts * (statistics[:, None] - shifts / 2)


@dataclass(frozen=True)
class TTest(ZTest):
    test = "t"
    statistic_name = "t"
    least_n = 2

    @property
    def freedom(self) -> float:
        return self.n - 1

    @cached_property
    def null_law(self) -> Any:
        return scipy.stats.t(self.freedom)

    def _shifts(self, effects: Any) -> Any:
        shifts = effects / self.standard_error
        return np.clip(shifts, -_LARGEST_NONCENTRALITY, _LARGEST_NONCENTRALITY)

    def law(self, effects: Any) -> Any:
        return scipy.stats.nct(self.freedom, self._shifts(effects))

    def _estimate(self, *samples: np.ndarray) -> float:
        return samples[0].mean()

    def statistic(self, *samples: np.ndarray) -> float:
        if not any(np.ptp(sample) for sample in samples):
            raise InputError("The values do not vary, so there is no t statistic.")
        spread = sqrt(sum(sample.var() * len(sample) for sample in samples) / self.freedom)
        error = replace(self, sigma=spread).standard_error
        return float(self._estimate(*samples) - self.null) / error

    def log_likelihood_ratios(self, statistics: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The ratio is E exp(d u R - d^2 / 2), with u = t / sqrt(df + t^2) and R a chi(df + 1).

        SciPy's noncentral density loses its digits in the far tails, where the root is sought.
        """
        shifts = self._shifts(effects)
        rates = np.outer(np.sin(np.arctan2(statistics, sqrt(self.freedom))), shifts)
        order = self.freedom + 1
        return _log_chi_transform(rates, order) - shifts**2 / 2


def _log_chi_transform(rates: np.ndarray, order: float) -> np.ndarray:
    """Log of E exp(rate R), up to a constant, by the trapezoid rule around the peak in log R."""
    log_peak = np.arcsinh(rates / (2 * sqrt(order)))
    peak = sqrt(order) * np.exp(log_peak)
    width = 1 / np.sqrt(order + peak**2)
    steps = width[..., None] * np.arange(-24, 8, 0.4)
    growth = np.expm1(steps)
    drop = order * (steps - growth) - (peak[..., None] * growth) ** 2 / 2
    return order * log_peak + rates * peak / 2 + np.log(width * np.exp(drop).sum(axis=-1))


@dataclass(frozen=True)
class TwoSampleTTest(TTest):
    """The first group's mean minus the second's, with a common variance."""

    n2: float | None = None

    test = "two-sample-t"
    parameter = "difference of means"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size(self.second_n, "The second sample size n2", 1)

    @property
    def second_n(self) -> float:
        return self.n if self.n2 is None else self.n2

    @property
    def freedom(self) -> float:
        return self.n + self.second_n - 2

    @property
    def standard_error(self) -> float:
        return self.sigma * sqrt(1 / self.n + 1 / self.second_n)

    def resized(self, n: float) -> Self:
        return replace(self, n=n, n2=self.n2 and ceil(self.n2 * n / self.n))

    def sized_for(self, *samples: np.ndarray) -> Self:
        if len(samples) != 2:
            raise InputError(f"The {self.test} test takes two samples, not {len(samples)}.")
        n, n2 = map(len, samples)
        return self if (n, n2) == (self.n, self.second_n) else replace(self, n=n, n2=n2)

    def _estimate(self, *samples: np.ndarray) -> float:
        return samples[0].mean() - samples[1].mean()


@dataclass(frozen=True)
class VarianceTest(_ScaledDesign):
    """The null hypothesis is that the standard deviation equals `sigma`."""

    test = "variance"
    parameter = "standard deviation"
    statistic_name = "chi-square"
    least_n = 2

    @property
    def null_value(self) -> float:
        return self.sigma

    @property
    def standard_error(self) -> float:
        return self.sigma / sqrt(2 * (self.n - 1))

    @property
    def effect_range(self) -> tuple[float, float]:
        return -self.sigma * (1 - 1e-9), np.inf

    def law(self, effects: Any) -> Any:
        return scipy.stats.chi2(self.n - 1, scale=(1 + effects / self.sigma) ** 2)

    def statistic(self, *samples: np.ndarray) -> float:
        return float(samples[0].var() * self.n / self.sigma**2)


@dataclass(frozen=True)
class BinomialTest(CountDesign):
    test = "binomial"
    parameter = "probability"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between(self.null, "The null probability", 0, 1)

    @property
    def standard_error(self) -> float:
        return sqrt(self.null * (1 - self.null) / self.n)

    @property
    def effect_range(self) -> tuple[float, float]:
        return -self.null, 1 - self.null + 1e-15

    def law(self, effects: Any) -> Any:
        return scipy.stats.binom(int(self.n), np.minimum(self.null + effects, 1))


@dataclass(frozen=True)
class PoissonTest(CountDesign):
    """`n` is the exposure, such as person-years, and need not be whole."""

    test = "poisson"
    parameter = "rate"

    def __post_init__(self) -> None:
        check_between(self.n, "The exposure n", 0)
        check_between(self.null, "The null rate", 0)
        check_between(self.n * self.null, "The expected count", 0, MOST_OBSERVATIONS)

    @property
    def standard_error(self) -> float:
        return sqrt(self.null / self.n)

    @property
    def effect_range(self) -> tuple[float, float]:
        return -self.null, np.inf

    def law(self, effects: Any) -> Any:
        return scipy.stats.poisson(self.n * (self.null + effects))


_FAMILIES = (ZTest, TTest, TwoSampleTTest, VarianceTest, BinomialTest, PoissonTest)
TESTS: dict[str, type[Design]] = {family.test: family for family in _FAMILIES}


def make_design(
    test: str, n: float, sigma: float = 1, null: float | None = None, n2: float | None = None
) -> Design:
    """The named test. A setting that it has no use for is refused, not ignored."""
    family = TESTS[match_name(str(test), list(TESTS), "test")]
    given = {"sigma": None if sigma == 1 else sigma, "null": null, "n2": n2}
    settings = {name: value for name, value in given.items() if value is not None}
    defaults = {field.name: field.default for field in fields(family)}
    if unused := sorted(settings.keys() - defaults.keys()):
        raise InputError(
            f"The {family.test} test takes no {unused[0]}. Its settings are {', '.join(defaults)}."
        )
    if null is None and defaults.get("null") is MISSING:
        raise InputError(f"The {family.test} test needs null, the {family.parameter} under test.")
    return family(n, **settings)
