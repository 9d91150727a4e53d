"""What the two rule classifiers share: everything but the search."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from steelyard.base import TableEstimator
from steelyard.checks import check_choice, make_seed
from steelyard.cluster import is_spread
from steelyard.decisions import find_event, make_losses
from steelyard.estimators import screening
from steelyard.estimators.splitting import are_dealt, dealt_folds, make_folds
from steelyard.induction.blocks import Block
from steelyard.induction.coding import ROWS_SURVEYED
from steelyard.induction.training import TrainingRows, rows_in_memory
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.remembering import count_level_cases, remember
from steelyard.tables import Kind, Table
from steelyard.tables.evidence import WEIGHT_KINDS, check_counts_of_cases
from steelyard.tables.frames import as_frame, is_dask

Learned = tuple[tuple[float, ...], tuple[Rule, ...]]


class RuleLearner(ClassifierMixin, TableEstimator, ABC):
    """Subclasses take these parameters, and implement `_learn`.

    cv : None for the default, a number of folds, a splitter, or a list of (train, test) positions.
    loss : what errors cost, in any form that `decisions.make_losses` takes. A single number is
        the cost of missing the event, in false alarms.
    event : with two classes, the one whose risk is shown. By default, the yes of a no/yes
        pair, or else the second in sorted order. It is required where a setting turns on it.
    weight_kind : "survey" for sampling weights, or "frequency", where weight 3 is three cases.
    """

    cv: Any
    loss: Any
    event: Any
    weight_kind: str
    n_jobs: int | None
    random_state: Any

    @abstractmethod
    def _learn(self, training: TrainingRows) -> Learned:
        """The base rule's log-weights, and the rules with their counts."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `knowledge_base_`. Rows that share one of `groups` stay in one fold."""
        return self._fit_with(self._learn, X, y, sample_weight, groups)

    def _fit_with(
        self,
        learn: Callable[[TrainingRows], Learned],
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
    ) -> Self:
        training = self._training_rows(X, y, sample_weight, groups)
        screening.notify_sparse_classes(training)
        empty = self._empty_base(training)
        base, rules = learn(training)
        kb, sample = replace(empty, base=base, rules=rules), training.sample(ROWS_SURVEYED)
        screening.notify_about_rules(kb, sample)
        names = [field.name for field in kb.fields]
        extremes = dict(zip(names, training.extremes(kb.fields), strict=True))
        categories = [field.name for field in kb.fields if field.kind is Kind.CATEGORY]
        level_cases = dict(
            zip(categories, sample.rows.sum(_count_level_cases, categories), strict=True)
        )
        self.knowledge_base_ = remember(kb, extremes, level_cases)
        return self

    def _training_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingRows:
        check_choice(self.weight_kind, "weight_kind", WEIGHT_KINDS)
        if is_spread(X):
            return self._spread_rows(X, y, sample_weight, groups)
        data = X if isinstance(X, Table) else as_frame(X)
        dataset = self._start_fit(data, y, sample_weight, groups)
        screening.notify_identifiers(dataset.table)
        n_input_rows = data.n_rows if isinstance(data, Table) else len(data)
        folds, listed = make_folds(self.cv, dataset, n_input_rows, make_seed(self.random_state))
        return rows_in_memory(dataset, folds, listed, self.weight_kind == "survey", self.n_jobs)

    def _spread_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingRows:
        from steelyard.cluster.census import take_census
        from steelyard.cluster.screening import screen_source
        from steelyard.cluster.source import as_source
        from steelyard.cluster.training import spread_training

        source, seed = as_source(X, y, sample_weight, groups), make_seed(self.random_state)
        census = take_census(source, self.weight_kind == "survey")
        check_counts_of_cases(census.totals.sum() if self.weight_kind == "frequency" else np.inf)
        if are_dealt(self.cv, source.is_grouped):
            folds, listed = dealt_folds(self.cv, seed), None
        else:
            folds, listed = make_folds(self.cv, census.outline, int(census.lengths.sum()), seed)
        sizes = self._rows_sampled(len(source.names), len(census.classes)), ROWS_SURVEYED
        inspect = screening.notify_identifiers
        training, screened = spread_training(census, folds, listed, sizes, inspect, self.n_jobs)
        if (settled := screen_source(source, self.weight_kind, screened)) is not source:
            return self._spread_rows(settled, None, None, None)
        self._remember(training.fields, training.classes, source.is_named)
        return training

    def _rows_sampled(self, n_columns: int, n_classes: int) -> int:
        """The size of the sample that `_learn` asks for."""
        return ROWS_SURVEYED

    def _empty_base(self, training: TrainingRows) -> KnowledgeBase:
        """All that is known before the search, so that bad settings are refused before it."""
        classes, loss = tuple(training.classes.tolist()), self.loss
        event = self._event_position(training)
        if isinstance(loss, Real) and len(classes) == 2:
            loss = {classes[event]: loss}
        return KnowledgeBase(
            classes=classes,
            base=(0.0,) * len(classes),
            target=training.target,
            inputs=tuple(field.name for field in training.fields),
            counts=tuple(training.class_totals),
            losses=None if loss is None else make_losses(loss, classes),
            event=event,
        )

    def _event_position(self, training: TrainingRows) -> int:
        return find_event(training.classes.tolist(), self.event, self._setting_that_needs_event())

    def _setting_that_needs_event(self) -> str | None:
        return "A loss of one number" if isinstance(self.loss, Real) else None

    def _check_input(self, X: Any) -> Any:
        if not is_dask(X):
            return super()._check_input(X)
        import dask.dataframe as dd

        if not isinstance(X, dd.DataFrame):
            super()._check_input(np.empty((0, *X.shape[1:])))
            return X
        labels = super()._check_input(dd.utils.make_meta(X)).columns
        return (
            X if labels.equals(X.columns) else X.rename(columns=dict(zip(X, labels, strict=True)))
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        columns: tuple[Any, ...] = (y, self.predict(X), sample_weight)
        y, predicted, weights = (c.compute() if is_dask(c) else c for c in columns)
        return accuracy_score(y, predicted, sample_weight=weights)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, shape (rows, classes). Only the columns that the rules use are needed."""
        data = self._check_input(X)
        return self.knowledge_base_.predict_proba(data)

    def cautions(self, X: Any) -> np.ndarray:
        """For each row, the columns whose value is unusual, unseen or unknown; or empty text."""
        data = self._check_input(X)
        return self.knowledge_base_.cautions(data)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class or, with `loss`, its least-risk action."""
        data = self._check_input(X)
        return self.knowledge_base_.predict(data)


def _count_level_cases(block: Block, names: list[str]) -> list[np.ndarray]:
    cases = np.ones(len(block.y)) if block.cases is None else block.cases
    return [count_level_cases(block.table[name], cases) for name in names]
