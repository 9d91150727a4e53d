"""What a user knows of the effect, in sentences, and the set of priors that they allow."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from steelyard.errors import InputError, loosely
from steelyard.joint._checks import check_probabilities

ODDS, FALL, RISE = "the direction", "the size of a fall", "the size of a rise"
EXAMPLES = (
    "a fall is 2 to 5 times likelier than a rise",
    "the effect lies between 0.2 and 0.6",
    "a rise is at most 0.4",
)
_SUBJECTS = {"the effect": (FALL, RISE), "a fall": (FALL,), "a rise": (RISE,)}
_SUBJECT = f"({'|'.join(_SUBJECTS)})"
_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_ODDS = (
    r"a (fall|rise) is (.+?) times (?:likelier than|more likely than|as likely as) a (fall|rise)"
)
_EVEN_ODDS = "a fall and a rise are equally likely"
_CHANCE = f"{_NUMBER} with chance {_NUMBER}"


@dataclass(frozen=True)
class Statement:
    """Bounds on each of `topics`: the odds of a fall to a rise, or the size of an effect.

    `sizes` pairs sizes with their chances when those are known. `final` closes the topics.
    """

    text: str
    topics: tuple[str, ...]
    low: float = 0.0
    high: float = inf
    sizes: tuple[tuple[float, float], ...] = ()
    final: bool = False


def parse_statement(text: str) -> Statement:
    text = " ".join(str(text).split())
    words = loosely(text).removesuffix(".")
    if words == _EVEN_ODDS:
        return Statement(text, (ODDS,), 1, 1)
    if found := re.fullmatch(f"no more is known about ({ODDS}|{FALL}|{RISE})", words):
        return Statement(text, (found[1],), final=True)
    if (found := re.fullmatch(_ODDS, words)) and found[1] != found[3]:
        low, high = _bounds(found[2], text)
        if found[1] == "rise":
            low, high = (1 / bound if bound else inf for bound in (high, low))
        return Statement(text, (ODDS,), low, high)
    if found := re.fullmatch(f"{_SUBJECT} (?:is|lies) (.+)", words):
        return _size_statement(text, _SUBJECTS[found[1]], found[2])
    raise _not_understood(text)


def _size_statement(text: str, topics: tuple[str, ...], amount: str) -> Statement:
    if re.fullmatch(f"{_CHANCE}(?:(?:,|,? and) {_CHANCE})*", amount):
        pairs = sorted((float(size), float(chance)) for size, chance in re.findall(_CHANCE, amount))
        check_probabilities([chance for _, chance in pairs], len(pairs))
        statement = Statement(text, topics, pairs[0][0], pairs[-1][0], tuple(pairs))
    else:
        statement = Statement(text, topics, *_bounds(amount, text))
    if statement.high == 0:
        raise InputError(f"{text!r} describes the null hypothesis. A size must be above 0.")
    return statement


def _bounds(amount: str, text: str) -> tuple[float, float]:
    if found := re.fullmatch(f"(?:between |from )?{_NUMBER} (?:to|and) {_NUMBER}", amount):
        if float(found[1]) > float(found[2]):
            raise InputError(f"{text!r} contradicts itself: give the smaller number first.")
        return float(found[1]), float(found[2])
    if found := re.fullmatch(f"(at least |at most |exactly |){_NUMBER}", amount):
        value = float(found[2])
        return 0.0 if found[1] == "at most " else value, inf if found[1] == "at least " else value
    raise _not_understood(text)


def _not_understood(text: str) -> InputError:
    examples = ", ".join(map(repr, EXAMPLES))
    return InputError(f"Cannot understand {text!r}. Sizes have no sign. Write like {examples}.")


def combine(statements: Iterable[Statement]) -> dict[str, Statement]:
    """All that is known of each topic. A contradiction is an error that quotes both sides."""
    statements = list(statements)
    return {
        topic: _combine_topic(topic, [s for s in statements if topic in s.topics])
        for topic in (ODDS, FALL, RISE)
    }


def _combine_topic(topic: str, statements: list[Statement]) -> Statement:
    for position, later in enumerate(statements):
        for earlier in statements[:position]:
            if _excludes(earlier, later) or _excludes(later, earlier):
                raise InputError(f"{later.text!r} contradicts {earlier.text!r}.")
    low = max((statement.low for statement in statements), default=0.0)
    high = min((statement.high for statement in statements), default=inf)
    sizes = next((statement.sizes for statement in statements if statement.sizes), ())
    final = bool(sizes) or low >= high or any(statement.final for statement in statements)
    return Statement(topic, (topic,), low, max(low, high), sizes, final)


def _excludes(one: Statement, other: Statement) -> bool:
    if one.sizes and other.sizes:
        return one.sizes != other.sizes
    if other.sizes:
        return other.low < one.low or other.high > one.high
    # Odds that were stated the other way round have been inverted, and so rounded.
    return other.low > one.high * (1 + 1e-12)
