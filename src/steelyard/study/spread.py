"""A study of a Dask table. Rules are learned and tested on the workers, on all the rows.

The baselines, which never learn from more than a sample, and the plots get a bounded one here.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.cluster.census import Census, take_census
from steelyard.cluster.screening import screen_source
from steelyard.cluster.source import Source, as_source
from steelyard.errors import InputError, collect_notices, counted, notify
from steelyard.estimators.splitting import dealt_folds
from steelyard.knowledge import KnowledgeBase
from steelyard.study import baselines, dealing
from steelyard.study.assessment import RULES, Scores, assess
from steelyard.study.cases import Cases, Extent, Given
from steelyard.study.parting import Lots, Share, hash_groups
from steelyard.study.patience import Patience
from steelyard.study.results import Study
from steelyard.study.spread_cases import SpreadCases
from steelyard.study.tally import Predict
from steelyard.study.trials import Outcome, Trials, for_folds, record_trials
from steelyard.tables import Dataset, Table

_FOLDS, _RESAMPLES, _HOLDING_BACK = 1, 2, 3


class SpreadStudy:
    """Fits `model` at once, which gives `study`. The methods find the figures about it."""

    def __init__(self, model: Any, roles: Given, settings: dict[str, Any], folded: bool) -> None:
        source = screen_source(as_source(*roles), model.weight_kind)
        is_survey = model.weight_kind == "survey"
        n_folds = _count_folds(settings["cv"]) if folded else 0
        census = take_census(source, is_survey)
        lots, self._held = _make_lots(census, settings["seed"]), None
        if (share := settings["hold_back"]) is not None:
            held = Share(lots, (_HOLDING_BACK,), dealing.two_shares(share))
            self._held, source = census.source.reweighed(held), source.reweighed(held.rest)
        model.fit(source, None)
        self._census = census = take_census(source, is_survey)
        self._rows = SpreadCases(model.fields_, census.classes, census.target, lots, is_survey)
        shape, totals = (int(census.rows.sum()), len(model.fields_)), census.totals.sum(axis=0)
        # Counts are parted anew in each repeat, so their repeats could not be compared.
        is_repeated = folded and not lots.holds_counts
        n_repeats = dealing.count_repeats(totals, shape, n_folds) if is_repeated else 1
        self._folds = [
            Share(lots, (_FOLDS, repeat), (1 / n_folds,) * n_folds, n)
            for repeat in range(n_repeats)
            for n in range(n_folds)
        ]
        self._sample = self._rows.sample(census, census.source, [f.rest for f in self._folds])
        self._identifier = (
            source.roles[2].name if source.is_grouped and roles.groups is None else None
        )
        cases, used = self._sample.cases, {field.name for field in model.knowledge_base_.fields}
        blank = tuple(c.name for c in cases.dataset.table if c.name not in used and c.gaps.all())
        cases = replace(cases, dataset=replace(cases.dataset, set_aside=blank))
        self.study = Study(model, cases, settings=settings, whole=self._extent())
        n_independent = self._independence * totals.sum()
        if settings["cv"] is None and dealing.is_large(census.rows.sum(axis=0), n_independent):
            self._folds = self._folds[:1]
        self._n_folds = min(n_folds, len(self._folds))
        self.n_splits = len(self._folds) + settings["resamples"]
        if (n_sampled := self._sample.cases.n_rows) < census.rows.sum():
            notify(f"Plots and the likeness of rules rest on a random {counted(n_sampled, 'row')}.")

    def _extent(self) -> Extent:
        rows, totals = self._census.rows, self._census.totals
        is_weighted = not np.array_equal(rows, totals)
        return Extent(int(rows.sum()), len(self._sample.groups), totals.sum(axis=0), is_weighted)

    @property
    def _independence(self) -> float:
        """Independent units for each unit of weight. See `Cases.n_independent`."""
        n_units = len(self._sample.groups) or self._census.rows.sum()
        share = min(1.0, n_units / self._census.totals.sum())
        return 1.0 if self._rows.lots.holds_counts else share

    def shared_groups(self, test: Given) -> tuple[Given, Any]:
        """See `cases.shared_groups`."""
        test = test if self._identifier is None else test.grouped_by(self._identifier)
        if test.groups is None:
            return test, False
        hashes, is_blank = hash_groups(test.checked_groups())
        return test, np.isin(hashes, self._sample.groups) & ~is_blank

    def with_held_back(self, study: Study, compare: bool) -> Study:
        from steelyard.study.inference import confirm_weights

        kb, held = study.knowledge_base, self._held
        assert held is not None
        if compare:
            baselines.notify_limits(study.cases.dataset, study.extent.n_rows)
        scores, _, column = self._test(kb, study.cases, held, compare, 0)
        assessment = assess([scores], kb, "held back", 1, self._n_independent(scores))
        intervals = confirm_weights(kb, self._rows.sample(self._census, held).cases)
        assessments = (replace(assessment, best_column=column),)
        return replace(study, assessments=assessments, intervals=intervals)

    def run_trials(self, compare: bool, patience: Patience) -> Trials:
        """One fit after another, since each has the whole cluster."""
        if compare and self._folds:
            baselines.notify_limits(self.study.cases.dataset, self.study.extent.n_rows)
        trials = record_trials(self._trials(compare), self.n_splits, self._n_folds, patience)
        trials.n_independent = self._n_independent(trials.scores[0]) if trials.n_folds else 0
        return trials

    def _trials(self, compare: bool) -> Iterator[list[Outcome]]:
        source = self._census.source
        for number, fold in enumerate(self._folds):
            cases = self._sample.cases.weighted(self._sample.in_shares[number]).rescaled()
            base = self._learn(source.reweighed(fold.rest))
            yield [self._test(base, cases, source.reweighed(fold), compare, number)]
        for number in range(self.study.settings["resamples"]):
            share = Share(self._rows.lots, (_RESAMPLES, number), (0.8, 0.2))
            yield [Outcome({}, self._learn(source.reweighed(share)))]

    def _learn(self, source: Source) -> KnowledgeBase:
        learner = for_folds(self.study.model, self.study.model.n_jobs)
        with collect_notices(), progress.listening(None):
            return learner.fit(source, None).knowledge_base_

    def _test(
        self, base: KnowledgeBase, training: Cases, test: Source, compare: bool, number: int
    ) -> Outcome:
        kb, column = self.study.knowledge_base, None
        models: dict[str, Predict] = {RULES: partial(_predict, base, kb.classes)}
        if compare:
            with collect_notices(), baselines.side_by_side():
                seed = (self._rows.lots.seed + number) % 2**32
                rivals, column = baselines.fit_baselines(training, seed)
            models |= rivals
        used = {field.name for field in base.fields}
        fields = [field for field in self._rows.fields if compare or field.name in used]
        scores = self._rows.score(models, fields, test, kb)
        if not scores[RULES].decisions.any():
            raise InputError("Chance left no rows to test on: there are too few rows or groups.")
        return Outcome(scores, base, column)

    def _n_independent(self, scores: dict[str, Scores]) -> float:
        return self._independence * scores[RULES].decisions.sum()


def _count_folds(cv: Any) -> int:
    if cv is not None and not isinstance(cv, Integral):
        raise InputError(
            "On a Dask table the error is measured on random folds. Give the study a number as "
            "cv, or rows to test on and cross_validate=False."
        )
    return len(dealt_folds(None if cv is None else int(cv), 0))


def _make_lots(census: Census, seed: int) -> Lots:
    is_weighted = not np.array_equal(census.totals, census.rows)
    holds_counts = is_weighted and census.is_divisible and not census.source.is_grouped
    return Lots(census.lengths.cumsum() - census.lengths, holds_counts, seed)


def _predict(base: KnowledgeBase, classes: tuple[Any, ...], table: Table) -> np.ndarray:
    """Probabilities of all the `classes`, of which the rows that `base` saw may lack some."""
    totals = np.zeros(len(classes))
    totals[list(map(classes.index, base.classes))] = base.counts
    (seen,) = totals.nonzero()
    counts = Dataset(Table((), len(seen)), seen, np.array(classes), totals[seen], "", seen)
    return baselines.with_every_class(base.predict_proba(table), counts)
