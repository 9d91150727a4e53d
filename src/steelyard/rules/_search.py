"""The whole search: a size by folds, a draft, the evidence for it, and a search on a reference."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from steelyard.engine.rows import Rows
from steelyard.engine.splitter import Fold
from steelyard.engine.training import TrainingRows
from steelyard.errors import notify
from steelyard.rules import _tuning
from steelyard.rules._evidence import EvidenceTests
from steelyard.rules._newton import Fit
from steelyard.rules._path import Path
from steelyard.rules._problem import SearchProblem
from steelyard.rules._reference import make_reference
from steelyard.rules._simplifying import Prices
from steelyard.rules._size import PAGE, DeadlinePassed, SizeLimits, SizeSearch, grow_to
from steelyard.rules._sums import Model
from steelyard.rules._terms import count_conditions


class Found(NamedTuple):
    model: Model
    ridge: float
    problem: SearchProblem  # with the directions to which its columns are held


class RuleSearch:
    def __init__(
        self,
        sample: TrainingRows,
        coded: Rows,
        problem: SearchProblem,
        limits: SizeLimits,
        false_discovery_rate: float,
        n_jobs: int | None,
    ) -> None:
        self._start = partial(Path, coded, class_totals=sample.class_totals)
        self._sample, self._problem, self._limits = sample, problem, limits
        self._false_discovery_rate, self._n_jobs = false_discovery_rate, n_jobs
        self.interrupted = False

    def run(self, folds: tuple[Fold, ...], search_again: bool) -> Found:
        """With no folds, fill the limits. Unless `search_again`, the first fold's rules serve."""
        limits, has_reference = self._limits, search_again and len(folds) > 1
        if has_reference:  # which a low ceiling would only make worse
            limits = limits._replace(conditions=max(limits.conditions, PAGE))
        self.sizing = sizing = SizeSearch(limits, self._sample.class_totals.sum(), self._n_jobs)
        whole = self._start(self._problem, None) if search_again or not folds else None
        try:
            if folds:
                sizing.run(partial(self._start, self._problem), folds, whole)
            else:
                sizing.size = limits.conditions
            grow_to(path := whole or sizing.paths[0], sizing.size, sizing.relaxation, limits)
            return self._revise(path, sizing.size, has_reference)
        except (DeadlinePassed, KeyboardInterrupt) as stop:
            if not (paths := sizing.paths or ([whole] if whole else [])):
                raise
            self.interrupted = isinstance(stop, KeyboardInterrupt)
            cause = "was interrupted" if self.interrupted else "reached its time limit"
            notify("search_stopped", cause=cause)
            return self._revise(paths[0], min(sizing.size, self._limits.conditions), False)

    def _revise(self, path: Path, size: int, has_reference: bool) -> Found:
        stage, is_strict = path.stage_within(size), self._false_discovery_rate < 1
        ridge, fit = stage.ridge * self.sizing.relaxation, stage.fit
        evidence = EvidenceTests(path.rows, self._problem, ridge)
        if is_strict and len(fit.model.found):
            fit = evidence.keep_columns(fit, path.stages[0].fit, self._false_discovery_rate)
            fit = evidence.keep_directions(fit)
        if has_reference and len(fit.model.found):
            fit = self._imitate(path, stage.fit.model, fit, evidence)
        if is_strict:
            needed = _tuning.EVIDENCE_IF_FILTERED if has_reference else _tuning.EVIDENCE_IF_PICKED
            fit = evidence.without_teeth(fit)
            fit = evidence.keep_joint_rules(fit, Prices(*needed), self._limits.rules)
            fit = evidence.keep_rules(fit, *needed)
        return Found(evidence.keep_supported(fit.model), ridge, evidence.problem)

    def _imitate(self, whole: Path, draft: Model, tested: Fit, evidence: EvidenceTests) -> Fit:
        """Search again, for what the reference expects, within the limits that the evidence set."""
        sizing, problem = self.sizing, evidence.problem
        reference = make_reference(whole, draft, sizing.paths, sizing.models, self._sample.n_rows)
        problem = replace(problem, min_support=problem.min_support * _tuning.REFERENCE_WEIGHT)
        tested_size = count_conditions(tested.model.found)
        if (size := min(tested_size, self._limits.conditions)) < tested_size:
            problem = replace(problem, length_charge=_tuning.LENGTH_CHARGE_UNDER_A_CEILING)
        path = self._start(problem, None, reference=reference, pair_counts=whole.pair_counts)
        grow_to(path, size, sizing.relaxation, self._limits._replace(conditions=size))
        imitation = evidence.fit(path.stage_within(size).fit.model)
        if size < tested_size:
            return imitation
        tested = evidence.fit(tested.model)
        margin = evidence.objective(imitation) - evidence.objective(tested)
        allowed = _tuning.MARGIN_FOR_THE_DRAFT * size * evidence.dispersion(tested)
        if margin > allowed:
            return tested
        return evidence.with_joint_rules(imitation, tested.model, self._limits.conditions - size)
