"""Each column, each change of direction, and each bend or joint rule must earn its place."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from steelyard.engine.rows import Rows
from steelyard.rules import _newton, _tuning
from steelyard.rules._basis import single_terms
from steelyard.rules._newton import Fit
from steelyard.rules._problem import SearchProblem
from steelyard.rules._score_tests import (
    ScoreTests,
    count_unrelated,
    find_dispersion,
    find_p_values_alone,
    views_of,
)
from steelyard.rules._simplifying import Prices, simplify
from steelyard.rules._sums import Model, measure_candidates
from steelyard.rules._terms import (
    COLUMN,
    FULL_DEGREE,
    HIGH,
    LOW,
    NO_HOLE,
    TERM,
    TOP,
    are_graded,
    columns_of,
    make_candidate,
    required_signs,
    sizes_of,
    terms_of,
)

_TOLERANCE, _ROUNDING = 0.1, 1e-3
_FEWEST_TEETH = 2
_PLAINLY_JOINT = 100.0


class EvidenceTests:
    """Tests on the observed outcomes. `problem` gains the limits that they call for."""

    def __init__(self, rows: Rows, problem: SearchProblem, ridge: float) -> None:
        self._rows, self.problem, self._ridge = rows, problem, ridge
        self._n_terms = np.diff(problem.layout.cells.first_term) / 2  # a term or its opposite

    def fit(self, model: Model, problem: SearchProblem | None = None) -> Fit:
        penalty = (problem or self.problem).penalty(model.found, self._ridge)
        return _newton.fit_from(self._rows, model, penalty, _TOLERANCE)

    def objective(self, fit: Fit) -> float:
        """On the scale of a chi-square."""
        return 2 * _newton.penalise(fit, self._penalties(fit))

    def keep_columns(self, fit: Fit, empty: Fit, false_discovery_rate: float) -> Fit:
        """Drop the weakest column until Benjamini and Hochberg's rule accepts them all."""
        alone = find_p_values_alone(self._rows, self.problem, empty)
        step = false_discovery_rate / count_unrelated(alone)
        alone = np.fmin(alone * _tuning.CHARGE_FOR_TESTING_ALONE, math.inf)
        p_values = {
            column: min(p, alone[column]) for column, p in self._rough_p_values(fit).items()
        }
        fresh, level = set[int](), 0.0
        while p_values:
            weakest = max(p_values, key=p_values.__getitem__)
            level = min(step * len(p_values), _tuning.LARGEST_P_VALUE)
            if p_values[weakest] <= level:
                break
            if weakest in fresh:
                fit = self.fit(_without_terms(fit.model, fit.model.found[..., COLUMN] == weakest))
                del p_values[weakest]
                fresh.clear()
            else:
                p_values[weakest] = min(self._test_column(fit, weakest), alone[weakest])
                fresh.add(weakest)
        # A second search may also use columns that the first passed over, on a stricter test.
        accepted = alone * _tuning.CHARGE_FOR_TESTING_ALONE <= level
        accepted[list(p_values)] = True
        self.problem = replace(self.problem, favour=self.problem.favour * accepted)
        return fit

    def _rough_p_values(self, fit: Fit) -> dict[int, float]:
        """A rule that is plainly needed spares its column the test."""
        p_values = dict.fromkeys(columns_of(fit.model.found), math.inf)
        family, found = self.problem.family, fit.model.found
        own = chdtrc(family.n_scores * family.free_share, self._walds(fit) * family.free_share)
        for column, size, p in zip(found[:, 0, COLUMN].tolist(), sizes_of(found), own, strict=True):
            if size == 1 and (p := p * self._n_terms[column]) < _tuning.PLAINLY_NEEDED:
                p_values[column] = p
        return p_values

    def _test_column(self, fit: Fit, column: int) -> float:
        """By the best of its fixed views and its rules, allowing for how many were tried."""
        model, basis = fit.model, self.problem.basis(column)
        uses = (model.found[..., COLUMN] == column).any(axis=1)
        without = self.fit(model.with_rules(model.found[~uses], model.weights[~uses]))
        own = model.found[uses]
        rests = [[term for term in terms_of(rule) if term[COLUMN] != column] for rule in own]
        others = [make_candidate(rest, self.problem.max_length) for rest in rests]
        candidates = np.concatenate([basis.candidates, own, np.array(others, TERM)])
        tests = ScoreTests(self._rows, without, self._penalties(without), candidates)
        views = views_of(basis, len(candidates))
        p_values = [len(views) * tests.p_value(view) for view in views]
        each = np.eye(len(candidates))[len(basis.candidates) :]
        of_pairs, of_column = float(self._n_terms.sum()) ** 2 / 2, 2 * float(self._n_terms[column])
        n_tried = [of_pairs if rest else of_column for rest in rests]
        for at, count in enumerate(n_tried):
            p_values.append(count * tests.p_value(each[[len(own) + at, at]], n_given=1))
        if len(own) > 1 and any(rests):  # rules that are weak apart may be strong together
            shorter = self.fit(_without_terms(model, model.found[..., COLUMN] == column))
            rise = max(self.objective(shorter) - self.objective(fit), 0.0)
            degrees = len(own) * model.family.n_scores * model.family.free_share
            p_values.append(chdtrc(degrees, rise) * min(math.prod(n_tried), 1e200))
        return min(p_values)

    def keep_directions(self, fit: Fit) -> Fit:
        """Hold each ordered column to one direction, unless the data insist on a turn."""
        for column in columns_of(fit.model.found) if self.problem.n_scores == 1 else ():
            book = self.problem.layout.codebooks[column]
            if len(book.cuts) < 2 or self.problem.directions[column]:
                continue
            pushes = self._pushes(fit, column)
            trials = [
                (self._held_to(column, sign), pushes * sign < 0)
                for sign in (1, -1)
                if (pushes * sign > 0).any()
            ]
            if len(trials) == 1:
                self.problem = trials[0][0]
            elif trials:
                fit = self._straighten(fit, trials, column)
        return fit

    def _held_to(self, column: int, sign: int) -> SearchProblem:
        directions = self.problem.directions.copy()
        directions[column] = sign
        return replace(self.problem, directions=directions)

    def _straighten(
        self, fit: Fit, trials: list[tuple[SearchProblem, np.ndarray]], column: int
    ) -> Fit:
        fits = [self.fit(_without_terms(fit.model, against), own) for own, against in trials]
        rises = [self.objective(trial) - self.objective(fit) for trial in fits]
        if min(rises) >= self._evidence_for_a_turn(fit, column):
            return fit
        self.problem = trials[best := int(np.argmin(rises))][0]
        return fits[best]

    def _evidence_for_a_turn(self, fit: Fit, column: int) -> float:
        for_luck = _tuning.TURN_PER_LOG_CUT * math.log(self._n_terms[column])
        return _tuning.TURN_EVIDENCE + for_luck + _tuning.TURN_PER_ROOT_LOSS * math.sqrt(fit.loss)

    def without_teeth(self, fit: Fit) -> Fit:
        """Slopes with jumps against them make a saw. Steps alone may say as much, and plainly."""
        sloping = columns_of(fit.model.found[are_graded(fit.model.found)])
        for column in sloping if self.problem.n_scores == 1 else ():
            if self.problem.directions[column]:
                continue
            found, pushes = fit.model.found, self._pushes(fit, column).sum(axis=1)
            ramps = are_graded(found) & (found[:, 0, COLUMN] == column)
            jumps = pushes[~ramps & (sizes_of(found) == 1)]
            if np.count_nonzero(np.outer(pushes[ramps], jumps) < 0) < _FEWEST_TEETH:
                continue
            layout, terms = self.problem.layout, found[ramps, 0]
            starts = layout.knots[column, np.minimum(terms[:, LOW], terms[:, HIGH])]
            codes = layout.codebooks[column].values.searchsorted(starts, "right").clip(1) + 1
            bounds = [(code, TOP, NO_HOLE) for code in sorted(set(codes))]
            steps = single_terms(column, bounds, found.shape[1])
            kept = fit.model.weights[~ramps] * (pushes[~ramps, None] == 0)
            weights = np.pad(kept, [(0, len(steps)), (0, 0)])
            trial = self.fit(fit.model.with_rules(np.concatenate([found[~ramps], steps]), weights))
            allowed = self._evidence_for_a_turn(fit, column) * np.count_nonzero(jumps)
            fit = trial if self.objective(trial) - self.objective(fit) < allowed else fit
        return fit

    def _pushes(self, fit: Fit, column: int) -> np.ndarray:
        """For each term of each rule, the way in which it moves the score as the column rises."""
        alone = np.eye(1, len(self._n_terms), column, np.int64)[0]
        return required_signs(fit.model.found, alone) * fit.model.weights

    def with_joint_rules(self, fit: Fit, draft: Model, room: int) -> Fit:
        """A smooth reference blurs a sharp interaction, so the draft's strong ones are put back."""
        for rule, size in zip(draft.found, sizes_of(draft.found), strict=True):
            if not 1 < size <= room or (fit.model.found == rule).all(axis=(1, 2)).any():
                continue
            trial = self.fit(_with_rule(fit.model, rule))
            needed = _tuning.EVIDENCE_TO_PUT_BACK * (size - 1) * self.dispersion(fit)
            if self.objective(fit) - self.objective(trial) > needed:
                fit, room = trial, room - size
        return fit

    def keep_joint_rules(self, fit: Fit, prices: Prices, most_rules: float) -> Fit:
        """Each further term must add its price, and a rule must beat its own parts by as much."""
        if sizes_of(fit.model.found).max(initial=0) < 2:
            return fit
        prices = Prices(*np.multiply(prices, self.dispersion(fit)))
        fit = simplify(self._rows, self.problem, fit, self._ridge, prices)
        for rule in fit.model.found[self._walds(fit) < _PLAINLY_JOINT]:
            columns = columns_of(rule[None])
            for column in columns[: len(columns) - (len(columns) < 3)]:
                if len(fit.model.found) >= most_rules:
                    return fit
                trial = self.fit(_parted(fit.model, rule, column))
                if self.objective(trial) - self.objective(fit) < prices.further:
                    fit = trial
                    break
        return fit

    def keep_rules(self, fit: Fit, for_bend: float, for_term: float) -> Fit:
        """Drop those that add too little. A bend, or a further term, must add more."""
        while len(found := fit.model.found):
            columns, sizes = found[..., COLUMN], sizes_of(found)
            is_further = (columns[:, :1, None] == columns).sum(axis=(1, 2)) > 1
            needed = np.where(is_further, for_bend, _tuning.RULE_EVIDENCE) + for_term * (sizes - 1)
            shortfalls = (needed - self._walds(fit)) / sizes
            if shortfalls.max() <= 0:
                break
            kept = np.arange(len(found)) != (weakest := shortfalls.argmax())
            smaller = self.fit(fit.model.with_rules(found[kept], fit.model.weights[kept]))
            # Wald's statistic is too low for a rule that nearly separates the classes.
            if self.objective(smaller) - self.objective(fit) > 2 * needed[weakest]:
                break
            fit = smaller
        return fit

    def keep_supported(self, model: Model) -> Model:
        """A rule that has lost a term may leave too few rows uncovered."""
        everyone = make_candidate([], self.problem.max_length)
        sums = self._rows.sum(measure_candidates, model, np.array([everyone, *model.found]), False)
        total, covered = np.split(sums.moments[:, 0] / FULL_DEGREE, [1])
        kept = np.minimum(covered, total - covered) >= self.problem.min_support * (1 - _ROUNDING)
        if kept.all():
            return model
        return self.fit(model.with_rules(model.found[kept], model.weights[kept])).model

    def _walds(self, fit: Fit) -> np.ndarray:
        """Of the found rules."""
        variances = _newton.find_variances(fit, self._penalties(fit))[self.problem.n_fixed :]
        walds = np.add.reduce(np.square(fit.model.weights) / variances, axis=1)
        return walds / self.dispersion(fit)

    def dispersion(self, fit: Fit) -> float:
        return find_dispersion(self._rows, fit.model)

    def _penalties(self, fit: Fit) -> np.ndarray:
        return self.problem.penalty(fit.model.found, self._ridge).penalties


def _without_terms(model: Model, unwanted: np.ndarray) -> Model:
    """A joint rule keeps its other terms, and starts again from no weight."""
    kept: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}
    for rule, weights, out in zip(model.found, model.weights, unwanted, strict=True):
        if not out.any():
            kept[rule.tobytes()] = rule, weights
        elif terms := terms_of(rule[~out]):
            shorter = make_candidate(terms, len(rule))
            kept.setdefault(shorter.tobytes(), (shorter, 0 * weights))
    found = np.array([rule for rule, _ in kept.values()], TERM).reshape(-1, *model.found.shape[1:])
    weights = np.array([own for _, own in kept.values()]).reshape(-1, model.family.n_scores)
    return model.with_rules(found, weights)


def _with_rule(model: Model, rule: np.ndarray) -> Model:
    found = np.concatenate([model.found, [rule]])
    return model.with_rules(found, np.pad(model.weights, [(0, 1), (0, 0)]))


def _parted(model: Model, rule: np.ndarray, column: int) -> Model:
    """The terms of `rule` on one column become a rule of their own."""
    twice = _with_rule(model, rule)
    is_rule, is_column = (twice.found == rule).all(axis=(1, 2)), twice.found[..., COLUMN] == column
    unwanted = is_rule[:, None] & is_column
    unwanted[-1] = ~unwanted[-1]
    return _without_terms(twice, unwanted)
