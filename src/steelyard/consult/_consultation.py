"""One case, as far as it is known."""

import copy
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steelyard.consult._bounds import OpenRule, largest_leads, possible_actions, probability_range
from steelyard.consult._choices import list_choices, term_degree, terms
from steelyard.consult._information import expected_information
from steelyard.errors import InputError, listing, match_name
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.tables import Column, Field, Kind
from steelyard.tables.conforming import conform_values


@dataclass(frozen=True, eq=False)
class Outlook:
    """What holds whatever the columns that are not yet known turn out to be.

    Each class's probability lies between `low` and `high`. `leads[j, k]` bounds how far class j's
    score can exceed class k's. `decisions` holds those that are not ruled out.
    """

    low: np.ndarray
    high: np.ndarray
    leads: np.ndarray
    decisions: tuple[Hashable, ...]

    @property
    def is_settled(self) -> bool:
        return len(self.decisions) == 1


class Consultation:
    """Call `next_question`, then `answer` or `skip`, until there is no question left."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self._choices = list_choices(kb)
        self._positions = {field: position for position, field in enumerate(kb.fields)}
        self._replies: dict[Field, Column | None] = {}  # None is "don't know"
        self._outlook: Outlook | None = None
        self._update()

    def field(self, name: str) -> Field:
        """The column of the rules that `name` means."""
        fields = {field.name: field for field in self.kb.fields}
        return fields[match_name(name, list(fields), "column in the rules named")]

    def answer(self, name: str, value: Any) -> None:
        """Give a column's value, read as `predict` reads it. `None` says that it is missing."""
        field = self.field(name)
        column = _read(field, value)
        if field.kind is Kind.BOOLEAN and column.values[0] == field.unseen:
            raise InputError(f"{field.name!r} is true or false, not {listing([value])}.")
        self._record(field, column)

    def skip(self, name: str) -> None:
        """Answer "don't know": it is not asked again, and the outlook still covers any value."""
        self._record(self.field(name), None)

    def as_scored(self) -> "Consultation":
        """The case as `predict` scores it now: each column that is not known is left blank."""
        scored = copy.copy(self)
        scored._replies = {f: self._replies.get(f) or _read(f, None) for f in self.kb.fields}
        scored._update()
        return scored

    @property
    def replies(self) -> dict[Field, Column | None]:
        """The answers so far, with `None` for "don't know"."""
        return dict(self._replies)

    def undo(self) -> Field | None:
        """Take back the latest reply, if there is one, and return its column."""
        if not self._replies:
            return None
        field, _ = self._replies.popitem()
        self._update()
        return field

    @property
    def n_replies(self) -> int:
        return len(self._replies)

    @property
    def outlook(self) -> Outlook:
        if self._outlook is None:
            sizes = [len(choices.chances) for choices in self._choices.values()]
            leads = largest_leads(self._scores, self._open, sizes)
            losses = self.kb.stakes
            decisions = tuple(losses.actions[at] for at in possible_actions(leads, losses))
            self._outlook = Outlook(*probability_range(leads), leads, decisions)
        return self._outlook

    def next_question(self, exhaustive: bool = False) -> Field | None:
        """The most informative column, or `None` once no answer could change the decision.

        If `exhaustive`, go on until no answer could change the probabilities.
        """
        if self.outlook.is_settled and not exhaustive:
            return None
        gains = self.information()
        return max(gains, key=lambda field: round(gains[field], 12), default=None)

    def information(self) -> dict[Field, float]:
        """What each question still worth asking is expected to say about the class, in bits."""
        chances = [choices.chances for choices in self._choices.values()]
        gains = expected_information(self._scores, self._open, chances)
        fields = self.kb.fields
        return {fields[at]: bits for at, bits in gains.items() if fields[at] not in self._replies}

    def awaited(self, rule: Rule) -> list[Field]:
        """The columns of a rule that are not known."""
        return [c.field for c in rule.conditions if self._replies.get(c.field) is None]

    def _record(self, field: Field, reply: Column | None) -> None:
        self._replies.pop(field, None)
        self._replies[field] = reply
        self._update()

    def _update(self) -> None:
        """Sort the rules into `applying`, each with its degree, and `undecided`."""
        known = {
            term: float(term_degree(term, reply)[0])
            for field, reply in self._replies.items()
            if reply is not None
            for term in self._choices[field].degrees
        }
        self.applying: list[tuple[Rule, float]] = []
        self.undecided: list[Rule] = []
        self._open: list[OpenRule] = []
        for rule in self.kb.rules:
            degree = math.prod(known.get(term, 1.0) for term in terms(rule))
            if not degree or min(rule.weights) == max(rule.weights):
                continue
            if self.awaited(rule):
                self.undecided.append(rule)
                self._open.append(self._open_rule(rule, degree))
            else:
                self.applying.append((rule, degree))
        added = (np.multiply(rule.weights, degree) for rule, degree in self.applying)
        self._scores = sum(added, np.array(self.kb.base))
        self._outlook = None

    def _open_rule(self, rule: Rule, degree_so_far: float) -> OpenRule:
        awaited = self.awaited(rule)
        parts = {
            self._positions[c.field]: self._choices[c.field].degrees[c, share]
            for c, share in terms(rule)
            if c.field in awaited
        }
        scope, weights = tuple(sorted(parts)), np.multiply(rule.weights, degree_so_far)
        return OpenRule(weights, scope, tuple(parts[at] for at in scope))


def _read(field: Field, value: Any) -> Column:
    return Column(field, conform_values(pd.Series([value], dtype=object), field))
