"""What the rule learners share: everything but the search."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib.metadata import version
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from steelyard.checks import check_choice, make_seed
from steelyard.engine import diagnostics
from steelyard.engine._importance import find_importances
from steelyard.engine.coding import ROWS_SURVEYED
from steelyard.engine.dask import is_dask_table
from steelyard.engine.estimator import TableEstimator
from steelyard.engine.splitter import count_folds, make_folds
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import InputError
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.decisions import Losses, find_event, make_losses
from steelyard.knowledge.history import Recipe, ScoreBands
from steelyard.knowledge.links import Link
from steelyard.knowledge.remembering import remember
from steelyard.knowledge.tallies import Tally
from steelyard.tables import Dataset
from steelyard.tables.evidence import WEIGHT_KINDS
from steelyard.tables.frames import is_dask
from steelyard.tables.identifiers import notify_identifiers
from steelyard.tables.roles import Roles


class LearnedRules(NamedTuple):
    """Fields of a `KnowledgeBase`."""

    base: tuple[float, ...]
    rules: tuple[Rule, ...]
    counts: tuple[float, ...]
    tallies: tuple[Tally, ...] = ()
    fitted_link: Link | None = None
    recipe: Recipe = Recipe()


@dataclass(eq=False, repr=False, kw_only=True)
class RuleLearner(TableEstimator, ABC):
    """Subclasses take these parameters, and implement `_learn`.

    cv : None for the default, a number of folds, a splitter, or a list of (train, test) positions.
    weight_kind : "survey" for sampling weights, or "frequency", where weight 3 is three cases.
    """

    cv: Any = None
    n_jobs: int | None = None
    random_state: Any = 0

    @abstractmethod
    def _learn(self, training: TrainingRows) -> LearnedRules:
        """Search, and fit the weights."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `knowledge_base_`. Rows that share one of `groups` stay in one fold."""
        return self.fit_rows(self.training_rows(Roles(X, y, sample_weight, groups)))

    def read_roles(self, roles: Roles) -> Roles:
        """With the target and what goes with it in the roles that the engine expects."""
        return roles

    def training_rows(self, roles: Roles, in_order: bool = False) -> TrainingRows:
        """Check the input. With `in_order`, a Dask table must keep the order of its rows."""
        check_choice(self.weight_kind, "weight_kind", WEIGHT_KINDS)
        if is_dask_table((roles := self.read_roles(roles)).X):
            from steelyard.engine.dask._training import dask_training

            def sizes(n_columns: int, header: Dataset) -> set[int]:
                return {self._rows_sampled(n_columns, header), ROWS_SURVEYED}

            in_order |= not count_folds(self.cv)
            training, is_named = dask_training(
                roles, self._outcome(), self.weight_kind, in_order, sizes, self.n_jobs
            )
            self._remember(training.fields, training.classes, is_named)
        else:
            dataset = self._read_training(roles)
            notify_identifiers(dataset.table)
            training = rows_in_memory(dataset, self.n_jobs)
        if training.n_groups == 1:
            raise InputError("Grouped folds need two or more groups, but every row is in one.")
        return training

    def fit_rows(
        self, training: TrainingRows, learn: Callable[[TrainingRows], LearnedRules] | None = None
    ) -> Self:
        diagnostics.notify_sparse_classes(training)
        kb = self.learn_rules(training, learn)
        recipe = replace(
            kb.recipe or Recipe(),
            learner=self._describe(),
            version=_version(),
            weight_kind=self.weight_kind,
            written=training.outcome.written,
        )
        kb = replace(kb, recipe=recipe)
        sample = training.sample(ROWS_SURVEYED).gather(fields=kb.fields)
        self.feature_importances_ = find_importances(kb, sample, training.class_totals)
        diagnostics.notify_about_rules(kb, sample, self.feature_importances_)
        self.knowledge_base_ = ready_to_share(kb, training, sample)
        return self

    def _describe(self) -> str:
        """Only plain settings: others may name rows, or show in the rules."""
        plain = []
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            is_plain = type(value) in (bool, int, float, str) and name != "n_jobs"
            if is_plain and value != setting.default:
                plain.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(plain)})"

    def learn_rules(
        self, training: TrainingRows, learn: Callable[[TrainingRows], LearnedRules] | None = None
    ) -> KnowledgeBase:
        """The bare rules, which is all that a fold needs."""
        empty = self._empty_base(training)
        folds = make_folds(training, self.cv, make_seed(self.random_state))
        return replace(empty, **(learn or self._learn)(replace(training, folds=folds))._asdict())

    def _rows_sampled(self, n_columns: int, header: Dataset) -> int:
        """The size of the sample that `_learn` asks for."""
        return ROWS_SURVEYED

    @abstractmethod
    def _empty_base(self, training: TrainingRows) -> KnowledgeBase:
        """All that is known before the search, so that bad settings are refused before it."""

    def _check_input(self, X: Any) -> Any:
        if not is_dask(X):
            return super()._check_input(X)
        import dask.dataframe as dd

        if not isinstance(X, dd.DataFrame):
            super()._check_input(np.empty((0, *X.shape[1:])))
            return X
        labels = super()._check_input(dd.utils.make_meta(X)).columns
        renamed = dict(zip(X, labels, strict=True))
        return X if labels.equals(X.columns) else X.rename(columns=renamed)

    def cautions(self, X: Any) -> np.ndarray:
        """For each row, the columns whose value is unusual, unseen or unknown; or empty text."""
        data = self._check_input(X)
        return self.knowledge_base_.cautions(data)

    def predict(self, X: Any) -> np.ndarray:
        """See `KnowledgeBase.predict`. Only the columns that the rules use are needed."""
        data = self._check_input(X)
        return self.knowledge_base_.predict(data)


@dataclass(eq=False, repr=False, kw_only=True)
class LevelLearner(ClassifierMixin, RuleLearner):
    """A learner that gives a probability for each class or level.

    loss : what errors cost, in any form that `decisions.make_losses` takes. A single number is
        the cost of missing the event, in false alarms.
    """

    loss: Any = None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        y, predicted, weights = computed(y, self.predict(X), sample_weight)
        return accuracy_score(y, predicted, sample_weight=weights)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, shape (rows, classes). Only the columns that the rules use are needed."""
        data = self._check_input(X)
        return self.knowledge_base_.predict_proba(data)


@dataclass(eq=False, repr=False, kw_only=True)
class ClassLearner(LevelLearner):
    """A learner of unordered classes.

    event : with two classes, the one whose risk is shown. By default, the yes of a no/yes
        pair, or else the second in sorted order. It is required where a setting turns on it.
    """

    event: Any = None

    def _empty_base(self, training: TrainingRows) -> KnowledgeBase:
        classes, loss = tuple(training.classes.tolist()), self.loss
        event = find_event(classes, self.event, self._setting_that_needs_event())
        if isinstance(loss, Real) and len(classes) == 2:
            loss = {classes[event]: loss}
        losses = None if loss is None else make_losses(loss, classes)
        return base_without_rules(training, None, losses, event)

    def _setting_that_needs_event(self) -> str | None:
        return "A loss of one number" if isinstance(self.loss, Real) else None

    def decision_function(self, X: Any) -> np.ndarray:
        """The summed weights: the log-odds of `classes_[1]` or, of many, a score for each class."""
        data = self._check_input(X)
        return self.knowledge_base_.decision_function(data)


def base_without_rules(
    training: TrainingRows, link: Link | None, losses: Losses | None = None, event: int = 1
) -> KnowledgeBase:
    """Its weights are 0. Classes need no `link`."""
    classes = () if training.outcome.kind.has_amounts else tuple(training.classes.tolist())
    return KnowledgeBase(
        classes=classes,
        base=(0.0,) * (1 if link else len(classes)),
        target=training.header.target,
        inputs=tuple(field.name for field in training.fields),
        losses=losses,
        event=event,
        fitted_link=link,
    )


def ready_to_share(kb: KnowledgeBase, training: TrainingRows, sample: Dataset) -> KnowledgeBase:
    """With what it must know of the rows to judge new ones, and nothing private."""
    weights = sample.weights * (training.class_totals / sample.class_totals.clip(1e-300))[sample.y]
    kb = replace(kb, score_bands=ScoreBands.of(kb.totals(sample.table), weights))
    return remember(kb, training.extremes(kb.fields), sample)


def computed(*columns: Any) -> list[Any]:
    return [column.compute() if is_dask(column) else column for column in columns]


@cache
def _version() -> str:
    return version("steelyard")
