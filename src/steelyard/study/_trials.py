"""Learning again from part of the cases, and testing on the rest."""

import warnings
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from steelyard import progress
from steelyard.engine.rows import Rows, add
from steelyard.engine.splitter import (
    MOST_ROWS_SHUFFLED,
    Fold,
    count_folds,
    make_folds,
    part,
    random_folds,
    testable,
)
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import InputError, collect_notices
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard
from steelyard.study import baselines
from steelyard.study._assessing import assess
from steelyard.study._figures import Predict, predictions_of
from steelyard.study._interrupt import Watch
from steelyard.study._replicates import close_fold, count_cases
from steelyard.study._tally import tally_block
from steelyard.study.assessment import RULES, Assessment
from steelyard.tables import Dataset
from steelyard.threads import count_threads

# From here one split tests enough events; see `Outcome.count_events`.
_LARGE_TABLE, _EVENTS_FOR_ONE_SPLIT = 20_000, 2_500
# With fewer events fits vary, so folds are repeated: twice, and more often while that is cheap.
_EVENTS_FOR_ONE_REPEAT = 1_000
_MOST_REPEATS, _MOST_FITS, _ROWS_IN_ALL, _CELLS_IN_ALL = 10, 100, 2_500, 100_000
_MOST_ROWS_REFITTED, MOST_ROWS_PREDICTED = 50_000_000, 10_000_000


class Schedule(NamedTuple):
    """Each repeat's `n_folds` folds, and then further fits that test nothing."""

    training: TrainingRows
    folds: list[Fold]
    n_folds: int
    resamples: list[Fold]
    keeps_rows: bool  # whether each row is tested whole, as it is not if it is a count


def make_schedule(
    training: TrainingRows, cv: Any, folded: bool, n_resamples: int, seed: int
) -> Schedule:
    count, totals = count_folds(cv) * folded, training.class_totals
    if count + n_resamples > (most := max(_MOST_FITS, _MOST_ROWS_REFITTED // training.n_rows)):
        raise InputError(
            f"With {training.n_rows:,} rows, the limit is {most:,} folds and resamples in all. "
            "Ask for fewer."
        )
    keeps_rows = not training.is_divisible
    if count and training.is_divisible and totals.sum() <= MOST_ROWS_SHUFFLED:
        training = _case_by_case(training.gather())
    n_repeats = int(folded)
    if count and not training.is_divisible and training.n_events < _EVENTS_FOR_ONE_REPEAT:
        cheap = min(_ROWS_IN_ALL, _CELLS_IN_ALL // len(training.fields)) // training.n_rows
        n_repeats = max(1, min(max(cheap, 2), _MOST_REPEATS, _MOST_FITS // count))
    seeds = np.random.default_rng(seed).integers(2**31, size=n_repeats + n_resamples).tolist()
    repeats = [
        testable(training, make_folds(training, cv, s, shuffled=True)) for s in seeds[:n_repeats]
    ]
    n_cases = min(training.n_independent, training.n_rows)
    n_events = n_cases * training.outcome.count_events(training.class_rows) / training.n_rows
    if cv is None and n_cases >= _LARGE_TABLE and n_events >= _EVENTS_FOR_ONE_SPLIT:
        repeats = [folds[:1] for folds in repeats]
    resamples = [random_folds(training, 5, s, True, most=1)[0] for s in seeds[n_repeats:]]
    n_folds = max(map(len, repeats), default=0)
    return Schedule(training, [*chain(*repeats)], n_folds, resamples, keeps_rows)


def _case_by_case(counts: Dataset) -> TrainingRows:
    """Repeats can be compared only if each tests the same cases."""
    data = counts.take(np.arange(counts.n_rows).repeat(counts.weights.astype(int)))
    positions = np.random.default_rng(0).permutation(n_rows := data.n_rows)
    data = replace(data, weights=np.ones(n_rows), positions=positions, n_input_rows=n_rows)
    return rows_in_memory(data)


class Tested(NamedTuple):
    """What one task sends back. It holds no columns, so that it travels cheaply."""

    scores: dict[str, Any]
    rules: KnowledgeBase | None = None
    column: str | None = None
    predictions: pd.DataFrame | None = None


@dataclass
class Trials:
    """What the finished fits found."""

    folds_a_repeat: int
    n_tested: int = 0
    scores: list[dict[str, Any]] = field(default_factory=list)
    refits: list[KnowledgeBase | None] = field(default_factory=list)
    best_columns: Counter[str] = field(default_factory=Counter)
    failure: str | None = None
    predictions: list[pd.DataFrame] = field(default_factory=list)

    def record(self, tasks: list[Tested]) -> None:
        if found := {name: scores for task in tasks for name, scores in task.scores.items()}:
            if self.n_tested % self.folds_a_repeat:
                self.scores[-1] = {name: add(self.scores[-1][name], s) for name, s in found.items()}
            else:
                self.scores.append(found)
            self.n_tested += 1
        if (predictions := tasks[0].predictions) is not None:
            self.predictions.append(predictions.assign(fold=self.n_tested - 1))
        self.refits.append(tasks[0].rules)
        self.best_columns.update(task.column for task in tasks if task.column)

    def assess(
        self, kb: KnowledgeBase, training: TrainingRows, kind: str | None = None
    ) -> Assessment:
        """From each whole repeat or, if there is none, from the folds that were done."""
        repeats = self.scores[: max(1, self.n_tested // self.folds_a_repeat)]
        n_folds = min(self.n_tested, self.folds_a_repeat)
        share = min(1.0, count_cases(repeats[0][RULES]) / training.class_totals.sum())
        kind = kind or ("folds" if n_folds > 1 else "split")
        assessment = assess(repeats, kb, kind, n_folds, share * training.n_independent)
        column = max(self.best_columns, key=self.best_columns.__getitem__, default=None)
        return replace(assessment, best_column=column)


def run_trials(model: Any, schedule: Schedule, compare: bool, seed: int, watch: Watch) -> Trials:
    """Repeat the fitted `model`'s whole procedure on each fold, until the user stops waiting."""
    training, folds, n_folds, resamples, _ = schedule
    # On a cluster one fit follows another, since each has all the workers.
    n_threads, n_fits = count_threads(model.n_jobs), len(folds) + len(resamples)
    n_at_once = n_threads if training.rows.is_local else 1
    learner = _for_folds(model, max(1, n_threads // min(n_at_once, n_fits)))
    n_kept = n_folds * (training.n_rows <= MOST_ROWS_PREDICTED and schedule.keeps_rows)
    contenders: list[Any] = [partial(_try_rules, learner), *([_try_baselines] if compare else [])]
    judges = [model.knowledge_base_] * len(folds) + [None] * len(resamples)
    tasks = (
        joblib.delayed(contender)(training, fold, judges[number], seed + number, number < n_kept)
        for number, fold in enumerate([*folds, *resamples])
        for contender in contenders
    )
    parallel = joblib.Parallel(n_at_once, prefer="threads", return_as="generator", batch_size=1)
    trials = Trials(n_folds)
    with baselines.side_by_side(), closing(parallel(tasks)) as results:
        warnings.filterwarnings("ignore", module="joblib")  # of tasks that are cancelled
        try:
            while len(trials.refits) < n_fits and not (trials.refits and watch.spent):
                progress.advance("Measuring the error", len(trials.refits), n_fits)
                found = [next(results) for _ in contenders]
                if watch.interrupted:  # a fit that was cut short is not the procedure
                    break
                trials.record(found)
        except KeyboardInterrupt:
            watch.interrupted = True
        except InputError as error:  # the settings suit the table, but not this part of it
            trials.failure = str(error).rstrip(".")
    return trials


def try_unseen(
    kb: KnowledgeBase, training: TrainingRows, unseen: Rows, compare: bool, seed: int
) -> Trials:
    """The final rules, and baselines from the same rows, on rows that were kept apart."""
    rules: dict[str, Predict] = {RULES: partial(predictions_of, kb)}
    trials, own = Trials(1), Tested(score(rules, unseen.only(kb.fields), kb, seed))
    with baselines.side_by_side():
        trials.record([own, _score_baselines(training, unseen, kb, seed)] if compare else [own])
    return trials


def _for_folds(model: Any, n_jobs: int) -> Any:
    """Losses set only the decision, and row positions mean nothing within a fold."""
    cv = model.cv
    is_portable = count_folds(cv) or (hasattr(cv, "split") and not isinstance(cv, PredefinedSplit))
    link = model.knowledge_base_.link
    settings = {"loss": None, "callback": None, "horizon": getattr(link, "horizon", None)}
    settings = {name: value for name, value in settings.items() if hasattr(model, name)}
    return clone(model).set_params(**settings, cv=cv if is_portable else None, n_jobs=n_jobs)


def _try_rules(
    learner: Any, whole: TrainingRows, fold: Fold, kb: Any, seed: int, keeps: bool
) -> Tested:
    """`kb`, the study's own rules, gives the event and the losses. Without it nothing is tested."""
    training, learner, rules = whole.part(fold), clone(learner), None
    if getattr(learner.cv, "n_splits", 0) > (training.n_groups or training.n_rows):
        learner.set_params(cv=None)  # the fold took one of too few groups
    has_levels = whole.outcome.kind.has_levels
    if np.count_nonzero(training.class_rows) > has_levels:
        with collect_notices(), progress.listening(None):
            rules = learner.learn_rules(training.without_absent_classes())
    if kb is None:
        return Tested({}, rules)
    predict: Any = rules and partial(predictions_of, rules)
    if has_levels:
        predict = partial(baselines.with_every_class, predict, training.class_totals)
    test = whole.rows.view(part, fold, 1).only(rules.fields if rules else ())
    kept = pd.concat(test.collect(_list_predictions, predict, kb)) if keeps else None
    return Tested(score({RULES: predict}, test, kb, seed), rules, predictions=kept)


def _list_predictions(block: Dataset, predict: Predict, kb: KnowledgeBase) -> pd.DataFrame:
    names = kb.link.output_names
    found = predict(block.table)[:, : len(names)] if block.n_rows else np.empty((0, len(names)))
    outputs = kb.link.predict(found) if isinstance(kb.link, Hazard) else found
    return pd.DataFrame(outputs, block.positions, names)


def _try_baselines(whole: TrainingRows, fold: Fold, kb: Any, seed: int, keeps: bool) -> Tested:
    if kb is None:
        return Tested({})
    return _score_baselines(whole.part(fold), whole.rows.view(part, fold, 1), kb, seed)


def _score_baselines(training: TrainingRows, test: Rows, kb: KnowledgeBase, seed: int) -> Tested:
    horizon = getattr(kb.link, "horizon", None)
    with collect_notices():
        models, column = baselines.fit_baselines(training, seed % 2**32, horizon)
    return Tested(score(models, test, kb, seed), column=column)


def score(models: dict[str, Predict], test: Rows, kb: KnowledgeBase, seed: int) -> dict[str, Any]:
    tallies = test.sum(tally_block, list(models.values()), kb, seed)
    return dict(zip(models, map(close_fold, tallies), strict=True))
