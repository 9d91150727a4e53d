"""`evaluate`: sums over new rows, a block at a time, and the `Evaluation` that they give."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_choice
from steelyard.engine.rows import add
from steelyard.engine.splitter import numbered
from steelyard.errors import (
    InputError,
    collect_notices,
    merge_notes,
    notify,
    recorded_notices,
    relay,
)
from steelyard.files import PathLike, check_outputs
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.cautions import notify_doubts
from steelyard.knowledge.links import Hazard
from steelyard.study._assessing import assess
from steelyard.study._cases import Sums, count_units, hash_copies, hash_groups, sum_cases
from steelyard.study._drift import Watchlist
from steelyard.study._figures import predictions_from
from steelyard.study._replicates import close_fold
from steelyard.study._subgroups import check_groups, label_rows, reportable
from steelyard.study._tally import tally_predictions
from steelyard.study.assessment import RULES
from steelyard.study.evaluation import OTHER_MODEL, Evaluation
from steelyard.tables.dataset import as_weights
from steelyard.tables.evidence import WEIGHT_KINDS
from steelyard.tables.frames import as_new_frame, is_dask
from steelyard.tables.identifiers import may_name_cases
from steelyard.tables.new_rows import NewRows, find_roles, read_new_rows
from steelyard.threads import map_threads, spans

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 131_072, 2_000_000


def evaluate(
    kb: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    exposure: Any = None,
    by: Any = None,
    against: Any = None,
    horizon: float | None = None,
    weight_kind: str = "survey",
    n_jobs: int | None = None,
    report: PathLike | None = None,
) -> Evaluation:
    """Judge a model on rows that it has not seen, and set those beside its training rows.

    Parameters
    ----------
    kb, against : a knowledge base, a fitted learner or a model file; and another to compare it with
    X : a table, in memory or on Dask
    y, time, exposure : values, or names of columns of `X`. By default, the columns that have the
        names that they had in training. With no target, only drift is measured.
    sample_weight, groups, by : likewise. Rows of one group, such as a patient's visits, count as
        one case. Everything is repeated for each value of `by` or, of dates, for each month.
    horizon : for a time to an event, the time at which to judge the risk
    """
    check_outputs([report])
    evaluator = Evaluator.of(kb, against, horizon, weight_kind)
    X = X if is_dask(X) else as_new_frame(X)
    rows = find_roles(
        evaluator.kb.header, X, y, sample_weight, groups, exposure if time is None else time, by
    )
    if is_dask(X):
        surveys = _survey_dask(evaluator, rows)
    else:
        surveys = _survey_frame(evaluator, rows, n_jobs)
    by_name = None if by is None else str(getattr(rows.by, "name", None) or "group")
    evaluation = evaluator.finish(surveys, by_name)
    if report is not None:
        evaluation.write_report(report)
    return evaluation


def _survey_frame(evaluator: "Evaluator", rows: NewRows, n_jobs: int | None) -> Iterator[Sums]:
    size = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // max(len(evaluator.kb.classes), 1))
    parts = list(spans(max(len(rows.X), 1), size))
    for some in spans(len(parts), 8):
        yield from map_threads(
            lambda part: evaluator.survey(part.start, rows.take(part)), parts[some], n_jobs
        )


def _survey_dask(evaluator: "Evaluator", rows: NewRows) -> Iterator[Sums]:
    from steelyard.engine.dask.source import sum_partitions

    names = [field.name for model in evaluator.models.values() for field in model.fields]
    names += [n for n in getattr(rows.X, "columns", ()) if isinstance(n, str) and may_name_cases(n)]
    yield sum_partitions(partial(_survey_partition, evaluator), rows.X, names, rows[1:])


def _survey_partition(evaluator: "Evaluator", first_row: int, *columns: Any) -> Sums:
    return evaluator.survey(first_row, NewRows(*columns))


@dataclass(frozen=True, eq=False)
class Evaluator:
    """It pickles, so that blocks may be surveyed anywhere."""

    models: dict[str, KnowledgeBase]
    weight_kind: str

    @classmethod
    def of(cls, kb: Any, against: Any, horizon: float | None, weight_kind: str) -> "Evaluator":
        kb = KnowledgeBase.of(kb)
        kb = kb if horizon is None else kb.at_horizon(horizon)
        models = {RULES: kb}
        if against is not None:
            other = KnowledgeBase.of(against)
            if (other.link.outcome, other.class_names) != (kb.link.outcome, kb.class_names):
                one, two = (model.link.subject(model.target) for model in (kb, other))
                raise InputError(
                    f"The two models have different outcomes. One has rules for {one}; "
                    f"the other for {two}."
                )
            if isinstance(kb.link, Hazard):
                other = other.at_horizon(kb.link.horizon)
            models[OTHER_MODEL] = other
        return cls(models, check_choice(weight_kind, "weight_kind", WEIGHT_KINDS))

    @property
    def kb(self) -> KnowledgeBase:
        return self.models[RULES]

    @cached_property
    def _watchlist(self) -> Watchlist:
        return Watchlist.of(self.kb)

    def survey(self, first_row: int, rows: NewRows) -> Sums:
        """A block's sums for each value of `by`, and its notices."""
        with collect_notices() as notices:
            rows = rows.grouped()
            weights = as_weights(rows.sample_weight, len(rows.X), may_be_nothing=True)
            labels = label_rows(rows.by) if rows.by is not None else np.zeros(len(weights), int)
            codes, names = pd.factorize(labels)
            check_groups(len(names))
            sums = {}
            for code, name in enumerate(names):
                (own,) = np.nonzero((codes == code) & (weights > 0))
                if len(own):
                    part = rows if len(own) == len(weights) else rows.take(own)
                    sums[name] = self._sum(first_row + own, part, weights[own])
        return {"groups": sums, "notices": deque(notices)}

    def _sum(self, positions: np.ndarray, rows: NewRows, weights: np.ndarray) -> Sums:
        kb, table, tested = self.kb, self.kb.conform(rows.X), None
        totals = [kb.totals(table)]
        if (other := self.models.get(OTHER_MODEL)) is not None:
            totals.append(other.totals(other.conform(rows.X)))
        if rows.y is not None:
            tested = read_new_rows(rows.roles._replace(X=table, groups=None), kb.header)
        units = None if rows.groups is None else hash_groups(rows.groups, positions)
        if units is None and tested is not None and self.weight_kind == "survey":
            units = hash_copies(tested, positions)
        sums = sum_cases(weights, units)
        sums |= self._watchlist.count(table, weights, totals[0], tested)
        if tested is None or not tested.n_rows:
            return sums
        kept = tested.positions
        data = replace(
            tested,
            positions=positions[kept],
            units=None if units is None else units[kept],
            weight_kind=self.weight_kind,
        )
        data = numbered(data, 0, 0) if data.is_divisible else data
        found = list(map(predictions_from, self.models.values(), (own[kept] for own in totals)))
        tallies = tally_predictions(data, found, kb, 0, fine=True)
        own = {"tallies": tallies, "censored": int(np.sum(data.y == 0))}
        return sums | {"tested": sum_cases(data.weights, data.units) | own}

    def finish(self, surveys: Iterable[Sums], by: str | None = None) -> Evaluation:
        """`by` names the column that parted the rows."""
        total: Sums = {"groups": {}, "notices": deque()}
        for survey in surveys:
            total = add(total, survey)
            total["notices"] = deque(merge_notes(total["notices"]))
            check_groups(len(total["groups"]))
        if not (groups := total["groups"]):
            raise InputError("The table has no rows, or none with a weight above zero.")
        whole = reduce(add, groups.values())
        with recorded_notices() as notices:
            relay(total["notices"])
            evaluation = self._evaluate(whole)
            self._review(whole, evaluation)
        evaluation = replace(evaluation, notices=tuple(notices))
        if by is None:
            return evaluation
        each = {name: self._evaluate(sums) for name, sums in reportable(groups, by).items()}
        return replace(evaluation, by=by, groups=each)

    def _evaluate(self, sums: Sums) -> Evaluation:
        error, tested = None, sums.get("tested")
        if tested:
            n_independent, scale = self._worth(tested)
            tallies = zip(self.models, tested["tallies"], strict=True)
            closed = {name: close_fold(own.scaled(scale)) for name, own in tallies}
            error = assess([closed], self.kb, "new", 1, n_independent, fine=True)
        n_cases = self._worth(sums)[0]
        return Evaluation(
            self.kb,
            sums["rows"],
            tested["rows"] if tested else 0,
            n_cases,
            error,
            *self._watchlist.drift(sums, n_cases),
            self._watchlist.cohorts(sums, count_units(tested) / tested["rows"] if tested else 0.0),
            self.models.get(OTHER_MODEL),
        )

    def _worth(self, sums: Sums) -> tuple[float, float]:
        """The independent cases, and what sampling weights are multiplied by to be as many."""
        scale = 1.0 if self.weight_kind == "frequency" else sums["weight"] / sums["squares"]
        return min(scale * sums["weight"], count_units(sums) if "units" in sums else np.inf), scale

    def _review(self, sums: Sums, evaluation: Evaluation) -> None:
        if n_tested := evaluation.n_tested:
            n_blank, n_censored = sums["rows"] - n_tested, sums["tested"]["censored"]
            self.kb.header.outcome.check_blanks(n_blank, n_tested, n_censored)
        for field in self.kb.fields:
            n_unusual, n_unknown = map(int, sums["doubts"].get(field.name, (0, 0)))
            notify_doubts(field, n_unusual, n_unknown, sums["rows"])
        if (error := evaluation.error) is None:
            notify("no_outcomes", columns=[self.kb.target])
        elif isinstance(link := self.kb.link, Hazard) and "brier" not in error.of().index:
            notify("horizon_not_reached", horizon=link.horizon)
        if error and _looks_like_training(evaluation):
            notify("training_rows")


def _looks_like_training(evaluation: Evaluation) -> bool:
    """As many cases, with the same share on every line."""
    kb, cohorts, n_cases = evaluation.knowledge_base, evaluation.cohorts, evaluation.n_cases
    is_as_many = bool(kb.counts) and abs(kb.link.cases(kb.counts) - n_cases) < 0.5
    changes = (cohorts["training_share"] - cohorts["new_share"]).abs()
    return bool(is_as_many and changes.max(skipna=False) < 0.1 / n_cases)
