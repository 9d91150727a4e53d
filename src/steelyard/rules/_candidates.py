"""The next rules: the best of a shortlist, or variants of them that do better."""

from typing import NamedTuple

import numpy as np

from steelyard.engine.rows import Rows
from steelyard.rules import _selection, _tuning
from steelyard.rules._beam import Beam
from steelyard.rules._newton import CURVATURE_UNIT, GRADIENT_UNIT, Fit
from steelyard.rules._problem import SearchProblem
from steelyard.rules._refine_cuts import find_variants, noise_of_cuts
from steelyard.rules._score_tests import residual_ratio
from steelyard.rules._sums import CandidateSums, Model, measure_candidates


class Extension(NamedTuple):
    """`fit` is the model with the new rules last, at weight 0."""

    fit: Fit
    statistics: np.ndarray


class CandidateSearch:
    def __init__(
        self, rows: Rows, problem: SearchProblem, fit: Fit, ridge: float, room: int
    ) -> None:
        self._rows, self._problem, self._fit, self._room = rows, problem, fit, room
        self._penalties = problem.penalty(fit.model.found, ridge).penalties
        ridge = max(_tuning.LEAST_SCAN_RIDGE, _tuning.SCAN_RIDGE_FACTOR * ridge)
        self._beam = Beam(rows, problem, fit.model, ridge)
        self._settings = _selection.SelectionSettings(
            ridge=ridge,
            dispersion=min(residual_ratio(self._beam.totals, problem.n_scores), 1.0),
            min_support=problem.min_support,
            total_weight=float(self._beam.totals[0]),
            length_charge=problem.length_charge,
            favour=problem.favour,
            curvatures=fit.curvature[:, 0, 0] + 1e-9,
        )

    def propose(self, count: int, growing: np.ndarray, seeds: np.ndarray) -> Extension | None:
        """Up to `count` rules. `seeds` join the shortlist; see `Beam.search` for `growing`."""
        longest = min(self._room, self._problem.max_length)
        candidates = np.concatenate([*self._beam.search(longest, growing), seeds])
        sums, taken, statistics = self._select(candidates, np.zeros(len(candidates)), count)
        if not len(taken):
            return None
        settings, model, totals = self._settings, self._fit.model, self._beam.totals
        if variants := find_variants(
            self._rows, self._problem, model, candidates[taken], totals, settings.ridge
        ):
            candidates = np.concatenate([candidates[taken], variants])
            bonuses = np.zeros(len(candidates))
            bonuses[len(taken) :] = noise_of_cuts(
                statistics[0] / settings.dispersion, settings.total_weight
            )
            sums, taken, statistics = self._select(candidates, bonuses, len(taken))
        if not len(taken):
            return None
        return Extension(_extend(self._fit, candidates, sums, taken), statistics)

    def _select(
        self, candidates: np.ndarray, bonuses: np.ndarray, count: int
    ) -> tuple[CandidateSums, np.ndarray, np.ndarray]:
        sums = self._rows.sum(measure_candidates, self._fit.model, candidates, count > 1)
        entries = _selection.make_entries(candidates, self._fit.model.found, self._problem, bonuses)
        return sums, *_selection.select(
            self._fit, self._penalties, entries, sums, self._settings, count, self._room
        )


def _extend(fit: Fit, candidates: np.ndarray, sums: CandidateSums, taken: np.ndarray) -> Fit:
    """The candidates' sums already hold all that a Newton step needs."""
    n_old, n_scores = fit.gradients.shape
    curvature = np.zeros((n_scores, n_old + len(taken), n_old + len(taken)))
    curvature[:, n_old:, :n_old] = sums.products[:, taken]
    if len(taken) > 1:
        lower = np.maximum.outer(taken, taken), np.minimum.outer(taken, taken)
        curvature[:, n_old:, n_old:] = sums.mutual[:, *lower]
    else:
        curvature[:, -1, -1] = sums.moments[taken[0], 2::2]
    curvature /= CURVATURE_UNIT
    curvature[:, :n_old, :n_old] = fit.curvature
    gradients = np.concatenate([fit.gradients, sums.moments[taken, 1::2] / GRADIENT_UNIT])
    coefficients = np.concatenate([fit.model.coefficients, np.zeros((len(taken), n_scores))])
    found = np.concatenate([fit.model.found, candidates[taken]])
    return Fit(Model(fit.model.family, found, coefficients), fit.loss, gradients, curvature)
