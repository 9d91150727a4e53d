"""Every method over the same folds, each within its time."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

from steelyard import progress
from steelyard.checks import check_choice, check_positive, make_seed
from steelyard.classifiers.options import event_losses
from steelyard.comparison.methods import make_methods
from steelyard.comparison.results import NOT_RUN, Comparison, Outcome, summarise
from steelyard.comparison.trials import Problem, Trial
from steelyard.comparison.worker import OutOfTime, Worker
from steelyard.errors import InputError, notify
from steelyard.estimators.splitting import DEFAULT_FOLDS
from steelyard.features.sampling import holds_counts
from steelyard.study.cases import Given, training_cases
from steelyard.study.dealing import make_splits
from steelyard.tables.evidence import WEIGHT_KINDS
from steelyard.tables.frames import as_frame
from steelyard.threads import count_threads

DEFAULT_SECONDS = 300.0


def compare_classifiers(
    X: Any,
    y: Any,
    methods: Iterable[str] | Mapping[str, Any] | None = None,
    *,
    cv: Any = None,
    sample_weight: Any = None,
    weight_kind: str = "survey",
    groups: Any = None,
    loss: Any = None,
    event: Any = None,
    time_limit: float | None = DEFAULT_SECONDS,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate methods on the same folds, and test each against the best.

    `methods` lists names from `METHODS`, all by default, or maps labels to such names or to
    scikit-learn classifiers. `cv`, the weights, `groups`, `loss` and `event` are as in
    `RuleClassifier`. The best has the least log loss or, given a `loss`, the least cost. A method
    has `time_limit` seconds for all its folds, in a separate process; with `None` it runs in this
    one. A failure, a method out of time or Ctrl-C leaves the other results whole.
    """
    check_positive(time_limit, "time_limit", also=[None])
    check_choice(weight_kind, "weight_kind", WEIGHT_KINDS)
    given, seed = Given(as_frame(X), y, sample_weight, groups).separated(), make_seed(random_state)
    models = make_methods(methods, n_jobs=n_jobs, random_state=seed)
    problem = _pose(given, weight_kind, DEFAULT_FOLDS if cv is None else cv, seed, n_jobs)
    losses = event_losses(loss, problem.classes, event)
    return summarise(
        problem, _run_all(problem, models, time_limit), None if loss is None else losses
    )


def _pose(given: Given, weight_kind: str, cv: Any, seed: int, n_jobs: int | None) -> Problem:
    """The folds are those of a study with the same seed, so that the two can be read together."""
    cases = training_cases(given, weight_kind == "survey", seed, n_jobs)
    data = cases.dataset
    n_rows = round(data.weights.sum()) if holds_counts(data) else cases.n_rows
    if isinstance(cv, Integral) and int(cv) > n_rows:
        raise InputError(f"{n_rows:,} rows cannot be divided into {cv:,} folds.")
    used = [name not in data.set_aside for name in data.table.names]
    splits = make_splits(cases, cv, len(given.X), seed)
    return Problem(given.X.iloc[data.positions, used], cases, splits, count_threads(n_jobs))


def _run_all(problem: Problem, models: dict[str, Any], limit: float | None) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = dict.fromkeys(models, NOT_RUN)
    worker = Worker(problem)
    try:
        for label, model in models.items():
            try:
                outcomes[label] = _run_folds(label, model, problem, worker, limit)
            except OutOfTime:
                outcomes[label] = f"stopped: over the limit of {limit:g} s"
            except Exception as error:
                outcomes[label] = f"failed: {' '.join(str(error).split()) or type(error).__name__}"
    except KeyboardInterrupt:
        notify("Interrupted. The methods that had finished are kept.")
    finally:
        worker.stop()
    _relay_notices(outcomes)
    return outcomes


def _run_folds(
    label: str, model: Any, problem: Problem, worker: Worker, limit: float | None
) -> list[Trial]:
    if limit is not None:
        worker.start()
    trials, deadline = [], time.monotonic() + (limit or 0.0)
    for fold in range(len(problem.splits)):
        tick = partial(progress.advance, f"Testing {label}, fold", fold + 1, len(problem.splits))
        tick()
        trials.append(
            worker.run(model, fold, deadline, tick) if limit else problem.run(model, fold)
        )
    return trials


def _relay_notices(outcomes: dict[str, Outcome]) -> None:
    """Pass on what a method said in every fold. The rest is an accident of the split."""
    first_said_by: dict[str, str] = {}
    for label, trials in outcomes.items():
        if not isinstance(trials, str):
            for message in trials[0].notices:
                if all(message in trial.notices for trial in trials):
                    first_said_by.setdefault(message, label)
    for message, label in first_said_by.items():
        notify(f"{label}: {message}")
