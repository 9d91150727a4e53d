"""The best split among any tests, from their p-values on cases where the null was false."""

from dataclasses import dataclass
from math import ceil
from statistics import NormalDist
from typing import Any

import numpy as np

from steelyard.checks import check_between, check_level, check_whole, make_seed
from steelyard.errors import InputError
from steelyard.joint._checks import check_p_values
from steelyard.joint._plans import Plan, Split, probability_text

MOST_TESTS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class SampleSplit(Split):
    """`risk` is the share of the sample that is missed, which flatters; `cv_risk` does not.

    No split misses less of the sample than `risk - gap`. With p-values under the null, no such
    bound is known and `gap` is None.
    """

    cv_risk: float | None
    gap: float | None
    n_cases: int
    n: float | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.plan.names

    @property
    def critical_values(self) -> np.ndarray:
        """The statistics here are p-values, so these are the levels."""
        return self.levels

    @property
    def cv_gain(self) -> float | None:
        return None if self.cv_risk is None else self.even_risk - self.cv_risk

    @property
    def even_n_ratio(self) -> float | None:
        """Roughly how many times the observations an even split needs for the same power.

        P-values do not say how power grows with n, so this assumes that it grows as in a z test.
        """
        risks = (self.risk if self.cv_risk is None else self.cv_risk, self.even_risk)
        if risks[0] == risks[1]:
            return 1.0
        if not all(0 < risk < 1 - self.level for risk in risks):
            return None
        quantile = NormalDist().inv_cdf
        best, even = (quantile(self.level / len(self.names)) + quantile(risk) for risk in risks)
        return (best / even) ** 2

    @property
    def even_n(self) -> int | None:
        """`even_n_ratio` times `n`, the observations behind each case, if that was given."""
        return ceil(self.n * self.even_n_ratio) if self.n and self.even_n_ratio else None

    def _test_lines(self) -> list[str]:
        width = max(map(len, self.names))
        return [
            f"Joint test at level {self.level:g}, learned from {self.n_cases:,} cases",
            *(
                f"{name:<{width}}  reject if p <= {probability_text(level)}"
                for name, level in zip(self.names, self.levels, strict=True)
            ),
        ]

    def _figures(self) -> dict[str, str]:
        shares = {
            "Sum of the levels": sum(self.plan.levels),
            "Risk on the sample": self.risk,
            "Optimality gap": self.gap,
            "Risk, cross-validated": self.cv_risk,
            "Risk with an even split": self.even_risk,
            "Gain in power on the sample": self.gain,
            "Gain in power, cross-validated": self.cv_gain,
        }
        figures = {name: probability_text(x) for name, x in shares.items() if x is not None}
        if self.even_n_ratio:
            size = f"{self.even_n:,}" if self.even_n else f"{self.even_n_ratio:.2f} times as many"
            figures["n that an even split needs"] = f"about {size}"
        return figures


def best_from_sample(
    p_values: Any,
    level: float = 0.05,
    *,
    null_p_values: Any = None,
    confidence: float = 0.999,
    cv: int | None = 5,
    n: float | None = None,
    effort: float = 1,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> SampleSplit:
    """The levels that leave the fewest cases with no test at `p <= level`.

    Parameters
    ----------
    p_values : table of shape (cases, tests)
        From past or simulated cases in which the null was false, never the data under test.
    null_p_values : table of the same tests on cases in which the null was true
        The levels may then sum to more than `level`.
    confidence : the least chance, over such null samples, that the true level is within `level`
    cv : folds for `cv_risk`, or None
    n : the observations behind each case, for `even_n`
    effort : scales the search among three or more tests; more narrows `gap`
    """
    # Numba takes a while to import, and only this function needs it.
    from steelyard.joint._dependence import NullSample
    from steelyard.joint._learning import learn
    from steelyard.joint._pairs import MOST_FOLDS

    level = check_level(level, "The level")
    check_between(confidence, "The confidence", 0.5, 1)
    check_between(effort, "The effort", 0, 1e6)
    if n is not None:
        check_between(n, "The sample size n", 0)
    values, names = check_p_values(p_values)
    if len(names) > MOST_TESTS:
        raise InputError(f"There are {len(names):,} tests (columns); the most is {MOST_TESTS:,}.")
    n_cases = len(values)
    n_folds = check_whole(cv, "cv", 2, MOST_FOLDS) if cv else 0
    n_folds = min(n_folds, n_cases) if n_cases > 1 else 0
    rng = np.random.default_rng(make_seed(random_state))
    null = None
    if null_p_values is not None:
        null = NullSample(_by_test(check_p_values(null_p_values, names)[0]), level, confidence, rng)
    chosen, risks = learn(_by_test(values), level, null, n_folds, effort, rng, n_jobs)
    plan = Plan(level, tuple(chosen.levels.tolist()), names, calibration=chosen.calibration)
    return SampleSplit(plan, **risks, n_cases=n_cases, n=n)


def _by_test(p_values: np.ndarray) -> np.ndarray:
    """A row a test, contiguous and writable, so that each kernel is compiled for one layout."""
    return np.array(p_values.T, order="C")
