"""Growing a model to the size that the data can carry, within the user's limits."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steelyard import progress
from steelyard.checks import check_positive, check_whole
from steelyard.engine.splitter import Fold
from steelyard.errors import InputError
from steelyard.rules import _tuning
from steelyard.rules._null_test import null_p_value
from steelyard.rules._path import Path
from steelyard.rules._problem import GivenRule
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
        raise InputError(
            f"The expert's rules and special codes alone need {name}={used}, but it is {limit}."
        )
    return int(limit) - used


class DeadlinePassed(Exception):
    pass


class _TestedPath:
    """A fold's path, with the held-out loss at each size that it has passed."""

    def __init__(self, path: Path) -> None:
        self.path, self.held_out = path, path.test_weight
        self.losses = {0: path.test_loss(path.last.fit.model)}

    def record(self) -> None:
        """A model replaces those before it that are no smaller."""
        stage = self.path.last
        smaller = {size: loss for size, loss in self.losses.items() if size < stage.size}
        self.losses = smaller | {stage.size: self.path.test_loss(stage.fit.model)}


def grow_one_step(path: Path, most_conditions: int, limits: SizeLimits) -> bool:
    if time.monotonic() > limits.deadline:
        raise DeadlinePassed
    return path.step(most_conditions, limits.rules)


def grow_to(path: Path, size: int, relaxation: float, limits: SizeLimits) -> None:
    """Grow a path as far as it still needs to, and simplify its model of that size."""

    def fill() -> None:
        while grow_one_step(path, size, limits):
            progress.advance("Finding rules", len(path.last.fit.model.found))

    if size and len(path.stages) == 1:
        fill()
        grow_one_step(path, size + path.problem.max_length, limits)  # may replace a detour
    # Only under the user's ceiling is the room that simplifying makes worth filling.
    if path.simplify(size, relaxation) and size == limits.conditions:
        fill()


class SizeSearch:
    """Chooses `size` and `relaxation` by folds. If it is cut short, they are the best so far."""

    def __init__(self, limits: SizeLimits, total_weight: float, n_jobs: int | None) -> None:
        self._limits, self._total_weight, self._n_jobs = limits, total_weight, n_jobs
        # Folds look past a low ceiling, to tell a curve that is flat there from one that rises.
        self._furthest = max(limits.conditions, min(2 * limits.conditions + _tuning.PATIENCE, PAGE))
        self._folds: list[_TestedPath] = []
        self.size, self.relaxation = 0, _tuning.RELAXATIONS[0]
        self.models: list[Model] = []  # each fold's, at that size and relaxation
        self.curve: SizeCurve | None = None

    @property
    def paths(self) -> list[Path]:
        return [fold.path for fold in self._folds]

    def run(
        self, start: Callable[[Fold], Path], folds: tuple[Fold, ...], whole: Path | None
    ) -> None:
        self._folds = map_threads(lambda fold: _TestedPath(start(fold)), folds, self._n_jobs)
        reached, wanted = 0, _tuning.PATIENCE
        try:
            while reached < wanted:
                reached = min(wanted, reached + _tuning.PATIENCE)
                map_threads(partial(self._grow, size=reached), self._folds, self._n_jobs)
                best = self._draw_curve().best_size
                beyond = int(best * (1 + _tuning.PATIENCE_PER_CONDITION)) + _tuning.PATIENCE
                wanted = min(beyond, self._furthest)
                progress.advance("Choosing the number of conditions", reached, wanted)
        finally:
            self.curve = self._draw_curve()
            if self._has_signal(self.curve, whole if folds[0].listed is None else None):
                self.size = min(self.curve.choose_size(), self._limits.conditions)
        tried = map_threads(self._try_relaxations, self._folds, self._n_jobs)
        models, losses = zip(*tried, strict=True)
        best = int(np.sum(losses, axis=0).argmin())
        self.relaxation, self.models = _tuning.RELAXATIONS[best], [own[best] for own in models]

    def _grow(self, fold: _TestedPath, size: int) -> None:
        while not fold.path.finished and fold.path.last.size < size:
            if grow_one_step(fold.path, self._furthest, self._limits):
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
        if whole is None or whole.problem.given:
            return curve.gain > _tuning.GAIN_ALONE
        return (
            curve.gain > _tuning.GAIN_BESIDE_A_TEST
            or null_p_value(whole.pair_counts) < _tuning.LEVEL_FOR_ANY_RULES
        )

    def _try_relaxations(self, fold: _TestedPath) -> tuple[list[Model], list[float]]:
        models = [fold.path.relaxed(self.size, share).model for share in _tuning.RELAXATIONS]
        return models, list(map(fold.path.test_loss, models))
