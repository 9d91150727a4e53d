"""The knowledge base: a base rule and a list of weighted rules."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steelyard.decisions import Losses, label_array
from steelyard.errors import InputError
from steelyard.files import PathLike, write_text
from steelyard.knowledge import cautions, explaining, printing, sql, storage
from steelyard.knowledge.conditions import Condition
from steelyard.knowledge.lazy import score_lazily
from steelyard.knowledge.parsing import parse_conditions
from steelyard.knowledge.rules import Rule, check_counts, check_weights
from steelyard.knowledge.scoring import Scorer
from steelyard.tables import Field, Table, conform_table
from steelyard.tables.frames import is_dask
from steelyard.tables.kinds import level_text


@dataclass(frozen=True, repr=False)
class KnowledgeBase:
    """A row's probabilities are the softmax of `base` plus the weights of the rules that apply.

    `inputs` names every training column, so that an array's columns can be told by position.
    `counts` holds the training rows of each class. `losses`, if given, set the decision.
    `event` is the position of the class whose risk is shown, when there are two classes.
    """

    classes: tuple[Hashable, ...]
    base: tuple[float, ...]
    rules: tuple[Rule, ...] = ()
    target: str = "class"
    inputs: tuple[str, ...] = ()
    counts: tuple[float, ...] = field(default=(), compare=False)
    losses: Losses | None = None
    event: int = 1

    def __post_init__(self) -> None:
        classes = tuple(c.item() if isinstance(c, np.generic) else c for c in self.classes)
        object.__setattr__(self, "classes", classes)
        object.__setattr__(self, "base", check_weights(self.base))
        object.__setattr__(self, "rules", tuple(self.rules))
        object.__setattr__(self, "counts", check_counts(self.counts, len(classes)))
        object.__setattr__(self, "inputs", tuple(self.inputs or (f.name for f in self.fields)))
        if not 2 <= len(classes) == len(set(classes)) == len(set(self.class_names)):
            raise InputError("A knowledge base needs two or more distinct classes.")
        if any(len(w) != len(classes) for w in (self.base, *(r.weights for r in self.rules))):
            raise InputError(f"Each rule needs one weight for each of the {len(classes)} classes.")
        if self.event not in (0, 1):
            raise InputError("The event must be 0 or 1: the position of one of two classes.")
        names = {used.name for used in self.fields}
        if len(names) < len(self.fields) or not names <= set(self.inputs):
            raise InputError("Each column of the rules must be an input, with one description.")

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """The columns that the rules use. New data needs no others."""
        return tuple(dict.fromkeys(c.field for rule in self.rules for c in rule.conditions))

    @property
    def class_names(self) -> list[str]:
        """The classes as text, as in the `p_<class>` columns."""
        return [str(c) if isinstance(c, bool) else level_text(c) for c in self.classes]

    @property
    def n_conditions(self) -> int:
        return sum(rule.n_conditions for rule in self.rules)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.base, self.rules)

    @cached_property
    def _judged_missing(self) -> set[str]:
        return cautions.columns_judged_missing(self.rules)

    def conform(self, X: Any) -> Table:
        """The columns that the rules use, read as they were in training."""
        return conform_table(X, self.fields, self.inputs)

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

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if self.losses:
            return self.losses.decide(probabilities)
        return label_array(self.classes)[probabilities.argmax(axis=1)]

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row, a line per rule that applies, with its weight and the running total."""
        return explaining.explain(self, X)

    def to_frame(self) -> pd.DataFrame:
        """The rules as a table, with the base rule first."""
        return printing.rules_frame(self)

    def parse(self, text: str) -> tuple[Condition, ...]:
        """Conditions from text, over the columns that the rules use."""
        return parse_conditions(text, self.fields)

    def to_sql(self, table: str, dialect: str = "sqlite", schema: str | None = None) -> str:
        """A SELECT that adds `prediction` and `p_<class>`, for sqlite, postgresql or duckdb."""
        return sql.to_sql(self, table, dialect, schema)

    def to_json(self) -> str:
        return storage.encode(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "KnowledgeBase":
        return storage.decode(cls, text)

    def save(self, path: PathLike) -> None:
        """Write JSON. An existing file is replaced only once the new one is whole."""
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> "KnowledgeBase":
        return storage.read(cls, path)

    def __repr__(self) -> str:
        return printing.format_rules(self)

    def _repr_html_(self) -> str:
        return printing.format_html(self)
