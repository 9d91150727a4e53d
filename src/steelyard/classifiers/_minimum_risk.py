"""The least-risk action, around any classifier that gives probabilities."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from steelyard.classifiers._gaussian import GaussianBayes
from steelyard.classifiers.base import event_losses, make_priors, shift_priors
from steelyard.errors import InputError
from steelyard.knowledge.decisions import label_array
from steelyard.tables.dataset import as_weights
from steelyard.tables.labels import as_labels


@dataclass(eq=False, repr=False)
class MinimumRisk(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Takes the action with the least `sum_k loss[action, k] P(k | x)`.

    `estimator` defaults to `GaussianBayes()`; wrap a fitted one in `FrozenEstimator` to keep it.
    `loss` is in any form of `steelyard.decisions.make_losses`, and `actions` names its rows.
    `priors` replace those under which the estimator learned. A `loss` of one number is the cost of
    missing the `event`. Weights and groups mean what they mean to the estimator.
    """

    estimator: Any = None
    loss: Any = None
    _: KW_ONLY
    actions: Sequence[Hashable] | None = None
    priors: Any = None
    event: Any = None

    @property
    def _learner(self) -> Any:
        return GaussianBayes() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._learner).input_tags
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        if not hasattr(self._learner, "predict_proba"):
            raise InputError(f"MinimumRisk needs probabilities, and {self._learner!r} gives none.")
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        if groups is not None and has_fit_parameter(self._learner, "groups"):
            weighting["groups"] = groups
        self.estimator_ = clone(self._learner).fit(X, y, **weighting)
        self.classes_ = self.estimator_.classes_
        self.losses_ = event_losses(self.loss, self.classes_, self.event, self.actions)
        self.actions_ = label_array(self.losses_.actions)
        if self.priors is not None:
            self._learned_priors = self._priors_of_estimator(y, sample_weight)
            self.priors_ = make_priors(self.priors, self.classes_, self._learned_priors)
        return self

    def _priors_of_estimator(self, y: Any, sample_weight: Any) -> np.ndarray:
        if hasattr(self.estimator_, "priors_"):
            return np.asarray(self.estimator_.priors_)
        codes = pd.Index(self.classes_).get_indexer(as_labels(y, len(y)))
        return np.bincount(codes + 1, as_weights(sample_weight, len(y)), len(self.classes_) + 1)[1:]

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def predict_proba(self, X: Any) -> np.ndarray:
        """The classes' probabilities under the priors, shape (rows, classes)."""
        check_is_fitted(self, "losses_")
        probabilities = self.estimator_.predict_proba(X)
        if self.priors is None:
            return probabilities
        return shift_priors(probabilities, self._learned_priors, self.priors_)

    def risks(self, X: Any) -> pd.DataFrame:
        """Each row's expected loss, with a column for each action."""
        probabilities = self.predict_proba(X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self.losses_.risks(probabilities), index, self.actions_)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's least-risk action. Ties go to the first."""
        probabilities = self.predict_proba(X)
        return self.losses_.decide(probabilities)
