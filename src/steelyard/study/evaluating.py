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
    listing,
    merge_notes,
    notify,
    recorded_notices,
    relay,
)
from steelyard.files import PathLike, check_outputs
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.cautions import notify_doubts
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.study._drift import Watchlist
from steelyard.study._figures import predictions_from
from steelyard.study._tally import tally_predictions
from steelyard.study.assessment import RULES, assess, close_fold
from steelyard.study.evaluation import OTHER_MODEL, Evaluation
from steelyard.tables import Kind
from steelyard.tables.copies import ROWS_SCREENED
from steelyard.tables.dataset import Dataset, as_weights, find_copies
from steelyard.tables.dates import to_days
from steelyard.tables.evidence import WEIGHT_KINDS
from steelyard.tables.frames import as_new_frame, is_dask
from steelyard.tables.identifiers import may_name_cases
from steelyard.tables.kinds import decide_kind, factorize
from steelyard.tables.new_rows import NewRows, find_roles, read_new_rows
from steelyard.threads import map_threads, spans

MOST_GROUPS = 200
MISSING_GROUP, SMALL_GROUPS = "(missing)", "(small groups)"
_ROWS_AT_ONCE, _CELLS_AT_ONCE, _HASHES_KEPT = 131_072, 2_000_000, 4_096

Sums = dict[str, Any]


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


@dataclass(frozen=True)
class _Distinct:
    """Counts hashes in constant memory, by the smallest of them. A few thousand count exactly."""

    smallest: np.ndarray

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return _Distinct(np.union1d(self.smallest, other.smallest)[:_HASHES_KEPT])

    @property
    def count(self) -> float:
        size = len(self.smallest)
        return size if size < _HASHES_KEPT else (size - 1) * 2.0**62 / float(self.smallest[-1])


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
                told = (f"{m.link.outcome} {listing(m.classes)}".strip() for m in (kb, other))
                raise InputError(f"The two models have different outcomes: {', and '.join(told)}.")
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
            labels = _label_rows(rows.by) if rows.by is not None else np.zeros(len(weights), int)
            codes, names = pd.factorize(labels)
            _check_groups(len(names))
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
        units = None if rows.groups is None else _hash_groups(rows.groups, positions)
        if units is None and tested is not None and self.weight_kind == "survey":
            units = _hash_copies(tested, positions)
        sums = _count_cases(weights, units)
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
        return sums | {"tested": _count_cases(data.weights, data.units) | own}

    def finish(self, surveys: Iterable[Sums], by: str | None = None) -> Evaluation:
        """`by` names the column that parted the rows."""
        total: Sums = {"groups": {}, "notices": deque()}
        for survey in surveys:
            total = add(total, survey)
            total["notices"] = deque(merge_notes(total["notices"]))
            _check_groups(len(total["groups"]))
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
        # A value that few rows share could point to a person.
        small = [groups.pop(name) for name in list(groups) if _is_small(groups[name])]
        parts = {name: groups[name] for name in sorted(groups, key=_in_natural_order)}
        if not parts:
            raise InputError(
                f"No value of {by!r} is shared by {FEWEST_CASES} cases, so nothing can be repeated "
                "by it. Group its values first or, if they are dates, write them as dates."
            )
        if small and not _is_small(pooled := reduce(add, small)):
            parts[SMALL_GROUPS] = pooled
        each = {name: self._evaluate(_without_few_outcomes(sums)) for name, sums in parts.items()}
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
            self._watchlist.cohorts(sums, _count_units(tested) / tested["rows"] if tested else 0.0),
            self.models.get(OTHER_MODEL),
        )

    def _worth(self, sums: Sums) -> tuple[float, float]:
        """The independent cases, and what sampling weights are multiplied by to be as many."""
        scale = 1.0 if self.weight_kind == "frequency" else sums["weight"] / sums["squares"]
        return min(scale * sums["weight"], _count_units(sums) if "units" in sums else np.inf), scale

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


def _count_cases(weights: np.ndarray, units: np.ndarray | None) -> Sums:
    sums = {"rows": len(weights), "weight": weights.sum(), "squares": np.square(weights).sum()}
    if units is None:
        return sums | {"ungrouped": len(weights)}
    return sums | {"units": _Distinct(np.unique(units)[:_HASHES_KEPT])}


def _count_units(sums: Sums) -> float:
    """Many visits of one patient are still one person."""
    return sums.get("ungrouped", 0) + (sums["units"].count if "units" in sums else 0)


def _is_small(sums: Sums) -> bool:
    return _count_units(sums) < FEWEST_CASES


def _without_few_outcomes(sums: Sums) -> Sums:
    """However large a group is, the figures of a few cases would give away their outcomes."""
    if "tested" not in sums or not _is_small(sums["tested"]):
        return sums
    return sums | {"tested": None, "outcomes": {}}


def _hash_copies(tested: Dataset, positions: np.ndarray) -> np.ndarray | None:
    """A row and its copies are one group. A large table is spared the search."""
    if positions[-1] >= ROWS_SCREENED or not tested.n_rows:
        return None
    if (found := find_copies(tested, tested)) is None:
        return None
    firsts, codes = positions.copy(), np.unique(found, return_index=True)[1]
    firsts[tested.positions] = positions[tested.positions[codes[found]]]
    notify("copies", rows=len(found) - len(codes))
    return _hash_groups(pd.Series(firsts), positions)


def _hash_groups(groups: pd.Series, positions: np.ndarray) -> np.ndarray:
    """The same for a label in any block. A row whose group is blank is a group by itself."""
    codes, texts = factorize(groups)
    of_labels = pd.util.hash_array(np.array([*texts, ""], object))[codes]
    hashes = np.where(codes < 0, pd.util.hash_array(positions), of_labels)
    return (hashes >> np.uint64(2)).astype(np.int64)


def _label_rows(by: pd.Series) -> pd.Categorical:
    if decide_kind(by) is Kind.DATE:
        months = np.floor(to_days(by)).astype("datetime64[D]").astype("datetime64[M]")
        codes, distinct = pd.factorize(months)
        texts = list(np.datetime_as_string(distinct))
    else:
        codes, texts = factorize(by)
    labels = [text.strip() or MISSING_GROUP for text in texts]
    merged, names = pd.factorize(np.array([*labels, MISSING_GROUP], object))
    return pd.Categorical.from_codes(merged[codes], names)


def _in_natural_order(name: str) -> tuple[bool, float, str]:
    is_number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return name == MISSING_GROUP, float(name) if is_number else np.inf, name


def _check_groups(n_groups: int) -> None:
    if n_groups > MOST_GROUPS:
        raise InputError(
            f"The column to repeat by has over {MOST_GROUPS} values. Group them first."
        )
