"""A path of growing models on one set of training rows."""

from typing import NamedTuple

import numpy as np

from steelyard.engine.rows import Rows
from steelyard.engine.splitter import Fold
from steelyard.rules import _newton, _tuning
from steelyard.rules._candidates import CandidateSearch
from steelyard.rules._newton import Fit, Penalties
from steelyard.rules._pairs import PairCounts, count_pairs, find_interactions
from steelyard.rules._problem import SearchProblem
from steelyard.rules._simplifying import Prices, simplify
from steelyard.rules._sums import FoldBlock, Model, measure_test_loss, sum_test_weight
from steelyard.rules._terms import COLUMN, TERM, are_graded, count_conditions, sizes_of


class Stage(NamedTuple):
    fit: Fit
    ridge: float  # for the next step
    size: int = 0  # the conditions in the found rules
    worth: float = 0.0  # the chi-square that the newest conditions each brought


class Path:
    """With a `reference`, the rules are fitted to the outcomes that it expects."""

    def __init__(
        self,
        coded: Rows,
        problem: SearchProblem,
        fold: Fold | None,
        class_totals: np.ndarray,
        reference: Model | None = None,
        pair_counts: PairCounts | None = None,
    ) -> None:
        self.rows, self.problem = coded.map(FoldBlock, fold, reference), problem
        self.pair_counts = pair_counts or self.rows.sum(count_pairs, problem.splits, problem.family)
        usable = problem.joinable & (problem.favour > 0)
        seeds = find_interactions(self.pair_counts, problem.splits, usable, problem.max_length)
        self._seeds = seeds[problem.allows(seeds)]
        given = (np.zeros(problem.n_scores).clip(*rule.limits) for rule in problem.given)
        model = Model(
            problem.family,
            np.empty((0, problem.max_length, 4), TERM),
            np.array([problem.family.null_scores(class_totals), *given]),
        )
        fit, _ = self._refit(_newton.measure(self.rows, model), _tuning.FIRST_RIDGE)
        self.stages = [Stage(fit, _tuning.FIRST_RIDGE)]
        self.finished = False

    @property
    def last(self) -> Stage:
        return self.stages[-1]

    @property
    def test_weight(self) -> float:
        return self.rows.sum(sum_test_weight)

    def stage_within(self, size: int) -> Stage:
        return next(stage for stage in reversed(self.stages) if stage.size <= size)

    def relaxed(self, size: int, relaxation: float) -> Fit:
        """The model of that size, refitted under a share of its ridge."""
        stage = self.stage_within(size)
        return self._refit(stage.fit, stage.ridge * relaxation)[0]

    def test_loss(self, model: Model) -> float:
        return self.rows.sum(measure_test_loss, model)

    def step(self, most_conditions: int, most_rules: float) -> bool:
        """Add rules within these limits, then drop any that they made needless. False if none.

        The first rules are added one at a time. Later ones matter less, and share a search.
        """
        fit, ridge, size, _ = self.last
        n_rules, room = len(fit.model.found), most_conditions - size
        count = int(min(1 + n_rules // 3, _tuning.MOST_RULES_A_STEP, most_rules - n_rules))
        extension = None
        if count > 0 and room > 0 and len(self.stages) < 2 * n_rules + 20:
            search = CandidateSearch(self.rows, self.problem, fit, ridge, room)
            extension = search.propose(count, self._rules_to_grow(), self._seeds)
        self.finished = extension is None
        if extension is None:
            return False
        added = extension.fit.model.found[n_rules:]
        worth = extension.statistics / self.problem.length_charges(added)
        fit, penalty = self._refit(extension.fit, ridge, must_step=True)
        self.stages.append(self._prune(fit, penalty, ridge, len(worth), worth.min()))
        return True

    def simplify(self, size: int, relaxation: float) -> bool:
        """Go back to `size`, then exchange rules for shorter ones. Says whether that made room.

        The ridge is relaxed meanwhile, or it would pay to spread a weight over several rules.
        """
        start = self.stage_within(size)
        price = min(_tuning.SHARE_WORTH_KEEPING * start.worth, _tuning.MOST_PAID_FOR_BREVITY)
        fit = simplify(
            self.rows, self.problem, start.fit, start.ridge * relaxation, Prices(price, price)
        )
        self.stages.append(start._replace(fit=fit, size=count_conditions(fit.model.found)))
        return self.last.size < start.size

    def _refit(self, fit: Fit, ridge: float, must_step: bool = False) -> tuple[Fit, Penalties]:
        penalty = self.problem.penalty(fit.model.found, ridge)
        return _newton.refit(self.rows, fit, penalty, _newton.ROUGHLY, must_step), penalty

    def _rules_to_grow(self) -> np.ndarray:
        """The newest rule that has room for another term, and one of the others in turn."""
        found = self.last.fit.model.found
        has_room = ~are_graded(found) & (sizes_of(found) < self.problem.max_length)
        growable = found[has_room & self.problem.joinable[found[:, 0, COLUMN]]]
        if len(growable) <= 2:
            return growable
        return growable[[-1, len(self.stages) % (len(growable) - 1)]]

    def _prune(self, fit: Fit, penalty: Penalties, ridge: float, n_new: int, worth: float) -> Stage:
        """Drop older rules while that costs much less than the new ones were worth."""
        problem = self.problem
        while True:
            variances = _newton.find_variances(fit, penalty.penalties)
            charges = problem.length_charges(fit.model.found[:-n_new])
            walds = np.add.reduce(np.square(fit.model.coefficients) / variances, axis=1)
            costs = walds[problem.n_fixed : -n_new] / charges
            needed = _tuning.SHARE_WORTH_KEEPING * worth
            if not len(costs) or costs[weakest := int(costs.argmin())] >= needed:
                break
            # Wald's statistic is too low for a rule that nearly separates the classes: measure.
            smaller, fewer = self._refit(self._without(fit, penalty, weakest), ridge)
            before = _newton.penalise(fit, penalty.penalties)
            rise = _newton.penalise(smaller, fewer.penalties) - before
            if (cost := 2 * rise / charges[weakest]) >= needed:
                break
            fit, penalty, worth = smaller, fewer, worth - max(cost, 0)
        ridge = _next_ridge(fit.model, variances, penalty.penalties, ridge)
        return Stage(fit, ridge, count_conditions(fit.model.found), worth)

    def _without(self, fit: Fit, penalty: Penalties, position: int) -> Fit:
        """The model less one found rule, whose weight the others take over as far as they can."""
        coefficients, at = fit.model.coefficients, self.problem.n_fixed + position
        if penalty.limits is None:
            unit = np.zeros_like(coefficients)
            unit[at] = 1
            shift = _newton.solve(_newton.factorize(fit.curvature, penalty.penalties), unit)
            coefficients = coefficients - shift * (coefficients[at] / shift[at])
        found, coefficients = (
            np.delete(fit.model.found, position, 0),
            np.delete(coefficients, at, 0),
        )
        return _newton.measure(self.rows, Model(fit.model.family, found, coefficients))


def _next_ridge(model: Model, variances: np.ndarray, penalties: np.ndarray, ridge: float) -> float:
    """MacKay's update: the number of well-determined weights over their sum of squares.

    It is made more cautious, because rules were picked for having large weights.
    """
    coefficients = model.coefficients
    determined = coefficients[1:].size - np.add.reduce(penalties[1:] @ variances[1:])
    determined *= model.family.free_share
    squares = np.add.reduce(penalties[1:] @ np.square(coefficients[1:])) / ridge
    updated = (determined + 1) / (squares / _tuning.RIDGE_CAUTION + 1 / _tuning.FIRST_RIDGE)
    return float(min(max(updated, _tuning.LEAST_RIDGE), _tuning.MOST_RIDGE))
