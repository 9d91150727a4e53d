"""Outputs that a result offers as methods, such as `to_sql`, but that a later layer writes.

The result asks for one by name. The package says at import where each is; none loads until used.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

OUTPUTS: dict[str, str] = {}


def find_output(name: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(OUTPUTS[name])
