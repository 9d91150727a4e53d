"""The part of an exported Python module that is the same for every model.

Its source, less this docstring, is copied into each export, so it uses only the standard library.
"""

import math
from array import array
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNSEEN = object()
_TRUTH = {0.0: "false", "no": "false", "f": "false", 1.0: "true", "yes": "true", "t": "true"}


def _is_gap(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or str(value).lower() in ("nan", "nat", "<na>")


def _loosely(text: str) -> str:
    return " ".join(text.split()).casefold()


def _plain(text: str) -> str | float:
    """The form in which levels match regardless of case, spaces and leading zeros."""
    form = _loosely(text)
    is_code = len(form) < 16 and form.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(form) if is_code else form


def _is_narrow(value: Any) -> bool:
    return str(getattr(value, "dtype", "")) in ("float16", "float32")


def _bit_for_bit(reader: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: reader(float(value) if _is_narrow(value) else value)


def _number(value: Any) -> float:
    """A gap is NaN, which fails every comparison."""
    if _is_gap(value):
        return math.nan
    if isinstance(value, str):
        value = {"false": 0, "true": 1}.get(value.strip(), value)
    elif _is_narrow(value):
        value = str(value)  # the shortest decimal that it stands for
    return value / timedelta(days=1) if isinstance(value, timedelta) else float(value)


def _single(value: Any) -> float:
    """A number that equals a single-precision value is the shortest decimal that rounds to it."""
    number = _number(value)
    decimals = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((short for short in decimals if array("f", [short])[0] == number), number)


def _days(value: Any) -> float:
    """Days since 1970, in UTC if the value has a time zone."""
    if _is_gap(value):
        return math.nan
    moment = datetime.fromisoformat(str(value).strip())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def _levels(*levels: str, boolean: bool = False, labels: Any = ()) -> Callable[[Any], Any]:
    """A reader that gives a value's level, None for a gap, or `_UNSEEN`."""
    exact, sharing = set(levels), Counter(map(_plain, levels))
    respelt: dict[Any, str] = {_plain(x): x for x in levels if sharing[_plain(x)] == 1}
    respelt.update(_TRUTH if boolean else {})

    def read(value: Any) -> Any:
        if _is_gap(value):
            return None
        if isinstance(value, bool):
            value = str(value).lower()
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if text in labels and text not in exact:
            return labels[text]
        return text if text in exact else respelt.get(_plain(text), _UNSEEN)

    return read


def _with_gaps(reader: Callable[[Any], Any], codes: tuple, words: tuple) -> Callable[[Any], Any]:
    """A reader for which `codes`, however they are spelt, and `words` are gaps."""
    coded = set(map(reader, codes))

    def read(value: Any) -> Any:
        is_gap = str(value).strip() in words or reader(value) in coded
        return reader(None if is_gap else value)

    return read


def _cell(row: Any, name: str, reader: Callable[[Any], Any]) -> Any:
    keys = [name] if name in row else [k for k in dict(row) if _loosely(str(k)) == _loosely(name)]
    if len(keys) != 1:
        raise ValueError(f"The model needs the column {name!r}, which the row lacks.")
    try:
        return reader(row[keys[0]])
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} cannot hold {row[keys[0]]!r}.") from None


def _in_doubt(value: Any, usual: tuple[float, float] | None, may_be_missing: bool) -> bool:
    if value is None or value != value:
        return not may_be_missing
    return value is _UNSEEN or (usual is not None and not usual[0] <= value <= usual[1])


def _graded(value: float, start: float, end: float) -> float:
    share = (value - start) / (end - start)
    return min(share, 1.0) if share > 0 else 0.0


def _add(scores: list[float], weights: tuple[float, ...], degree: float = 1.0) -> None:
    for position, weight in enumerate(weights):
        scores[position] += weight * degree


def _softmax(scores: list[float]) -> list[float]:
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    total = sum(powers)
    return [power / total for power in powers]


def _proportional_odds(total: float, offsets: tuple[float, ...]) -> list[float]:
    at_least = [1.0, *(_softmax([total + offset, 0.0])[0] for offset in offsets), 0.0]
    return [own - higher for own, higher in pairwise(at_least)]


def _rate(total: float, ceiling: float) -> float:
    return min(math.exp(min(total, 700)), ceiling)


def _risk(total: float) -> float:
    return -math.expm1(-_rate(total, math.inf))


def _least_loss(losses: dict[Any, tuple[float, ...]], probabilities: dict[Any, float]) -> Any:
    def risk(action: Any) -> float:
        return sum(x * p for x, p in zip(losses[action], probabilities.values(), strict=True))

    return min(losses, key=risk)
