"""The Bayes rule for features that are independent within each class."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from steelyard.checks import check_positive
from steelyard.classifiers._discriminant import CONSTANT, Discriminant, contrast, score_names
from steelyard.classifiers.base import BayesRule
from steelyard.discretize import ChiSplit
from steelyard.discretize.counts import count_values
from steelyard.engine.encoding import common_levels
from steelyard.engine.rounding import roundest
from steelyard.errors import InputError, match_name
from steelyard.knowledge import Condition, Interval, KnowledgeBase, Levels, Rule
from steelyard.knowledge.decisions import find_event
from steelyard.knowledge.remembering import FEWEST_CASES, Extremes, count_level_cases, remember
from steelyard.knowledge.spelling import parse_value
from steelyard.tables import Column, Dataset, Field, Kind, Table
from steelyard.tables.dataset import cross_count

_ONE_CUT = ChiSplit(0.999, correction=None, max_bins=2)


@dataclass(eq=False, repr=False)
class BinaryBayes(BayesRule):
    """Independent binary features. A column of names has a state for each level.

    Numbers, dates and ordered levels are cut in two where the chi-square is largest, or at
    `cuts`: one number, or `{column: value}`. `smoothing` is added to every count. A gap or an
    unseen level is no evidence, nor is a name that fewer than `min_support` cases share, which
    could point to a person. Fitted: `knowledge_base_`, which is the whole model, and its linear
    form for rows without gaps: `discriminant_`, `coef_` and `intercept_`.
    """

    smoothing: float = 1.0
    _: KW_ONLY
    cuts: Any = None
    min_support: float = FEWEST_CASES

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        check_positive(self.smoothing, "smoothing")
        check_positive(self.min_support, "min_support")
        data = self._start_fit(X, y, sample_weight, groups)
        cuts = _given_cuts(self.cuts, data.table)
        cases = data.cases
        named = (column for column in data.table if column.kind is Kind.CATEGORY)
        is_shared = {
            c.name: count_level_cases(c, cases).round(6) >= self.min_support for c in named
        }
        counted = (
            _count_states(c, data, cuts.get(c.name), is_shared.get(c.name)) for c in data.table
        )
        self._by_column = [self._rules(*each) for each in counted if len(each[0]) > 1]
        knowledge_base = KnowledgeBase(
            tuple(data.classes),
            tuple(np.log(self.priors_)),
            tuple(rule for rules in self._by_column for rule in rules),
            data.target,
            tuple(data.table.names),
            tuple(self.class_counts_),
            None if self.loss is None else self.losses_,
            find_event(data.classes.tolist(), self.event),
        )
        extremes = [Extremes.of(data.table[field.name]) for field in knowledge_base.fields]
        self.knowledge_base_ = remember(knowledge_base, extremes, data)
        return self

    def _rules(self, states: list[Condition], counts: np.ndarray) -> list[Rule]:
        smoothed = counts + self.smoothing
        weights = np.log(smoothed / smoothed.sum(axis=0))
        lines = zip(states, weights.tolist(), counts.tolist(), strict=True)
        # A rule holds not at all on an unknown value, which the Bayes rule simply leaves out.
        return [Rule((state,), weight, count) for state, weight, count in lines]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities under the priors, shape (rows, classes), classes in sorted order."""
        rows = self._check_input(X)
        return self.knowledge_base_.predict_proba(rows)

    @property
    def discriminant_(self) -> Discriminant:
        """The linear form, in which each column's first state has moved into the constant."""
        check_is_fitted(self, "knowledge_base_")
        constant = np.log(self.priors_) + sum(np.array(r[0].weights) for r in self._by_column)
        terms, weights = [CONSTANT], [constant]
        for first, *others in self._by_column:
            terms += [rule.text for rule in others]
            weights += [np.subtract(rule.weights, first.weights) for rule in others]
        names, legend = score_names(self.classes_)
        legend += " For a row with gaps, use the knowledge base."
        ones = np.ones(len(terms))
        return Discriminant(
            names, terms, contrast(np.array(weights).T).T, ones * np.nan, ones, legend
        )

    @property
    def coef_(self) -> np.ndarray:
        return self.discriminant_.weights[1:].T

    @property
    def intercept_(self) -> np.ndarray:
        return self.discriminant_.weights[0]


def _given_cuts(cuts: Any, table: Table) -> dict[str, float]:
    if isinstance(cuts, Real):
        return {column.name: float(cuts) for column in table if not column.kind.has_levels}
    if not isinstance(cuts, Mapping | None):
        raise InputError(f"cuts must be one number or {{column: value}}, not {cuts!r}.")
    named = {match_name(str(name), table.names): cut for name, cut in (cuts or {}).items()}
    return {name: parse_value(table[name].field, str(cut)) for name, cut in named.items()}


def _count_states(
    column: Column, data: Dataset, cut: float | None, is_shared: np.ndarray | None
) -> tuple[list[Condition], np.ndarray]:
    """A column's states, and the rows of each class in them, as (states, classes)."""
    field, rows = column.field, (data.y, data.weights, data.n_classes)
    if cut is None and not column.kind.has_order:
        codes = [0, 1]
        if is_shared is not None:
            is_named = np.append(is_shared, [False, False])[column.values]
            codes = sorted(common_levels(column, data.weights * is_named))
        counts = cross_count(column.values + 1, field.unseen + 2, *rows)[1:][codes]
        return [Levels(field, (field.levels[code],)) for code in codes], counts
    values = np.ascontiguousarray(column.as_numbers())
    if cut is None and (cut := _best_cut(values, field, data)) is None:
        return [], np.empty(0)
    states = (values >= cut).view(np.int8) * 2 + (values < cut)
    sides: list[Condition] = [Interval(field, high=cut), Interval(field, low=cut)]
    return sides, cross_count(states, 3, *rows)[1:]


def _best_cut(values: np.ndarray, field: Field, data: Dataset) -> float | None:
    """The roundest cut with the largest chi-square; None if no cut tells classes apart."""
    if field.kind is Kind.NUMBER and np.all((values == 0) | (values == 1)):
        return 1.0
    tally = count_values(values, data.y, data.weights, data.n_classes)
    if not len(found := _ONE_CUT.find_cuts(tally.counts)):
        return None
    return float(roundest(tally.highs[found - 1], tally.lows[found], field.kind)[0][0])
