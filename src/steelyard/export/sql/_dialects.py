"""What differs between databases: literals, reading a cell, and how steps are chained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from steelyard.errors import InputError, listing
from steelyard.export._portable import CODE_PATTERN, TIME_PATTERN
from steelyard.knowledge.spelling import format_number

ROW = "input_row"
# Left to themselves, databases read 01/03/2024 by their settings, and drop an offset from UTC.
_DAY = "^[0-9]{{4}}-[0-9][0-9]-[0-9][0-9]"
_LOCAL = f"'{_DAY}({TIME_PATTERN})?$'"
_ZONED = f"'{_DAY}{TIME_PATTERN}(Z|[+-][0-9][0-9](:?[0-9][0-9])?)$'"
_WIDEST = 60  # databases limit how deep a sum may nest, and how many arguments a call takes


@dataclass(frozen=True)
class Step:
    """One SELECT over the step before. The first reads the table's row, as `ROW`."""

    name: str
    columns: list[str]


def identifier(name: str) -> str:
    return '"' + _without_nul(name).replace('"', '""') + '"'


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {listing([text])}.")
    return text


def grouped(terms: Sequence[str], separator: str, function: str = "") -> str:
    """Terms joined in brackets, nested so that no bracket holds too many."""
    if len(terms) <= _WIDEST:
        return terms[0] if len(terms) == 1 else f"{function}({separator.join(terms)})"
    groups = [terms[at : at + _WIDEST] for at in range(0, len(terms), _WIDEST)]
    return grouped([grouped(group, separator, function) for group in groups], separator, function)


class Dialect:
    """In the templates, {x} is a cell. Numbers and dates, in days since 1970, become doubles."""

    as_number: str
    as_binary = ""  # a number with no conversion of singles, if that differs from `as_number`
    # A double that equals a single becomes the decimal that the single stands for.
    rewidened = (
        "CASE WHEN abs({x}) NOT BETWEEN 1.5e-45 AND 3.4e38 THEN {x}\n"
        "    WHEN {x}::float4 = {x} THEN {x}::float4::text::float8 ELSE {x} END"
    )
    as_days: str
    as_text = "CAST({x} AS TEXT)"
    as_plain: str
    greatest, least = "greatest", "least"
    infinity = "CAST('Infinity' AS DOUBLE PRECISION)"
    fence = ""  # keeps the planner from copying a step's expressions into each of their uses

    def number(self, value: float) -> str:
        return format_number(value)

    def any_number(self, value: float) -> str:
        return "-" * (value < 0) + self.infinity if math.isinf(value) else self.number(value)

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def plain_code(self, cell: str) -> str:
        """As `as_plain`, and a code such as 007 loses its idle zeros."""
        pattern, groups = self.text(CODE_PATTERN), self.text(r"\1\2\3")
        return f"regexp_replace({self.as_plain.format(x=cell)}, {pattern}, {groups})"

    def query(self, table: str, steps: list[Step], results: dict[str, str]) -> str:
        """The table's columns, then `results`: expressions over the last step, by their names."""
        raise NotImplementedError

    def _chain(self, steps: list[Step], origin: str = "", carried: Sequence[str] = ()) -> str:
        """The steps as a WITH clause."""
        parts = []
        for step in steps:
            select = _select([*carried, *step.columns]) + origin + self.fence
            parts.append(f"{step.name} AS (\n{select}\n)")
            origin = f"\nFROM {step.name}"
        return "WITH " + ", ".join(parts)


def _select(columns: Sequence[str]) -> str:
    return "SELECT\n  " + ",\n  ".join(columns)


def _named(results: dict[str, str]) -> list[str]:
    return [f"{expression} AS {identifier(name)}" for name, expression in results.items()]


class SQLite(Dialect):
    # SQLite would read any other text as 0 or NULL. A bad JSON path is its way to raise an error.
    as_number = (
        "CASE WHEN typeof({x}) IN ('integer', 'real') THEN CAST({x} AS REAL)\n"
        "    WHEN {x} IS NULL OR trim({x}) = '' THEN NULL\n"
        "    WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS REAL)\n"
        "    WHEN {x} = 'true' THEN 1.0 WHEN {x} = 'false' THEN 0.0\n"
        "    ELSE json_extract('0', 'Not a number: ' || {x}) END"
    )
    as_days = (
        "CASE WHEN {x} IS NULL OR trim({x}) = '' THEN NULL\n"
        "    WHEN date(substr(trim({x}), 1, 10), '+0 days') = substr(trim({x}), 1, 10)\n"
        "    AND substr(trim({x}), 12, 2) < '24' AND julianday(trim({x}))\n"
        "    THEN round((julianday(trim({x})) - 2440587.5) * 86400000) / 86400000\n"
        "    ELSE json_extract('0', 'Not an ISO date: ' || {x}) END"
    )
    rewidened = "{x}"  # SQLite has no single precision
    as_text = "CAST({x} AS TEXT) COLLATE BINARY"
    as_plain = (
        "lower(trim(replace(replace(replace(replace(replace(replace({x},\n      char(9), ' '), "
        "char(10), ' '), char(13), ' '), char(160), ' '), '   ', ' '), '  ', ' ')))"
    )
    greatest, least = "max", "min"
    infinity = "9e999"
    fence = "\nLIMIT -1 OFFSET 0"

    def number(self, value: float) -> str:
        # Older versions can misread the last bit of a number with over four decimals, which
        # would put a value that is on a cut on its wrong side. All 17 digits leave no doubt.
        return format_number(value) if round(value, 4) == value else f"{value:.17g}"

    def plain_code(self, cell: str) -> str:
        is_code = f"CAST({cell} AS NUMERIC) = {cell} AND {cell} NOT GLOB '*[eE+]*'"
        code = f"CAST({cell} AS NUMERIC) || ''"
        return f"iif({is_code}, {code}, {self.as_plain.format(x=cell)})"

    def query(self, table: str, steps: list[Step], results: dict[str, str]) -> str:
        # SQLite has no LATERAL, so each row's results come back through a JSON list.
        items = grouped([f"json_quote({item})" for item in results.values()], "\n  || ',' || ")
        unpacked = {n: f"json_extract(scored.value, '$[{at}]')" for at, n in enumerate(results)}
        return (
            f"{_select([f'{ROW}.*', *_named(unpacked)])}\n"
            f"FROM {table} AS {ROW} CROSS JOIN json_each((\n{self._chain(steps)}\n"
            f"SELECT '[[' || {items} || ']]'\nFROM {steps[-1].name}\n)) AS scored"
        )


class PostgreSQL(Dialect):
    as_text = 'CAST({x} AS TEXT) COLLATE "default"'  # a column's own collation may ignore case
    _text = f"trim({as_text})"
    as_number = (
        "CASE WHEN pg_typeof({x}) = 'interval'::regtype\n"
        "    THEN extract(epoch FROM {x}::text::interval)::float8 / 86400\n"
        f"    ELSE CASE {_text} WHEN '' THEN NULL WHEN 'true' THEN 1 WHEN 'false' THEN 0\n"
        "    ELSE nullif({x}::text::float8, 'NaN') END END"
    )
    as_days = (
        "(CASE WHEN pg_typeof({x}) = 'timestamptz'::regtype\n"
        "    THEN extract(epoch FROM {x}::text::timestamptz)\n"
        f"    WHEN pg_typeof({{x}}) IN ('date'::regtype, 'timestamp'::regtype)\n"
        f"    OR {_text} ~ {_LOCAL}\n"
        "    THEN extract(epoch FROM {x}::text::timestamp)\n"
        f"    WHEN {_text} ~ {_ZONED}\n"
        "    THEN extract(epoch FROM {x}::text::timestamptz)\n"
        f"    WHEN {_text} <> '' THEN ('Not an ISO date: ' || {{x}})::numeric\n"
        "    END * 1000000)::float8 / 86400000000"
    )
    as_plain = r"lower(trim(regexp_replace({x}, E'[\\s\\u00a0]+', ' ', 'g')))"
    fence = "\nOFFSET 0"

    def number(self, value: float) -> str:
        return f"{format_number(value)}::float8"

    def text(self, text: str) -> str:
        # What a backslash means in a plain literal depends on the server's settings.
        literal = super().text(text)
        return "E" + literal.replace("\\", "\\\\") if "\\" in text else literal

    def query(self, table: str, steps: list[Step], results: dict[str, str]) -> str:
        return (
            f"SELECT {ROW}.*, scored.*\nFROM {table} AS {ROW}, LATERAL (\n{self._chain(steps)}\n"
            f"{_select(_named(results))}\nFROM {steps[-1].name}\n) AS scored"
        )


class DuckDB(Dialect):
    as_text = 'CAST({x} AS TEXT) COLLATE "binary"'
    _text = f"trim({as_text})"
    _double = (
        "WHEN 'INTERVAL' THEN epoch({x}::INTERVAL) / 86400\n"
        f"    WHEN 'VARCHAR' THEN CASE {_text} WHEN '' THEN NULL WHEN 'true' THEN 1\n"
        "    WHEN 'false' THEN 0 ELSE {x}::DOUBLE END ELSE {x}::DOUBLE END"
    )
    as_binary = f"nullif(CASE typeof({{x}}) {_double}, 'NaN'::DOUBLE)"
    # By way of text, a single-precision value becomes the decimal that it stands for.
    as_number = (
        "nullif(CASE typeof({x}) WHEN 'FLOAT' THEN {x}::VARCHAR::DOUBLE\n"
        f"    {_double}, 'NaN'::DOUBLE)"
    )
    as_days = (
        "CASE WHEN typeof({x}) = 'TIMESTAMP WITH TIME ZONE' THEN epoch_us({x}::TIMESTAMPTZ)\n"
        "    WHEN typeof({x}) = 'DATE' OR typeof({x}) LIKE 'TIMESTAMP%'\n"
        "    THEN epoch_us({x}::TIMESTAMP)\n"
        f"    WHEN {_text} ~ {_LOCAL}\n"
        f"    THEN epoch_us({_text}::TIMESTAMP)\n"
        f"    WHEN {_text} ~ {_ZONED}\n"
        f"    THEN epoch_us({_text}::TIMESTAMPTZ)\n"
        f"    WHEN {_text} <> '' THEN error('Not an ISO date: ' || {{x}}) END / 86400000000e0"
    )
    as_plain = r"lower(trim(regexp_replace({x}, '[\s\x{{a0}}]+', ' ', 'g')))"

    def number(self, value: float) -> str:
        # Without an exponent, a number is a DECIMAL, which may not become the nearest double.
        text = format_number(value)
        return text if "e" in text else f"{text}e0"

    def query(self, table: str, steps: list[Step], results: dict[str, str]) -> str:
        # A lateral join would shuffle the rows, so each row travels with its steps as one value.
        chain = self._chain(steps, f"\nFROM {table} AS {ROW}", carried=[ROW])
        return f"{chain}\n{_select([f'{ROW}.*', *_named(results)])}\nFROM {steps[-1].name}"


DIALECTS = {"sqlite": SQLite(), "postgresql": PostgreSQL(), "duckdb": DuckDB()}
