"""The knowledge base: a base rule and a list of weighted rules."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steelyard.files import PathLike, write_text
from steelyard.knowledge import _explaining, _storage, cautions, printing
from steelyard.knowledge._parsing import parse_conditions
from steelyard.knowledge._scoring import Scorer, score_lazily
from steelyard.knowledge.conditions import Condition
from steelyard.knowledge.model import RuleModel
from steelyard.outputs import find_output
from steelyard.tables import Table
from steelyard.tables.frames import is_dask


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
        if is_dask(X):
            return score_lazily(self._probabilities, X, self.fields)
        table = self.conform(X)
        if not isinstance(X, Table):
            cautions.review(table, self._judged_missing)
        return self._scorer.probabilities(table)

    def _probabilities(self, X: Any) -> np.ndarray:
        """Of a part of a table, in which a column may be blank by chance."""
        return self._scorer.probabilities(self.conform(X))

    def cautions(self, X: Any) -> np.ndarray:
        """For each row, the columns whose value is unusual, unseen or unknown; or empty text."""
        if is_dask(X):
            return score_lazily(self.cautions, X, self.fields)
        return cautions.caution_texts(self.conform(X), self._judged_missing)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class or, with losses, its least-risk action."""
        if is_dask(X):
            return score_lazily(lambda part: self.decide(self._probabilities(part)), X, self.fields)
        return self.decide(self.predict_proba(X))

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row, a line per rule that applies, with its weight and the running total."""
        return _explaining.explain(self, X)

    def to_frame(self) -> pd.DataFrame:
        """The rules as a table, with the base rule first."""
        return printing.rules_frame(self)

    def parse(self, text: str) -> tuple[Condition, ...]:
        """Conditions from text, over the columns that the rules use."""
        return parse_conditions(text, self.fields)

    def to_sql(self, table: str, dialect: str = "sqlite", schema: str | None = None) -> str:
        """A SELECT that adds `prediction` and `p_<class>`, for sqlite, postgresql or duckdb."""
        return find_output("sql")(self, table, dialect, schema)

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

    def __repr__(self) -> str:
        return printing.format_rules(self)

    def _repr_html_(self) -> str:
        return printing.format_html(self)
