"""Vapnik's bound on the risk of a rule chosen from a class of known capacity."""

import math

from steelyard.checks import check_level
from steelyard.errors import InputError


def guaranteed_risk(
    error: float,
    n_rows: float,
    capacity: float,
    *,
    eta: float = 0.05,
    log_choices: float = 0.0,
    error_free: bool = False,
) -> float:
    """A bound on the true error rate that holds with confidence `1 - eta`. It can exceed 1.

    With `l` rows, a training error rate `nu` and capacity `h`:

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
