"""Everything that is fixed during a search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steelyard.engine.families import Family
from steelyard.knowledge import Graded
from steelyard.rules import _tuning
from steelyard.rules._basis import Basis, make_basis
from steelyard.rules._layout import CellLayout
from steelyard.rules._newton import Penalties
from steelyard.rules._sums import Conjunction
from steelyard.rules._terms import are_graded, required_signs, sizes_of

_BASE_PENALTY = 1e-3  # only keeps the weight of a class with no rows finite
_LIMITS_BY_SIGN = np.array([[-np.inf, np.inf], [0, np.inf], [-np.inf, 0]])[:, :, None]  # 0, 1, -1


@dataclass(frozen=True, eq=False)
class GivenRule:
    """A rule that must be in the model, with the least and greatest weights that it may have."""

    conditions: Conjunction
    limits: np.ndarray  # (2, scores)
    expert: bool = True
    is_special: bool = False  # whether it gives a special code its own line

    @property
    def is_fixed(self) -> bool:
        return np.array_equal(*self.limits)

    @property
    def penalty_share(self) -> float:
        """An expert's rule was not picked by luck, however long it is."""
        if self.is_special:
            return _tuning.SPECIAL_PENALTY
        size = 1 if self.expert else sum(condition.size for condition in self.conditions)
        is_graded = isinstance(self.conditions[0], Graded)
        return float(penalty_shares(np.array(size), np.array(is_graded)))


@dataclass(frozen=True, eq=False)
class SearchProblem:
    layout: CellLayout
    splits: np.ndarray  # see `_pairs.list_splits`
    family: Family
    max_length: int
    min_support: float
    directions: np.ndarray  # by column: 1 if the score may only rise with it, -1 if only fall
    favour: np.ndarray  # by column: what its evidence is multiplied by
    joinable: np.ndarray  # by column: whether it may stand in a rule with others
    given: tuple[GivenRule, ...]
    length_charge: float = _tuning.LENGTH_CHARGE

    @property
    def n_scores(self) -> int:
        return self.family.n_scores

    @property
    def n_fixed(self) -> int:
        """The base rule and the given rules, which come before the found ones."""
        return 1 + len(self.given)

    @cached_property
    def is_monotone(self) -> bool:
        return bool(self.directions.any())

    def length_charges(self, candidates: np.ndarray) -> np.ndarray:
        return 1 + self.length_charge * (sizes_of(candidates) - 1)

    def basis(self, column: int) -> Basis:
        book, knots = self.layout.codebooks[column], self.layout.knots[column]
        return make_basis(column, book, knots, self.max_length)

    def signs(self, candidates: np.ndarray) -> np.ndarray:
        """The sign that monotone columns require of each candidate's weight, or 0."""
        if not self.is_monotone:
            return np.zeros(len(candidates), np.int64)
        return np.sign(required_signs(candidates, self.directions).sum(axis=1))

    def allows(self, candidates: np.ndarray) -> np.ndarray:
        """Whether each candidate's terms agree on that sign."""
        if not self.is_monotone:
            return np.ones(len(candidates), bool)
        signs = required_signs(candidates, self.directions)
        return signs.min(axis=1) * signs.max(axis=1) >= 0

    def settled(self, found: np.ndarray) -> list[GivenRule]:
        """Found rules as conditions, with the signs that their weights must keep."""
        return [
            GivenRule(self.layout.conditions_of(rule), sign_limits(sign, self.n_scores), False)
            for rule, sign in zip(found, self.signs(found), strict=True)
        ]

    def penalty(self, found: np.ndarray, ridge: float) -> Penalties:
        shares = penalty_shares(sizes_of(found), are_graded(found))
        if not self.given and not self.is_monotone:
            return make_penalties(shares, ridge)
        given = [rule.penalty_share for rule in self.given]
        limits = self.limits(self.signs(found))
        return make_penalties(np.concatenate([given, shares]), ridge, limits)

    def limits(self, signs: np.ndarray) -> np.ndarray:
        """Of the given rules, then of found ones with these signs. Shape (rules, 2, scores)."""
        signed = _LIMITS_BY_SIGN[signs].repeat(self.n_scores, axis=2)
        given = [rule.limits for rule in self.given]
        return np.concatenate([given, signed]) if given else signed


def penalty_shares(sizes: np.ndarray, graded: np.ndarray) -> np.ndarray:
    return np.where(graded, _tuning.GRADED_PENALTY, _tuning.PENALTY_PER_TERM ** (sizes - 1))


def make_penalties(shares: np.ndarray, ridge: float, limits: np.ndarray | None = None) -> Penalties:
    """From each rule's share of the ridge and its limits, if any. Adds the base rule's."""
    penalties = np.concatenate([(_BASE_PENALTY,), shares * ridge])
    if limits is None or not np.isfinite(limits).any():
        return Penalties(penalties)
    free = sign_limits(0, limits.shape[2])
    return Penalties(penalties, np.concatenate([[free], limits]).swapaxes(0, 1))


def sign_limits(sign: int, n_scores: int) -> np.ndarray:
    """The least and greatest coefficients of a rule whose weight must have this sign, unless 0."""
    return _LIMITS_BY_SIGN[sign].repeat(n_scores, axis=1)
