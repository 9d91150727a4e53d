"""All that a model is: a link, a base rule and weighted rules. `KnowledgeBase` adds its uses."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.decisions import Losses, label_array, make_losses
from steelyard.knowledge.links import Link, class_link
from steelyard.knowledge.rules import Rule, check_counts, check_weights
from steelyard.knowledge.tallies import Tally
from steelyard.tables import Field, Table, conform_table
from steelyard.tables.kinds import level_text


@dataclass(frozen=True, repr=False)
class RuleModel:
    """The link turns `base`, plus the weights of the rules that apply, into probabilities.

    `inputs` names every training column, so that an array's columns can be told by position.
    `counts` holds the training rows of each class. `losses`, if given, set the decision.
    `event` is the position of the class whose risk is shown, when there are two classes.
    `tallies` count the training cases along each column. A model with them is shown by factor.
    """

    classes: tuple[Hashable, ...]
    base: tuple[float, ...]
    rules: tuple[Rule, ...] = ()
    target: str = "class"
    inputs: tuple[str, ...] = ()
    counts: tuple[float, ...] = field(default=(), compare=False)
    losses: Losses | None = None
    event: int = 1
    tallies: tuple[Tally, ...] = field(default=(), compare=False)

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
    def link(self) -> Link:
        return class_link(tuple(self.class_names), self.event)

    @property
    def scores(self) -> np.ndarray:
        """The weights as they are printed: a row for the base rule, then one for each rule."""
        return self.link.scores(np.array([self.base, *(rule.weights for rule in self.rules)]))

    @property
    def stakes(self) -> Losses:
        """The losses that give `decide`. Without saved ones, every error costs 1."""
        return self.losses or make_losses(None, self.classes)

    def mean_degree(self, rule: Rule) -> float | None:
        """How far a rule applied to the training rows, on average, if that was saved."""
        if rule.is_graded and rule.shares[0]:
            return rule.shares[0]
        total = sum(self.counts)
        return min(sum(rule.counts) / total, 1.0) if rule.counts and total else None

    def conform(self, X: Any) -> Table:
        """The columns that the rules use, read as they were in training."""
        return conform_table(X, self.fields, self.inputs)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if self.losses:
            return self.losses.decide(probabilities)
        return label_array(self.classes)[probabilities.argmax(axis=1)]
