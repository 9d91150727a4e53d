"""`KexClassifier`: classical KEX, with its size chosen by structural risk minimisation."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from steelyard.discretize import DEFAULT_DISCRETIZER, KexBins, make_discretizer
from steelyard.engine.learner import ClassLearner, LearnedRules
from steelyard.engine.training import TrainingRows
from steelyard.errors import InputError, notify
from steelyard.kex import _options as options
from steelyard.kex import _sizes, risk
from steelyard.kex.acceptance import Admissible, has_rare_class
from steelyard.kex.search import Settings, enumerate_bases
from steelyard.kex.terms import CodedRows, Terms, code_rows


@dataclass(eq=False, repr=False)
class KexClassifier(ClassLearner):
    """Accepts each conjunction whose classes differ significantly from what its subsets predict.

    Parameters
    ----------
    max_length : "auto", a number or a list
        The most conditions in a rule. "auto" chooses from 0 to 3. One number is a ceiling if
        anything else is being chosen, and a list names exactly the lengths to try.
    alpha : "auto", a number or a list
        The level of the chi-square test.
    n_features : None, "auto", a number or a list
        How many of the top-ranked columns to use. `None` means all, unless `max_length` is "auto".
    ranking : "chi-square", a ranker from `steelyard.features` or its name, or columns, best first
    min_support, max_support : rows that a rule may cover; below 1, a share of all rows
    validity, coverage : (low, high)
        Admissible shares that a rule's largest class has of its rows, and of that class's rows.
    preset : "full", "minimal" (length 1), "strong" (validity from 0.9) or "no-noise" (validity 1)
    discretizer : a name such as "chimerge", or an object from `steelyard.discretize`
    group_levels : whether to join levels that point to one class, as `KexBins` does
    smoothing : "half" adds half a row to each class, "prior" as much in all by class frequency.
        "auto" is "half", unless the size is being chosen and one of many classes is very rare.
    criterion : "log_loss", "brier" or "error" over folds; "bound" or "error_free_bound" without
    callback : called with the table of risks after each fold; a true result stops the folds
    cv, loss, event, weight_kind : see `RuleLearner` and `ClassLearner`

    Attributes
    ----------
    knowledge_base_ : the rules
    max_length_, alpha_, n_features_ : the size that was used
    interrupted_ : whether Ctrl-C cut the folds short
    ranked_features_ : column names, best first
    risk_table_ : a row for each size that was tried, or `None` if there was nothing to choose
    """

    max_length: Any = "auto"
    alpha: Any = "auto"
    _: KW_ONLY
    n_features: Any = None
    ranking: Any = "chi-square"
    min_support: float = 5
    max_support: float | None = None
    validity: tuple[float, float] = (0.0, 1.0)
    coverage: tuple[float, float] = (0.0, 1.0)
    preset: str = "full"
    discretizer: Any = DEFAULT_DISCRETIZER
    group_levels: bool = False
    smoothing: str = "auto"
    criterion: str = "brier"
    callback: Callable[[pd.DataFrame], Any] | None = None

    def _learn(self, training: TrainingRows) -> LearnedRules:
        criterion = options.pick(self.criterion, options.CRITERIA, "criterion")
        grid, settings = self._plan(training)
        coded, self.interrupted_ = code_rows(training), False
        terms = settings.make_terms(coded, None)
        if not settings.frugal:
            _sizes.check_candidates(terms, grid.lengths[-1], grid.n_features[-1])
        self.ranked_features_ = [training.fields[column].name for column in terms.index.columns]

        self.risk_table_ = self._risks(coded, terms, settings, grid, criterion)
        table = self.risk_table_
        size = next((grid.to_frame() if table is None else table[table.chosen]).itertuples())
        self.max_length_, self.alpha_ = size.max_length, size.alpha
        self.n_features_ = size.n_features
        bases = enumerate_bases(
            coded, None, terms, settings, self.max_length_, [self.alpha_], self.n_features_
        )
        bases.notify_narrowed()
        rules = bases.spell(0, coded.codebooks)
        return LearnedRules(tuple(bases.base), rules, tuple(training.class_totals))

    def _plan(self, training: TrainingRows) -> tuple[risk.Grid, Settings]:
        preset = options.pick(self.preset, options.PRESETS, "preset")
        max_length = 1 if preset == "minimal" else self.max_length
        grid = options.make_grid(max_length, self.alpha, self.n_features, len(training.fields))
        ranges = (self.min_support, self.max_support, self.validity, self.coverage)
        return grid, Settings(
            discretizer=make_discretizer(self.discretizer),
            grouper=KexBins(group_levels=True) if self.group_levels else None,
            admissible=options.with_preset(Admissible.checked(*ranges), preset),
            ranking=options.make_ranking(self.ranking, training, self.n_jobs),
            frugal=options.is_auto(max_length),
            smooth_by_prior=self._smooths_by_prior(training.class_totals, grid),
            n_jobs=self.n_jobs,
        )

    def _smooths_by_prior(self, totals: np.ndarray, grid: risk.Grid) -> bool:
        smoothing = options.pick(self.smoothing, options.SMOOTHINGS, "smoothing")
        is_needed = grid.size > 1 and has_rare_class(totals)
        return is_needed if smoothing == "auto" else smoothing == "prior"

    def _risks(
        self, coded: CodedRows, terms: Terms, settings: Settings, grid: risk.Grid, criterion: str
    ) -> pd.DataFrame | None:
        if criterion.endswith("bound"):
            outcome = risk.try_grid(coded, None, terms, settings, grid)
            return risk.bound_table(grid, outcome, terms.class_totals, criterion != "bound")
        if grid.size == 1:
            return None
        outcomes: list[risk.GridRisks] = []
        try:
            for outcome in risk.try_folds(coded, settings, grid):
                outcomes.append(outcome)
                if self.callback and self.callback(risk.running_table(grid, outcomes, criterion)):
                    break
        except KeyboardInterrupt:
            if not outcomes:
                raise
            self.interrupted_ = True
            notify("folds_interrupted", folds=len(outcomes))
        if not outcomes:
            raise InputError("No fold has rows both to learn from and to test on. Change cv.")
        return risk.running_table(grid, outcomes, criterion)
