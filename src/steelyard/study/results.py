"""A finished study."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.engine.training import TrainingRows
from steelyard.errors import Note, collect_notices, notify
from steelyard.files import PathLike
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard
from steelyard.outputs import find_output
from steelyard.study._proportionality import check_proportionality
from steelyard.study.assessment import Assessment
from steelyard.study.kaplan_meier import at_horizon
from steelyard.study.profiles import Profile, make_profiles
from steelyard.tables import Dataset
from steelyard.tables.outcomes import Outcome

_MOST_ROWS_KEPT, _MOST_CELLS_KEPT = 200_000, 20_000_000


class Extent(NamedTuple):
    """How much was learned from."""

    n_rows: int
    n_groups: int  # 0 if the rows are not grouped
    class_totals: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The rules, and how far they can be trusted. It prints as `steelyard fit` does.

    model : the fitted estimator
    sample, extent : the training rows or, of very many, a random share; and how many there were
    assessments : on rows that were kept apart, if there are any, then by cross-validation
    times_found, times_factors_found : in how many of `n_refits` other fits each came back
    intervals, factor_intervals : the weights, estimated again on rows kept apart, or None
    predictions : each tested row's `fold` and out-of-fold prediction, in the first repeat, or None
    settings : the arguments of `run_study` that shape the result
    interrupted : whether Ctrl-C cut short the search, or any of the figures
    """

    model: Any
    sample: Dataset
    extent: Extent
    assessments: tuple[Assessment, ...] = ()
    times_found: np.ndarray | None = None
    times_factors_found: np.ndarray | None = None
    n_refits: int = 0
    intervals: pd.DataFrame | None = None
    factor_intervals: pd.DataFrame | None = None
    notices: tuple[Note, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    interrupted: bool = False
    predictions: pd.DataFrame | None = None

    @classmethod
    def of(cls, model: Any, training: TrainingRows, settings: Mapping[str, Any]) -> "Study":
        most = min(_MOST_ROWS_KEPT, _MOST_CELLS_KEPT / len(training.fields))
        sample = training.gather(most / training.n_rows)
        if sample.n_rows < training.n_rows:
            notify("plots_sampled", rows=sample.n_rows)
        extent = Extent(training.n_rows, training.n_groups, training.class_totals)
        return cls(model, sample, extent, settings=settings)

    @property
    def knowledge_base(self) -> KnowledgeBase:
        return self.model.knowledge_base_

    @property
    def error(self) -> Assessment | None:
        """The figures to quote."""
        return self.assessments[0] if self.assessments else None

    @property
    def rules(self) -> pd.DataFrame:
        """The knowledge base's table, with `stability` and, for one score, the intervals."""
        kb = self.knowledge_base
        table = kb.to_frame()
        if self.times_found is not None:
            table["stability"] = np.r_[np.nan, self.times_found / self.n_refits]
        return _with_intervals(table, self.intervals) if kb.link.has_one_score else table

    @property
    def factors(self) -> pd.DataFrame:
        """The knowledge base's factors, with `stability` and the intervals."""
        kb = self.knowledge_base
        table = kb.factors()
        if self.times_factors_found is not None:
            sizes = [len(factor.lines) * len(kb.link.scored) for factor in kb.all_factors]
            table["stability"] = self.times_factors_found.repeat(sizes) / self.n_refits
        return _with_intervals(table, self.factor_intervals)

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """Risk against each column that the rules use."""
        return make_profiles(self.knowledge_base, self.sample)

    @cached_property
    def proportionality(self) -> pd.DataFrame | None:
        """For a time to an event, a test of proportional hazards for each factor, and for all."""
        kb = self.knowledge_base
        if isinstance(kb.link, Hazard) and kb.rules:
            return check_proportionality(kb, self.sample)
        return None

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """`rank_features` on the rows that the rules were learned from, as classes."""
        from steelyard.features.ranking import rank_dataset

        with collect_notices():  # the ranking carries them
            data = _as_classes(self.sample, self.knowledge_base)
            return rank_dataset(data, n_jobs=self.model.n_jobs, random_state=self.settings["seed"])

    def write_report(
        self, path: PathLike, *, title: str | None = None, command: str | None = None
    ) -> None:
        """Write one HTML file that needs no network. `command` is shown as the way to repeat it."""
        find_output("report")(self, path, title, command)

    def _repr_html_(self) -> str:
        return find_output("study html")(self)

    def __repr__(self) -> str:
        return find_output("study text")(self)


def _with_intervals(table: pd.DataFrame, intervals: pd.DataFrame | None) -> pd.DataFrame:
    if intervals is None:
        return table
    confirmed = intervals.drop(columns=["position", "of"])
    return table.join(confirmed.rename(columns={"estimate": "unseen_weight"}))


def _as_classes(data: Dataset, kb: KnowledgeBase) -> Dataset:
    """Quarters of a number or a rate; or whether the event came by the horizon."""
    rows = data.observed
    if isinstance(kb.link, Hazard):
        is_case, weights = at_horizon(rows, data.weights, kb.link.horizon)
        data = replace(data, y=is_case.astype(np.int32)).weighted(weights).rescaled()
    elif kb.link.outcome.has_amounts:
        values = rows.amounts / rows.exposure_or_ones
        least, *cuts = np.quantile(values, [0, 0.25, 0.5, 0.75], method="lower")
        if cuts[0] == values.max():  # or all the rows would be in one band
            cuts = [least, *cuts]
        bands, y = np.unique(np.searchsorted(cuts, values), return_inverse=True)
        data = replace(data, y=y.astype(np.int32), classes=bands)
    return replace(
        data, outcome=Outcome(), amounts=None, exposure=None, numbers=None, case_numbers=None
    )
