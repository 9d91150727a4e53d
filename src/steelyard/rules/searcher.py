"""The default learner, whatever the outcome: its settings, and the stages of a fit."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from steelyard.checks import check_positive, check_share, check_whole
from steelyard.engine.coding import make_codebooks
from steelyard.engine.families import Family, null_family
from steelyard.engine.learner import LearnedRules, RuleLearner, base_without_rules
from steelyard.engine.training import ROWS_PER_BLOCK, TrainingRows, rows_meant
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.history import Recipe
from steelyard.rules._expertise import Expertise
from steelyard.rules._final_fit import fit_weights
from steelyard.rules._layout import make_layout
from steelyard.rules._pairs import list_splits
from steelyard.rules._problem import GivenRule, SearchProblem
from steelyard.rules._refitting import refit_rules
from steelyard.rules._search import Found, RuleSearch
from steelyard.rules._shape import with_pilot_shape
from steelyard.rules._shares import known_shares
from steelyard.rules._size import LONGEST_RULE, SizeLimits, make_size_limits
from steelyard.rules._special import special_values, suggest_special
from steelyard.rules._sums import code_block
from steelyard.rules._terms import columns_of
from steelyard.tables import Dataset
from steelyard.tables.outcomes import OutcomeKind
from steelyard.tables.roles import Roles

_ROWS_FOR_ONE_SPLIT = 10_000
_ROWS_FOR_ONE_SEARCH = 50_000
_CELLS_WORTH_THREADS = 60_000


@dataclass(eq=False, repr=False)
class RuleSearcher(RuleLearner):
    """Learns a short list of weighted rules.

    Parameters
    ----------
    n_rules : "auto" or int
        "auto" chooses the size by cross-validation. A number is a ceiling, and skips that.
    max_conditions : int or None
        A ceiling on all the conditions printed, the expert's included.
    max_length : int
        The most conditions in one rule.
    min_support : int or float
        The fewest rows that a rule may cover, or leave uncovered; below 1, a share of the rows.
    false_discovery_rate : float
        The share of the model's columns that may be expected to be there by chance. With 1, no
        column, turn or bend is asked for evidence, which suits those who want only prediction.
    graded : bool
        Whether to allow rules such as `age, graded from 40 to 70`.
    monotone : dict or None
        `{"age": 1}`: the prediction may only rise with age. With -1 it may only fall.
    expert_rules : list, dict or None
        Rules that must be in the model, as printed text. A `(text, weight)` pair fixes the weight.
    cuts : dict or None
        `{"age": [50, 65]}`: the only cut points that the search may use in that column.
    special : dict or None
        `{"months": [-7, -9]}`: codes that get their own lines, outside the column's curve.
    column_ranking : list or None
        Columns from most to least preferred. Of two that say much the same, the first is used.
    time_limit : float or None
        Seconds after which the search stops and keeps its best model so far.
    cv, weight_kind
        See `RuleLearner`.
    n_jobs : int or None
        Threads; by default, all cores. The result is the same for any number.
    random_state : int or None
        Seed of the folds.

    Attributes
    ----------
    knowledge_base_ : KnowledgeBase
    size_curve_ : DataFrame or None
        Held-out `log_loss` (of a number, count or time, half the scaled deviance), and
        its `std` over the folds, for each number of `conditions` tried.
    feature_importances_ : ndarray
        Each column's share of how far the factors move the score, on average.
    ridge_ : float
        The penalty on the squared weights.
    interrupted_ : bool
        Whether Ctrl-C cut the search short.
    edits_ : tuple of str
        What `refit` has removed and added since the search.
    """

    n_rules: int | str = "auto"
    _: KW_ONLY
    max_conditions: int | None = None
    max_length: int = 3
    min_support: float = 5
    false_discovery_rate: float = 0.05
    graded: bool = True
    monotone: Any = None
    expert_rules: Any = None
    cuts: Any = None
    special: Any = None
    column_ranking: Sequence[str] | None = None
    time_limit: float | None = None

    def _family(self, training: TrainingRows) -> Family:
        return null_family(training)

    def _empty_base(self, training: TrainingRows) -> KnowledgeBase:
        return base_without_rules(training, self._family(training).finish(np.zeros((1, 1)))[0])

    def _learn(self, training: TrainingRows) -> LearnedRules:
        max_length = check_whole(self.max_length, "max_length", most=LONGEST_RULE)
        empty, family = self._empty_base(training), self._family(training)
        expertise = Expertise(training.fields, empty, family, self.monotone)
        given = expertise.read_rules(self.expert_rules, after=expertise.read_special(self.special))
        limits = make_size_limits(
            self.n_rules, self.max_conditions, max_length, self.time_limit, given
        )
        sample = training.sample(self._rows_sampled(len(training.fields), training.header))
        problem = self._pose(sample, expertise, given)
        expertise.check_points(given, problem.layout.codebooks)
        model, self.ridge_, problem = self._search(sample, problem, limits, training.class_totals)
        rules = [*given, *problem.settled(model.found)]
        # A sample that thins some classes changes only the base rule.
        start = model._replace(coefficients=model.coefficients.copy())
        in_all, in_sample = (family.null_scores(rows.class_totals) for rows in (training, sample))
        start.coefficients[0] += in_all - in_sample
        books, used = problem.layout.codebooks, columns_of(model.found)
        for column in used:
            if problem.joinable[column]:
                suggest_special(books[column])
        learned = fit_weights(
            training, sample, start.family, rules, self.ridge_, books, start.coefficients
        )
        return learned._replace(recipe=expertise.recipe(rules, self.ridge_))

    def _rows_sampled(self, n_columns: int, header: Dataset) -> int:
        """A page of rules is found as well in so many rows as in more. Weights come from all."""
        return int(np.clip(20_000_000 / (n_columns * _count_sides(header) / 2), 20_000, 200_000))

    def _pose(
        self, sample: TrainingRows, expertise: Expertise, given: list[GivenRule]
    ) -> SearchProblem:
        support = check_positive(self.min_support, "min_support")
        cuts, favour = expertise.read_cuts(self.cuts), expertise.read_ranking(self.column_ranking)
        names, special = [field.name for field in sample.fields], special_values(given)
        graded = {n: special.get(n, []) for n in names if self.graded and n not in cuts}
        layout = make_layout(make_codebooks(sample, cuts), graded)
        return SearchProblem(
            layout=layout,
            splits=list_splits(layout, sample.n_rows, _count_sides(sample.header)),
            family=expertise.family,
            max_length=int(self.max_length),
            min_support=rows_meant(support, sample.class_totals),
            directions=expertise.directions,
            favour=favour,
            joinable=np.array([name not in special for name in names]),
            given=tuple(given),
        )

    def _search(
        self,
        sample: TrainingRows,
        problem: SearchProblem,
        limits: SizeLimits,
        class_totals: np.ndarray,
    ) -> Found:
        given = [rule.conditions for rule in problem.given]
        shares = known_shares(sample, class_totals, given)
        coded = sample.rows.map(code_block, problem.layout, given, shares)
        rarer_rows = sample.outcome.count_events(sample.class_rows)
        is_large = sample.n_rows > _ROWS_FOR_ONE_SPLIT and rarer_rows > _ROWS_FOR_ONE_SPLIT / 5
        one_split = self.cv is None and is_large
        folds = () if self.n_rules != "auto" else sample.folds[:1] if one_split else sample.folds
        cells_a_block = min(sample.n_rows, ROWS_PER_BLOCK) * len(sample.fields) * problem.n_scores
        n_jobs = self.n_jobs if cells_a_block >= _CELLS_WORTH_THREADS else 1
        rate = check_share(self.false_discovery_rate, "false_discovery_rate")
        problem = with_pilot_shape(coded, problem, sample.class_totals)
        search = RuleSearch(sample, coded, problem, limits, rate, n_jobs)
        found = search.run(folds, not one_split or sample.n_rows <= _ROWS_FOR_ONE_SEARCH)
        self.interrupted_ = search.interrupted
        self.size_curve_ = search.sizing.curve and search.sizing.curve.to_frame()
        return found

    @property
    def edits_(self) -> tuple[str, ...]:
        return (self.knowledge_base_.recipe or Recipe()).edits

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        remove: Any = (),
        add: Any = (),
        groups: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Remove and add rules, then fit all the weights again, with no search.

        `remove` takes rules, their texts, their positions in `knowledge_base_.rules`, or columns.
        `add` takes what `expert_rules` does, or columns. Fixed weights and monotone columns hold.
        """
        check_is_fitted(self, "knowledge_base_")
        kb = self.knowledge_base_

        def learn(rows: TrainingRows) -> LearnedRules:
            return refit_rules(kb, rows, self._empty_base(rows), self._family(rows), remove, add)

        training = self.training_rows(Roles(X, y, sample_weight, groups, exposure))
        return self.fit_rows(training, learn)


def _count_sides(header: Dataset) -> int:
    return header.n_classes if header.outcome.kind is OutcomeKind.CLASSES else 2
