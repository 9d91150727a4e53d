"""A shortlist of candidates, from a beam search over histograms."""

import numpy as np

from steelyard.engine.coding import MISSING_CODE
from steelyard.engine.rows import Rows
from steelyard.rules import _scan, _tuning
from steelyard.rules._problem import SearchProblem
from steelyard.rules._ramps import scan_ramps
from steelyard.rules._sums import Model, sum_by_cell
from steelyard.rules._terms import HIGH, make_candidate, sizes_of


class Beam:
    """One search around `model`. `totals` holds the statistics summed over all rows."""

    def __init__(self, rows: Rows, problem: SearchProblem, model: Model, ridge: float) -> None:
        self._rows, self._problem, self._model = rows, problem, model
        self._cells, self._favour = problem.layout.cells, problem.favour[:, None]
        self._joinable = problem.joinable[:, None]
        self._limits = _scan.ScanSettings(
            ridge, problem.min_support, problem.n_scores, problem.directions
        )
        self._root = make_candidate([], problem.max_length)[None]
        self._histograms = rows.sum(sum_by_cell, model, self._root)
        self.totals = self._histograms[0, -1]

    def search(self, longest: int, growing: np.ndarray) -> list[np.ndarray]:
        """Candidates of up to `longest` terms. The rules in `growing` are tried with one more."""
        singles, parents = self._best_singles()
        shortlist = [singles, self._best_ramps()]
        for _ in range(1, longest):
            shortlist.append(self._extend(parents, growing, longest))
            parents, growing = shortlist[-1][: _tuning.BEAM_WIDTH], growing[:0]
        return shortlist

    def _best_singles(self) -> tuple[np.ndarray, np.ndarray]:
        """Single terms for the shortlist, and for the beam."""
        cells, root, histograms = self._cells, self._root, self._histograms
        scores, best = _scan.scan_terms(histograms, root, self.totals[None], cells, self._limits)
        scores *= self._favour
        parents = _scan.pick_best(
            scores * self._joinable, best, root, cells.terms, _tuning.BEAM_WIDTH
        )
        # A term and its opposite are one rule, so the smaller stands for both.
        if len(cells.terms):
            scores[0, :, 1] *= cells.terms[best[0, :, 1], HIGH] == MISSING_CODE
        return _scan.pick_best(scores, best, root, cells.terms, _tuning.SINGLES_LISTED), parents

    def _best_ramps(self) -> np.ndarray:
        scores, ramps = scan_ramps(self._histograms[0], self._cells, self._limits)
        scores, rows = scores[None, :, None] * self._favour, np.arange(len(ramps)).reshape(1, -1, 1)
        return _scan.pick_best(scores, rows, self._root, ramps, _tuning.OTHERS_LISTED)

    def _extend(self, fresh: np.ndarray, growing: np.ndarray, longest: int) -> np.ndarray:
        parents = np.concatenate([fresh, growing])
        sizes = sizes_of(parents)
        (short,) = (sizes < longest).nonzero()
        parents = parents[short]
        if not len(parents):
            return parents
        histograms = self._rows.sum(sum_by_cell, self._model, parents)
        references = histograms[:, -1].copy()
        references[short < len(fresh)] = self.totals
        scores, best = _scan.scan_terms(histograms, parents, references, self._cells, self._limits)
        charges = 1 + self._problem.length_charge * sizes[short, None, None]
        scores *= self._favour * self._joinable / charges
        return _scan.pick_best(scores, best, parents, self._cells.terms, _tuning.OTHERS_LISTED)
