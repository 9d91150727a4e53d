"""A knowledge base as a Python module that needs only the standard library."""

from collections.abc import Hashable
from importlib.resources import files

from steelyard.export._portable import (
    compares_levels,
    header_notes,
    labelled_levels,
    level_degrees,
    named_levels,
    shifts,
    split_by_share,
)
from steelyard.knowledge import Condition, Gap, Graded, Interval, KnowledgeBase, Levels, Rule
from steelyard.knowledge.cautions import columns_judged_missing
from steelyard.knowledge.links import CumulativeLogit, Hazard, Log
from steelyard.knowledge.printing import BASE_RULE, heading
from steelyard.tables import Field, Kind

_MODULE = '''\
"""Rules exported from Steelyard. Give a row, such as a dict, to each public function."""

{runtime}

# {heading}

{constants}COLUMNS = {{
{columns}}}
USUAL = {usual!r}
MAY_BE_MISSING = {judged!r}


def _scores(row):
    x = {{name: _cell(row, name, reader) for name, reader in COLUMNS.items()}}
    scores = {base!r}  # {base_rule}
{rules}    return scores


{functions}

def caution(row):
    """The columns whose value is unusual, unseen or unknown; or empty text."""
    return ", ".join(
        name
        for name, reader in COLUMNS.items()
        if _in_doubt(_cell(row, name, reader), USUAL.get(name), name in MAY_BE_MISSING)
    )
'''
_WITH_LEVELS = '''\
def predict_proba(row):
    """The probability of each class. None, NaN and blank text are gaps."""
    return dict(zip(CLASSES, {chances}))


def predict(row):
{decision}
'''
_LIKELIEST = '''\
    """The likeliest class."""
    probabilities = predict_proba(row)
    return max(probabilities, key=probabilities.get)'''
_LEAST_LOSS = '''\
    """The action with the least expected loss."""
    return _least_loss(LOSSES, predict_proba(row))'''
_WITHOUT_LEVELS = '''\
def outputs(row):
    """Each result, by its name. None, NaN and blank text are gaps."""
    (total,) = _scores(row)
    return {{name: {figure} for name, shift in SHIFTS.items()}}


def predict(row):
    """The {noun}."""
    return outputs(row)["prediction"]
'''
_FIGURES = {Hazard: "_risk(total + shift)", Log: "_rate(total + shift, CEILING)"}


def to_python(kb: KnowledgeBase) -> str:
    """A module's source, with `predict`, `caution`, and `predict_proba` or else `outputs`."""
    base, *weights = kb.link.weights(kb.scores).tolist()
    source = files(__package__).joinpath("runtime.py").read_text(encoding="utf-8")
    constants, functions = _last_step(kb)
    return _MODULE.format(
        runtime=source.split('"""', 2)[2].lstrip(),
        heading="\n# ".join([heading(kb), *header_notes(kb)]),
        usual={f.name: tuple(map(float, f.usual)) for f in kb.fields if f.usual},
        judged=sorted(columns_judged_missing(kb.rules)),
        constants="".join(f"{name} = {value!r}\n" for name, value in constants.items()),
        columns="".join(f"    {field.name!r}: {_reader(field)},\n" for field in kb.fields),
        base=base,
        base_rule=f"{BASE_RULE}: a weight for each class" if len(base) > 1 else BASE_RULE,
        rules="".join(map(_statement, kb.rules, weights)),
        functions=functions,
    )


def _last_step(kb: KnowledgeBase) -> tuple[dict[str, object], str]:
    """The constants and the functions that turn scores into predictions."""
    link = kb.link
    constants: dict[str, object] = {}
    if isinstance(link, Log):
        constants["CEILING"] = float(link.ceiling)
    if not link.outcome.has_levels:
        constants["SHIFTS"] = {name: float(add) for name, add in shifts(link).items()}
        figure = _FIGURES.get(type(link), "total + shift")
        return constants, _WITHOUT_LEVELS.format(figure=figure, noun=link.noun)
    constants["CLASSES"], chances = tuple(map(_literal, kb.classes)), "_softmax(_scores(row))"
    if isinstance(link, CumulativeLogit):
        constants["OFFSETS"] = tuple(map(float, link.offsets))
        chances = "_proportional_odds(*_scores(row), OFFSETS)"
    if kb.losses:
        actions = map(_literal, kb.losses.actions)
        constants["LOSSES"] = dict(zip(actions, kb.losses.matrix, strict=True))
    decision = _LEAST_LOSS if kb.losses else _LIKELIEST
    return constants, _WITH_LEVELS.format(chances=chances, decision=decision)


def _literal(label: Hashable) -> Hashable:
    return label if type(label) in (bool, int, float) else str(label)


def _reader(field: Field) -> str:
    reader = _plain_reader(field)
    if field.notation.precision == "binary":
        reader = f"_bit_for_bit({reader})"
    if not field.missing:
        return reader
    codes = field.missing if field.kind.has_levels else tuple(field.missing_values)
    return f"_with_gaps({reader}, {codes!r}, {field.missing_words!r})"


def _plain_reader(field: Field) -> str:
    if not field.kind.has_levels:
        number = "_single" if field.notation.precision == "single" else "_number"
        return "_days" if field.kind is Kind.DATE else number
    options = ["boolean=True"] if field.kind is Kind.BOOLEAN else []
    if labels := labelled_levels(field):
        options.append(f"labels={ {code: str(level) for code, level in labels.items()}!r}")
    levels = (repr(str(level)) for level in field.with_missing_levels.levels)
    return f"_levels({', '.join([*levels, *options])})"


def _statement(rule: Rule, weights: list[float]) -> str:
    whole, partial = split_by_share(rule)
    factors = [f"({share} if {_is_unknown(c)} else {_degree(c)})" for c, share in partial]
    if rule.is_graded and whole:
        factors, whole = [_degree(whole[0])], []
    degree = f", {' * '.join(factors)}" if factors else ""
    guard = f"if {' and '.join(map(_test, whole))}:\n        " if whole else ""
    return f"    # {rule}\n    {guard}_add(scores, {tuple(weights)}{degree})\n"


def _is_unknown(condition: Condition) -> str:
    if compares_levels(condition):
        return f"x[{condition.field.name!r}] in (None, _UNSEEN)"
    return _test(Gap(condition.field))


def _degree(condition: Condition) -> str:
    if not isinstance(condition, Graded):
        return _test(condition)
    cell = f"x[{condition.field.name!r}]"
    if condition.field.kind.has_levels:
        return f"{level_degrees(condition)!r}.get({cell}, 0.0)"
    return f"_graded({cell}, {float(condition.start)}, {float(condition.end)})"


def _test(condition: Condition) -> str:
    cell, has_levels = f"x[{condition.field.name!r}]", condition.field.kind.has_levels
    if isinstance(condition, Gap):
        is_gap = f"{cell} is None" if has_levels else f"math.isnan({cell})"
        return is_gap if condition.missing else f"not {is_gap}"
    if isinstance(condition, Interval) and not has_levels:
        return " and ".join(f"{cell} {sign} {float(cut)}" for sign, cut in condition.bounds)
    levels = tuple(map(str, named_levels(condition)))
    is_negated = isinstance(condition, Levels) and condition.negated
    return f"{cell} not in {(None, *levels)!r}" if is_negated else f"{cell} in {levels!r}"
