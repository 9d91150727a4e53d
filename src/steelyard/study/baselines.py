"""The models that the rules are measured against. Their cost is bounded on any table."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import ThreadpoolController

from steelyard.classifiers.encoding import MOST_LEVELS, Encoding
from steelyard.engine.families import Classes
from steelyard.engine.training import TrainingRows
from steelyard.errors import notify
from steelyard.study._single_column import BinnedColumn, best_columns, class_shares
from steelyard.study._tally import Predict
from steelyard.tables import Dataset, Field, Table

MAJORITY, SINGLE = "majority class", "best single column"
LOGISTIC, BOOSTING = "logistic regression", "gradient boosting"

MOST_ROWS, MOST_FEATURES, _MOST_CELLS = 100_000, 500, 10_000_000
_MOST_TREES, _FEWEST_ROUNDS = 1_500, 5
_CASES_IN_A_LEAF, _EVENTS_TO_STOP_EARLY, _FEWEST_ROWS = 20, 100, 10
_LEAST_SKEW, _ROWS_FOR_SKEW = 1.0, 5_000

_thread_pools = cache(ThreadpoolController)


def fit_baselines(training: TrainingRows, seed: int) -> tuple[dict[str, Predict], str]:
    """Each baseline's predictions, and the name of the best single column."""
    ranked = best_columns(data := _sample(training))
    constant = partial(with_every_class, None, training.class_totals)
    models: dict[str, Predict] = dict.fromkeys([MAJORITY, SINGLE, LOGISTIC, BOOSTING], constant)
    models[SINGLE], table = ranked[0].predict, data.table.select(_columns_afforded(ranked))
    encoding, matrix = Encoding.fit(table, data.weights, every_level=True)
    if matrix.shape[1] and np.count_nonzero(data.class_totals) > 1:
        with _one_thread("openmp"):
            fitted = {
                LOGISTIC: _fit_logistic(matrix, data, encoding),
                BOOSTING: _fit_boosting(matrix, data, seed),
            }
        for name, model in fitted.items():
            models[name] = partial(
                with_every_class, partial(_predict, model, encoding), data.class_totals
            )
    return models, ranked[0].column.name


def _sample(training: TrainingRows) -> Dataset:
    """Rare classes are kept whole, and the others thinned and weighted up to make room."""
    rows, most = training.class_rows, _rows_afforded(training)
    rates = np.clip(most / (10 * len(rows)) / rows.clip(min=1), min(most / rows.sum(), 1), 1)
    data = training.gather(rates := rates * min(1, most / (rates @ rows)))
    # The rarest class keeps its weight, so that the penalties meet the events as they are.
    return replace(data, weights=data.weights * (rates[rows > 0].max() / rates)[data.y])


def with_every_class(predict: Predict | None, totals: np.ndarray, table: Table) -> np.ndarray:
    """A model's probabilities, widened to classes that its rows lacked. With none, frequencies."""
    if predict and (present := totals > 0).all():
        return predict(table)
    widened = np.tile(shares := class_shares(totals), (table.n_rows, 1))
    if predict:
        widened[:, present] = predict(table) * shares[present].sum()
    return widened


def notify_limits(training: TrainingRows) -> None:
    """Say where the baselines get less of the table than the rules do."""
    if training.n_rows > (most := _rows_afforded(training)):
        notify("baselines_sampled", most=most)
    if sum(map(_width, training.fields)) > MOST_FEATURES:
        notify("baselines_shortlisted", most=MOST_FEATURES)


@contextmanager
def side_by_side() -> Iterator[None]:
    """For work whose threads are its folds. A baseline that stops early is still a baseline."""
    # Recorded, since scikit-learn empties the filters for a moment, under other threads' feet.
    with _one_thread("blas"), warnings.catch_warnings(record=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _one_thread(library: str) -> Any:
    return _thread_pools().select(user_api=library).limit(limits=1)


def _width(field: Field) -> int:
    return (
        1 if field.kind.has_order or len(field.levels) < 3 else min(len(field.levels), MOST_LEVELS)
    )


def _rows_afforded(training: TrainingRows) -> int:
    n_features = min(sum(map(_width, training.fields)), MOST_FEATURES)
    return min(MOST_ROWS, _MOST_CELLS // max(n_features, 10 * len(training.classes)))


def _columns_afforded(ranked: list[BinnedColumn]) -> list[str]:
    widths = np.cumsum([_width(binned.column.field) for binned in ranked])
    return [binned.column.name for binned in ranked[: int(np.sum(widths <= MOST_FEATURES))]]


def _predict(model: Any, encoding: Encoding, table: Table) -> np.ndarray:
    with _one_thread("openmp"):
        return model.predict_proba(encoding.matrix(table))


def _logarithms(matrix: np.ndarray, encoding: Encoding) -> Callable[[np.ndarray], np.ndarray]:
    """What adds, to standardised features, the logarithm of each skewed number from its end."""
    numbers = np.flatnonzero([feature.condition is None for feature in encoding.features])
    sample = matrix[:: 1 + len(matrix) // _ROWS_FOR_SKEW, numbers]
    skews = np.mean(sample * sample * sample, axis=0)
    is_skewed = (np.abs(skews) > _LEAST_SKEW) & (np.ptp(sample, axis=0) > 0)
    chosen, signs = numbers[is_skewed], np.sign(skews[is_skewed])
    sample = sample[:, is_skewed] * signs
    ends = sample.min(axis=0)
    offsets = [np.quantile(above[above > 0], 0.02) for above in (sample - ends).T]
    logs = np.log(sample - ends + offsets)
    means, scales = logs.mean(axis=0), logs.std(axis=0)

    def extend(rows: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(rows[:, chosen] * signs - ends, 0) + offsets)
        return np.hstack([rows, (logs - means) / scales]) if len(chosen) else rows

    return extend


def _fit_logistic(matrix: np.ndarray, data: Dataset, encoding: Encoding) -> Pipeline:
    """Ridge regression, refitted once with the penalty that the first fit's evidence suggests."""
    extend = FunctionTransformer(_logarithms(matrix, encoding))
    matrix = extend.transform(matrix)
    n_features = matrix.shape[1]
    model = LogisticRegression(C=min(1.0, 10 / n_features), max_iter=200, tol=3e-4, warm_start=True)
    risks = model.fit(matrix, data.y, data.weights).predict_proba(matrix)
    curvature = model.C * np.mean(data.weights @ (risks * (1 - risks)))
    n_determined = min(n_features, len(matrix)) * len(model.coef_) * curvature / (1 + curvature)
    model.C = float(np.clip(np.square(model.coef_).sum() / max(n_determined, 1e-9), 1e-4, 100))
    return make_pipeline(extend, model.fit(matrix, data.y, data.weights))


def _fit_boosting(matrix: np.ndarray, data: Dataset, seed: int) -> HistGradientBoostingClassifier:
    """Trees and rounds grow with the events. Where enough can be spared, they say when to stop."""
    rows = np.bincount(data.y)
    n_cases, n_logits = data.weights.sum(), Classes.of(data.classes).n_scores
    size = min(n_cases, 2 * (n_cases - data.class_totals.max()))  # of as telling a balanced table
    # scikit-learn spares rows at random, which would part groups and lose whole counts.
    stops = not (data.is_grouped or data.is_divisible) and rows[rows > 0].min() >= _FEWEST_ROWS
    stops = bool(stops and rows.sum() - rows.max() >= _EVENTS_TO_STOP_EARLY)
    rounds = int(np.clip(np.sqrt(size) * (6 if stops else 1.5), 30, 100))
    model = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=int(np.clip(_MOST_TREES // n_logits, _FEWEST_ROUNDS, rounds)),
        max_leaf_nodes=int(np.clip(np.sqrt(size) / 5, 4, 31)),
        min_samples_leaf=math.ceil(min(_CASES_IN_A_LEAF, n_cases / 10) / data.weights.mean()),
        l2_regularization=min(2 * n_cases / size, 8.0),
        early_stopping=stops,
        n_iter_no_change=8,
        random_state=seed,
    )
    return model.fit(matrix, data.y, None if np.all(data.weights == 1) else data.weights)
