"""Conditions from text, in the syntax in which they are printed."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from steelyard.errors import InputError, listing, match_name
from steelyard.knowledge.conditions import Condition, Gap, Graded, Interval, Levels
from steelyard.knowledge.rules import check_conjunction
from steelyard.knowledge.spelling import parse_level, parse_value
from steelyard.tables import Field

# A token is a quoted text, a sign, or a bare word. A stray quote matches only the last branch.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[<>=!]=|[<>=,{}≥≤≠]|(?:[^\s<>=,{}≥≤≠"!]|!(?!=))+|"')
_SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "==": "="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EQUALITIES = {"is": False, "=": False, "!=": True, "in": False}
_PUNCTUATION = {*_MIRRORED, "=", "!=", ",", "{", "}", '"'}
_FORMS = (
    "Write conditions such as 'age >= 50', '40 <= age < 60', 'pain is not none', "
    "'region in {north, east}', 'chol is missing' or 'age, graded from 40 to 70', joined by 'and'. "
    "Put a name that holds a sign or one of these words in double quotes."
)


class _Unreadable(Exception):
    """The tokens fit no form of condition."""


def parse_conditions(text: str, fields: Iterable[Field]) -> tuple[Condition, ...]:
    """Read a rule's conditions, such as `sbp >= 160 and smoker is yes`, over some fields."""
    return ConditionParser(fields).parse(text)


class ConditionParser:
    def __init__(self, fields: Iterable[Field]) -> None:
        self._fields = {field.name: field for field in fields}

    def parse(self, text: str) -> tuple[Condition, ...]:
        tokens = [_SIGNS.get(token, token) for token in _TOKEN.findall(text)]
        try:
            parts = _split(tokens[1:] if _starts(tokens, "if") else tokens, "and")
            conditions = _join_bounds([self._condition(part) for part in parts])
        except _Unreadable:
            raise InputError(f"Cannot read the rule {listing([text])}. {_FORMS}") from None
        check_conjunction(conditions)
        return conditions

    def _condition(self, tokens: list[str]) -> Condition:
        words = [token.casefold() for token in tokens]
        if "graded" in words:
            at = words.index("graded")
            return self._graded(tokens[:at], tokens[at + 1 :])
        at = next((i for i, word in enumerate(words) if word in _EQUALITIES), -1)
        if at < 0:
            return self._interval(tokens)
        name, rest, negated = tokens[:at], tokens[at + 1 :], _EQUALITIES[words[at]]
        if words[at] == "in" and words[at - 1] == "not":
            name, negated = name[:-1], True
        if words[at] == "is" and _starts(rest, "not"):
            rest, negated = rest[1:], True
        return _membership(self._field(name), rest, negated)

    def _graded(self, name: list[str], rest: list[str]) -> Graded:
        field = self._field(name[:-1] if name[-1:] == [","] else name)
        ends = _split(rest[1:], "to")
        if not _starts(rest, "from") or len(ends) != 2:
            raise _Unreadable
        start = ends[0][:-1] if _starts(ends[0][-1:], "down") else ends[0]
        return Graded(field, parse_value(field, _text(start)), parse_value(field, _text(ends[1])))

    def _interval(self, tokens: list[str]) -> Interval:
        signs = [at for at, token in enumerate(tokens) if token in _MIRRORED]
        if len(signs) == 1:
            at = signs[0]
            return _bound(self._field(tokens[:at]), tokens[at], tokens[at + 1 :])
        if len(signs) != 2 or tokens[signs[0]][0] != tokens[signs[1]][0]:
            raise _Unreadable
        first, second = signs
        field = self._field(tokens[first + 1 : second])
        left = _bound(field, _MIRRORED[tokens[first]], tokens[:first])
        return _between(left, _bound(field, tokens[second], tokens[second + 1 :]))

    def _field(self, tokens: list[str]) -> Field:
        name = _text(tokens)
        return self._fields.get(name) or self._fields[match_name(name, list(self._fields))]


def _membership(field: Field, tokens: list[str], negated: bool) -> Condition:
    if len(tokens) == 1 and tokens[0].casefold() in ("missing", "known"):
        return Gap(field, (tokens[0].casefold() == "missing") != negated)
    is_set = tokens[:1] == ["{"] and tokens[-1] == "}"
    texts = [_text(part) for part in (_split(tokens[1:-1], ",") if is_set else [tokens])]
    if field.kind.has_levels:
        return Levels(field, tuple(parse_level(field, text) for text in texts), negated)
    if negated or len(texts) > 1:
        raise InputError(f"Column {field.name!r} holds {field.kind}s: compare it with >= or <.")
    value = parse_value(field, texts[0])
    return Interval(field, value, value, includes_high=True)


def _bound(field: Field, sign: str, tokens: list[str]) -> Interval:
    value = parse_value(field, _text(tokens))
    if sign.startswith(">"):
        return Interval(field, low=value, includes_low=sign == ">=")
    return Interval(field, high=value, includes_high=sign == "<=")


def _between(one: Interval, other: Interval) -> Interval:
    lower, upper = (one, other) if one.high is None else (other, one)
    return replace(lower, high=upper.high, includes_high=upper.includes_high)


def _join_bounds(conditions: list[Condition]) -> tuple[Condition, ...]:
    """`age >= 40 and age < 60` is one condition."""
    joined: list[Condition] = []
    for condition in conditions:
        for at, earlier in enumerate(joined):
            if isinstance(earlier, Interval) and isinstance(condition, Interval):
                sides = sorted(sign[0] for sign, _ in earlier.bounds + condition.bounds)
                if earlier.field == condition.field and sides == ["<", ">"]:
                    joined[at] = _between(earlier, condition)
                    break
        else:
            joined.append(condition)
    return tuple(joined)


def _starts(tokens: list[str], word: str) -> bool:
    return bool(tokens) and tokens[0].casefold() == word


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token.casefold() == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _text(tokens: list[str]) -> str:
    """A name or value: one quoted text, or bare words."""
    if len(tokens) == 1 and len(tokens[0]) > 1 and tokens[0].startswith('"'):
        try:
            return json.loads(tokens[0], strict=False)
        except ValueError:
            raise _Unreadable from None
    if not tokens or any(token in _PUNCTUATION or token.startswith('"') for token in tokens):
        raise _Unreadable
    return " ".join(tokens)
