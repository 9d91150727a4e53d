"""One case, as far as it is known."""

import copy
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from steelyard.consult._bounds import OpenRule, largest_leads
from steelyard.consult._choices import list_choices, term_degree, terms
from steelyard.consult._information import expected_information
from steelyard.consult._outlook import Outlook, find_outlook
from steelyard.errors import InputError, listing, match_name
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.links import Link
from steelyard.tables import Column, Field, Kind
from steelyard.tables.conforming import conform_values


class Consultation:
    """Call `next_question`, then `answer` or `skip`, until there is no question left.

    A risk by a time, a mean or a rate has no decision, unless it is held against a `threshold`.
    """

    def __init__(self, kb: KnowledgeBase, threshold: float | None = None) -> None:
        if threshold is not None:
            _check_threshold(kb.link, threshold)
        self.kb, self.threshold = kb, threshold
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
        column = read_value(field, value)
        if field.kind is Kind.BOOLEAN and column.values[0] == field.unseen:
            raise InputError(f"{field.name!r} is true or false, not {listing([value])}.")
        self._record(field, column)

    def skip(self, name: str) -> None:
        """Answer "don't know": it is not asked again, and the outlook still covers any value."""
        self._record(self.field(name), None)

    def as_scored(self) -> "Consultation":
        """The case as `predict` scores it now: each column that is not known is left blank."""
        scored = copy.copy(self)
        scored._replies = {f: self._replies.get(f) or read_value(f, None) for f in self.kb.fields}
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
            self._outlook = find_outlook(self.kb, leads, self.threshold)
        return self._outlook

    def next_question(self, exhaustive: bool = False) -> Field | None:
        """The most informative column, or `None` once the outlook is settled.

        If `exhaustive`, go on until no answer could change the prediction at all.
        """
        if self.outlook.is_settled and not exhaustive:
            return None
        gains = self.information()
        return max(gains, key=lambda field: round(gains[field], 12), default=None)

    def information(self) -> dict[Field, float]:
        """What each question still worth asking is expected to say about the outcome, in bits.

        For a number or a count, it is the share of the total's variance that the answer removes.
        """
        chances = [choices.chances for choices in self._choices.values()]
        gains = expected_information(self.kb.link, self._scores, self._open, chances)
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
            if not degree or len(set(sides(rule.weights))) == 1:
                continue
            if self.awaited(rule):
                self.undecided.append(rule)
                self._open.append(self._open_rule(rule, degree))
            else:
                self.applying.append((rule, degree))
        added = (np.multiply(sides(rule.weights), degree) for rule, degree in self.applying)
        self._scores = sum(added, np.array(sides(self.kb.base)))
        self._outlook = None

    def _open_rule(self, rule: Rule, degree_so_far: float) -> OpenRule:
        awaited = self.awaited(rule)
        parts = {
            self._positions[c.field]: self._choices[c.field].degrees[c, share]
            for c, share in terms(rule)
            if c.field in awaited
        }
        scope, weights = tuple(sorted(parts)), np.multiply(sides(rule.weights), degree_so_far)
        return OpenRule(weights, scope, tuple(parts[at] for at in scope))


def sides(weights: Sequence[float]) -> Sequence[float]:
    """A lone weight is set against 0, so that a total is bounded as one class's lead is."""
    return weights if len(weights) > 1 else (0.0, *weights)


def _check_threshold(link: Link, threshold: float) -> None:
    if link.outcome.has_levels:
        raise InputError(
            "A threshold is for a risk by a time, a mean or a rate. This model decides by its "
            "likeliest class, or by the losses that it was fitted with."
        )
    least, most = link.predict(np.array([-np.inf, np.inf]))
    if not (isinstance(threshold, Real) and least < threshold < most):
        wanted = "between 0 and 1, such as 0.1" if link.has_event else "that a case could have"
        raise InputError(f"The threshold must be a {link.noun} {wanted}, not {threshold!r}.")


def read_value(field: Field, value: Any) -> Column:
    return Column(field, conform_values(pd.Series([value], dtype=object), field))
