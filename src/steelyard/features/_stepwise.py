"""Stepwise selection from one KEX base, which is cut down to each subset of the columns."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard import progress
from steelyard.checks import check_level, check_whole
from steelyard.discretize import DEFAULT_DISCRETIZER, make_discretizer
from steelyard.engine.training import rows_in_memory
from steelyard.errors import InputError, match_name
from steelyard.features.base import Ranker
from steelyard.kex.acceptance import Admissible, has_rare_class
from steelyard.kex.assessing import MEASURES, Walk, assess
from steelyard.kex.search import Bases, Settings, enumerate_bases
from steelyard.kex.terms import NO_TERM, CodedRows, code_rows
from steelyard.tables import Dataset
from steelyard.tables.limits import MAX_COLUMNS

_AUTO_LENGTH = 2
_DEFAULT_ENTRY_SHARE = 0.02


class _Step(NamedTuple):
    column: int
    action: str
    gain: float
    risk: float


@dataclass(eq=False, repr=False)
class StepwiseSelector(Ranker):
    """Adds the column that lowers the training risk most, and drops any that no longer pays.

    Parameters
    ----------
    r_in : a column enters if it lowers the risk by more. By default, 2% of the base rule's risk.
        The best single column always enters.
    r_out : a column leaves if that raises the risk by less. Below `r_in`; by default, half of it.
    risk : "log_loss", or "error" with log loss breaking ties
    max_length, alpha, min_support, max_support, validity, coverage, discretizer :
        Of the one KEX base, as in `KexClassifier`. The length "auto" is 2, among as many of the
        strongest columns as is quick.

    Attributes
    ----------
    steps_ : a row for each entry and exit, with its gain and the risk after it
    order_ : the selected columns in order of entry, and then the others by their own risk
    feature_importances_ : a selected column's gain when it entered; 0 for the others
    """

    r_in: float | None = None
    r_out: float | None = None
    _: KW_ONLY
    risk: str = "log_loss"
    max_length: int | str = "auto"
    alpha: float = 0.001
    min_support: float = 5
    max_support: float | None = None
    validity: tuple[float, float] = (0.0, 1.0)
    coverage: tuple[float, float] = (0.0, 1.0)
    discretizer: Any = DEFAULT_DISCRETIZER
    n_jobs: int | None = None

    def _score(self, dataset: Dataset) -> np.ndarray:
        measure = match_name(str(self.risk), ("log_loss", "error"), "risk")
        risks = _SubsetRisks(*self._build_base(dataset), measure)
        inside = np.zeros(len(dataset.table.columns), dtype=bool)
        base_risk, alone = risks.of_toggles(inside)
        # Columns without any rule tie, and then keep the order of their own significance.
        by_risk = np.lexsort((np.argsort(risks.ranked_columns), *alone.T[::-1]))
        first = _Step(by_risk[0], "enter", base_risk - alone[by_risk[0], 0], alone[by_risk[0], 0])
        steps = list(_steps(risks, first, *self._thresholds(base_risk)))
        gains: dict[int, float] = {}
        for step in steps:
            if gains.pop(step.column, None) is None:
                gains[step.column] = max(step.gain, 0.0)
        names = dataset.table.names
        self.steps_ = pd.DataFrame(steps).assign(column=[names[step.column] for step in steps])
        self._n_selected, self._entry_order = len(gains), list(dict.fromkeys([*gains, *by_risk]))
        return np.array([gains.get(column, 0.0) for column in range(len(names))])

    def _build_base(self, dataset: Dataset) -> tuple[CodedRows, Bases]:
        frugal = self.max_length == "auto"
        length = _AUTO_LENGTH if frugal else self.max_length
        length = check_whole(length, "max_length", most=MAX_COLUMNS)
        settings = Settings(
            make_discretizer(self.discretizer),
            Admissible.checked(self.min_support, self.max_support, self.validity, self.coverage),
            frugal=frugal,
            smooth_by_prior=has_rare_class(dataset.class_totals),
            n_jobs=self.n_jobs,
        )
        coded = code_rows(rows_in_memory(dataset, self.n_jobs))
        terms, alphas = settings.make_terms(coded, None), [check_level(self.alpha)]
        length = min(length, len(terms.index.columns))
        bases = enumerate_bases(coded, None, terms, settings, length, alphas)
        bases.notify_narrowed()
        return coded, bases

    def _thresholds(self, base_risk: float) -> tuple[float, float]:
        for name, value in (("r_in", self.r_in), ("r_out", self.r_out)):
            if value is not None and not (isinstance(value, Real) and value >= 0):
                raise InputError(f"{name} must be a number, 0 or more, not {value!r}.")
        r_in = _DEFAULT_ENTRY_SHARE * base_risk if self.r_in is None else self.r_in
        if self.r_out is not None and self.r_out >= r_in:
            raise InputError(f"r_out, {self.r_out:g}, must be below r_in, {r_in:g}.")
        return r_in, r_in / 2 if self.r_out is None else self.r_out

    def _order(self) -> np.ndarray:
        return np.array(self._entry_order)

    def _count_worth_keeping(self) -> int:
        return self._n_selected


class _SubsetRisks:
    def __init__(self, coded: CodedRows, bases: Bases, measure: str) -> None:
        self._coded, self._bases = coded, bases
        self._measures = [MEASURES.index(measure), MEASURES.index("log_loss")]
        self._is_used = bases.rules.terms != NO_TERM
        self._columns = np.append(bases.terms.columns, 0)[bases.rules.terms]
        self.ranked_columns = bases.terms.index.columns

    def of_toggles(self, inside: np.ndarray) -> tuple[float, np.ndarray]:
        """A subset's risk; and the risk and log loss if each column alone entered or left it."""
        lacking = self._is_used & ~inside[self._columns]
        n_lacking = lacking.sum(axis=1, keepdims=True)
        rules, places = np.nonzero(np.where(n_lacking, lacking & (n_lacking == 1), self._is_used))
        owners = self._columns[rules, places]
        toggled, sizes = np.unique(owners, return_counts=True)
        current = np.flatnonzero(n_lacking == 0)
        walk = Walk(
            rules=np.r_[current, rules[np.argsort(owners, kind="stable")]],
            ends=np.cumsum([len(current), *sizes]),
            signs=np.r_[1.0, np.where(inside[toggled], -1.0, 1.0)],
            from_first=True,
        )
        losses = assess(self._coded, None, self._bases, [walk])[0, :, 0][:, self._measures]
        risks = np.tile(losses[0], (len(inside), 1))
        risks[toggled] = losses[1:]
        return losses[0, 0], risks


def _steps(risks: _SubsetRisks, step: _Step | None, r_in: float, r_out: float) -> Iterator[_Step]:
    inside = np.zeros(len(risks.ranked_columns), dtype=bool)
    while step:
        yield step
        inside[step.column] ^= True
        progress.advance("Columns selected", inside.sum())
        step = _next_step(inside, *risks.of_toggles(inside), r_in, r_out)


def _next_step(
    inside: np.ndarray, risk: float, toggled: np.ndarray, r_in: float, r_out: float
) -> _Step | None:
    best_first, gains = np.lexsort(toggled.T[::-1]), risk - toggled[:, 0]
    may_leave = inside & (-gains < r_out) & (inside.sum() > 1)
    for action, possible in (("leave", may_leave), ("enter", ~inside & (gains > r_in))):
        if possible.any():
            column = best_first[possible[best_first].argmax()]
            return _Step(column, action, gains[column], toggled[column, 0])
    return None
