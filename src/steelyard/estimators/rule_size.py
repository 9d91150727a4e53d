"""Growing a base to the size that the data can carry, within the user's ceilings."""

import time
from functools import partial

import numpy as np

from steelyard import progress
from steelyard.errors import notify
from steelyard.estimators.rule_settings import PAGE, Ceilings
from steelyard.estimators.size_curve import SizeCurve
from steelyard.induction.additive.path import Path
from steelyard.induction.additive.problem import Problem
from steelyard.induction.additive.signal import chance_of_no_signal
from steelyard.induction.additive.sums import Base
from steelyard.induction.blocks import Fold
from steelyard.induction.rows import Rows
from steelyard.threads import map_threads

_PATIENCE, _PATIENCE_PER_CONDITION = 10, 0.3
# Noise should pass about one time in forty, whether by the folds alone or by either of two ways.
_GAIN_ALONE, _GAIN_BESIDE_A_TEST = 4.0, 5.5
_LEVEL_FOR_ANY_RULES = 0.01
# The search's ridge spreads weight over many rules. Once they are chosen, a lighter one is better.
_RELAXATIONS = (0.2, 0.6, 0.06)


class _OutOfTime(Exception):
    pass


class _TestedPath:
    """A fold's path, with the held-out loss at each size that it has passed."""

    def __init__(self, path: Path) -> None:
        self.path, self.held_out = path, path.test_weight
        self.losses = {0: path.test_loss(path.last)}

    def record(self) -> None:
        """A base replaces those before it that are no smaller."""
        stage = self.path.last
        smaller = {size: loss for size, loss in self.losses.items() if size < stage.size}
        self.losses = smaller | {stage.size: self.path.test_loss(stage)}


class SizeSearch:
    """With folds, chooses the size and keeps the `curve`; without, fills the ceilings."""

    def __init__(
        self,
        coded: Rows,
        problem: Problem,
        class_totals: np.ndarray,
        ceilings: Ceilings,
        n_jobs: int | None,
    ) -> None:
        self._start = partial(Path, coded, problem, class_totals=class_totals)
        self._problem, self._total_weight = problem, float(class_totals.sum())
        self._ceilings, self._n_jobs = ceilings, n_jobs
        # Folds look past a low ceiling, to tell a curve that is flat there from one that rises.
        self._furthest = max(ceilings.conditions, min(2 * ceilings.conditions + _PATIENCE, PAGE))
        self._folds: list[_TestedPath] = []
        self._size, self._relaxation = 0, _RELAXATIONS[0]
        self.curve: SizeCurve | None = None
        self.interrupted = False

    def run(self, folds: tuple[Fold, ...], search_again: bool) -> tuple[Base, float]:
        """The base and its ridge. Unless `search_again`, the first fold's rules serve."""
        whole = self._start(None) if search_again or not folds else None
        self._size = 0 if folds else self._ceilings.conditions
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
            notify(f"The search {cause}. These are the best rules so far.")
            path = whole if whole and not self._folds else self._folds[0].path
        stage = path.stage_within(self._size)
        return stage.fit.base, stage.ridge * self._relaxation

    def _step(self, path: Path, most_conditions: int) -> bool:
        if time.monotonic() > self._ceilings.deadline:
            raise _OutOfTime
        return path.step(most_conditions, self._ceilings.rules)

    def _finish(self, path: Path, grow: bool) -> None:
        if grow and self._size:
            self._fill(path)
            self._step(path, self._size + self._problem.max_length)  # may replace a detour
        # Only under the user's ceiling is the room that simplifying makes worth filling.
        if path.simplify(self._size, self._relaxation) and self._size == self._ceilings.conditions:
            self._fill(path)

    def _fill(self, path: Path) -> None:
        while self._step(path, self._size):
            progress.advance("Finding rules", len(path.last.fit.base.found))

    def _cross_validate(self, folds: tuple[Fold, ...], whole: Path | None) -> None:
        self._folds = map_threads(lambda fold: _TestedPath(self._start(fold)), folds, self._n_jobs)
        reached, wanted = 0, _PATIENCE
        try:
            while reached < wanted:
                reached = min(wanted, reached + _PATIENCE)
                map_threads(partial(self._grow, size=reached), self._folds, self._n_jobs)
                best = self._draw_curve().best_size
                wanted = min(int(best * (1 + _PATIENCE_PER_CONDITION)) + _PATIENCE, self._furthest)
                progress.advance("Choosing the number of conditions", reached, wanted)
        finally:
            self.curve = self._draw_curve()
            if self._has_signal(self.curve, whole if folds[0].is_dealt else None):
                self._size = min(self.curve.choose_size(), self._ceilings.conditions)
        losses = np.sum(map_threads(self._try_relaxations, self._folds, self._n_jobs), axis=0)
        self._relaxation = _RELAXATIONS[int(losses.argmin())]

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
            return curve.gain > _GAIN_ALONE
        return (
            curve.gain > _GAIN_BESIDE_A_TEST
            or chance_of_no_signal(whole.pair_counts) < _LEVEL_FOR_ANY_RULES
        )

    def _try_relaxations(self, fold: _TestedPath) -> list[float]:
        stage = fold.path.stage_within(self._size)
        return [fold.path.test_loss(stage, stage.ridge * share) for share in _RELAXATIONS]
