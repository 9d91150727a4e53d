"""Chi-square tests and the sign test, on counts that may be weighted, and bounds on risk."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from steelyard.checks import check_level
from steelyard.errors import InputError
from steelyard.tables.dataset import as_weights


@dataclass(frozen=True)
class ChiSquare:
    statistic: float
    degrees: int

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.degrees, self.statistic)) if self.degrees else 1.0


def chi_square_quantile(alpha: float, degrees: int) -> float:
    """The value that a chi-square variable exceeds with probability `alpha`."""
    return float(special.chdtri(degrees, check_level(alpha)))


def pearson(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The sum of `(observed - expected)^2 / expected` over the last axis, with 0/0 as 0."""
    squares = np.square(observed - expected, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return np.divide(squares, expected, out=squares, where=squares > 0).sum(axis=-1)


def chi_square_by_row(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The chi-square of each row of `parts` against the proportions of `totals`."""
    return pearson(parts, np.outer(parts.sum(axis=1), totals / (totals.sum() or 1)))


def goodness_of_fit(counts: ArrayLike, shares: ArrayLike | None = None) -> ChiSquare:
    """Test whether `counts` are in the proportions `shares`, which default to equal ones."""
    observed = _as_counts(counts, "counts", 1)
    wanted = np.ones_like(observed) if shares is None else _as_counts(shares, "shares", 1)
    if wanted.shape != observed.shape:
        raise InputError(f"There are {len(observed)} counts, but {len(wanted)} shares.")
    statistic = pearson(observed, wanted * (observed.sum() / wanted.sum()))
    return ChiSquare(float(statistic), int(np.count_nonzero(observed + wanted)) - 1)


def homogeneity(table: ArrayLike) -> ChiSquare:
    """Test whether the rows of a table of counts share one distribution over its columns.

    Empty rows and columns add no degrees of freedom. There is no continuity correction.
    """
    observed = _as_counts(table, "table", 2)
    rows, columns = observed.sum(axis=1), observed.sum(axis=0)
    statistic = chi_square_by_row(observed, columns).sum()
    degrees = (np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1)
    return ChiSquare(float(statistic), int(degrees))


def _as_counts(values: ArrayLike, name: str, ndim: int) -> np.ndarray:
    counts = np.asarray(values, dtype=np.float64)
    if counts.ndim != ndim:
        raise InputError(f"The {name} must be a {ndim}d array, not of shape {counts.shape}.")
    if not (np.isfinite(counts).all() and (counts >= 0).all() and counts.any()):
        raise InputError(f"The {name} must hold finite numbers, none negative and not all 0.")
    return counts


@dataclass(frozen=True)
class SignTest:
    """The number of pairs in which the first error is lower, higher and the same."""

    wins: float
    losses: float
    ties: float

    @property
    def p_value(self) -> float:
        """Two-sided, with ties left out."""
        fewer, more = sorted((self.wins, self.losses))
        # The binomial tail as an incomplete beta function, which also takes weighted counts.
        return min(1.0, 2 * float(special.betainc(more, fewer + 1, 0.5))) if more else 1.0


def sign_test(first: ArrayLike, second: ArrayLike, weights: ArrayLike | None = None) -> SignTest:
    """Compare two methods, exactly, by their errors on the same rows, folds or tables.

    Errors are numbers, or booleans that are true for a mistake. Weights are frequencies.
    """
    ours, theirs = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    if ours.ndim != 1 or ours.shape != theirs.shape:
        raise InputError(f"Errors must come in pairs, not shapes {ours.shape} and {theirs.shape}.")
    if np.isnan(ours).any() or np.isnan(theirs).any():
        raise InputError("The sign test cannot use a missing error. Leave that pair out.")
    counts = as_weights(weights, len(ours))
    outcomes = (ours < theirs, ours > theirs, ours == theirs)
    return SignTest(*(float(counts[outcome].sum()) for outcome in outcomes))


def guaranteed_risk(
    error: float,
    n_rows: float,
    capacity: float,
    *,
    eta: float = 0.05,
    log_choices: float = 0.0,
    error_free: bool = False,
) -> float:
    """Vapnik's bound on the true error rate, which holds with confidence `1 - eta`.

    It can exceed 1. With `l` rows, a training error rate `nu` and capacity `h`:

        eps = 4 (h (ln(2l/h) + 1) + log_choices - ln(eta/4)) / l
        risk <= nu + (eps/2) (1 + sqrt(1 + 4 nu/eps))

    `log_choices` pays for a search among classes of rules; see `log_subsets`. The bound is
    infinite for `h >= l`. The `error_free` setting admits only rules without a training error:
    their bound is `eps`, and any other rule's is infinite.
    """
    check_level(eta, "eta")
    if not (0 <= error <= 1 and n_rows > 0 and capacity > 0):
        raise InputError(
            "The bound needs an error rate from 0 to 1 and positive rows and capacity, "
            f"not {error!r}, {n_rows!r} and {capacity!r}."
        )
    if capacity >= n_rows or (error_free and error > 0):
        return math.inf
    growth = capacity * (math.log(2 * n_rows / capacity) + 1)
    eps = 4 * (growth + log_choices - math.log(eta / 4)) / n_rows
    return error + eps / 2 * (1 + math.sqrt(1 + 4 * error / eps))


def log_subsets(n_features: int, n_chosen: int) -> float:
    """`ln C(n, m)`: the price of picking `m` features out of `n` by looking at the data."""
    return math.log(math.comb(n_features, n_chosen))
