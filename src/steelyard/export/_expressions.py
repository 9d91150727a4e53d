"""PMML expressions for cells and conditions."""

import re
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element

from steelyard.export._portable import (
    CODE_PATTERN,
    SPACES_PATTERN,
    TIME_PATTERN,
    LevelMatch,
    compares_levels,
    level_degrees,
    named_levels,
    split_by_share,
    unseen_mark,
)
from steelyard.knowledge import Condition, Gap, Graded, Interval, Levels, Rule
from steelyard.knowledge.spelling import format_number
from steelyard.tables import Field

Operand = Element | str | float

_COMPARISONS = {">=": "greaterOrEqual", ">": "greaterThan", "<": "lessThan", "<=": "lessOrEqual"}
_DAYS = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_FOURTH = "0[48]|[2468][048]|[13579][26]"
_REAL_DATE = rf"^(\d{{4}}-({_DAYS})|(\d\d({_FOURTH})|({_FOURTH})00)-02-29)({TIME_PATTERN})?$"
_DATE_PARTS = r"^(\d+)-(\d+)-(\d+).(\d+):(\d+):([\d.]+).*"


def element(tag: str, /, *children: Element, **attributes: str) -> Element:
    node = Element(tag, attributes)
    node.extend(children)
    return node


def with_text(tag: str, text: str, **attributes: str) -> Element:
    node = element(tag, **attributes)
    node.text = text
    return node


def reference(name: str) -> Element:
    return element("FieldRef", field=name)


def constant(value: str | float) -> Element:
    if isinstance(value, str):
        # A CDATA section cannot hold a carriage return, or its own end.
        pieces = filter(None, re.split(r"(\r|(?<=]])>)", value))
        texts = [with_text("Constant", piece, dataType="string") for piece in pieces]
        return _joined("concat", texts) if texts else apply("trimBlanks", " ")
    # PyPMML cannot read INF.
    return with_text("Constant", format_number(value).replace("inf", "1e999"), dataType="double")


def apply(function: str, *operands: Operand, **attributes: str) -> Element:
    children = (item if isinstance(item, Element) else constant(item) for item in operands)
    return element("Apply", *children, function=function, **attributes)


def lookup(name: str, table: Mapping[str, str], data_type: str, **attributes: str) -> Element:
    """The entry of `table` for the value of a field."""
    rows = (element("row", with_text("key", k), with_text("value", v)) for k, v in table.items())
    pair = element("FieldColumnPair", field=name, column="key")
    inline = element("InlineTable", *rows)
    return element(
        "MapValues", pair, inline, outputColumn="value", dataType=data_type, **attributes
    )


def plain_text(name: str, match: LevelMatch) -> Element:
    """A cell in lower case, without stray spaces or a code's idle zeros."""
    spaced = apply("replace", reference(name), SPACES_PATTERN, " ")
    plain = apply("lowercase", apply("trimBlanks", spaced))
    if match.has_codes:
        plain = apply("replace", plain, CODE_PATTERN, "$1$2$3")
    return _if_known(name, plain)


def _if_known(name: str, expression: Element) -> Element:
    """Most functions refuse a missing value, rather than pass it on."""
    return apply("if", apply("isNotMissing", reference(name)), expression)


def level(field: Field, plain: str, match: LevelMatch) -> Element:
    """The cell's level, the mark of an unseen one, or a missing value for blank text."""
    name, unseen = field.name, unseen_mark(field)
    found = lookup(plain, match.respelt, "string", defaultValue=unseen) if match.respelt else unseen
    respelt = apply("if", apply("matches", reference(plain), "."), found)
    if match.labelled:
        labelled = lookup(name, match.labelled, "string")
        respelt = apply("if", _among(name, match.labelled), labelled, respelt)
    return _if_known(name, apply("if", _among(name, match.exact), reference(name), respelt))


def unless_among(name: str, codes: Iterable[str | float]) -> Element:
    """The field's value, or a missing value where it is one of `codes`."""
    return apply("if", _among(name, codes, negated=True), reference(name))


def full_moment(name: str) -> Element:
    """An ISO date with its time to the second. Other text is marked, so that it gives no number."""
    text = apply("trimBlanks", reference(name))
    with_time = apply("concat", apply("replace", text, "^(.{10})$", "$1 00:00"), ":00")
    refused = apply("concat", "Not an ISO date: ", text)
    return _if_known(name, apply("if", apply("matches", text, _REAL_DATE), with_time, refused))


def date_part(moment: str, number: int) -> Element:
    """From 1 for the year to 6 for the second."""
    return _if_known(moment, apply("replace", reference(moment), _DATE_PARTS, f"${number}"))


def days(parts: Iterable[str]) -> Element:
    """Days since 1970 by arithmetic, as evaluators disagree on PMML's functions for dates."""
    year, month, day, hour, minute, second = map(reference, names := list(parts))

    def whole(number: Element, divisor: float) -> Element:
        return apply("floor", apply("/", number, divisor))

    # Years start in March here, so that a leap day comes last.
    years = apply("+", year, whole(apply("-", month, 3), 12))
    months = apply("modulo", apply("+", month, 9), 12)
    leaps = apply("-", apply("+", whole(years, 4), whole(years, 400)), whole(years, 100))
    in_year = whole(apply("+", apply("*", months, 153), 2), 5)
    count = apply("sum", apply("*", years, 365), leaps, in_year, day, -719_469)
    terms = (apply("*", *pair) for pair in ((count, 86_400), (hour, 3600), (minute, 60)))
    return _if_known(names[0], apply("/", apply("sum", *terms, second), 86_400))


def degree(rule: Rule, values: Mapping[str, str]) -> Element:
    """From 0 to 1. `values` names the field that holds each column's value, once it is read."""
    whole, partial = split_by_share(rule)
    factors = [_holds(whole, values)] if whole else []
    for condition, share in partial:
        name = values[condition.field.name]
        unknown = apply("isMissing", reference(name))
        if compares_levels(condition):
            unknown = apply("or", unknown, _among(name, [unseen_mark(condition.field)]))
        factors.append(apply("if", unknown, share, _holds([condition], values)))
    return _joined("product", factors)


def caution(field: Field, name: str, match: LevelMatch | None, may_be_missing: bool) -> Element:
    """A comma and the column's name if its value, in the field `name`, is in doubt."""
    faults = [] if may_be_missing else [apply("isMissing", reference(name))]
    if match and match.is_whole:
        faults.append(_among(name, [unseen_mark(field)]))
    elif field.usual:
        low, high = field.usual
        faults += [_compare(name, "<", low), _compare(name, ">", high)]
    return apply("if", _joined("or", faults or [_among(name, [])]), f", {field.name}", "")


def _joined(function: str, operands: list[Element]) -> Element:
    return apply(function, *operands) if len(operands) > 1 else operands[0]


def _holds(conditions: list[Condition], values: Mapping[str, str]) -> Element:
    if isinstance(first := conditions[0], Graded):
        return _graded(first, values[first.field.name])
    tests = [test for c in conditions for test in _tests(c, values[c.field.name])]
    return apply("if", _joined("and", tests), 1, 0)


def _compare(name: str, sign: str, cut: float) -> Element:
    return apply(_COMPARISONS[sign], reference(name), cut, mapMissingTo="false")


def _graded(graded: Graded, name: str) -> Element:
    if graded.field.kind.has_levels:
        degrees = {text: format_number(share) for text, share in level_degrees(graded).items()}
        return lookup(name, degrees, "double", defaultValue="0", mapMissingTo="0")
    share = apply("/", apply("-", reference(name), graded.start), graded.end - graded.start)
    clipped = apply("min", apply("max", share, 0), 1)
    return apply("if", apply("isMissing", reference(name)), 0, clipped)


def _tests(condition: Condition, name: str) -> list[Element]:
    if isinstance(condition, Gap):
        return [apply("isMissing" if condition.missing else "isNotMissing", reference(name))]
    if isinstance(condition, Interval) and not condition.field.kind.has_levels:
        return [_compare(name, sign, cut) for sign, cut in condition.bounds]
    negated = isinstance(condition, Levels) and condition.negated
    return [_among(name, named_levels(condition), negated)]


def _among(name: str, levels: Iterable[str | float], negated: bool = False) -> Element:
    if not (listed := list(levels)):
        return with_text("Constant", "false", dataType="boolean")
    return apply("isNotIn" if negated else "isIn", reference(name), *listed, mapMissingTo="false")
