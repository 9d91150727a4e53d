"""`run_study`: learn the rules, and find out honestly how good they are."""

from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from steelyard.checks import check_whole, make_seed
from steelyard.engine.dask import is_dask_table
from steelyard.engine.learner import RuleLearner
from steelyard.engine.training import TrainingRows
from steelyard.errors import InputError, notify, recorded_notices
from steelyard.files import PathLike, check_outputs
from steelyard.study._interrupt import Watch, watching
from steelyard.study._trials import Schedule, make_schedule, run_trials, try_unseen
from steelyard.study._unseen import hold_later_rows_back, hold_rows_back, read_test_rows, take_dates
from steelyard.study.baselines import notify_limits
from steelyard.study.results import Study
from steelyard.study.stability import times_factors_found, times_found
from steelyard.tables.roles import Roles

MOST_RESAMPLES = 1_000


def run_study(
    X: Any,
    y: Any,
    model: RuleLearner | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    exposure: Any = None,
    test: Any = None,
    hold_back: float | None = None,
    split_by: Any = None,
    split_at: Any = None,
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
    time, exposure : likewise, the follow-up for `RuleSurvival`, whose event flag is then `y`; and
        the exposure of a count
    test : a table with those named columns, or (X, y), (X, y, sample_weight, groups, exposure)
        Rows that the search never sees. They give the error, and intervals for the weights.
    hold_back : a share of the rows, drawn at random, that serves as `test`
    split_by, split_at : a column of dates, and the first that is held back. By default that is
        the start of the latest `hold_back` of the rows, or 30%.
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
    if test is not None and (hold_back is not None or split_by is not None):
        raise InputError("Give test rows, or a share or dates to hold back, not both.")
    if split_at is not None and (split_by is None or hold_back is not None):
        raise InputError("A date to split at needs a column to split by, and no share.")
    check_whole(resamples, "resamples", 0, MOST_RESAMPLES)
    seed, cv = make_seed(model.random_state), model.cv if cv is None else cv
    settings = {"hold_back": hold_back, "cv": cv, "resamples": resamples, "seed": seed}
    roles = Roles(X, y, sample_weight, groups, _one_exposure(model, time, exposure))
    with recorded_notices() as notices, watching(getattr(model, "time_limit", None)) as watch:
        inputs, dates = (roles, None) if split_by is None else take_dates(roles, split_by)
        training = model.training_rows(
            inputs if is_dask_table(X) else inputs.separated(), in_order=True
        )
        unseen = None if test is None else read_test_rows(test, roles, training, model)
        if dates is not None:
            training, unseen, settings["later"] = hold_later_rows_back(
                training, dates, hold_back, split_at
            )
        elif hold_back is not None:
            training, unseen = hold_rows_back(training, hold_back, seed)
        schedule = make_schedule(training, cv, cross_validate, resamples, seed)
        study = Study.of(model.fit_rows(training), training, settings)
        watch.interrupted |= model.interrupted_
        try:
            if baselines and (unseen or schedule.folds):
                notify_limits(training)
            if unseen is not None:
                study = _with_unseen(study, training, unseen, baselines and not watch.spent)
            study = _with_trials(study, schedule, baselines, watch)
        except KeyboardInterrupt:
            watch.interrupted = True
            notify("study_interrupted")
    study = replace(study, notices=tuple(dict.fromkeys(notices)), interrupted=watch.interrupted)
    if study.predictions is not None and isinstance(X, pd.DataFrame):
        study.predictions.index = X.index[study.predictions.index]
    if report is not None:
        study.write_report(report)
    return study


def _one_exposure(model: Any, time: Any, exposure: Any) -> Any:
    """Whichever of the two the model takes."""
    if (exposure if hasattr(model, "horizon") else time) is not None:
        raise InputError("`time` goes with RuleSurvival, and `exposure` with a count.")
    return exposure if time is None else time


def _copy_of(model: Any) -> Any:
    if model is None:
        from steelyard.rules.classifier import RuleClassifier

        return RuleClassifier()
    if not isinstance(model, RuleLearner):
        raise InputError(f"model must be one of Steelyard's rule learners, not {model!r}.")
    if hasattr(model, "knowledge_base_") and getattr(model, "edits_", None):
        raise InputError(
            "This model's rules were edited with refit, and folds cannot repeat an edit by hand. "
            "Study the unedited model, or a new one with the edited rules as expert_rules and "
            "their number as n_rules."
        )
    copy = clone(model)
    # The user's callback watches the final fit, even if it keeps out of copies.
    return copy.set_params(callback=model.callback) if hasattr(model, "callback") else copy


def _with_unseen(
    study: Study, training: TrainingRows, unseen: TrainingRows, compare: bool
) -> Study:
    from steelyard.study._inference import confirm_weights

    kb, kind = study.knowledge_base, "test" if study.settings["hold_back"] is None else "held back"
    kind = "later" if "later" in study.settings else kind
    trials = try_unseen(kb, training, unseen.rows, compare, study.settings["seed"])
    study = replace(study, assessments=(trials.assess(kb, unseen, kind),))
    if (weights := confirm_weights(kb, unseen)) is None:
        return study
    return replace(study, intervals=weights.of_rules(), factor_intervals=weights.of_factors())


def _with_trials(study: Study, schedule: Schedule, compare: bool, watch: Watch) -> Study:
    if not (n_fits := len(schedule.folds) + len(schedule.resamples)):
        return study
    if reason := watch.spent:
        notify("not_cross_validated", reason=reason)
        return study
    kb = study.knowledge_base
    trials = run_trials(study.model, schedule, compare, study.settings["seed"], watch)
    if (n_refits := len(trials.refits)) < n_fits:
        reason = f"A fold could not be fitted ({trials.failure})" if trials.failure else watch.spent
        notify("some_fits_finished", reason=reason, done=n_refits, fits=n_fits)
    if n_refits:
        of_rules = times_found(kb, trials.refits, study.sample)
        of_factors = times_factors_found(kb, trials.refits, study.sample, of_rules)
        study = replace(
            study, times_found=of_rules, times_factors_found=of_factors, n_refits=n_refits
        )
    if not trials.n_tested:
        return study
    if trials.predictions:
        study = replace(study, predictions=pd.concat(trials.predictions).sort_index(kind="stable"))
    return replace(study, assessments=(*study.assessments, trials.assess(kb, schedule.training)))
