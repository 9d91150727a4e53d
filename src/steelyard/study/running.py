"""`run_study`: learn the rules, and find out honestly how good they are."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard.checks import check_whole, make_seed
from steelyard.cluster import is_spread
from steelyard.errors import InputError, counted, notify, recorded_notices
from steelyard.estimators.base import RuleLearner
from steelyard.files import PathLike, check_outputs
from steelyard.study import baselines as rivals
from steelyard.study import dealing
from steelyard.study.assessment import assess
from steelyard.study.cases import Cases, Given, shared_groups, training_cases, unseen_cases
from steelyard.study.patience import Patience, watching
from steelyard.study.results import Study
from steelyard.study.stability import times_found
from steelyard.study.trials import Trials, run_trials, try_unseen

MOST_RESAMPLES = 1_000


def run_study(
    X: Any,
    y: Any,
    model: RuleLearner | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    test: Any = None,
    hold_back: float | None = None,
    cv: Any = None,
    cross_validate: bool = True,
    baselines: bool = True,
    resamples: int = 0,
    report: PathLike | None = None,
) -> Study:
    """Fit a copy of `model`, by default a `RuleClassifier`, and measure its error.

    Parameters
    ----------
    y, sample_weight, groups : values, or names of columns of `X`
        Rows of one group, such as a patient's visits, are never parted.
    test : a table with those named columns, or (X, y), (X, y, sample_weight, groups)
        Rows that the search never sees. They give the error, and intervals for the weights.
    hold_back : a share of the rows, drawn at random, that serves as `test`
    cv : a number of folds, a splitter or a list of (train, test) positions
        By default the model's own, or else five folds, or one split if there are many
        events. With few events, a number of folds is drawn several times.
    cross_validate, baselines : whether to run the folds, and the four baselines
    resamples : further fits, each on four fifths of the rows, that sharpen the rules' stability
    report : where to write the HTML report

    The model gives the seed, the threads, the losses and the kind of weights. After Ctrl-C or the
    model's `time_limit`, the study holds what was finished, and a notice says so.
    """
    check_outputs([report])
    model = _copy_of(model)
    _check_options(test, hold_back, resamples)
    seed, cv = make_seed(model.random_state), model.cv if cv is None else cv
    settings = {"hold_back": hold_back, "cv": cv, "resamples": resamples, "seed": seed}
    roles = Given(X, y, sample_weight, groups)
    with recorded_notices() as notices, watching(getattr(model, "time_limit", None)) as patience:
        run = _run_spread if is_spread(X) else _run_in_memory
        study = run(model, roles, test, settings, cross_validate, baselines, patience)
    interrupted = study.interrupted or patience.interrupted
    study = replace(study, notices=tuple(dict.fromkeys(notices)), interrupted=interrupted)
    if report is not None:
        study.write_report(report)
    return study


def _run_in_memory(
    model: Any,
    roles: Given,
    test: Any,
    settings: dict[str, Any],
    folded: bool,
    compare: bool,
    patience: Patience,
) -> Study:
    given, seed = roles.separated(), settings["seed"]
    # The jackknife's batches are the same for any seed, so that they add nothing to its luck.
    cases, unseen = training_cases(given, model.weight_kind == "survey", 0, model.n_jobs), None
    if test is not None:
        rows, is_shared = shared_groups(given, _test_rows(test, roles), cases)
        unseen = unseen_cases(rows, cases, seed, is_shared)
    if settings["hold_back"] is not None:
        cases, unseen = dealing.hold_back(cases, settings["hold_back"], seed)
    plan = dealing.make_plan(cases, settings, folded, len(given.y))
    study = Study(_fit(model, cases, len(given.y)), cases, settings=settings)
    patience.interrupted |= getattr(model, "interrupted_", False)
    if unseen is not None:
        study = _unless_stopped(_with_unseen, study, unseen, compare and not patience.spent)
    run = partial(run_trials, study.model, plan, compare, seed, patience)
    return _unless_stopped(_with_trials, study, run, len(plan.splits), patience)


def _run_spread(
    model: Any,
    roles: Given,
    test: Any,
    settings: dict[str, Any],
    folded: bool,
    compare: bool,
    patience: Patience,
) -> Study:
    from steelyard.study.spread import SpreadStudy

    rows = None if test is None else _test_rows(test, roles)
    spread = SpreadStudy(model, roles, settings, folded)
    patience.interrupted |= getattr(model, "interrupted_", False)
    study, compare = spread.study, compare and not patience.spent
    if rows is not None:
        rows, is_shared = spread.shared_groups(rows)
        unseen = unseen_cases(rows, study.cases, settings["seed"], is_shared)
        study = _unless_stopped(_with_unseen, study, unseen, compare)
    if settings["hold_back"] is not None:
        study = _unless_stopped(spread.with_held_back, study, compare)
    run = partial(spread.run_trials, compare, patience)
    return _unless_stopped(_with_trials, study, run, spread.n_splits, patience)


def _copy_of(model: Any) -> Any:
    if model is None:
        from steelyard.estimators.rules import RuleClassifier

        return RuleClassifier()
    if not isinstance(model, RuleLearner):
        raise InputError(f"model must be a RuleClassifier or a KexClassifier, not {model!r}.")
    if getattr(model, "edits_", None):
        raise InputError(
            "This model's rules were edited with refit, and folds cannot repeat an edit by hand. "
            "Study the unedited model, or a new one with the edited rules as expert_rules and "
            "their number as n_rules."
        )
    copy = clone(model)
    # The user's callback watches the final fit, even if it keeps out of copies.
    return copy.set_params(callback=model.callback) if hasattr(model, "callback") else copy


def _check_options(test: Any, hold_back: Any, resamples: Any) -> None:
    if test is not None and hold_back is not None:
        raise InputError("Give test rows or a share to hold back, not both.")
    check_whole(resamples, "resamples", 0, MOST_RESAMPLES)


def _test_rows(test: Any, roles: Given) -> Given:
    if isinstance(test, tuple) and 2 <= len(test) <= len(roles):
        return Given(*test).separated()
    if isinstance(roles.y, str) and not isinstance(test, tuple):
        return Given(test, *(r if isinstance(r, str) else None for r in roles[1:])).separated()
    raise InputError("test must be a pair (X, y), or a table if y names a column.")


def _fit(model: Any, cases: Cases, n_input_rows: int) -> Any:
    """Splits that are listed by position must follow the rows that are left."""
    cv = model.cv
    if not isinstance(cv, list | tuple):
        return model.fit(*cases.as_given())
    splits = dealing.make_splits(cases, cv, n_input_rows, 0)
    model.set_params(cv=[tuple(map(np.flatnonzero, split)) for split in splits])
    return model.fit(*cases.as_given()).set_params(cv=cv)


def _unless_stopped(step: Callable[..., Study], study: Study, *arguments: Any) -> Study:
    try:
        return step(study, *arguments)
    except KeyboardInterrupt:
        notify("Interrupted: the rules are kept, but not all the figures about them.")
        return replace(study, interrupted=True)


def _with_unseen(study: Study, unseen: Cases, compare: bool) -> Study:
    from steelyard.study.inference import confirm_weights

    kb, cases = study.knowledge_base, study.cases
    if compare:
        rivals.notify_limits(cases.dataset, study.extent.n_rows)
    outcome = try_unseen(kb, cases, unseen, compare, study.settings["seed"])
    kind = "test" if study.settings["hold_back"] is None else "held back"
    assessment = assess([outcome.scores], kb, kind, 1, unseen.n_independent)
    assessments = (replace(assessment, best_column=outcome.column),)
    return replace(study, assessments=assessments, intervals=confirm_weights(kb, unseen))


def _with_trials(
    study: Study, run: Callable[[], Trials], n_splits: int, patience: Patience
) -> Study:
    if not n_splits:
        return study
    if reason := patience.spent:
        notify(f"{reason}: the rules are kept, but they were not cross-validated.")
        return study
    kb, cases, trials = study.knowledge_base, study.cases, run()
    if (n_refits := len(trials.bases)) < n_splits:
        done = f"{n_refits} of the {counted(n_splits, 'fit')} on other samples"
        reason = trials.failure or patience.spent
        notify(f"{reason}: the rules are kept, and {done} were finished.")
    if n_refits:
        study = replace(study, times_found=times_found(kb, trials.bases, cases), n_refits=n_refits)
    if not trials.n_folds:
        return study
    kind = "folds" if trials.n_folds > 1 else "split"
    assessment = assess(trials.repeats, kb, kind, trials.n_folds, trials.n_independent)
    column = next((name for name, _ in trials.best_columns.most_common()), None)
    return replace(study, assessments=(*study.assessments, replace(assessment, best_column=column)))
