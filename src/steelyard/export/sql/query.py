"""The steps of the query: read the cells, match levels, blank codes, add weights, and decide."""

from collections.abc import Sequence

from steelyard.errors import InputError, match_name
from steelyard.export._portable import (
    LevelMatch,
    compares_levels,
    level_degrees,
    level_matches,
    link_notes,
    named_levels,
    scale_notes,
    split_by_share,
)
from steelyard.export.sql._dialects import DIALECTS, ROW, Dialect, Step, grouped, identifier
from steelyard.export.sql._links import link_steps
from steelyard.knowledge.cautions import columns_judged_missing
from steelyard.knowledge.conditions import Condition, Gap, Graded, Interval, Levels
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.printing import BASE_RULE, heading
from steelyard.knowledge.rules import Rule
from steelyard.tables import Field, Kind

Matches = dict[Field, LevelMatch]

_LEAST_WEIGHT = 1e-100  # PostgreSQL raises an error where a product underflows


def to_sql(kb: RuleModel, table: str, dialect: str, schema: str | None = None) -> str:
    """A SELECT of the table's columns, then `prediction`, each `p_<class>` and `caution`."""
    if not table or schema == "":
        raise InputError("The name of the table or schema is empty.")
    dialect = "postgresql" if dialect.lower() == "postgres" else dialect
    sql = DIALECTS[match_name(dialect, list(DIALECTS), "SQL dialect")]
    matches = level_matches(kb)
    steps = [*_reading_steps(kb, matches, sql), _scoring_step(kb, matches, sql)]
    later, results = link_steps(kb, sql)
    steps += [Step(step.name, [*step.columns, "caution"]) for step in later]
    results["caution"] = "caution"
    source = ".".join(identifier(name) for name in (schema, table) if name)
    comments = "".join(f"-- {line}\n" for line in (heading(kb), *link_notes(kb), *scale_notes(kb)))
    return f"{comments}{sql.query(source, steps, results)}\n"


def _reading_steps(kb: RuleModel, matches: Matches, sql: Dialect) -> list[Step]:
    cells, matched = [], []
    for field in kb.fields:
        name = identifier(field.name)
        # SQLite reads a quoted name that is absent as text, unless its table is named too.
        cells.append(f"{_read(f'{ROW}.{name}', field, sql)} AS {name}")
        value = f"step_cells.{name}"
        if field in matches:
            value = _level(value, matches[field], sql)
        elif field.kind is Kind.NUMBER and field.notation.precision == "single":
            value = sql.rewidened.format(x=value)
        matched.append(f"{value} AS {name}")
    steps = [Step("step_cells", cells), Step("step_levels", matched)] if cells else []
    if any(field.missing for field in kb.fields):
        steps.append(Step("step_gaps", [_without_codes(field, sql) for field in kb.fields]))
    return steps


def _read(cell: str, field: Field, sql: Dialect) -> str:
    reader = {Kind.NUMBER: sql.as_number, Kind.DATE: sql.as_days}.get(field.kind, sql.as_text)
    if field.kind is Kind.NUMBER and field.notation.precision == "binary":
        reader = sql.as_binary or reader
    words = list(map(sql.text, field.missing_words))
    return _null_if(f"trim({sql.as_text.format(x=cell)})", words, reader.format(x=cell))


def _without_codes(field: Field, sql: Dialect) -> str:
    name = identifier(field.name)
    if field.kind.has_levels:
        codes = list(map(sql.text, field.missing))
    else:
        codes = list(map(sql.any_number, field.missing_values.values()))
    return f"{_null_if(f'step_levels.{name}', codes, f'step_levels.{name}')} AS {name}"


def _null_if(cell: str, codes: list[str], value: str) -> str:
    return (
        f"CASE WHEN {cell} IN ({', '.join(codes)}) THEN NULL ELSE {value} END" if codes else value
    )


def _level(cell: str, match: LevelMatch, sql: Dialect) -> str:
    """The cell's level, NULL for blank text, or the mark of an unseen level."""
    plain = sql.plain_code(cell) if match.has_codes else sql.as_plain.format(x=cell)
    pairs = (f" WHEN {sql.text(a)} THEN {sql.text(b)}" for a, b in match.respelt.items())
    codes = (f" WHEN {cell} = {sql.text(a)} THEN {sql.text(b)}" for a, b in match.labelled.items())
    return (
        f"CASE WHEN {_among(cell, match.exact, sql)} THEN {cell}{''.join(codes)} ELSE\n"
        f"    CASE coalesce({plain}, '')\n"
        f"    WHEN '' THEN NULL{''.join(pairs)} ELSE {sql.text(match.unseen)} END END"
    )


def _among(cell: str, levels: Sequence[str], sql: Dialect, negated: bool = False) -> str:
    if not levels:
        return "FALSE"
    return f"{cell} {'NOT IN' if negated else 'IN'} ({', '.join(map(sql.text, levels))})"


def _scoring_step(kb: RuleModel, matches: Matches, sql: Dialect) -> Step:
    scores = []
    for k, (base, *weights) in enumerate(kb.link.weights(kb.scores).T.tolist(), 1):
        terms = [f"{sql.number(base)}" + (f"  -- {BASE_RULE}\n    " if base else "")]
        terms += [
            f"{_term(rule, weight, matches, sql)}  -- {rule}\n    "
            for rule, weight in zip(kb.rules, weights, strict=True)
            if abs(weight) > _LEAST_WEIGHT
        ]
        scores.append(f"{grouped(terms, '+ ')} AS score{k}")
    return Step("step_scores", [*scores, f"{_caution(kb, matches, sql)} AS caution"])


def _caution(kb: RuleModel, matches: Matches, sql: Dialect) -> str:
    judged, names = columns_judged_missing(kb.rules), []
    for field in kb.fields:
        cell = identifier(field.name)
        faults = [] if field.name in judged else [f"{cell} IS NULL"]
        if field in matches and matches[field].is_whole:
            faults.append(f"{cell} = {sql.text(matches[field].unseen)}")
        elif field.usual:
            faults.append(f"{cell} NOT BETWEEN {' AND '.join(map(sql.number, field.usual))}")
        if faults:
            name = sql.text(f", {field.name}")
            names.append(f"CASE WHEN {' OR '.join(faults)} THEN {name} ELSE '' END")
    joined = grouped(names or ["''"], "\n    || ")
    return f"substr({joined}, 3)"


def _term(rule: Rule, weight: float, matches: Matches, sql: Dialect) -> str:
    """What a rule adds. A comparison with NULL is not true, which suits a share of 0."""
    whole, partial = split_by_share(rule)
    factors = [sql.number(weight)]
    if whole and rule.is_graded:
        factors.append(_degree(whole[0], sql))
    elif whole:
        tests = " AND ".join(_test(condition, sql) for condition in whole)
        factors = [f"CASE WHEN {tests} THEN {factors[0]} ELSE 0 END"]
    for condition, share in partial:
        cell = identifier(condition.field.name)
        unknown = f"{cell} IS NULL"
        if compares_levels(condition):
            unknown += f" OR {cell} = {sql.text(matches[condition.field].unseen)}"
        factors.append(_degree(condition, sql, f"WHEN {unknown} THEN {sql.number(share)} "))
    return " * ".join(factors)


def _degree(c: Condition, sql: Dialect, if_unknown: str = "") -> str:
    cell = identifier(c.field.name)
    if not isinstance(c, Graded):
        cases = f"WHEN {_test(c, sql)} THEN 1"
    elif c.field.kind.has_levels:
        degrees = level_degrees(c).items()
        cases = " ".join(f"WHEN {sql.text(level)} THEN {sql.number(d)}" for level, d in degrees)
        if not if_unknown:
            return f"CASE {cell} {cases} ELSE 0 END"
        return f"CASE {if_unknown}ELSE {_degree(c, sql)} END"
    else:
        beyond = ">" if c.end > c.start else "<"
        start, end, span = map(sql.number, (c.start, c.end, c.end - c.start))
        cases = (
            f"WHEN {cell} {beyond}= {end} THEN 1 WHEN {cell} {beyond} {start} "
            f"THEN ({cell} - {start}) / CAST({span} AS DOUBLE PRECISION)"
        )
    return f"CASE {if_unknown}{cases} ELSE 0 END"


def _test(condition: Condition, sql: Dialect) -> str:
    cell = identifier(condition.field.name)
    if isinstance(condition, Gap):
        return f"{cell} IS NULL" if condition.missing else f"{cell} IS NOT NULL"
    if isinstance(condition, Interval) and not condition.field.kind.has_levels:
        return " AND ".join(f"{cell} {sign} {sql.number(cut)}" for sign, cut in condition.bounds)
    negated = isinstance(condition, Levels) and condition.negated
    return _among(cell, named_levels(condition), sql, negated)
