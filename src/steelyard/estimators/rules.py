"""`RuleClassifier`, the default learner."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from steelyard.checks import as_list, check_positive, check_whole
from steelyard.decisions import find_event
from steelyard.estimators.base import Learned, RuleLearner
from steelyard.estimators.expertise import Expertise, rules_without
from steelyard.estimators.rule_settings import LONGEST_RULE, Ceilings, make_ceilings
from steelyard.estimators.rule_size import SizeSearch
from steelyard.induction.additive.layout import make_layout
from steelyard.induction.additive.pairs import list_splits
from steelyard.induction.additive.problem import GivenRule, Problem
from steelyard.induction.additive.settling import prior_logits, settle
from steelyard.induction.additive.sums import Base, code_block
from steelyard.induction.coding import make_codebooks
from steelyard.induction.shares import known_shares
from steelyard.induction.training import ROWS_PER_BLOCK, TrainingRows, rows_meant
from steelyard.knowledge.rules import conjunction_text

_ROWS_FOR_ONE_SPLIT = 10_000
_ROWS_FOR_ONE_SEARCH = 50_000
_CELLS_WORTH_THREADS = 60_000


class RuleClassifier(RuleLearner):
    """Learns a short list of weighted rules, whose weights add up to a log-odds.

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
    graded : bool
        Whether to allow rules such as `age, graded from 40 to 70`.
    monotone : dict or None
        `{"age": 1}`: the event's risk may only rise with age. With -1 it may only fall.
    expert_rules : list, dict or None
        Rules that must be in the base, as printed text. A `(text, weight)` pair fixes the weight.
    cuts : dict or None
        `{"age": [50, 65]}`: the only cut points that the search may use in that column.
    column_ranking : list or None
        Columns from most to least preferred. Of two that say much the same, the first is used.
    time_limit : float or None
        Seconds after which the search stops and keeps its best base so far.
    cv, loss, event, weight_kind
        See `RuleLearner`.
    n_jobs : int or None
        Threads; by default, all cores. The result is the same for any number.
    random_state : int or None
        Seed of the folds.

    Attributes
    ----------
    knowledge_base_ : KnowledgeBase
    size_curve_ : DataFrame or None
        Held-out `log_loss`, and its `std` over the folds, for each number of `conditions` tried.
    ridge_ : float
        The penalty on the squared weights.
    interrupted_ : bool
        Whether Ctrl-C cut the search short.
    edits_ : tuple of str
        What `refit` has removed and added since the search.
    """

    edits_: tuple[str, ...]

    def __init__(
        self,
        n_rules: int | str = "auto",
        *,
        max_conditions: int | None = None,
        max_length: int = 3,
        min_support: float = 5,
        graded: bool = True,
        monotone: Any = None,
        expert_rules: Any = None,
        cuts: Any = None,
        column_ranking: Sequence[str] | None = None,
        loss: Any = None,
        event: Any = None,
        weight_kind: str = "survey",
        cv: Any = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_rules = n_rules
        self.max_conditions = max_conditions
        self.max_length = max_length
        self.min_support = min_support
        self.graded = graded
        self.monotone = monotone
        self.expert_rules = expert_rules
        self.cuts = cuts
        self.column_ranking = column_ranking
        self.loss = loss
        self.event = event
        self.weight_kind = weight_kind
        self.cv = cv
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(self, training: TrainingRows) -> Learned:
        max_length = check_whole(self.max_length, "max_length", most=LONGEST_RULE)
        expertise = self._expertise(training)
        given = expertise.read_rules(self.expert_rules)
        ceilings = make_ceilings(
            self.n_rules, self.max_conditions, max_length, self.time_limit, given
        )
        sample = training.sample(self._rows_sampled(len(training.fields), training.n_classes))
        problem = self._pose(sample, expertise, given)
        base = self._search(sample, problem, ceilings, training.class_totals)
        found = map(problem.layout.conditions_of, base.found)
        rules = [*given, *(expertise.restrain(conditions, expert=False) for conditions in found)]
        # A sample that thins some classes changes only the base rule.
        logits = base.logits.copy()
        logits[0] += prior_logits(training.class_totals) - prior_logits(sample.class_totals)
        return self._settle(training, sample, rules, logits)

    def _expertise(self, training: TrainingRows) -> Expertise:
        event = self._event_position(training)
        return Expertise(training.fields, training.classes.tolist(), event, self.monotone)

    def _rows_sampled(self, n_columns: int, n_classes: int) -> int:
        """A page of rules is found as well in so many rows as in more. Weights come from all."""
        return int(np.clip(20_000_000 / (n_columns * n_classes / 2), 20_000, 200_000))

    def _pose(self, sample: TrainingRows, expertise: Expertise, given: list[GivenRule]) -> Problem:
        support = check_positive(self.min_support, "min_support")
        cuts, favour = expertise.read_cuts(self.cuts), expertise.read_ranking(self.column_ranking)
        graded = {field.name for field in sample.fields if self.graded} - cuts.keys()
        layout = make_layout(make_codebooks(sample, cuts), graded)
        return Problem(
            layout=layout,
            splits=list_splits(layout, sample.n_rows, sample.n_classes),
            n_classes=sample.n_classes,
            max_length=int(self.max_length),
            min_support=rows_meant(support, sample.class_totals),
            directions=expertise.directions,
            favour=favour,
            given=tuple(given),
        )

    def _search(
        self, sample: TrainingRows, problem: Problem, ceilings: Ceilings, class_totals: np.ndarray
    ) -> Base:
        given = [rule.conditions for rule in problem.given]
        coded = sample.rows.map(
            code_block, problem.layout, given, known_shares(sample, class_totals, given)
        )
        rarer_rows = sample.n_rows - sample.class_rows.max()
        is_large = sample.n_rows > _ROWS_FOR_ONE_SPLIT and rarer_rows > _ROWS_FOR_ONE_SPLIT / 5
        one_split = self.cv is None and is_large
        folds = () if self.n_rules != "auto" else sample.folds[:1] if one_split else sample.folds
        cells_a_block = min(sample.n_rows, ROWS_PER_BLOCK) * len(sample.fields) * problem.n_logits
        n_jobs = self.n_jobs if cells_a_block >= _CELLS_WORTH_THREADS else 1
        search = SizeSearch(coded, problem, sample.class_totals, ceilings, n_jobs)
        base, self.ridge_ = search.run(
            folds, not one_split or sample.n_rows <= _ROWS_FOR_ONE_SEARCH
        )
        self.interrupted_, self.edits_ = search.interrupted, ()
        self.size_curve_ = search.curve.to_frame() if search.curve else None
        return base

    def _settle(
        self,
        training: TrainingRows,
        sample: TrainingRows,
        rules: list[GivenRule],
        logits: np.ndarray | None = None,
    ) -> Learned:
        shares = known_shares(sample, training.class_totals, (rule.conditions for rule in rules))
        learned = settle(training, rules, shares, self.ridge_, logits)
        self._fixed_rules = {conjunction_text(rule.conditions) for rule in rules if rule.is_fixed}
        return learned

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        remove: Any = (),
        add: Any = (),
        groups: Any = None,
    ) -> Self:
        """Remove and add rules, then fit all the weights again, with no search.

        `remove` takes rules, their texts or their positions in `knowledge_base_.rules`.
        `add` takes what `expert_rules` does. Fixed weights and monotone columns still hold.
        """
        check_is_fitted(self, "knowledge_base_")
        kept = rules_without(self.knowledge_base_, remove)

        def reweigh(training: TrainingRows) -> Learned:
            expertise = self._expertise(training)
            rules = [expertise.reread(rule, rule.text in self._fixed_rules) for rule in kept]
            sample = training.sample(self._rows_sampled(len(training.fields), training.n_classes))
            return self._settle(training, sample, expertise.read_rules(add, after=rules))

        if _fixes_log_odds(add):
            find_event(self.classes_.tolist(), self.event, "A fixed weight")
        before = {rule.text for rule in self.knowledge_base_.rules}
        self._fit_with(reweigh, X, y, sample_weight, groups)
        after = {rule.text for rule in self.knowledge_base_.rules}
        self.edits_ += tuple(f"removed {text}" for text in sorted(before - after))
        self.edits_ += tuple(f"added {text}" for text in sorted(after - before))
        return self

    def _setting_that_needs_event(self) -> str | None:
        if self.monotone:
            return "monotone"
        if _fixes_log_odds(self.expert_rules):
            return "A fixed weight"
        return super()._setting_that_needs_event()


def _fixes_log_odds(rules: Any) -> bool:
    items = list(rules.items()) if isinstance(rules, Mapping) else as_list(rules)
    return any(
        isinstance(item, tuple | list) and isinstance(item[-1], Real) for item in items if item
    )
