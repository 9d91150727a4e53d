"""Growing a model to the size that the data can carry, within the user's limits."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steelyard import progress
from steelyard.checks import check_positive, check_whole
from steelyard.engine.rows import Rows
from steelyard.engine.splitter import Fold
from steelyard.errors import InputError, notify
from steelyard.rules import _tuning
from steelyard.rules._null_test import null_p_value
from steelyard.rules._path import Path
from steelyard.rules._problem import GivenRule, SearchProblem
from steelyard.rules._size_curve import SizeCurve
from steelyard.rules._sums import Model
from steelyard.threads import map_threads

PAGE = 70  # conditions: the most that the search adds unless the user allows more
LONGEST_RULE = 8


class SizeLimits(NamedTuple):
    """What the search may add to the expert's rules."""

    conditions: int
    rules: float
    deadline: float  # by `time.monotonic`


def make_size_limits(
    n_rules: Any, max_conditions: Any, max_length: int, time_limit: Any, given: Sequence[GivenRule]
) -> SizeLimits:
    seconds = check_positive(time_limit, "time_limit", also=[None]) or np.inf
    rules, conditions = np.inf, PAGE
    if check_whole(n_rules, "n_rules", 0, also=["auto"]) != "auto":
        rules = _room("n_rules", n_rules, len(given))
        conditions = int(rules) * max_length
    if max_conditions is not None:
        n_given = sum(condition.size for rule in given for condition in rule.conditions)
        conditions = _room("max_conditions", max_conditions, n_given)
    return SizeLimits(conditions, rules, time.monotonic() + seconds)


def _room(name: str, limit: Any, used: int) -> int:
    if check_whole(limit, name, least=0) < used:
        raise InputError(f"The expert's rules alone need {name}={used}, but it is {limit}.")
    return int(limit) - used


class _OutOfTime(Exception):
    pass


class _TestedPath:
    """A fold's path, with the held-out loss at each size that it has passed."""

    def __init__(self, path: Path) -> None:
        self.path, self.held_out = path, path.test_weight
        self.losses = {0: path.test_loss(path.last)}

    def record(self) -> None:
        """A model replaces those before it that are no smaller."""
        stage = self.path.last
        smaller = {size: loss for size, loss in self.losses.items() if size < stage.size}
        self.losses = smaller | {stage.size: self.path.test_loss(stage)}


class SizeSearch:
    """With folds, chooses the size and keeps the `curve`; without, fills the limits."""

    def __init__(
        self,
        coded: Rows,
        problem: SearchProblem,
        class_totals: np.ndarray,
        limits: SizeLimits,
        n_jobs: int | None,
    ) -> None:
        self._start = partial(Path, coded, problem, class_totals=class_totals)
        self._problem, self._total_weight = problem, float(class_totals.sum())
        self._limits, self._n_jobs = limits, n_jobs
        # Folds look past a low ceiling, to tell a curve that is flat there from one that rises.
        self._furthest = max(limits.conditions, min(2 * limits.conditions + _tuning.PATIENCE, PAGE))
        self._folds: list[_TestedPath] = []
        self._size, self._relaxation = 0, _tuning.RELAXATIONS[0]
        self.curve: SizeCurve | None = None
        self.interrupted = False

    def run(self, folds: tuple[Fold, ...], search_again: bool) -> tuple[Model, float]:
        """The model and its ridge. Unless `search_again`, the first fold's rules serve."""
        whole = self._start(None) if search_again or not folds else None
        self._size = 0 if folds else self._limits.conditions
        try:
            if folds:
                self._cross_validate(folds, whole)
            path = whole or self._folds[0].path
            self._finish(path, grow=path is whole)
        except (_OutOfTime, KeyboardInterrupt) as stop:
            if not (whole or self._folds):
                raise
            self.interrupted = isinstance(stop, KeyboardInterrupt)
            cause = "was interrupted" if self.interrupted else "reached its time limit"
            notify("search_stopped", cause=cause)
            path = whole if whole and not self._folds else self._folds[0].path
        stage = path.stage_within(self._size)
        return stage.fit.model, stage.ridge * self._relaxation

    def _step(self, path: Path, most_conditions: int) -> bool:
        if time.monotonic() > self._limits.deadline:
            raise _OutOfTime
        return path.step(most_conditions, self._limits.rules)

    def _finish(self, path: Path, grow: bool) -> None:
        if grow and self._size:
            self._fill(path)
            self._step(path, self._size + self._problem.max_length)  # may replace a detour
        # Only under the user's ceiling is the room that simplifying makes worth filling.
        if path.simplify(self._size, self._relaxation) and self._size == self._limits.conditions:
            self._fill(path)

    def _fill(self, path: Path) -> None:
        while self._step(path, self._size):
            progress.advance("Finding rules", len(path.last.fit.model.found))

    def _cross_validate(self, folds: tuple[Fold, ...], whole: Path | None) -> None:
        self._folds = map_threads(lambda fold: _TestedPath(self._start(fold)), folds, self._n_jobs)
        reached, wanted = 0, _tuning.PATIENCE
        try:
            while reached < wanted:
                reached = min(wanted, reached + _tuning.PATIENCE)
                map_threads(partial(self._grow, size=reached), self._folds, self._n_jobs)
                best = self._draw_curve().best_size
                wanted = min(
                    int(best * (1 + _tuning.PATIENCE_PER_CONDITION)) + _tuning.PATIENCE,
                    self._furthest,
                )
                progress.advance("Choosing the number of conditions", reached, wanted)
        finally:
            self.curve = self._draw_curve()
            if self._has_signal(self.curve, whole if folds[0].listed is None else None):
                self._size = min(self.curve.choose_size(), self._limits.conditions)
        losses = np.sum(map_threads(self._try_relaxations, self._folds, self._n_jobs), axis=0)
        self._relaxation = _tuning.RELAXATIONS[int(losses.argmin())]

    def _grow(self, fold: _TestedPath, size: int) -> None:
        while not fold.path.finished and fold.path.last.size < size:
            if self._step(fold.path, self._furthest):
                fold.record()

    def _draw_curve(self) -> SizeCurve:
        """Up to the size that all folds have reached, or that any has if all are finished."""
        growing = [max(fold.losses) for fold in self._folds if not fold.path.finished]
        sizes = np.arange(min(growing, default=max(max(f.losses) for f in self._folds)) + 1)
        losses = [np.interp(sizes, list(f.losses), list(f.losses.values())) for f in self._folds]
        held_out = np.array([fold.held_out for fold in self._folds])
        return SizeCurve(np.array(losses), held_out, self._total_weight)

    def _has_signal(self, curve: SizeCurve, whole: Path | None) -> bool:
        """On small tables, folds miss weak effects that a test on independent rows can see."""
        if whole is None or self._problem.given:
            return curve.gain > _tuning.GAIN_ALONE
        return (
            curve.gain > _tuning.GAIN_BESIDE_A_TEST
            or null_p_value(whole.pair_counts) < _tuning.LEVEL_FOR_ANY_RULES
        )

    def _try_relaxations(self, fold: _TestedPath) -> list[float]:
        stage = fold.path.stage_within(self._size)
        return [fold.path.test_loss(stage, stage.ridge * share) for share in _tuning.RELAXATIONS]
