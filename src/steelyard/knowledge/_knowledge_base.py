"""The knowledge base: a base rule and a list of weighted rules."""

import html
import math
import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_choice, check_positive, check_whole
from steelyard.errors import InputError
from steelyard.files import PathLike, write_text
from steelyard.knowledge import _explaining, _storage, cautions, printing
from steelyard.knowledge._parsing import parse_conditions
from steelyard.knowledge._scoring import Scorer, score_lazily
from steelyard.knowledge.conditions import Condition
from steelyard.knowledge.factor_text import factor_tables
from steelyard.knowledge.factors import Factor, factors_frame, find_factors
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.reasons import Reasons
from steelyard.outputs import find_output
from steelyard.tables import Table
from steelyard.tables.frames import as_new_frame, is_dask


class KnowledgeBase(RuleModel):
    """A model that scores, explains, prints, saves and exports itself."""

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.link, self.base, self.rules)

    @cached_property
    def _judged_missing(self) -> set[str]:
        return cautions.columns_judged_missing(self.rules)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, shape (rows, classes), with the classes in sorted order.

        For a Dask table the result is a Dask array, as is that of `predict`.
        """
        if not self.link.outcome.has_levels:
            raise InputError(f"This model has no classes. `predict` gives its {self.link.noun}.")
        return self.outputs(X)

    def outputs(self, X: Any) -> np.ndarray:
        """Whatever the link predicts, with a column for each of `link.output_names`."""
        if is_dask(X):
            return score_lazily(self._outputs, X, self.fields)
        return self._scorer.predictions(self._reviewed(X))

    def _reviewed(self, X: Any) -> Table:
        table = self.conform(X)
        if not isinstance(X, Table):
            cautions.review(table, self._judged_missing)
        return table

    def _outputs(self, X: Any) -> np.ndarray:
        """Of a part of a table, in which a column may be blank by chance."""
        return self._scorer.predictions(self.conform(X))

    def totals(self, X: Any) -> np.ndarray:
        """The summed weights as they are printed, shape (rows, scores)."""
        return self._scorer.scores(self.conform(X))

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """For a time to an event, the risk by each of `times`. Shape (rows, times)."""
        if not isinstance(link := self.link, Hazard):
            raise InputError("Only a model of the time to an event has a risk for each time.")
        if is_dask(X):
            return score_lazily(lambda part: link.risks(self.totals(part), times), X, self.fields)
        return link.risks(self.totals(self._reviewed(X)), times)

    def at_horizon(self, horizon: float) -> "KnowledgeBase":
        """The same model of the time to an event, which predicts the risk by another time."""
        if not isinstance(link := self.link, Hazard):
            raise InputError("Only a model of the time to an event has a horizon.")
        (scale,) = link.hazards(horizon := check_positive(horizon, "horizon")).tolist()
        cumulative, shift = tuple(value / scale for value in link.cumulative), math.log(scale)
        bands = self.score_bands
        return replace(
            self,
            base=(self.base[0] + shift,),
            fitted_link=replace(link, horizon=horizon, cumulative=cumulative),
            score_bands=bands and replace(bands, edges=tuple(e + shift for e in bands.edges)),
        )

    def cautions(self, X: Any) -> np.ndarray:
        """For each row, the columns whose value is unusual, unseen or unknown; or empty text."""
        if is_dask(X):
            return score_lazily(self.cautions, X, self.fields)
        return cautions.caution_texts(self.conform(X), self._judged_missing)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class or, with losses, its least-risk action.

        For other outcomes: the mean (of a count, per unit of exposure), or the risk by the horizon.
        """
        if is_dask(X):
            return score_lazily(lambda part: self.decide(self._outputs(part)), X, self.fields)
        return self.decide(self.outputs(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The summed weights: of two classes, the second's log-odds; of many, a score for each."""
        if is_dask(X):
            return score_lazily(self.decision_function, X, self.fields)
        weights = self.link.weights(self.totals(X))
        if self.link.n_weights == 2:
            return weights[:, 1] - weights[:, 0]
        return weights[:, 0] if self.link.has_one_score else weights

    def explain(self, X: Any, by: str = "rule") -> pd.DataFrame:
        """For each row, a line per "rule" or "factor" that applies, with the running total."""
        if check_choice(by, "by", ("rule", "factor")) == "rule":
            return _explaining.explain(self, X)
        return _explaining.explain_by_factor(self, self.all_factors, X)

    def reasons(self, X: Any, n: int = 4) -> pd.DataFrame:
        """For each row, up to `n` columns that raise its prediction above their training mean.

        The strongest is first. With many classes, they are the reasons for the likeliest.
        """
        data = X if isinstance(X, Table) else as_new_frame(X)
        table = self._reviewed(data)
        index = np.arange(table.n_rows) if isinstance(data, Table) else data.index.to_flat_index()
        likeliest = None if self.link.has_one_score else self.totals(table).argmax(axis=1)
        return Reasons(self).frame(table, check_whole(n, "n"), likeliest, index)

    @cached_property
    def all_factors(self) -> list[Factor]:
        return find_factors(self)

    @property
    def is_shown_by_factor(self) -> bool:
        return bool(self.tallies and self.rules)

    def factors(self) -> pd.DataFrame:
        """Each factor's disjoint lines, with their `weight` against its first, `rows` and `events`.

        Along a line that slopes, the weight runs from `start_weight` to `weight`.
        """
        return factors_frame(self, self.all_factors)

    def list_rules(self) -> str:
        """The same model as a list of IF rules."""
        return printing.format_rules(self)

    def to_frame(self) -> pd.DataFrame:
        """The rules as a table, with the base rule first."""
        return printing.rules_frame(self)

    def parse(self, text: str) -> tuple[Condition, ...]:
        """Conditions from text, over the columns that the rules use."""
        return parse_conditions(text, self.fields)

    def to_sql(
        self, table: str, dialect: str = "sqlite", schema: str | None = None, reasons: int = 0
    ) -> str:
        """A SELECT that adds what `steelyard predict` does, for sqlite, postgresql or duckdb."""
        return find_output("sql")(self, table, dialect, schema, reasons)

    def to_json(self) -> str:
        return _storage.encode(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "KnowledgeBase":
        return _storage.decode(cls, text)

    def save(self, path: PathLike) -> None:
        """Write JSON. An existing file is replaced only once the new one is whole."""
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> "KnowledgeBase":
        return _storage.read(cls, path)

    @classmethod
    def of(cls, source: Any) -> "KnowledgeBase":
        """From itself, a fitted learner, a study or a file."""
        if isinstance(source, str | os.PathLike):
            return cls.load(source)
        kb = getattr(source, "knowledge_base_", getattr(source, "knowledge_base", source))
        if not isinstance(kb, KnowledgeBase):
            raise InputError(
                "A knowledge base, a fitted rule learner or a model file is needed, "
                f"not this {type(source).__name__}."
            )
        return kb

    def __repr__(self) -> str:
        if not self.is_shown_by_factor:
            return self.list_rules()
        tables = factor_tables(self, self.all_factors)
        parts = [[printing.heading(self)], *tables.paragraphs, tables.legend]
        return "\n\n".join(map("\n".join, parts))

    def _repr_html_(self) -> str:
        if not self.is_shown_by_factor:
            header, *lines = printing.printed_table(self)
            cells = [[printing.heading(self), *header[1:]], *lines], printing.step_table(self)
            return "\n".join(map(printing.format_html, filter(None, cells)))
        reference, *tables, legend = factor_tables(self, self.all_factors)
        texts = printing.heading(self), reference, " ".join(legend)
        *above, below = (f"<p>{html.escape(text)}</p>" for text in texts)
        return "\n".join([*above, *map(printing.format_html, filter(None, tables)), below])
