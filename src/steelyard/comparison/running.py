"""Every method over the same folds, each within its time."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.checks import check_positive, make_seed
from steelyard.classifiers.base import event_losses
from steelyard.comparison._methods import make_methods
from steelyard.comparison._results import NOT_RUN, Comparison, MethodTrials, summarise
from steelyard.comparison._trials import FoldedTable, Trial
from steelyard.comparison._worker import OutOfTime, Worker
from steelyard.engine.splitter import count_folds, make_folds, split, testable
from steelyard.errors import InputError, Note, notify
from steelyard.tables import make_dataset
from steelyard.tables.frames import as_frame
from steelyard.tables.roles import Roles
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
    roles, seed = Roles(as_frame(X), y, sample_weight, groups).separated(), make_seed(random_state)
    models = make_methods(methods, n_jobs=n_jobs, random_state=seed)
    data = make_dataset(*roles[:3], n_jobs, weight_kind=weight_kind, groups=roles.groups)
    n_rows = round(data.weights.sum()) if data.holds_counts else data.n_rows
    if count_folds(cv) > n_rows and cv:
        raise InputError(f"{n_rows:,} rows cannot be divided into {cv:,} folds.")
    # The folds are a study's first with the same seed, so that the two can be read together.
    folds = make_folds(data, cv, int(np.random.default_rng(seed).integers(2**31)), shuffled=True)
    used = [name not in data.set_aside for name in data.table.names]
    splits = [split(data, fold) for fold in testable(data, folds)]
    problem = FoldedTable(roles.X.iloc[data.positions, used], data, splits, count_threads(n_jobs))
    losses = event_losses(loss, data.classes, event)
    outcomes = _run_all(problem, models, time_limit)
    return summarise(problem, outcomes, None if loss is None else losses)


def _run_all(
    problem: FoldedTable, models: dict[str, Any], limit: float | None
) -> dict[str, MethodTrials]:
    outcomes: dict[str, MethodTrials] = dict.fromkeys(models, NOT_RUN)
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
        notify("comparison_interrupted")
    finally:
        worker.stop()
    _relay_notices(outcomes)
    return outcomes


def _run_folds(
    label: str, model: Any, problem: FoldedTable, worker: Worker, limit: float | None
) -> list[Trial]:
    if limit is not None:
        worker.start()
    trials, deadline = [], time.monotonic() + (limit or 0.0)
    for fold in range(len(problem.splits)):
        tick = partial(progress.advance, f"Testing {label}, fold", fold + 1, len(problem.splits))
        tick()
        trial = worker.run(model, fold, deadline, tick) if limit else problem.run(model, fold)
        trials.append(trial)
    return trials


def _relay_notices(outcomes: dict[str, MethodTrials]) -> None:
    """Pass on what a method said in every fold. The rest is an accident of the split."""
    first_said_by: dict[Note, str] = {}
    for label, trials in outcomes.items():
        if not isinstance(trials, str):
            for message in trials[0].notices:
                if all(message in trial.notices for trial in trials):
                    first_said_by.setdefault(message, label)
    for message, label in first_said_by.items():
        notify("from_method", method=label, note=message)
