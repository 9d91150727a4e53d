"""The default learner for a number or a count."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from steelyard.checks import check_choice
from steelyard.engine.learner import computed
from steelyard.errors import InputError
from steelyard.knowledge.links import Identity
from steelyard.rules.searcher import RuleSearcher
from steelyard.tables.outcomes import Outcome, OutcomeKind
from steelyard.tables.roles import Roles

_KINDS = {"gaussian": OutcomeKind.NUMBER, "poisson": OutcomeKind.COUNT}


@dataclass(eq=False, repr=False)
class RuleRegressor(RegressorMixin, RuleSearcher):
    """Rules for a number or a count. It takes the parameters of `RuleSearcher`, and this one.

    family : "gaussian", where a weight is a change in the outcome's own units, or "poisson",
        where exp(weight) is a ratio of rates.
    """

    _: KW_ONLY
    family: str = "gaussian"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags

    def _outcome(self) -> Outcome:
        return Outcome(_KINDS[check_choice(self.family, "family", tuple(_KINDS))])

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        """Learn `knowledge_base_`. A count may have an `exposure`, such as years or an area."""
        return self.fit_rows(self.training_rows(Roles(X, y, sample_weight, groups, exposure)))

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        """The mean. That of a count is for one unit of exposure, unless `exposure` is given."""
        means = super().predict(X)
        if exposure is None:
            return means
        (means, exposure) = computed(means, exposure)
        return means * self._outcome().naming(exposure).read_exposure(exposure, len(means))

    def predict_interval(self, X: Any) -> np.ndarray:
        """Of a number, limits that should hold 90% of new cases. Shape (rows, 2)."""
        means = self.predict(X)
        if not isinstance(link := self.knowledge_base_.link, Identity):
            raise InputError('Only family="gaussian" has prediction intervals.')
        return means[:, None] + np.array([-link.margin, link.margin])

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R squared."""
        y, means, weights = computed(y, self.predict(X, exposure), sample_weight)
        return r2_score(y, means, sample_weight=weights)
