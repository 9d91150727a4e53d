"""The steps of the query: read the cells, match levels, blank codes, add weights, and decide."""

from typing import NamedTuple

from steelyard.checks import check_whole
from steelyard.errors import InputError, match_name
from steelyard.export._portable import LevelMatch, header_notes, level_matches, unseen_mark
from steelyard.export.sql._dialects import DIALECTS, ROW, Dialect, Step, grouped, identifier
from steelyard.export.sql._links import link_steps
from steelyard.export.sql._reasons import reason_steps
from steelyard.export.sql._terms import among, weighted_sum
from steelyard.knowledge.cautions import columns_judged_missing
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.printing import BASE_RULE, heading
from steelyard.knowledge.reasons import MOST_REASONS, reason_names
from steelyard.tables import Field, Kind

Matches = dict[Field, LevelMatch]


def to_sql(
    kb: RuleModel, table: str, dialect: str, schema: str | None = None, reasons: int = 0
) -> str:
    """A SELECT of the table's columns, then the predictions, any reasons, and `caution`."""
    sql = find_dialect(dialect)
    scores = {
        f"score{k}": weighted_sum(base, BASE_RULE, zip(kb.rules, weights, strict=True), sql)
        for k, (base, *weights) in enumerate(kb.link.weights(kb.scores).T.tolist(), 1)
    }
    parts = QueryParts([heading(kb)], scores, *link_steps(kb, sql))
    return write_query(kb, parts, sql, (schema, table), reasons)


class QueryParts(NamedTuple):
    """`sums` are over the cells, `steps` follow them, and `results` are over the last of those."""

    notes: list[str]
    sums: dict[str, str]
    steps: list[Step]
    results: dict[str, str]


def find_dialect(name: str) -> Dialect:
    name = "postgresql" if name.lower() == "postgres" else name
    return DIALECTS[match_name(name, list(DIALECTS), "SQL dialect")]


def write_query(
    kb: RuleModel, parts: QueryParts, sql: Dialect, source: tuple[str | None, str], n_reasons: int
) -> str:
    """With the steps that read the cells, and those for reasons and `caution`."""
    if not source[1] or source[0] == "":
        raise InputError("The name of the table or schema is empty.")
    names = reason_names(check_whole(n_reasons, "reasons", 0, MOST_REASONS))
    matches = level_matches(kb)
    rises, ranking = reason_steps(kb, names, sql) if names else ({}, [])
    sums = {**parts.sums, **rises, "caution": _caution(kb, matches, sql)}
    steps = [
        *_reading_steps(kb, matches, sql),
        Step("step_scores", [f"{total} AS {name}" for name, total in sums.items()]),
        *(Step(step.name, [*parts.sums, *step.columns, "caution"]) for step in ranking),
        *(Step(step.name, [*step.columns, *names, "caution"]) for step in parts.steps),
    ]
    results = parts.results | {name: name for name in [*names, "caution"]}
    comments = "".join(f"-- {line}\n" for line in parts.notes + header_notes(kb))
    table = ".".join(identifier(name) for name in source if name)
    return f"{comments}{sql.query(table, steps, results)}\n"


def _reading_steps(kb: RuleModel, matches: Matches, sql: Dialect) -> list[Step]:
    cells, matched = [], []
    for field in kb.fields:
        name = identifier(field.name)
        # SQLite reads a quoted name that is absent as text, unless its table is named too.
        cells.append(f"{_read(f'{ROW}.{name}', field, sql)} AS {name}")
        value = f"step_cells.{name}"
        if field in matches:
            value = _level(value, field, matches[field], sql)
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


def _level(cell: str, field: Field, match: LevelMatch, sql: Dialect) -> str:
    """The cell's level, NULL for blank text, or the mark of an unseen level."""
    plain = sql.plain_code(cell) if match.has_codes else sql.as_plain.format(x=cell)
    pairs = (f" WHEN {sql.text(a)} THEN {sql.text(b)}" for a, b in match.respelt.items())
    codes = (f" WHEN {cell} = {sql.text(a)} THEN {sql.text(b)}" for a, b in match.labelled.items())
    return (
        f"CASE WHEN {among(cell, match.exact, sql)} THEN {cell}{''.join(codes)} ELSE\n"
        f"    CASE coalesce({plain}, '')\n"
        f"    WHEN '' THEN NULL{''.join(pairs)} ELSE {sql.text(unseen_mark(field))} END END"
    )


def _caution(kb: RuleModel, matches: Matches, sql: Dialect) -> str:
    judged, names = columns_judged_missing(kb.rules), []
    for field in kb.fields:
        cell = identifier(field.name)
        faults = [] if field.name in judged else [f"{cell} IS NULL"]
        if field in matches and matches[field].is_whole:
            faults.append(f"{cell} = {sql.text(unseen_mark(field))}")
        elif field.usual:
            faults.append(f"{cell} NOT BETWEEN {' AND '.join(map(sql.number, field.usual))}")
        if faults:
            name = sql.text(f", {field.name}")
            names.append(f"CASE WHEN {' OR '.join(faults)} THEN {name} ELSE '' END")
    joined = grouped(names or ["''"], "\n    || ")
    return f"substr({joined}, 3)"
