"""Saying the same in fewer conditions.

A greedy search can reach a fit the long way round: `A` with `A AND B` at the opposite weight is
just `A AND NOT B`. So a rule's relatives are tried, each in exchange for some of the rules.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from steelyard.engine.coding import Codebook
from steelyard.engine.rows import Rows
from steelyard.rules import _newton
from steelyard.rules._newton import CURVATURE_UNIT, GRADIENT_UNIT, Fit
from steelyard.rules._problem import SearchProblem
from steelyard.rules._sums import CandidateSums, Model, measure_candidates
from steelyard.rules._terms import (
    COLUMN,
    FULL_DEGREE,
    GRADED,
    HIGH,
    HOLE,
    LOW,
    TERM,
    are_graded,
    columns_of,
    is_bound,
    last_code_below,
    make_candidate,
    opposite,
    sizes_of,
    terms_of,
    with_cut,
)

LEAST_GAIN = 1.0  # in chi-square
_MOST_DROPPED = 3

Terms = list[list[int]]


class Exchange(NamedTuple):
    model: Model
    saving: float  # in chi-square


class Prices(NamedTuple):
    """What a rule's first term costs, in chi-square, and each further one."""

    first: float
    further: float

    def of(self, sizes: np.ndarray) -> np.ndarray:
        return self.first + self.further * (sizes - 1)


def simplify(rows: Rows, problem: SearchProblem, fit: Fit, ridge: float, prices: Prices) -> Fit:
    """Make each exchange that pays."""
    penalty = problem.penalty(fit.model.found, ridge)
    fit = _newton.refit(rows, fit, penalty, _newton.ROUGHLY)
    objective = _newton.penalise(fit, penalty.penalties)
    while exchange := _find_exchange(rows, problem, fit, ridge, prices):
        penalty = problem.penalty(exchange.model.found, ridge)
        shorter = _newton.fit_from(rows, exchange.model, penalty, _newton.ROUGHLY)
        reached = _newton.penalise(shorter, penalty.penalties)
        if 2 * (reached - objective) > exchange.saving - LEAST_GAIN:
            break
        fit, objective = shorter, reached
    return fit


def _find_exchange(
    rows: Rows, problem: SearchProblem, fit: Fit, ridge: float, prices: Prices
) -> Exchange | None:
    """The one that gains most."""
    relatives = _list_relatives(fit.model.found, problem)
    if not len(relatives):
        return None
    sums = rows.sum(measure_candidates, fit.model, relatives, False)
    penalties = problem.penalty(np.concatenate([fit.model.found, relatives]), ridge).penalties
    trials = _Trials(fit, sums, *np.split(penalties, [len(fit.gradients)]))
    sizes = np.r_[np.zeros(problem.n_fixed, int), sizes_of(fit.model.found)]
    n_saved = -sizes_of(relatives)
    supported = sums.moments[:, 0] / FULL_DEGREE >= problem.min_support
    savings, rewards = -prices.of(-n_saved), np.where(sizes, prices.of(sizes), -np.inf)
    rewards[problem.n_fixed :][_are_detours(fit.model.found)] = prices.further
    best, best_gain = None, LEAST_GAIN
    for _ in range(min(_MOST_DROPPED, len(fit.model.found))):
        dropped = trials.drop_cheapest(rewards)
        n_saved, savings = n_saved + sizes[dropped], savings + rewards[dropped]
        # An exchange that saves no condition must fit better, or two could undo each other.
        saved = savings * (n_saved > 0)
        gains = np.where(supported & (n_saved >= 0), saved - trials.rise, 0)
        if gains.max() > best_gain:
            at, best_gain = gains.argmax(), gains.max()
            kept = ~trials.dropped[at]
            found = np.concatenate([fit.model.found[kept[problem.n_fixed : -1]], relatives[[at]]])
            weights = np.ascontiguousarray(trials.coefficients[:, at, kept].T)
            best = Exchange(Model(problem.family, found, weights), float(saved[at]))
    return best


def _are_detours(found: np.ndarray) -> np.ndarray:
    """Lone cuts or levels on every column of a joint rule may only say that rule the long way."""
    columns, is_sloping, is_joint = found[:, 0, COLUMN], are_graded(found), sizes_of(found) > 1
    is_lone = ~is_joint & ~is_sloping
    stepped = set(columns[is_lone].tolist()) - set(columns[is_sloping].tolist())
    whole = [own for rule in found[is_joint] if stepped >= set(own := columns_of(rule[None]))]
    return is_lone & np.isin(columns, list(chain(*whole)))


def _list_relatives(found: np.ndarray, problem: SearchProblem) -> np.ndarray:
    rules = [terms_of(rule) for rule in found]
    relatives = chain(_vary_terms(rules, problem.layout.codebooks), _join_ramps(rules))
    candidates = (make_candidate(terms, problem.max_length) for terms in relatives)
    distinct = {candidate.tobytes(): candidate for candidate in candidates}
    for rule in found:
        distinct.pop(rule.tobytes(), None)
    listed = np.array(list(distinct.values()), TERM).reshape(-1, problem.max_length, 4)
    return listed[problem.allows(listed)]


def _vary_terms(rules: list[Terms], books: Sequence[Codebook]) -> Iterator[Terms]:
    """Each long rule with a term left out, turned into its opposite, or moved to a cut in use."""
    bounds = [term for terms in rules for term in terms if is_bound(term, books[term[COLUMN]])]
    for terms in rules:
        for at, term in enumerate(terms if len(terms) > 1 else ()):
            yield (rest := terms[:at] + terms[at + 1 :])
            if all(other[COLUMN] != term[COLUMN] for other in rest):
                yield [*rest, opposite(term, books[term[COLUMN]])]
                alike = [b for b in bounds if b[COLUMN] == term[COLUMN] and term in bounds]
                yield from ([*rest, with_cut(term, last_code_below(bound))] for bound in alike)


def _join_ramps(rules: list[Terms]) -> Iterator[Terms]:
    """For two ramps on a column, the ramp that spans both, in the first one's direction."""
    ramps = [terms[0] for terms in rules if terms[0][HOLE] == GRADED]
    for one, other in combinations(ramps, 2):
        if one[COLUMN] == other[COLUMN]:
            ends = sorted([one[LOW], one[HIGH], other[LOW], other[HIGH]])
            start, end = (ends[-1], ends[0]) if one[LOW] > one[HIGH] else (ends[0], ends[-1])
            yield [[one[COLUMN], start, end, GRADED]]


class _Trials:
    """For each candidate, the model with it added last and some rules dropped, to second order.

    Arrays have shape (scores, candidates, rules + 1). `rise` is twice the rise in the objective.
    """

    def __init__(
        self, fit: Fit, sums: CandidateSums, penalties: np.ndarray, own_penalties: np.ndarray
    ) -> None:
        inverses = _newton.factorize(fit.curvature, penalties)
        covariance = np.einsum("kia,kib->kab", inverses, inverses)
        gradient = _newton.penalised_gradient(fit, penalties)
        products = sums.products / CURVATURE_UNIT
        stand_ins = np.einsum("kca,kab->kcb", products, covariance)
        spanned = np.einsum("kca,kca->kc", products, stand_ins)
        left = sums.moments[:, 2::2].T / CURVATURE_UNIT - spanned
        precision = (np.maximum(left, 0) + own_penalties)[:, :, None]
        taken_over = np.einsum("kca,ak->kc", stand_ins, gradient)
        gradients = (sums.moments[:, 1::2].T / GRADIENT_UNIT - taken_over)[:, :, None]
        direction = np.concatenate([-stand_ins, np.ones_like(precision)], axis=2)
        start = np.pad(fit.model.coefficients.T, [(0, 0), (0, 1)])[:, None]
        self.coefficients = start + direction * gradients / precision
        self.rise = -(gradients**2 / precision).sum(axis=(0, 2))
        self.dropped = np.zeros(self.coefficients.shape[1:], bool)
        self._covariance = np.pad(covariance, [(0, 0), (0, 1), (0, 1)])
        self._updates = [(direction, 1 / precision)]  # each adds `scale v v'` to the covariance

    def drop_cheapest(self, rewards: np.ndarray) -> np.ndarray:
        """Drop from each trial the rule whose reward most exceeds its cost. Returns which."""
        added = sum(s * v**2 for v, s in self._updates)
        variances = np.einsum("kaa->ka", self._covariance)[:, None] + added
        costs = (self.coefficients**2 / np.maximum(variances, 1e-12)).sum(axis=0)
        chosen = np.where(self.dropped[:, :-1], -np.inf, rewards - costs[:, :-1]).argmax(axis=1)
        each = np.arange(len(chosen)), chosen
        added = sum(s * v * v[:, *each, None] for v, s in self._updates)
        column = self._covariance[:, chosen] + added
        scale = -1 / column[:, *each, None]
        self.coefficients = self.coefficients + scale * column * self.coefficients[:, *each, None]
        self._updates.append((column, scale))
        self.rise = self.rise + costs[each]
        self.dropped[each] = True
        return chosen
