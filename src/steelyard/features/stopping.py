"""The law of tau, the number of ranked features at which enough rows are recognised."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steelyard import progress
from steelyard.checks import check_share, check_whole
from steelyard.errors import InputError, match_name
from steelyard.features.sampling import make_rng
from steelyard.kernels import kernel
from steelyard.threads import spans

RULES = ("majority", "mean")
_MOST_DRAWS = 200_000_000
_FEWEST_SIMULATIONS = 200


@dataclass(frozen=True, eq=False)
class FeaturesNeeded:
    """`table` has a row for each n from 1, and these columns.

    survival : P(tau > n). Exact for the rule "mean"; simulated for "majority".
    lower, upper : certain bounds on it.
    simulated : its share among the simulations.
    share : the expected share of rows recognised with the first n features.
    """

    table: pd.DataFrame
    n_simulations: int
    notes: tuple[str, ...] = ()

    @property
    def never(self) -> float:
        """The chance that all the features together never reach the share."""
        return float(self.table["survival"].iloc[-1])

    def enough(self, confidence: float = 0.95) -> int | None:
        """The least n that is enough with this chance, or `None`."""
        sure = self.table["survival"] <= 1 - check_share(confidence, "confidence") + 1e-12
        return int(sure.idxmax()) if sure.any() else None


def needed_distribution(
    probabilities: Any,
    q0: float = 0.9,
    *,
    rule: str = "majority",
    tolerance: float = 1e-15,
    n_simulations: int = 2_000,
    random_state: Any = 0,
) -> FeaturesNeeded:
    """`probabilities[j, i]` is the chance that the i-th best feature recognises row j.

    By the rule "majority", tau is the first n at which a share `q0` of the rows are recognised by
    more than half of the first n features. By "mean", it is the first n at which the first n
    features recognise that share on average. Tails lighter than `tolerance` are cut off, and
    their mass lies between the bounds.
    """
    chances, q0 = _check_chances(probabilities), check_share(q0, "q0")
    by_majority = match_name(rule, RULES, "rule") == "majority"
    affordable = max(_FEWEST_SIMULATIONS, _MOST_DRAWS // chances.size)
    n_runs = min(check_whole(n_simulations, "n_simulations"), affordable)
    simulated = _simulate(chances, q0, by_majority, n_runs, make_rng(random_state))
    if by_majority:
        recognised = _majority_chances(chances)
        lower, upper = _bound_by_margins(recognised, q0)
        survival, share = simulated.clip(lower, upper), recognised.mean(axis=1)
    else:
        lower, upper = _convolve_to_barrier(chances, q0, check_share(tolerance, "tolerance"))
        survival = (lower + upper) / 2
        share = chances.mean(axis=1).cumsum() / np.arange(1, len(chances) + 1)
    table = pd.DataFrame(
        np.transpose([survival, lower, upper, simulated, share]),
        pd.RangeIndex(1, len(chances) + 1, name="n"),
        ["survival", "lower", "upper", "simulated", "share"],
    )
    return FeaturesNeeded(table, n_runs)


def _check_chances(probabilities: Any) -> np.ndarray:
    """As (features, rows)."""
    chances = np.asarray(probabilities)
    is_table = chances.ndim == 2 and chances.size and chances.dtype.kind in "biuf"
    if not (is_table and np.all((chances >= 0) & (chances <= 1))):
        raise InputError("probabilities must be a table, rows by features, of numbers from 0 to 1.")
    return np.array(chances.T, np.float64, order="C")


def _least_count(q0: float, n_chances: int) -> int:
    return int(np.ceil(q0 * n_chances - 1e-9))


@kernel
def _count_law(chances: np.ndarray) -> np.ndarray:
    """The distribution of the number of independent events that happen."""
    law, before = np.zeros(len(chances) + 1), np.zeros(len(chances) + 2)
    law[0] = 1.0
    for n in range(len(chances)):
        chance = chances[n]
        for count in range(n + 1):
            # Arithmetic on numbers near underflow is very slow, and they are nothing here.
            before[count + 1] = law[count] if law[count] > 1e-200 else 0.0
        for count in range(n + 2):
            law[count] = before[count + 1] * (1 - chance) + before[count] * chance
    return law


def _trim(law: np.ndarray, tolerance: float) -> tuple[int, np.ndarray, float]:
    """Where the law starts without its light tails, what is left, and the mass cut off."""
    kept = (np.cumsum(law) > tolerance) & (np.cumsum(law[::-1])[::-1] > tolerance)
    return int(kept.argmax()) if len(law) else 0, law[kept], float(law[~kept].sum())


def _convolve_to_barrier(chances: np.ndarray, q0: float, tolerance: float) -> np.ndarray:
    """Bounds on the chance that the running sum has stayed below the barrier."""
    bounds, first, alive, lost = np.zeros((2, len(chances))), 0, np.ones(1), 0.0
    for n, feature in enumerate(chances, 1):
        progress.advance("Convolving", n, len(chances))
        shift, step, step_lost = _trim(_count_law(feature), tolerance)
        lost += alive.sum() * step_lost
        alive = np.convolve(alive, step) if len(alive) and len(step) else np.empty(0)
        room = max(0, _least_count(q0, n * len(feature)) - first - shift)
        skipped, alive, sum_lost = _trim(alive[:room], tolerance)
        first, lost = first + shift + skipped, lost + sum_lost
        bounds[:, n - 1] = alive.sum(), alive.sum() + lost
    return bounds.clip(0, 1)


def _majority_chances(chances: np.ndarray) -> np.ndarray:
    """For each n and row, the chance that more than half of the first n features recognise it."""
    law, found = np.zeros((len(chances) + 1, chances.shape[1])), np.empty_like(chances)
    law[0] = 1
    for n, feature in enumerate(chances, 1):
        gained = law[:n] * feature
        law[:n] -= gained
        law[1 : n + 1] += gained
        found[n - 1] = law[n // 2 + 1 : n + 1].sum(axis=0)
    return found.clip(0, 1)


def _bound_by_margins(recognised: np.ndarray, q0: float) -> tuple[np.ndarray, np.ndarray]:
    """Falling short at every n so far is at most as likely as at any one n.

    The events all grow likelier as features fail, so by Harris's inequality it is also at least
    as likely as if they were independent.
    """
    least = _least_count(q0, recognised.shape[1])
    short = np.array([_count_law(row)[:least].sum() for row in recognised]).clip(0, 1)
    return np.cumprod(short), np.minimum.accumulate(short)


def _simulate(
    chances: np.ndarray, q0: float, by_majority: bool, n_runs: int, rng: np.random.Generator
) -> np.ndarray:
    n_rows, n_short = chances.shape[1], np.zeros(len(chances))
    for part in spans(n_runs, max(1, 200_000 // n_rows)):
        progress.advance("Simulating", part.start, n_runs)
        votes = np.zeros((part.stop - part.start, n_rows), np.int32)
        for n, feature in enumerate(chances.astype(np.float32), 1):
            votes += rng.random(votes.shape, np.float32) < feature
            if by_majority:
                votes = votes[np.sum(votes > n // 2, axis=1) < _least_count(q0, n_rows)]
            else:
                votes = votes[votes.sum(axis=1) < _least_count(q0, n * n_rows)]
            n_short[n - 1] += len(votes)
    return n_short / n_runs
