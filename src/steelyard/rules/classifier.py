"""The default learner for classes, and for ordered levels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from steelyard.checks import as_list
from steelyard.engine.learner import ClassLearner, LevelLearner
from steelyard.engine.training import TrainingRows
from steelyard.errors import notify
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.decisions import find_event, make_losses
from steelyard.rules.searcher import RuleSearcher
from steelyard.tables.outcomes import Outcome, OutcomeKind
from steelyard.tables.roles import Roles


@dataclass(eq=False, repr=False)
class RuleClassifier(ClassLearner, RuleSearcher):
    """Learns a short list of weighted rules, whose weights add up to a log-odds.

    It takes the parameters of `RuleSearcher`, and `loss` and `event`; see `ClassLearner`.
    """

    def refit(
        self, X: Any, y: Any, sample_weight: Any = None, *, add: Any = (), **others: Any
    ) -> Self:
        """See `RuleSearcher.refit`."""
        check_is_fitted(self, "knowledge_base_")
        if _fixes_log_odds(add):
            find_event(self.classes_.tolist(), self.event, "A fixed weight")
        return super().refit(X, y, sample_weight, add=add, **others)

    def _setting_that_needs_event(self) -> str | None:
        if self.monotone:
            return "monotone"
        if _fixes_log_odds(self.expert_rules):
            return "A fixed weight"
        return super()._setting_that_needs_event()


@dataclass(eq=False, repr=False)
class OrdinalRuleClassifier(LevelLearner, RuleSearcher):
    """Rules for ordered levels. A weight multiplies the odds of a higher level, at every cut.

    `y` is an ordered categorical, or whole numbers. `classes_` and `predict_proba` keep its order.
    It takes the parameters of `RuleSearcher`, and `loss`.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's test classes have no order
        return tags

    def _outcome(self) -> Outcome:
        return Outcome(OutcomeKind.ORDERED)

    def read_roles(self, roles: Roles) -> Roles:
        """scikit-learn requires that a bare array of text be taken, in sorted order."""
        is_bare = isinstance(y := roles.y, np.ndarray) and y.ndim == 1
        if not is_bare or pd.api.types.infer_dtype(y) != "string":
            return roles
        notify("sorted_levels", examples=(levels := pd.Categorical(y, ordered=True)).categories)
        return roles._replace(y=levels)

    def _empty_base(self, training: TrainingRows) -> KnowledgeBase:
        kb = super()._empty_base(training)
        return kb if self.loss is None else replace(kb, losses=make_losses(self.loss, kb.classes))


def _fixes_log_odds(rules: Any) -> bool:
    items = list(rules.items()) if isinstance(rules, Mapping) else as_list(rules)
    return any(
        isinstance(item, tuple | list) and isinstance(item[-1], Real) for item in items if item
    )
