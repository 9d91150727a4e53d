"""A finished study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import collect_notices
from steelyard.files import PathLike
from steelyard.knowledge import KnowledgeBase
from steelyard.study import wording
from steelyard.study.assessment import Assessment
from steelyard.study.cases import Cases, Extent
from steelyard.study.profiles import Profile, make_profiles


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The rules, and how far they can be trusted. It prints as `steelyard fit` does.

    model : the fitted estimator
    assessments : on rows that were kept apart, if there are any, then by cross-validation
    times_found, n_refits : in how many of the fits on other samples each rule came back
    intervals : the weights, estimated again on the rows that were kept apart, or None
    settings : the arguments of `run_study` that shape the result
    other_columns : names of columns that were not learned from, which the report may mention
    whole : for a Dask table, of which `cases` are only a sample, its size
    interrupted : whether Ctrl-C cut short the search, or any of the figures
    """

    model: Any
    cases: Cases
    assessments: tuple[Assessment, ...] = ()
    times_found: np.ndarray | None = None
    n_refits: int = 0
    intervals: pd.DataFrame | None = None
    notices: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    other_columns: tuple[str, ...] = ()
    whole: Extent | None = None
    interrupted: bool = False

    @property
    def extent(self) -> Extent:
        return self.whole or self.cases.extent

    @property
    def knowledge_base(self) -> KnowledgeBase:
        return self.model.knowledge_base_

    @property
    def error(self) -> Assessment | None:
        """The figures to quote."""
        return self.assessments[0] if self.assessments else None

    @property
    def rules(self) -> pd.DataFrame:
        """The knowledge base's table, with `stability` and, for two classes, the intervals."""
        kb = self.knowledge_base
        table = kb.to_frame()
        if self.times_found is not None:
            table["stability"] = np.r_[np.nan, self.times_found / self.n_refits]
        if self.intervals is not None and len(kb.classes) == 2:
            confirmed = self.intervals.drop(columns=["position", "of"])
            table = table.join(confirmed.rename(columns={"estimate": "unseen_weight"}))
        return table

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """Risk against each column that the rules use."""
        return make_profiles(self.knowledge_base, self.cases)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """`rank_features` on the rows that the rules were learned from."""
        from steelyard.features import rank_features

        X, y, weights, groups = self.cases.as_given()
        seed, n_jobs = self.settings.get("seed", 0), self.model.n_jobs
        with collect_notices():  # the ranking carries them
            return rank_features(
                X, y, sample_weight=weights, groups=groups, n_jobs=n_jobs, random_state=seed
            )

    def write_report(
        self, path: PathLike, *, title: str | None = None, command: str | None = None
    ) -> None:
        """Write one HTML file that needs no network. `command` is shown as the way to repeat it."""
        # The one import against the layers: the page is drawn above this package, on request only.
        import_module("steelyard.report.page").write_report(self, path, title, command)

    def __repr__(self) -> str:
        return wording.describe(self)
