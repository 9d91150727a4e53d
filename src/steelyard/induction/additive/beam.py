"""A shortlist of candidates, from a beam search over histograms."""

import numpy as np

from steelyard.induction.additive import scan
from steelyard.induction.additive.problem import LENGTH_CHARGE, Problem
from steelyard.induction.additive.ramps import scan_ramps
from steelyard.induction.additive.sums import Base, sum_by_cell
from steelyard.induction.additive.terms import HIGH, make_candidate, sizes_of
from steelyard.induction.coding import GAP
from steelyard.induction.rows import Rows

_WIDTH = 4
_SINGLES_LISTED = 14
_OTHERS_LISTED = 12


class Beam:
    """One search around `base`. `totals` holds the lanes summed over all rows."""

    def __init__(self, rows: Rows, problem: Problem, base: Base, ridge: float) -> None:
        self._rows, self._problem, self._base = rows, problem, base
        self._cells, self._favour = problem.layout.cells, problem.favour[:, None]
        self._limits = scan.Limits(ridge, problem.min_support, problem.n_logits, problem.directions)
        self._root = make_candidate([], problem.max_length)[None]
        self._histograms = rows.sum(sum_by_cell, base, self._root)
        self.totals = self._histograms[0, -1]

    def search(self, longest: int, growing: np.ndarray) -> list[np.ndarray]:
        """Candidates of up to `longest` terms. The rules in `growing` are tried with one more."""
        singles, parents = self._best_singles()
        shortlist = [singles, self._best_ramps()]
        for _ in range(1, longest):
            shortlist.append(self._extend(parents, growing, longest))
            parents, growing = shortlist[-1][:_WIDTH], growing[:0]
        return shortlist

    def _best_singles(self) -> tuple[np.ndarray, np.ndarray]:
        """Single terms for the shortlist, and for the beam."""
        cells, root, histograms = self._cells, self._root, self._histograms
        scores, best = scan.scan_terms(histograms, root, self.totals[None], cells, self._limits)
        scores *= self._favour
        parents = scan.pick_best(scores.copy(), best, root, cells.terms, _WIDTH)
        # A term and its opposite are one rule, so the smaller stands for both.
        scores[0, :, 1] *= cells.terms[best[0, :, 1], HIGH] == GAP if len(cells.terms) else 0
        return scan.pick_best(scores, best, root, cells.terms, _SINGLES_LISTED), parents

    def _best_ramps(self) -> np.ndarray:
        scores, ramps = scan_ramps(self._histograms[0], self._cells, self._limits)
        scores, rows = scores[None, :, None] * self._favour, np.arange(len(ramps)).reshape(1, -1, 1)
        return scan.pick_best(scores, rows, self._root, ramps, _OTHERS_LISTED)

    def _extend(self, fresh: np.ndarray, growing: np.ndarray, longest: int) -> np.ndarray:
        parents = np.concatenate([fresh, growing])
        sizes = sizes_of(parents)
        (short,) = (sizes < longest).nonzero()
        parents = parents[short]
        if not len(parents):
            return parents
        histograms = self._rows.sum(sum_by_cell, self._base, parents)
        references = histograms[:, -1].copy()
        references[short < len(fresh)] = self.totals
        scores, best = scan.scan_terms(histograms, parents, references, self._cells, self._limits)
        scores *= self._favour / (1 + LENGTH_CHARGE * sizes[short, None, None])
        return scan.pick_best(scores, best, parents, self._cells.terms, _OTHERS_LISTED)
