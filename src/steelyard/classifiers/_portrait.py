"""The generalised portrait, in the subspace with the least guaranteed risk."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.utils.validation import check_is_fitted

from steelyard.checks import check_choice, check_positive, check_whole
from steelyard.classifiers._discriminant import Discriminant, pair_name
from steelyard.classifiers._margins import ORDERINGS, SOLVERS
from steelyard.classifiers._subspaces import (
    MOST_SINGLE_STEPS,
    Portrait,
    SubspaceSearch,
    class_pairs,
    least_heights,
)
from steelyard.classifiers.base import BayesRule, margin_or_scores, merge_copies
from steelyard.engine.encoding import Encoding
from steelyard.errors import InputError, match_name, notify
from steelyard.tables import Dataset, Table
from steelyard.tables.limits import MAX_COLUMNS

MOST_CLASSES = 100
_ROWS_FOR_SLOPE = 5_000


@dataclass(eq=False, repr=False)
class GeneralizedPortrait(BayesRule):
    """The widest-margin hyperplane on standardised features; one for each pair of classes.

    `ordering` ("dimension", "margin" or "support") sets the capacity in the bound, which holds
    with confidence `1 - eta`. `ranking` lists columns, best first, or is "columns" for the table's
    order; without it subsets are searched. `select=False` keeps every feature. `error_free` admits
    only subspaces without a training error. `C="auto"` is a hard margin where the classes can be
    separated, and otherwise a soft one with `C=1`.

    Fitted: `features_`, `columns_`, `training_error_`, `capacity_`, `bound_`, `is_guarantee_`,
    `path_`, `contributions_`, `discriminant_`, `coef_` and `intercept_`.
    """

    ordering: str = "dimension"
    _: KW_ONLY
    ranking: Sequence[str | int] | str | None = None
    select: bool = True
    max_features: int | None = None
    error_free: bool = False
    eta: float = 0.05
    C: float | str = "auto"
    solver: str = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self._check_options()
        data, *_ = merge_copies(self._start_fit(X, y, sample_weight, groups))
        if data.n_classes > MOST_CLASSES:
            raise InputError(f"The portrait takes {MOST_CLASSES} classes, not {data.n_classes}.")
        encoding, matrix = Encoding.fit(data.table, data.weights, every_level=True)
        penalty = None if isinstance(self.C, str) else float(self.C)
        searched = self.select and self.ranking is None
        search = SubspaceSearch(
            matrix, data, self.ordering, penalty, self.solver, self.eta, self.error_free, searched
        )
        chosen = self._choose(search, encoding)
        if self.error_free and chosen.error:
            raise InputError(
                "No hyperplane separates the classes without error in the subspaces tried. "
                "Turn error_free off."
            )
        self._describe(chosen, search, encoding)
        self._slope = _fit_slope(chosen, matrix, data)
        return self

    def _check_options(self) -> None:
        check_choice(self.ordering, "ordering", ORDERINGS)
        check_choice(self.solver, "solver", SOLVERS)
        check_positive(self.C, "C", also=["auto"])
        check_whole(self.max_features, "max_features", most=MAX_COLUMNS, also=[None])
        if isinstance(self.ranking, str) and self.ranking != "columns":
            raise InputError(f"ranking must be a list of columns or 'columns': {self.ranking!r}.")
        if not self.select and not (self.ranking is None and self.max_features is None):
            raise InputError("ranking and max_features guide the choice, so they need select=True.")

    def _choose(self, search: SubspaceSearch, encoding: Encoding) -> Portrait:
        n_features = len(encoding.features)
        if not (self.select and n_features):
            return search.portrait(range(n_features))
        most = min(n_features, self.max_features or n_features)
        if self.ranking is None:
            search.try_subsets(most)
        else:
            order = self._ranked_features(encoding)
            search.climb(min(most, len(order)), lambda size: iter([order[:size]]))
        if math.isinf(search.best.bound) and not self.error_free:
            notify("no_finite_bound")
        return search.best

    def _ranked_features(self, encoding: Encoding) -> list[int]:
        names = [field.name for field in self.fields_]
        listed = names if isinstance(self.ranking, str | None) else self.ranking
        ranked = dict.fromkeys(_column_name(column, names) for column in listed)
        ranks = {name: rank for rank, name in enumerate(ranked)}
        places = [ranks.get(feature.field.name) for feature in encoding.features]
        order = [i for _, i in sorted((p, i) for i, p in enumerate(places) if p is not None)]
        if not order:
            raise InputError("ranking must name at least one column that varies.")
        return order

    def _describe(self, chosen: Portrait, search: SubspaceSearch, encoding: Encoding) -> None:
        self._portrait, self.encoding_ = chosen, encoding.take(list(chosen.subspace))
        self.features_ = self.encoding_.names
        self.columns_ = list(dict.fromkeys(f.field.name for f in self.encoding_.features))
        self.coef_, self.intercept_ = self.encoding_.in_units(chosen.weights, chosen.constants)
        self.training_error_, self.capacity_ = chosen.error, chosen.capacity
        self.bound_ = chosen.bound
        is_plain = self.priors is None and self.loss is None and len(self.classes_) == 2
        self.is_guarantee_ = self.ordering == "dimension" and is_plain and chosen.bound < 1
        self.path_ = _path(search, chosen, encoding.names)
        self.contributions_ = None
        if self.select and len(chosen.subspace) <= MOST_SINGLE_STEPS:
            rises = [other.bound - chosen.bound for other in search.without_each(chosen)]
            self.contributions_ = pd.Series(rises, self.features_, float, "contribution")

    @property
    def discriminant_(self) -> Discriminant:
        """The hyperplanes, which print as a table of weights."""
        check_is_fitted(self, "encoding_")
        labels = self.classes_
        names = [pair_name(labels[b], labels[a]) for a, b in class_pairs(len(labels))]
        legend = "A total above 0 favours the class named first."
        if len(labels) > 2:
            legend += " The class whose worst total is best wins."
        return Discriminant.linear(names, self.encoding_, self.coef_, self.intercept_, legend)

    def _scores(self, table: Table) -> np.ndarray:
        heights = self.encoding_.matrix(table) @ self._portrait.weights.T + self._portrait.constants
        return least_heights(heights, len(self.classes_))

    def decision_function(self, X: Any) -> np.ndarray:
        """The height over the hyperplane; with more classes, each one's least against another."""
        return margin_or_scores(self._scores(self._conform(X)))

    def _posteriors(self, table: Table) -> np.ndarray:
        return special.expit(np.maximum(self._slope * self._scores(table), -700.0))


def _column_name(column: str | int, names: list[str]) -> str:
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return names[column]
    return match_name(str(column), names)


def _path(search: SubspaceSearch, chosen: Portrait, names: list[str]) -> pd.DataFrame:
    """The best subspace that was tried of each dimension."""
    worst_first = sorted(search.drawn.values(), key=lambda p: p.merit, reverse=True)
    best = {len(p.subspace): p for p in worst_first if p.subspace} | {len(chosen.subspace): chosen}
    lines = [
        (size, p.error, p.capacity, p.bound, p is chosen, [names[i] for i in p.subspace])
        for size, p in sorted(best.items())
    ]
    columns = ["dimension", "training_error", "capacity", "bound", "chosen", "features"]
    return pd.DataFrame(lines, columns=columns)


def _fit_slope(chosen: Portrait, matrix: np.ndarray, data: Dataset) -> float:
    """The one factor that turns heights into log-odds, and so leaves the boundary in place."""
    rows = slice(_ROWS_FOR_SLOPE)
    heights = matrix[rows, list(chosen.subspace)] @ chosen.weights.T + chosen.constants
    scores, weights = least_heights(heights, data.n_classes), data.weights[rows]
    # A trace of doubt in each label keeps the slope finite when no row is wrong.
    targets = np.eye(data.n_classes)[data.y[rows]] + 1 / (1 + weights.sum())

    def log_loss(log_slope: float) -> float:
        logs = special.log_expit(math.exp(log_slope) * scores)
        return -float(weights @ np.sum(targets * (logs - np.logaddexp.reduce(logs, 1)[:, None]), 1))

    found = optimize.minimize_scalar(log_loss, bounds=(-4, 4), options={"xatol": 0.01})
    return math.exp(found.x)
