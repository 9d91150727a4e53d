"""All that a model is: a link, a base rule and weighted rules. `KnowledgeBase` adds its uses."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.decisions import Losses, label_array, make_losses
from steelyard.knowledge.history import Recipe, ScoreBands
from steelyard.knowledge.links import Link, class_link, class_names
from steelyard.knowledge.rules import Rule, check_counts, check_weights
from steelyard.knowledge.tallies import Tally
from steelyard.tables import Column, Dataset, Field, Table, conform_table
from steelyard.tables.outcomes import Outcome, OutcomeKind


@dataclass(frozen=True, repr=False)
class RuleModel:
    """The link turns `base`, plus the weights of the rules that apply, into a prediction.

    `classes` are the levels of an ordered outcome too, and for a time to an event the labels of
    no event and the event. A number or count has none. All but classes need a `fitted_link`.
    `inputs` names every training column, so that an array's columns can be told by position.
    `counts` are of the training rows; see `Link.cases`. `losses`, if given, set the decision.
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
    fitted_link: Link | None = None
    recipe: Recipe | None = field(default=None, compare=False)
    score_bands: ScoreBands | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        classes = tuple(c.item() if isinstance(c, np.generic) else c for c in self.classes)
        object.__setattr__(self, "classes", classes)
        object.__setattr__(self, "base", check_weights(self.base))
        object.__setattr__(self, "rules", tuple(self.rules))
        object.__setattr__(self, "counts", check_counts(self.counts, len(classes)))
        object.__setattr__(self, "inputs", tuple(self.inputs or (f.name for f in self.fields)))
        self._check_outcome()
        if self.event not in (0, 1):
            raise InputError("The event must be 0 or 1: the position of one of two classes.")
        names = {used.name for used in self.fields}
        if len(names) < len(self.fields) or not names <= set(self.inputs):
            raise InputError("Each column of the rules must be an input, with one description.")

    def _check_outcome(self) -> None:
        classes, link, kind = self.classes, self.link, self.link.outcome
        are_distinct = len(classes) == len(set(classes)) == len(set(self.class_names))
        if not are_distinct or (len(classes) < 2 and not kind.has_amounts):
            raise InputError("A knowledge base needs two or more distinct classes.")
        named = {OutcomeKind.TIME: 2}.get(kind) or len(getattr(link, "classes", ()))
        if len(classes) != named or (kind is not OutcomeKind.CLASSES and self.event != 1):
            raise InputError(f"The classes or the event do not suit the link {link.name!r}.")
        if self.losses and not kind.has_levels:
            raise InputError("Only classes and ordered levels can have losses.")
        for weights in (self.base, *(rule.weights for rule in self.rules)):
            if len(check_weights(weights, kind is OutcomeKind.NUMBER)) != link.n_weights:
                each = f" for each of the {len(classes)} classes" if link.n_weights > 1 else ""
                raise InputError(f"Each rule needs one weight{each}.")
        for rule in self.rules:
            check_counts(rule.counts, len(classes))

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """The columns that the rules use. New data needs no others."""
        return tuple(dict.fromkeys(c.field for rule in self.rules for c in rule.conditions))

    @property
    def class_names(self) -> list[str]:
        """The classes as text, as in the `p_<class>` columns."""
        return list(class_names(self.classes))

    @property
    def n_conditions(self) -> int:
        return sum(rule.n_conditions for rule in self.rules)

    @cached_property
    def link(self) -> Link:
        return self.fitted_link or class_link(tuple(self.class_names), self.event)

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
        if len(rule.conditions) == 1 and rule.shares[0]:
            return rule.shares[0]
        if not (rule.counts and self.counts and (total := self.link.cases(self.counts))):
            return None
        return min(float(self.link.cases(rule.counts) / total), 1.0)

    @cached_property
    def header(self) -> Dataset:
        """A table with no rows, by which new ones are read with their outcomes."""
        link, none, recipe = self.link, np.empty(0, np.int32), self.recipe or Recipe()
        outcome = Outcome(
            link.outcome,
            exposure=getattr(link, "exposure", getattr(link, "time", None)),
            longest=getattr(link, "times", (0.0,))[-1],
            written=recipe.written,
        )
        classes = label_array(self.classes or range(2 if link.outcome is OutcomeKind.COUNT else 1))
        table = Table(tuple(Column(field, none) for field in self.fields), 0)
        return Dataset(
            table,
            none,
            classes,
            np.empty(0),
            self.target,
            none,
            outcome=outcome,
            weight_kind=recipe.weight_kind,
        )

    def conform(self, X: Any) -> Table:
        """The columns that the rules use, read as they were in training."""
        return conform_table(X, self.fields, self.inputs)

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """From what the link predicts: an action or a class, or else the mean, rate or risk."""
        if not self.link.outcome.has_levels:
            return predictions[:, 0]
        if self.losses:
            return self.losses.decide(predictions)
        return label_array(self.classes)[predictions.argmax(axis=1)]
