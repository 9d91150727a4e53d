"""Which character separates the cells of a text file."""

import re

from steelyard.errors import InputError, notify
from steelyard.io._layout import is_value

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_SNIFFED_CHARACTERS = 20_000
_SNIFFED_LINES = 60
_NO_SEPARATOR = "\x1f"
_QUOTED = "qqq"  # stands for any quoted cell


def choose_separator(text: str, given: str | None) -> str:
    if given:
        separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(given, given)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError(f"The separator must be one plain character, or tab, not {given!r}.")
        return separator
    separator = _detect_separator(text)
    if separator in _SEPARATORS and separator != ",":
        notify("separator", name=_SEPARATORS[separator])
    return separator


def _detect_separator(text: str) -> str:
    lines = _sample_lines(text)
    candidates = _candidates(lines)
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector

    sample = "\n".join(line[: _SNIFFED_CHARACTERS // 4] for line in lines)[:_SNIFFED_CHARACTERS]
    dialect = Detector().detect(sample.replace("\0", ""), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _sample_lines(text: str) -> list[str]:
    # Quoted cells say nothing of the separator, and a sample could end inside one.
    unquoted = re.sub(r'"(?<![^,;\t| \r\n]")[^"]*(""[^"]*)*"', _QUOTED, text)
    lines = list(filter(None, unquoted.replace("\r", "\n").split("\n")))[:_SNIFFED_LINES] or [""]
    return [line for line in lines if line.strip() and not line.startswith("# ")] or lines


def _candidates(lines: list[str]) -> list[str]:
    """The separators worth weighing. Decimal commas can be as regular as the true one."""
    first, *rest = lines
    if rest and not re.search("[,;\t|]", first) and all(map(_is_lone_value, rest)):
        return [" " if _are_spaced(lines) else _NO_SEPARATOR]
    counts = {s: {line.count(s) - first.count(s) for line in rest} for s in "\t;|" if s in first}
    steady = [s for s, more in counts.items() if more <= {0} or more == {1}]
    present = [s for s in ",;\t|" if any(s in line for line in lines)]
    return steady or present or [" " if _are_spaced(lines) else ","]


def _is_lone_value(line: str) -> bool:
    return is_value(line) and line.count(",") < 2 and "\t" not in line


def _are_spaced(lines: list[str]) -> bool:
    """Whether every line has as many words, of which the data has some numbers or quotes."""
    header, *rows = (line.split() for line in lines)
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or len(rows[0]) < 2:
        return False
    has_row_names = all(row[0].isdecimal() or row[0] == _QUOTED for row in rows)
    is_short = has_row_names and (len(header) > 1 or header == [_QUOTED])
    fits = len(rows[0]) - len(header) in (0, is_short)
    return fits and any(is_value(word) or word == _QUOTED for word in rows[0])
