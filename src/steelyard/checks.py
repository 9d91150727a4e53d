"""Checks of settings. Each returns the value, or raises an error that names the setting."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from steelyard.errors import InputError, listing

MAX_COUNT = 1_000_000_000
MAX_REPEATS = 10_000
# Most counts are only ceilings. These repeat the work, so time and memory grow with them.
_LIMITS = {
    "cv": 1_000,
    "resamples": MAX_REPEATS,
    "n_resamples": MAX_REPEATS,
    "n_shuffles": MAX_REPEATS,
    "n_passes": MAX_REPEATS,
    "n_simulations": 1_000_000,
}


def check_whole(
    value: Any, name: str, least: int = 1, most: float | None = None, also: Sequence[Any] = ()
) -> Any:
    """A whole number from `least` to `most` or the setting's limit, or a word in `also`."""
    most = _LIMITS.get(name, MAX_COUNT) if most is None else most
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    return _otherwise(value, name, f"be a whole number from {least} to {most:,.0f}", also)


def check_between(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf, also: Sequence[Any] = ()
) -> Any:
    """A number strictly between the bounds, or one of the words in `also`."""
    if isinstance(value, Real) and low < float(value) < high:
        return float(value)
    if math.isfinite(high):
        return _otherwise(value, name, f"lie strictly between {low:g} and {high:g}", also)
    wanted = f"be a number above {low:g}" if math.isfinite(low) else "be a finite number"
    return _otherwise(value, name, wanted, also)


def check_positive(value: Any, name: str, also: Sequence[Any] = ()) -> Any:
    return check_between(value, name, 0, also=also)


def check_level(value: Any, name: str = "alpha") -> float:
    """A level of significance."""
    return check_between(value, name, 0, 1)


def check_share(value: Any, name: str) -> float:
    if isinstance(value, Real) and 0 <= float(value) <= 1:
        return float(value)
    return _otherwise(value, name, "be a number from 0 to 1", ())


def check_choice(value: Any, name: str, choices: Sequence[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")
    return value


def make_seed(random_state: Any) -> int:
    """`None` is seed 0, so that the same input always gives the same result."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is not None and not isinstance(random_state, Integral):
        raise InputError(f"random_state must be a whole number, not {random_state!r}.")
    return int(random_state or 0) % 2**32


def as_list(values: Any) -> list[Any]:
    """A setting that may be `None`, one value or several."""
    if values is None:
        return []
    several = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    return list(values) if several else [values]


def _otherwise(value: Any, name: str, wanted: str, also: Sequence[Any]) -> Any:
    if isinstance(value, str | None) and value in also:
        return value
    shown = value if isinstance(value, Real) else repr(value)
    raise InputError(f"{name} must {' or '.join([wanted, *map(repr, also)])}, not {shown}.")
