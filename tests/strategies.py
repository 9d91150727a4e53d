"""Hypothesis strategies: random knowledge bases, and rows that probe their edges."""

import math

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from steelyard.knowledge import Gap, Graded, Interval, KnowledgeBase, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.tables import Field, Kind
from steelyard.tables.columns import BOOLEAN_LEVELS
from steelyard.tables.dates import format_day

AWKWARD = [
    "O'Brien", 'say "when"', "<b>x</b>", "</script>", "=1+1", "a\\b", "Возраст", "Köln", "select",
    "and", "is missing", "a, b", "x >= 1", "100%", "{x}", "a;b -- c", "two\nlines", "{{ x }}",
    "$1 :name ?", "a&b", "'''", "*/", "日本",
]  # fmt: skip
# No two names differ only in case, which most databases ignore.
NAMES = ["age", "blood pressure", "1st", "class", "row", "__proto__", *AWKWARD]
LEVELS = ["none", "mild", "AA", "Aa", "aa", "007", "2", "1.5", "None", "NA", "true", *AWKWARD]
UNSEEN = ["never seen", "it's new", "999"]
GAP_CODES = ["-999", "40", "0.3", "1900-01-01", "2024-03-01", "won't say"]
NUMBERS = [-1e6, -2.5, -0.1, 0.0, 1e-7, 0.1, 0.3, 1 / 3, 1.0, 5.57, 40.0, 160.0, 1.5e12]
DAYS = [-3653.0, 0.0, 18_321.0, 19_783.0, 19_783.5, 19_784.0, 19_800.0 + 1 / 64, 20_454.0]
SHARES = [0.37, 0.0, 0.004, 2 / 3, 1.0]

weights = st.floats(-3, 3, allow_subnormal=False)


def distinct(items, least, most):
    return st.lists(st.sampled_from(items), min_size=least, max_size=most, unique=True)


@st.composite
def fields(draw, name):
    kind = draw(st.sampled_from(list(Kind)))
    missing = tuple(draw(distinct(GAP_CODES, 0, 3)))
    complete = draw(st.booleans())
    if kind.has_levels:
        levels = BOOLEAN_LEVELS if kind is Kind.BOOLEAN else tuple(draw(distinct(LEVELS, 2, 5)))
        return Field(name, kind, levels, missing, complete=complete)
    ends = distinct(scale(Field(name, kind)), 2, 2).map(sorted).map(tuple)
    return Field(name, kind, (), missing, usual=draw(ends | st.none()), complete=complete)


def scale(field):
    """The points at which a field's conditions may cut."""
    positions = [float(position) for position in range(len(field.levels))]
    return {Kind.NUMBER: NUMBERS, Kind.DATE: DAYS}.get(field.kind, positions)


@st.composite
def intervals(draw, field):
    low, high = sorted(draw(distinct(scale(field), 2, 2)))
    low, high = draw(st.sampled_from([(low, None), (None, high), (low, high), (low, low)]))
    closed = (True, True) if low == high else (draw(st.booleans()), draw(st.booleans()))
    return Interval(field, low, high, low is None or closed[0], high is not None and closed[1])


def crisp_conditions(field):
    options = [intervals(field)] if field.kind.has_order else []
    if field.kind.has_levels:
        named = distinct(field.levels, 1, 3).map(tuple)
        options.append(st.builds(Levels, st.just(field), named, st.booleans()))
    return st.one_of(*options, st.builds(Gap, st.just(field), st.booleans()))


@st.composite
def rules(draw, columns, n_classes):
    used = draw(distinct(columns, 1, 3))
    if used[0].kind.has_order and draw(st.integers(0, 2)) == 2:
        conditions = [Graded(used[0], *draw(distinct(scale(used[0]), 2, 2)))]
    else:
        conditions = [draw(crisp_conditions(field)) for field in used]
    shares = [0 if isinstance(c, Gap) else draw(st.sampled_from(SHARES)) for c in conditions]
    drawn = draw(st.tuples(*[weights] * n_classes))
    return Rule(conditions, drawn, expert=draw(st.booleans()), shares=shares)


@st.composite
def losses(draw, classes):
    costs = {label: draw(st.sampled_from([1, 2.5, 5])) for label in classes}
    plain = make_losses(costs, classes)
    with_referral = [*plain.matrix, [0.3] * len(classes)]
    referring = make_losses(with_referral, classes, [*classes, "refer to O'Neil"])
    return draw(st.sampled_from([None, plain, referring]))


@st.composite
def knowledge_bases(draw, max_rules=8, max_columns=5):
    """Two to four classes, every kind of column and condition, and sometimes saved losses."""
    columns = [draw(fields(name)) for name in draw(distinct(NAMES, 1, max_columns))]
    labels = distinct(["ill", "well", *AWKWARD], 2, 4) | distinct([0, 1, 2, 7], 2, 4)
    classes = sorted(draw(labels | st.just([False, True])))
    n_rules = max_rules - draw(st.integers(0, max_rules))
    return KnowledgeBase(
        classes,
        draw(st.tuples(*[weights] * len(classes))),
        [draw(rules(columns, len(classes))) for _ in range(n_rules)],
        target=draw(st.sampled_from(["outcome", *AWKWARD])),
        inputs=[field.name for field in columns],
        losses=draw(losses(classes)),
        event=draw(st.sampled_from([1, 0])),
    )


def probes(kb, field, respelt=False):
    """Values for a column: gaps, each level and unseen ones, or points on and around each cut."""
    if field.kind is Kind.BOOLEAN:
        return [None, False, True]
    if field.kind.has_levels:
        texts = field.levels + field.missing
        forms = [str.upper, str.lower, " {} ".format, "0{}".format] if respelt else []
        others = [form(level) for level in texts for form in forms] + ["", " "] * respelt
        return [None, *texts, *UNSEEN, *others]
    used = [c for rule in kb.rules for c in rule.conditions if c.field == field]
    cuts = [value for c in used if isinstance(c, Interval) for _, value in c.bounds]
    for c in used:
        if isinstance(c, Graded):
            cuts += [c.start, c.end, (c.start + 3 * c.end) / 4]
    cuts += [scale(field)[0] - 1, scale(field)[-1] + 1, *field.missing_values.values()]
    cuts += field.usual or ()
    if field.kind is Kind.DATE:
        on_cuts = [pd.Timestamp(format_day(day)).round("s") for day in cuts]
        return [None, *(t + pd.Timedelta(seconds=step) for t in on_cuts for step in (-1, 0, 1))]
    beside = [math.nextafter(cut, way) for cut in cuts if cut for way in (-math.inf, math.inf)]
    return [None, *cuts, *beside]


@st.composite
def frames(draw, kb, n_rows=25, respelt=False):
    """Rows for `kb`. With `respelt`, also blank text and levels in other cases or padded."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    dtypes = {Kind.NUMBER: float, Kind.DATE: "datetime64[us]", Kind.BOOLEAN: "boolean"}
    columns = {}
    for field in kb.fields:
        values = probes(kb, field, respelt)
        picked = [values[at] for at in rng.integers(len(values), size=n_rows)]
        columns[field.name] = pd.Series(picked, dtype=dtypes.get(field.kind, object))
    return pd.DataFrame(columns | {"serial": np.arange(n_rows)})


@st.composite
def bases_with_rows(draw, max_rules=8, n_rows=25, respelt=False):
    """A pair (kb, frame). The frame has the columns that the rules use, and a `serial` number."""
    kb = draw(knowledge_bases(max_rules))
    return kb, draw(frames(kb, n_rows, respelt))
