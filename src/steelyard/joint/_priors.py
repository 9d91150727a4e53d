"""A prior on the effect, as weighted points that a sum can stand in for an integral over."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from steelyard.errors import InputError, notify
from steelyard.joint._checks import as_numbers, check_probabilities
from steelyard.joint._designs import Design

_MOST_MASS_CUT = 0.05
_MASS_WORTH_A_NOTICE = 1e-6
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)
_TAIL = 4.0 ** -np.arange(3, 21)
_QUANTILE_EDGES = np.concatenate([_TAIL, np.linspace(0, 1, 17), 1 - _TAIL])
_STANDARD_ERROR_EDGES = 4 * np.sinh(np.linspace(-3.5, 3.5, 37))


@dataclass(frozen=True, eq=False)
class Prior:
    """Single effects with their probabilities, and SciPy distributions with theirs."""

    effects: np.ndarray
    weights: np.ndarray
    densities: tuple[tuple[Any, float], ...] = ()

    def points(self, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """Effects and their weights, all positive, which sum to one."""
        parts = [(self.effects, self.weights)]
        parts += [_quadrature(density, weight, design) for density, weight in self.densities]
        effects, weights = map(np.concatenate, zip(*parts, strict=True))
        return effects[weights > 0], weights[weights > 0]


def make_prior(effects: Any, prior: Any, design: Design) -> Prior:
    """`effects` holds numbers or distributions, and `prior` a probability for each."""
    if effects is None and _is_density(prior):
        effects, prior = prior, None
    if _is_density(prior) or callable(prior):
        raise InputError("Pass a continuous prior as the effects, with prior=None.")
    items = list(effects) if np.iterable(effects) else [effects]
    if prior is None and len(items) != 1:
        raise InputError("Give the prior: a probability for each effect.")
    weights = check_probabilities([1] if prior is None else prior, len(items))
    continuous = np.array([_is_density(item) for item in items])
    single = [item for item in items if not _is_density(item)]
    if not all(isinstance(item, Real) for item in single):
        raise InputError(
            "Each effect must be a number or a continuous distribution like scipy.stats.norm(0, 1)."
        )
    densities = tuple((items[k], weights[k]) for k in np.flatnonzero(continuous))
    result = Prior(as_numbers(single, "The effects"), weights[~continuous], densities)
    design.check_effects(result.effects)
    for density, _ in densities:
        _check_density(density, design)
    if not result.points(design)[0].any():
        raise InputError("An effect of 0 is the null hypothesis. Give the prior another effect.")
    return result


def _is_density(item: Any) -> bool:
    return all(hasattr(item, method) for method in ("pdf", "cdf", "ppf"))


def _check_density(density: Any, design: Design) -> None:
    low, high = design.effect_range
    cut = density.cdf(low) + 1 - density.cdf(high)
    if np.ndim(cut) or np.isnan(cut):
        raise InputError("A prior distribution has invalid parameters, such as a scale of 0.")
    message = (
        f"{cut:.2%} of a prior distribution lies outside the possible effects, {low:g} to {high:g}."
    )
    if cut > _MOST_MASS_CUT:
        raise InputError(
            f"{message} An effect is the true {design.parameter} minus its null value."
        )
    if cut > _MASS_WORTH_A_NOTICE:
        notify("impossible_effects", cause=message)


def _quadrature(density: Any, weight: float, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre panels over the quantiles, with more of them where power changes."""
    first, last = density.cdf(design.effect_range)
    near_null = density.cdf(design.standard_error * _STANDARD_ERROR_EDGES)
    edges = np.unique(np.concatenate([_QUANTILE_EDGES, near_null]).clip(first, last))
    halves = np.diff(edges)[:, None] / 2
    effects = density.ppf(edges[:-1, None] + halves * (1 + _NODES)).ravel()
    weights = (halves * _NODE_WEIGHTS).ravel()
    finite = np.isfinite(effects)
    weights = weight * weights[finite] / weights[finite].sum()
    return effects[finite].clip(*design.effect_range), weights
