"""The models that the rules are measured against. Their cost is bounded on any table."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from steelyard.discretize.quantiles import equal_frequency_cuts
from steelyard.engine.encoding import MOST_LEVELS, Encoding
from steelyard.engine.families import Classes, Family, Gaussian, Hazards, null_family
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import notify
from steelyard.knowledge.links import Hazard, Log
from steelyard.study._figures import Predict
from steelyard.study._regression import regress
from steelyard.study._single_column import BinnedColumn, best_columns, best_rates, class_shares
from steelyard.study.assessment import BOOSTING, PLAIN_BASELINES, SINGLE
from steelyard.study.kaplan_meier import kaplan_meier
from steelyard.tables import Dataset, Field, Table
from steelyard.tables.outcomes import OutcomeKind

MOST_ROWS, MOST_FEATURES, _MOST_CELLS = 100_000, 500, 10_000_000
_MOST_TREES, _FEWEST_ROUNDS = 1_500, 5
_CASES_IN_A_LEAF, _EVENTS_TO_STOP_EARLY, _FEWEST_ROWS = 20, 100, 10
_ROUGHLY = 0.1
_LEAST_SKEW, _ROWS_FOR_SKEW = 1.0, 5_000

OfMatrix = Callable[[np.ndarray], np.ndarray]
_thread_pools = cache(ThreadpoolController)


def fit_baselines(
    training: TrainingRows, seed: int, horizon: float | None = None
) -> tuple[dict[str, Predict], str]:
    """Each baseline's predictions, and the name of the best single column."""
    data, kind = _sample(training), training.outcome.kind
    family = null_family(rows_in_memory(data), horizon)
    if kind.has_levels:
        ranked: Sequence[BinnedColumn] = best_columns(data)
        constant: Predict = partial(with_every_class, None, training.class_totals)
    else:
        ranked = best_rates(data, *_as_rates(family, data), family.for_final_fit().dispersion)
        constant = partial(_constant, _overall(family, data))
    same, linear = PLAIN_BASELINES[kind]
    models = dict.fromkeys([same, SINGLE, linear, BOOSTING], constant)
    models[SINGLE] = partial(_from_rates, kind, ranked[0].predict)
    table = data.table.select(_columns_afforded(ranked))
    encoding, matrix = Encoding.fit(table, data.weights, every_level=True)
    if matrix.shape[1] and data.outcome.count_events(data.class_totals) > 0:
        extend = _logarithms(matrix, encoding)
        with _one_thread("openmp"):
            if kind is OutcomeKind.CLASSES:
                fitted = _widened(_fit_logistic(extend(matrix), data).predict_proba, data)
            else:
                fitted, family = _fit_linear(extend(matrix), data, family)
            boosted = _fit_boosting(matrix, data, family, seed)
        models[linear] = partial(_predict, [encoding.matrix, extend, fitted])
        models[BOOSTING] = partial(_from_rates, kind, partial(_predict, [encoding.matrix, boosted]))
    return models, ranked[0].column.name


def _as_rates(family: Family, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Amounts and their exposures. That of a time is its hazard, as a share of the horizon's."""
    rows = data.observed
    if isinstance(family, Hazards):
        shares = family.offsets(rows.exposure) / family.offsets(family.horizon)
        return rows.y + 0.0, np.maximum(shares, 1e-4)
    return rows.amounts, rows.exposure_or_ones


def _from_rates(kind: OutcomeKind, predict: Predict, table: Table) -> np.ndarray:
    found = predict(table).reshape(table.n_rows, -1)
    return np.log(found) if kind is OutcomeKind.TIME else found


def _overall(family: Family, data: Dataset) -> float:
    """The mean, the rate, or the total that gives Kaplan-Meier's risk."""
    amounts, exposure = _as_rates(family, data)
    rate = float(data.weights @ amounts / (data.weights @ exposure))
    if not isinstance(family, Hazards):
        return rate
    risk = float(kaplan_meier(data.observed, data.weights, family.horizon).risk)
    return math.log(-math.log1p(-risk) if 0 < risk < 1 else rate)


def _constant(value: float, table: Table) -> np.ndarray:
    return np.full((table.n_rows, 1), value)


def _sample(training: TrainingRows) -> Dataset:
    """Rare classes are kept whole, and the others thinned and weighted up to make room."""
    rows, most = training.class_rows, _rows_afforded(training)
    rates = np.clip(most / (10 * len(rows)) / rows.clip(min=1), min(most / rows.sum(), 1), 1)
    data = training.gather(rates := rates * min(1, most / (rates @ rows)))
    # The rarest class keeps its weight, so that the penalties meet the events as they are.
    return replace(data, weights=data.weights * (rates[rows > 0].max() / rates)[data.y])


def with_every_class(
    predict: Callable[[Any], np.ndarray] | None, totals: np.ndarray, rows: Any
) -> np.ndarray:
    """A model's probabilities, widened to classes that its rows lacked. With none, frequencies."""
    if predict and (present := totals > 0).all():
        return predict(rows)
    shares, n_rows = class_shares(totals), rows.n_rows if isinstance(rows, Table) else len(rows)
    widened = np.tile(shares, (n_rows, 1))
    if predict:
        widened[:, present] = predict(rows) * shares[present].sum()
    return widened


def _widened(predict: OfMatrix, data: Dataset) -> OfMatrix:
    return partial(with_every_class, predict, data.class_totals)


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
    is_one_feature = field.kind.has_order or len(field.levels) < 3
    return 1 if is_one_feature else min(len(field.levels), MOST_LEVELS)


def _rows_afforded(training: TrainingRows) -> int:
    n_features = min(sum(map(_width, training.fields)), MOST_FEATURES)
    return min(MOST_ROWS, _MOST_CELLS // max(n_features, 10 * len(training.classes)))


def _columns_afforded(ranked: Sequence[BinnedColumn]) -> list[str]:
    widths = np.cumsum([_width(binned.column.field) for binned in ranked])
    return [binned.column.name for binned in ranked[: int(np.sum(widths <= MOST_FEATURES))]]


def _predict(steps: list[Callable[[Any], np.ndarray]], table: Table) -> np.ndarray:
    with _one_thread("openmp"):
        return reduce(lambda rows, step: step(rows), steps[1:], steps[0](table))


def _logarithms(matrix: np.ndarray, encoding: Encoding) -> OfMatrix:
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


def _fit_logistic(matrix: np.ndarray, data: Dataset) -> LogisticRegression:
    """Ridge regression, refitted once with the penalty that the first fit's evidence suggests."""
    n_features = matrix.shape[1]
    model = LogisticRegression(C=min(1.0, 10 / n_features), max_iter=200, tol=3e-4, warm_start=True)
    risks = model.fit(matrix, data.y, data.weights).predict_proba(matrix)
    curvature = model.C * np.mean(data.weights @ (risks * (1 - risks)))
    n_determined = min(n_features, len(matrix)) * len(model.coef_) * curvature / (1 + curvature)
    model.C = float(np.clip(np.square(model.coef_).sum() / max(n_determined, 1e-9), 1e-4, 100))
    return model.fit(matrix, data.y, data.weights)


def _fit_linear(matrix: np.ndarray, data: Dataset, family: Family) -> tuple[OfMatrix, Family]:
    """The same under any other family. Like the rules, a count stops at its highest in training."""
    present, design = data, np.column_stack([np.ones(len(matrix)), matrix])
    if data.outcome.kind.has_levels and not data.class_totals.all():
        family = null_family(rows_in_memory(present := data.with_classes(data.class_totals > 0)))
    penalties = np.r_[1e-6, np.full(matrix.shape[1], max(1.0, matrix.shape[1] / 10))]
    fit = regress(family.for_final_fit(), design, present, penalties, tolerance=_ROUGHLY)
    n_determined = np.sum(1 - penalties[1:] * np.diagonal(fit.covariance)[1 : len(penalties)])
    squares = max(np.square(fit.coefficients[1:]).sum(), 1e-9)
    penalties[1:] = np.clip(n_determined / squares, 0.01, 1e4)
    fit = regress(fit.family, design, present, penalties, fit.coefficients, tolerance=_ROUGHLY)
    link, weights = fit.family.finish(fit.coefficients[:, None])
    if isinstance(link, Log):
        link = link.up_to(float(np.max(design @ weights)))

    def predict(rows: np.ndarray) -> np.ndarray:
        totals = weights[0] + rows @ weights[1:]
        return totals if link is None or isinstance(link, Hazard) else link.predict(totals)

    return _widened(predict, data) if data.outcome.kind.has_levels else predict, fit.family


def _fit_boosting(matrix: np.ndarray, data: Dataset, family: Family, seed: int) -> OfMatrix:
    """Trees and rounds grow with the events. Where enough can be spared, they say when to stop."""
    rows, kind = np.bincount(data.y, minlength=data.n_classes), data.outcome.kind
    n_cases = data.weights.sum()
    n_logits = Classes.of(data.classes).n_scores if kind.has_levels else 1
    # The size of a balanced table that would tell as much.
    size = min(n_cases, 2 * data.outcome.count_events(data.class_totals))
    # scikit-learn spares rows at random, which would part groups and lose whole counts.
    may_spare = not (data.is_grouped or data.is_divisible)
    has_rare = kind.has_levels and rows[rows > 0].min() < _FEWEST_ROWS
    has_enough = data.outcome.count_events(rows) >= _EVENTS_TO_STOP_EARLY
    stops = bool(may_spare and has_enough and not has_rare)
    rounds = int(np.clip(np.sqrt(size) * (6 if stops else 1.5), 30, 100))
    settings = {
        "learning_rate": 0.15 if kind.has_levels else 0.1,
        "max_iter": int(np.clip(_MOST_TREES // n_logits, _FEWEST_ROUNDS, rounds)),
        "max_leaf_nodes": int(np.clip(np.sqrt(size) / 5, 4, 31)),
        "min_samples_leaf": math.ceil(min(_CASES_IN_A_LEAF, n_cases / 10) / data.weights.mean()),
        "l2_regularization": min(2 * n_cases / size, 8.0),
        "early_stopping": stops,
        "n_iter_no_change": 8,
        "random_state": seed,
    }
    if kind.has_levels:
        classifier = _boost(
            HistGradientBoostingClassifier(**settings), matrix, data.y, data.weights
        )
        return _widened(classifier.predict_proba, data)
    amounts, exposure = _as_rates(family, data)
    if isinstance(family, Gaussian):  # scikit-learn's tolerance and single precision want a unit
        model = HistGradientBoostingRegressor(**settings)
        _boost(model, matrix, (amounts - family.middle) / family.unit, data.weights)
        return lambda rows: family.middle + family.unit * model.predict(rows)
    model = HistGradientBoostingRegressor(loss="poisson", **settings)
    return _boost(model, matrix, amounts / exposure, data.weights * exposure).predict


def _boost(model: Any, matrix: np.ndarray, target: np.ndarray, weights: np.ndarray) -> Any:
    """Weighted rows come binned: scikit-learn would pass over a column once for every bin."""
    if np.all(weights == 1):
        return model.fit(matrix, target)
    binned = np.empty(matrix.shape, order="F")
    for position, values in enumerate(matrix.T):
        bins = equal_frequency_cuts(values, model.max_bins).searchsorted(values)
        binned[:, position] = (np.bincount(bins, values) / np.bincount(bins))[bins]
    return model.fit(binned, target, weights)
