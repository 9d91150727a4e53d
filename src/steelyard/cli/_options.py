"""Options that several commands share, and groups of options as dataclasses."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

from steelyard.errors import InputError


class WeightKind(StrEnum):
    SURVEY = "survey"
    FREQUENCY = "frequency"


def option(metavar: str, help: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **limits)


TargetOption = Annotated[str, typer.Option("--target", "-t", help="The column to predict.")]
JobsOption = Annotated[int | None, typer.Option("--jobs", help="Threads. Default: all cores.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seed of folds and samples.")]
GroupsOption = Annotated[str | None, option("COL", "Rows that share it stay in one fold.")]
WeightsOption = Annotated[str | None, option("COL", "The column of case weights.")]
WeightKindOption = Annotated[
    WeightKind, typer.Option(help="Sampling weights, or counts of separate cases.")
]
LossOption = Annotated[
    list[str] | None,
    option("[ACTION:]CLASS=N,..", "The cost of missing a class, or an action's losses."),
]


def parse_numbers(text: str, name: str) -> list[Any]:
    """Numbers with commas between. Whole ones stay whole."""
    try:
        return [int(part) if part.strip().isdecimal() else float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{name} takes numbers with commas between, not {text!r}.") from None


def parse_setting(text: str | None, name: str) -> Any:
    """One number, a list of several, or "auto"."""
    if text is None or text == "auto":
        return text
    numbers = parse_numbers(text, f"--{name.replace('_', '-')}")
    return numbers[0] if len(numbers) == 1 else numbers


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each of a command's parameters that is a dataclass by that class's fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    parameters = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, p in own.items()
        for option in (
            inspect.signature(p.annotation).parameters.values() if name in groups else [p]
        )
    ]

    @wraps(command)
    def with_groups(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(**{f.name: arguments.pop(f.name) for f in fields(group)})
        command(**arguments)

    with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_groups.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_groups


ListRulesOption = Annotated[
    bool, typer.Option("--list-rules", help="Show the model as IF rules, not by factor.")
]
