"""A knowledge base as PMML 4.4: a regression on a derived field for each rule."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from itertools import pairwise
from xml.etree.ElementTree import Element, indent, tostring
from xml.sax.saxutils import unescape

import numpy as np

from steelyard.errors import InputError
from steelyard.export import _expressions
from steelyard.export._expressions import apply, constant, element, reference
from steelyard.export._portable import CERTAIN_HAZARD, header_notes, level_matches, shifts, unlike
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.cautions import columns_judged_missing
from steelyard.knowledge.links import CumulativeLogit, Hazard, Identity, Link, Log, Softmax
from steelyard.knowledge.printing import heading
from steelyard.knowledge.spelling import format_number
from steelyard.tables import Field, Kind

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CONSTANT = re.compile(r"(<Constant [^>]*>)([^<\r]{2,})")
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
_LARGEST_SAFE_SCORE, _LARGEST_POWER = 600, 700  # exp() overflows a little above


def to_pmml(kb: KnowledgeBase) -> str:
    """A document whose outputs are the columns that `steelyard predict` adds."""
    root = _Document(kb).build()
    indent(root)
    text = tostring(root, encoding="unicode")
    if found := _NOT_XML.search(text):
        raise InputError(f"PMML cannot hold the character {found[0]!r}, which a name or level has.")
    # PyPMML keeps only the last piece of a constant that its parser reports in pieces, as it may
    # any text but a CDATA section.
    text = _CONSTANT.sub(lambda found: f"{found[1]}<![CDATA[{unescape(found[2])}]]>", text)
    # A parser would read a bare carriage return as a line feed.
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + text.replace("\r", "&#13;") + "\n"


def _typed(data_type: str) -> dict[str, str]:
    optype = "continuous" if data_type == "double" else "categorical"
    return {"optype": optype, "dataType": data_type}


def _input(field: Field) -> Element:
    blanks = {Kind.NUMBER: ["", " ", "NaN"], Kind.DATE: ["", " "]}.get(field.kind, [])
    gaps = [*blanks, *field.missing_words]
    values = (element("Value", value=gap, property="missing") for gap in gaps)
    types = _typed("double" if field.kind is Kind.NUMBER else "string")
    return element("DataField", *values, name=field.name, **types)


class _Document:
    """PMML's fields share one namespace, so those added here keep clear of the users' names."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._taken = {field.name for field in kb.fields}
        self._derived: list[Element] = []
        self._matches = level_matches(kb)
        link = kb.link
        names = [*link.output_names, "prediction"] if link.outcome.has_levels else shifts(link)
        self._results = {name: self._claim(name) for name in [*names, "caution"]}
        self._has_classes = isinstance(link, Softmax)
        is_own = isinstance(link, Softmax | Identity)
        self._target = self._claim(kb.target if is_own else f"total({kb.target})")
        self._values = {field.name: self._read(field) for field in kb.fields}

    def build(self) -> Element:
        kb = self._kb
        program = element("Application", name="Steelyard", version=version("steelyard"))
        classes = [element("Value", value=name) for name in kb.class_names if self._has_classes]
        types = _typed("string" if classes else "double")
        target = element("DataField", *classes, name=self._target, **types)
        columns = [target, *map(_input, kb.fields)]
        notes = (_expressions.with_text("Annotation", n) for n in header_notes(kb))
        return element(
            "PMML",
            element("Header", program, *notes, description=heading(kb)),
            element("DataDictionary", *columns, numberOfFields=str(len(columns))),
            self._model(),
            xmlns=_NAMESPACE,
            version="4.4",
        )

    def _model(self) -> Element:
        tables = list(self._tables())
        inputs = (element("MiningField", name=field.name) for field in self._kb.fields)
        target = element("MiningField", name=self._target, usageType="target")
        return element(
            "RegressionModel",
            element("MiningSchema", target, *inputs),
            element("Output", *self._outputs()),
            element("LocalTransformations", *self._derived),
            *tables,
            functionName="classification" if self._has_classes else "regression",
            normalizationMethod="softmax" if self._has_classes else "none",
        )

    def _claim(self, wanted: str) -> str:
        name = unlike(wanted, self._taken)
        self._taken.add(name)
        return name

    def _derive(self, wanted: str, data_type: str, expression: Element) -> str:
        name = self._claim(wanted)
        self._derived.append(element("DerivedField", expression, name=name, **_typed(data_type)))
        return name

    def _read(self, field: Field) -> str:
        """The name of the field that holds a column's value as the rules see it."""
        name, has_levels = self._parse(field), field.kind.has_levels
        if not (codes := field.missing if has_levels else field.missing_values.values()):
            return name
        known = _expressions.unless_among(name, codes)
        return self._derive(f"known({field.name})", "string" if has_levels else "double", known)

    def _parse(self, field: Field) -> str:
        name = field.name
        if field.kind is Kind.NUMBER:
            return name
        if field.kind is Kind.DATE:
            moment = self._derive(f"moment({name})", "string", _expressions.full_moment(name))
            parts = (
                self._derive(f"{part}({name})", "double", _expressions.date_part(moment, number))
                for number, part in enumerate(_DATE_PARTS, 1)
            )
            return self._derive(f"days({name})", "double", _expressions.days(parts))
        match = self._matches[field]
        plain = self._derive(f"plain({name})", "string", _expressions.plain_text(name, match))
        level = _expressions.level(field, plain, match)
        return self._derive(f"level({name})", "string", level)

    def _tables(self) -> Iterator[Element]:
        kb, weights = self._kb, self._kb.link.weights(self._kb.scores)
        terms = [
            self._derive(str(r), "double", _expressions.degree(r, self._values)) for r in kb.rules
        ]
        if self._has_classes and terms and np.abs(weights).sum(axis=0).max() > _LARGEST_SAFE_SCORE:
            # Taking the highest score from each changes no probability, and prevents overflow.
            scores = (_weighted_sum(terms, column[1:], column[0]) for column in weights.T)
            terms.append(self._derive("highest score", "double", apply("max", *scores)))
            weights = np.vstack([weights, np.full(len(kb.classes), -1.0)])
        for k, (base, *column) in enumerate(weights.T):
            predictors = (
                element("NumericPredictor", name=term, coefficient=format_number(weight))
                for term, weight in zip(terms, column, strict=True)
                if weight
            )
            named = {"targetCategory": kb.class_names[k]} if self._has_classes else {}
            yield element("RegressionTable", *predictors, intercept=format_number(base), **named)

    def _outputs(self) -> Iterator[Element]:
        link = self._kb.link
        if self._has_classes:
            for name, result in zip(self._kb.class_names, link.output_names, strict=True):
                yield _model_output(self._results[result], "probability", value=name)
        else:
            total = self._claim("total")
            yield _model_output(total, "predictedValue", isFinalResult="false")
            for name, figure in _figures(link, reference(total)).items():
                yield _output(self._results[name], "double", figure, is_final=True)
        if link.outcome.has_levels:
            yield from self._decision([self._results[name] for name in link.output_names])
        yield self._caution()

    def _decision(self, shares: list[str]) -> Iterator[Element]:
        losses = self._kb.stakes
        risks = [self._claim(f"risk({action})") for action in losses.actions]
        for risk, row in zip(risks, losses.matrix, strict=True):
            yield _output(risk, "double", _weighted_sum(shares, np.array(row)))
        least, choice = self._claim("least risk"), self._claim("choice")
        yield _output(least, "double", apply("min", *map(reference, risks)))
        # The first of the best actions, so that ties fall as they do in the library.
        positions = (
            apply("if", apply("equal", reference(risk), reference(least)), at, len(risks))
            for at, risk in enumerate(risks)
        )
        yield _output(choice, "double", apply("min", *positions))
        labels = (
            apply("if", apply("equal", reference(choice), at), str(action), "")
            for at, action in enumerate(losses.actions)
        )
        label = apply("concat", "", *labels)
        yield _output(self._results["prediction"], "string", label, is_final=True)

    def _caution(self) -> Element:
        judged = columns_judged_missing(self._kb.rules)
        names = (
            _expressions.caution(f, self._values[f.name], self._matches.get(f), f.name in judged)
            for f in self._kb.fields
        )
        listed = apply("replace", apply("concat", "", "", *names), "^, ", "")
        return _output(self._results["caution"], "string", listed, is_final=True)


def _figures(link: Link, total: Element) -> dict[str, Element]:
    """The results of any link but those of classes, which PMML has built in."""

    def power(x: Element, most: float = _LARGEST_POWER) -> Element:
        return apply("exp", apply("min", x, most))

    def figure(x: Element) -> Element:
        if isinstance(link, Hazard):
            return apply("-", 1, apply("exp", apply("-", 0, power(x, CERTAIN_HAZARD))))
        return apply("min", power(x), link.ceiling) if isinstance(link, Log) else x

    if not isinstance(link, CumulativeLogit):
        return {name: figure(apply("+", total, add)) for name, add in shifts(link).items()}
    at_least = (apply("/", 1, apply("+", 1, power(apply("-", -o, total)))) for o in link.offsets)
    shares = (apply("-", *ends) for ends in pairwise([constant(1), *at_least, constant(0)]))
    return dict(zip(link.output_names, shares, strict=True))


def _model_output(name: str, feature: str, **attributes: str) -> Element:
    return element("OutputField", name=name, **_typed("double"), feature=feature, **attributes)


def _weighted_sum(names: list[str], weights: np.ndarray, start: float = 0.0) -> Element:
    terms = (apply("*", w, reference(name)) for name, w in zip(names, weights, strict=True) if w)
    return apply("sum", start, 0, *terms)


def _output(name: str, data_type: str, expression: Element, is_final: bool = False) -> Element:
    attributes = {"feature": "transformedValue", "isFinalResult": str(is_final).lower()}
    return element("OutputField", expression, name=name, **_typed(data_type), **attributes)
