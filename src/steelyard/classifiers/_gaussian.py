"""The Bayes rule for classes that are normally distributed."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from steelyard.checks import check_choice
from steelyard.classifiers._covariance import Covariance
from steelyard.classifiers._discriminant import Discriminant, contrast, score_names
from steelyard.classifiers.base import BayesRule
from steelyard.engine.encoding import Encoding, Feature
from steelyard.errors import InputError, notify
from steelyard.knowledge.decisions import label_array
from steelyard.knowledge.links import softmax
from steelyard.tables import Dataset, Field, Kind, Table
from steelyard.threads import spans

FORMS = ("spherical", "pooled", "per_class")
MOST_QUADRATIC_FEATURES = 1_000
_CELLS_PER_BLOCK = 1 << 20
_CLASSES_PER_BLOCK = 16
_NO_VARIANCE = 1e-12


@dataclass(eq=False, repr=False)
class GaussianBayes(BayesRule):
    """Normal classes with a "spherical", "pooled" or "per_class" `covariance`.

    `shrinkage`, from 0 to 1, moves a covariance towards the pooled variances; "auto" shrinks
    only a singular one. Fitted: `discriminant_`, `means_`, `shrinkage_` and, for the two linear
    forms, `coef_` and `intercept_`, all in the units of the features in `encoding_.names`.
    """

    covariance: str = "pooled"
    _: KW_ONLY
    shrinkage: float | str = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self._check_options()
        data = self._start_fit(X, y, sample_weight, groups)
        self.encoding_, matrix = Encoding.fit(
            data.table, data.weights, every_level=self.covariance == "spherical"
        )
        self._centres = _centre_by_class(matrix, data)
        estimates = self._estimate(matrix, data)
        needed = (covariance.needed_shrinkage(n_rows) for covariance, n_rows in estimates)
        self.shrinkage_ = max(needed) if self.shrinkage == "auto" else float(self.shrinkage)
        self._covariances = [covariance.shrink(self.shrinkage_) for covariance, _ in estimates]
        if any(covariance.is_singular for covariance in self._covariances):
            raise InputError("A covariance matrix is singular. Use shrinkage='auto', or more.")
        if self.shrinkage == "auto" and self.shrinkage_:
            notify("singular", amount=self.shrinkage_)
        return self

    @classmethod
    def from_moments(
        cls,
        means: Any,
        covariances: Any,
        *,
        classes: Sequence[Any] | None = None,
        columns: Sequence[str] | None = None,
        priors: Any = "equal",
        loss: Any = None,
        event: Any = None,
    ) -> Self:
        """The rule for known classes, which are listed in sorted order.

        `means` has shape (classes, columns). `covariances` is one variance, one matrix, or a
        matrix for each class.
        """
        centres, matrices = _check_moments(means, covariances)
        n_classes, width = centres.shape
        labels = label_array(range(n_classes) if classes is None else list(classes))
        names = [f"x{i}" for i in range(width)] if columns is None else list(map(str, columns))
        if labels.tolist() != sorted(set(labels.tolist())) or len(labels) != n_classes:
            raise InputError(f"classes must name the {n_classes} rows of means, in sorted order.")
        if not len(names) == len(set(names)) == width:
            raise InputError(f"columns must give {width} different names.")
        form = {0: "spherical", 2: "pooled", 3: "per_class"}[np.ndim(covariances)]
        model = cls(form, priors=priors, loss=loss, event=event)
        model._remember(tuple(Field(n, Kind.NUMBER) for n in names), labels, columns is not None)
        model._set_priors_and_losses(np.ones(n_classes))
        origin, ones = model.priors_ @ centres, np.ones(width)
        model.encoding_ = Encoding(tuple(map(Feature, model.fields_)), origin, ones)
        model._centres, model.shrinkage_ = centres - origin, 0.0
        model._covariances = [_given_covariance(matrix) for matrix in matrices]
        return model

    def _check_options(self) -> None:
        check_choice(self.covariance, "covariance", FORMS)
        is_share = isinstance(self.shrinkage, Real) and 0 <= float(self.shrinkage) <= 1
        if not is_share and self.shrinkage != "auto":
            raise InputError(f"shrinkage must be 'auto' or from 0 to 1, not {self.shrinkage!r}.")

    def _estimate(self, offsets: np.ndarray, data: Dataset) -> list[tuple[Covariance, float]]:
        """Each maximum-likelihood covariance, with the number of rows behind it."""
        n_rows, scales = data.weights.sum(), self.encoding_.scales
        variances = np.einsum("ij,ij->j", offsets, offsets) / n_rows
        units = np.sqrt(np.where(variances > _NO_VARIANCE, variances, 1.0))
        if self.covariance == "spherical":
            radius = np.hypot.reduce(units * scales, initial=0.0) / np.sqrt(max(1, len(units)))
            no_axes = np.empty((len(units), 0))
            return [(Covariance(radius / scales, no_axes, np.empty(0), rest=1.0), n_rows)]
        if self.covariance == "pooled":
            return [(Covariance.of_rows(offsets, n_rows, units), n_rows)]
        return [
            (Covariance.of_rows(offsets.T.compress(data.y == k, axis=1).T, total, units), total)
            for k, total in enumerate(self.class_counts_)
        ]

    @property
    def _by_class(self) -> list[tuple[np.ndarray, Covariance]]:
        shared = len(self._covariances) == 1
        return [(c, self._covariances[0 if shared else k]) for k, c in enumerate(self._centres)]

    def _forms(self, matrix: np.ndarray) -> np.ndarray:
        return np.array([c.quadratic_forms(matrix - centre) for centre, c in self._by_class]).T

    def _offsets(self) -> np.ndarray:
        """The part of each class's score that does not depend on the row."""
        logs = np.array([covariance.log_determinant for covariance in self._covariances])
        return np.log(self.priors_) - (logs - logs.mean()) / 2

    def _linear_parts(self) -> tuple[np.ndarray, np.ndarray]:
        weights = np.array([covariance.solve(centre) for centre, covariance in self._by_class])
        return weights, self._offsets() - np.sum(weights * self._centres, axis=1) / 2

    def _scores(self, table: Table) -> np.ndarray:
        """The logarithm of prior times density, less a term that the classes share."""
        weights, constants = self._linear_parts()
        scores = np.empty((len(weights), table.n_rows))
        for rows in spans(table.n_rows, _CELLS_PER_BLOCK // (1 + min(weights.shape[1], 64))):
            matrix = self.encoding_.matrix(table.take(rows))
            if len(self._covariances) == 1:
                scores[:, rows] = weights @ matrix.T + constants[:, None]
            else:
                scores[:, rows] = (self._offsets() - self._forms(matrix) / 2).T
        return scores.T

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities under the priors, shape (rows, classes), classes in sorted order."""
        return softmax(self._scores(self._conform(X)))

    def quadratic_forms(self, X: Any) -> np.ndarray:
        """Squared Mahalanobis distances to the classes' means, shape (rows, classes)."""
        table = self._conform(X)
        return self._forms(self.encoding_.matrix(table))

    def log_likelihood_ratio(self, X: Any) -> np.ndarray:
        """`ln p(x | first class) - ln p(x | second class)`, for two classes."""
        scores = self._scores(self._conform(X)) - np.log(self.priors_)
        if scores.shape[1] != 2:
            raise InputError("A likelihood ratio needs exactly two classes.")
        return scores[:, 0] - scores[:, 1]

    @property
    def means_(self) -> np.ndarray:
        return self.encoding_.means + self._centres * self.encoding_.scales

    def _linear_in_units(self) -> tuple[np.ndarray, np.ndarray]:
        if len(self._covariances) > 1:
            raise AttributeError("The per-class form is quadratic: see discriminant_.")
        return self.encoding_.in_units(*map(contrast, self._linear_parts()))

    @property
    def coef_(self) -> np.ndarray:
        return self._linear_in_units()[0]

    @property
    def intercept_(self) -> np.ndarray:
        return self._linear_in_units()[1]

    @property
    def discriminant_(self) -> Discriminant:
        """The discriminant functions, which print as a table of weights."""
        check_is_fitted(self, "encoding_")
        names, legend = score_names(self.classes_)
        parts = self.encoding_.in_units(*map(contrast, self._linear_parts()))
        linear = Discriminant.linear(names, self.encoding_, *parts, legend)
        if len(self._covariances) == 1:
            return linear
        if len(linear.terms) > MOST_QUADRATIC_FEATURES:
            raise AttributeError(f"Over {MOST_QUADRATIC_FEATURES:,} features cannot be printed.")
        inverses = [c.solve(np.eye(len(c.units))) for c in self._covariances]
        return _add_products(linear, contrast(np.array(inverses)) / -2, self.encoding_)


def _centre_by_class(matrix: np.ndarray, data: Dataset) -> np.ndarray:
    """The classes' means. Rows become their offsets from them, times the root of their weight."""
    shares, labels = data.weights / data.class_totals[data.y], np.arange(data.n_classes)[:, None]
    some_classes = spans(data.n_classes, _CLASSES_PER_BLOCK)
    centres = np.vstack([((data.y == labels[some]) * shares) @ matrix for some in some_classes])
    y = data.y.astype(np.intp)
    for line, means in zip(matrix.T, centres.T, strict=True):
        line -= means.take(y, mode="clip")
    if np.any(data.weights != 1):
        matrix *= np.sqrt(data.weights)[:, None]
    return centres


def _add_products(linear: Discriminant, matrices: np.ndarray, encoding: Encoding) -> Discriminant:
    """Add `z' M z` for standardised features `z`, multiplied out in the features' own units."""
    matrices = matrices / np.outer(encoding.scales, encoding.scales)
    slopes = matrices @ encoding.means
    weights = linear.weights + np.vstack([slopes @ encoding.means, -2 * slopes.T])
    first, second = np.triu_indices(len(encoding.means))
    names, reach = encoding.names, linear.reach[1:]
    products = (f"({names[i]}) x ({names[j]})" for i, j in zip(first, second, strict=True))
    return replace(
        linear,
        terms=[*linear.terms, *products],
        weights=np.vstack([weights, (matrices[:, first, second] * (1 + (first != second))).T]),
        if_blank=np.append(linear.if_blank, np.full(len(first), np.nan)),
        reach=np.append(linear.reach, reach[first] * reach[second]),
    )


def _check_moments(means: Any, covariances: Any) -> tuple[np.ndarray, np.ndarray]:
    """Means as (classes, columns), and covariances as (1 or classes, columns, columns)."""
    try:
        centres, spread = np.array(means, np.float64), np.array(covariances, np.float64)
    except (TypeError, ValueError):
        raise InputError("means and covariances must be arrays of numbers.") from None
    if centres.ndim != 2 or len(centres) < 2 or not np.isfinite(centres).all():
        raise InputError("means must have a row of finite numbers for each of two or more classes.")
    n_classes, width = centres.shape
    shapes = [(), (width, width), (n_classes, width, width)]
    if spread.shape not in shapes or not np.isfinite(spread).all():
        raise InputError(f"covariances must be finite: a number, or {shapes[1]} or {shapes[2]}.")
    return centres, (spread if spread.ndim else spread * np.eye(width)).reshape(-1, width, width)


def _given_covariance(matrix: np.ndarray) -> Covariance:
    if np.allclose(matrix, matrix.T) and np.all(matrix.diagonal() > 0):
        covariance = Covariance.of_matrix(matrix, np.sqrt(matrix.diagonal()))
        if not covariance.is_singular:
            return covariance
    raise InputError("A covariance matrix must be symmetric and positive definite.")
