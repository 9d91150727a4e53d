"""What the classical classifiers share: priors, losses and the decision."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from steelyard.base import TableEstimator
from steelyard.classifiers.options import event_losses, make_priors, shift_priors
from steelyard.tables import Dataset, Table


class BayesRule(ClassifierMixin, TableEstimator):
    """Decides by the least expected loss. Subclasses estimate the classes' probabilities."""

    priors: Any
    loss: Any
    event: Any

    def _start_fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        dataset = super()._start_fit(X, y, sample_weight, groups)
        self._set_stakes(dataset.class_totals)
        return dataset

    def _set_stakes(self, class_counts: np.ndarray) -> None:
        self.class_counts_ = class_counts
        self.priors_ = make_priors(self.priors, self.classes_, class_counts)
        self.losses_ = event_losses(self.loss, self.classes_, self.event)

    def _posteriors(self, table: Table) -> np.ndarray:
        """Numbers in proportion to the probabilities under the training rows' class shares."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities under the priors, shape (rows, classes), classes in sorted order."""
        return shift_priors(self._posteriors(self._conform(X)), self.class_counts_, self.priors_)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class or, with `loss`, its least-risk action."""
        probabilities = self.predict_proba(X)
        if self.loss is None:
            return self.classes_[probabilities.argmax(axis=1)]
        return self.losses_.decide(probabilities)


def margin_or_scores(scores: np.ndarray) -> np.ndarray:
    """Scores as scikit-learn's `decision_function` has them: of two classes, the second's."""
    return scores[:, 1] if scores.shape[1] == 2 else scores
