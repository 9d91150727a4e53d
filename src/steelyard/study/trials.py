"""Learning again from part of the cases, and testing on the rest."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from steelyard import progress
from steelyard.errors import InputError, collect_notices
from steelyard.induction.rows import add
from steelyard.knowledge import KnowledgeBase
from steelyard.study import baselines
from steelyard.study.assessment import RULES, Scores
from steelyard.study.cases import Cases
from steelyard.study.dealing import Plan, Split
from steelyard.study.patience import Patience
from steelyard.study.tally import Predict, tally_cases
from steelyard.tables import Table
from steelyard.threads import count_threads


class Outcome(NamedTuple):
    """What one task sends back. It holds no rows, so that it travels cheaply."""

    scores: dict[str, Scores]
    base: KnowledgeBase | None = None
    column: str | None = None


@dataclass
class Trials:
    """What the finished splits found. `n_independent` counts the units that they tested."""

    folds_a_repeat: int
    n_independent: float = 0.0
    n_tested: int = 0
    scores: list[dict[str, Scores]] = field(default_factory=list)
    bases: list[KnowledgeBase | None] = field(default_factory=list)
    best_columns: Counter[str] = field(default_factory=Counter)
    failure: str | None = None

    @property
    def n_folds(self) -> int:
        return min(self.n_tested, self.folds_a_repeat)

    @property
    def repeats(self) -> list[dict[str, Scores]]:
        """The scores of each whole repeat or, if there is none, of the folds that were done."""
        return self.scores[: max(1, self.n_tested // self.folds_a_repeat)]

    def record(self, outcomes: list[Outcome]) -> None:
        if found := {name: s for outcome in outcomes for name, s in outcome.scores.items()}:
            if self.n_tested % self.folds_a_repeat:
                self.scores[-1] = {name: add(self.scores[-1][name], s) for name, s in found.items()}
            else:
                self.scores.append(found)
            self.n_tested += 1
        self.bases.append(outcomes[0].base)
        self.best_columns.update(outcome.column for outcome in outcomes if outcome.column)


def run_trials(model: Any, plan: Plan, compare: bool, seed: int, patience: Patience) -> Trials:
    """Repeat the fitted `model`'s whole procedure on each split, until patience runs out."""
    cases, splits, n_folds = plan
    kb, n_threads = model.knowledge_base_, count_threads(model.n_jobs)
    if compare and splits[0].test.any():
        baselines.notify_limits(cases.dataset, int(np.count_nonzero(splits[0].train)))
    learner = for_folds(model, max(1, n_threads // len(splits)))
    contenders = [partial(_try_rules, learner), *([_try_baselines] if compare else [])]
    tasks = (
        joblib.delayed(contender)(cases, split, kb, seed + number)
        for number, split in enumerate(splits)
        for contender in contenders
    )
    parallel = joblib.Parallel(n_threads, prefer="threads", return_as="generator", batch_size=1)
    with baselines.side_by_side(), closing(parallel(tasks)) as outcomes:
        warnings.filterwarnings("ignore", module="joblib")  # of tasks that are cancelled
        by_split = ([next(outcomes) for _ in contenders] for _ in splits)
        trials = record_trials(by_split, len(splits), n_folds, patience)
    if trials.n_folds:
        tested = sum(split.test for split in splits[: trials.n_folds])
        trials.n_independent = cases.weighted(
            np.minimum(tested, cases.dataset.weights)
        ).n_independent
    return trials


def record_trials(
    outcomes: Iterator[list[Outcome]], n_splits: int, n_folds: int, patience: Patience
) -> Trials:
    """Take each split's outcomes as they come, until patience runs out."""
    trials = Trials(n_folds)
    try:
        for done in range(n_splits):
            progress.advance("Measuring the error", done, n_splits)
            found = next(outcomes)
            if patience.interrupted:  # a fit that was cut short is not the procedure
                break
            trials.record(found)
            if patience.spent:
                break
    except KeyboardInterrupt:
        patience.interrupted = True
    except InputError as error:  # the settings suit the table, but not this part of it
        trials.failure = f"A fold could not be fitted ({str(error).rstrip('.')})"
    return trials


def try_unseen(kb: KnowledgeBase, cases: Cases, unseen: Cases, compare: bool, seed: int) -> Outcome:
    """The final rules, and baselines from the same rows, on rows that were kept apart."""
    with baselines.side_by_side():
        rivals = _score_baselines(cases, unseen, kb, seed) if compare else Outcome({})
    return rivals._replace(
        scores=_score({RULES: kb.predict_proba}, unseen, kb, seed) | rivals.scores
    )


def for_folds(model: Any, n_jobs: int | None) -> Any:
    """Losses set only the decision, and row positions mean nothing within a fold."""
    cv = model.cv
    portable = isinstance(cv, Integral) or (
        hasattr(cv, "split") and not isinstance(cv, PredefinedSplit)
    )
    learner = clone(model).set_params(loss=None, cv=cv if portable else None, n_jobs=n_jobs)
    return learner.set_params(callback=None) if "callback" in learner.get_params() else learner


def _try_rules(learner: Any, cases: Cases, split: Split, kb: KnowledgeBase, seed: int) -> Outcome:
    training = cases.weighted(split.train).rescaled()
    data, base = training.dataset, _learn(learner, training)

    def predict(table: Table) -> np.ndarray:
        if base is None:
            return baselines.predict_shares(data)(table)
        return baselines.with_every_class(base.predict_proba(table), data)

    if not split.test.any():
        return Outcome({}, base)
    return Outcome(_score({RULES: predict}, cases.weighted(split.test), kb, seed), base)


def _learn(learner: Any, training: Cases) -> KnowledgeBase | None:
    if np.count_nonzero(training.dataset.class_totals) < 2:
        return None
    given, learner, n_units = training.as_given(), clone(learner), len(np.unique(training.units))
    if getattr(learner.cv, "n_splits", 0) > n_units:  # the fold took one of too few groups
        learner.set_params(cv=None)
    if n_units == 1:  # nothing is left to keep apart
        given = given._replace(groups=None)
    with collect_notices(), progress.listening(None):
        return learner.fit(*given).knowledge_base_


def _try_baselines(cases: Cases, split: Split, kb: KnowledgeBase, seed: int) -> Outcome:
    if not split.test.any():
        return Outcome({})
    return _score_baselines(
        cases.weighted(split.train).rescaled(), cases.weighted(split.test), kb, seed
    )


def _score_baselines(training: Cases, test: Cases, kb: KnowledgeBase, seed: int) -> Outcome:
    with collect_notices():
        models, column = baselines.fit_baselines(training, seed % 2**32)
    return Outcome(_score(models, test, kb, seed), column=column)


def _score(
    models: dict[str, Predict], test: Cases, kb: KnowledgeBase, seed: int
) -> dict[str, Scores]:
    return {name: Scores.of(tally_cases(p, test, kb, seed)) for name, p in models.items()}
