"""Options that several commands share, and groups of options as dataclasses."""

import inspect
import shlex
from collections.abc import Callable
from dataclasses import field, fields, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from steelyard.errors import InputError

_NO_EFFECT_ON_RESULTS = ("output", "report", "predictions", "jobs", "scheduler")


class WeightKind(StrEnum):
    SURVEY = "survey"
    FREQUENCY = "frequency"


def option(metavar: str, help: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **limits)


def setting(metavar: str, help: str, default: Any = None, **limits: Any) -> Any:
    """A field of a group, with its option."""
    return field(default=default, metadata={"option": option(metavar, help, **limits)})


def flag(name: str, help: str) -> Any:
    """A field of a group that is false unless its option is given."""
    return field(default=False, metadata={"option": typer.Option(name, help=help)})


ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")]
TargetOption = Annotated[str, typer.Option("--target", "-t", help="The column to predict.")]
JobsOption = Annotated[int | None, typer.Option("--jobs", help="Threads. Default: all cores.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seed of folds and samples.")]
GroupsOption = Annotated[str | None, option("COL", "Rows that share it stay in one fold.")]
WeightsOption = Annotated[str | None, option("COL", "The column of case weights.")]
TimeOption = Annotated[
    str | None, option("COL", "The time of follow-up. The target flags the event.")
]
HorizonOption = Annotated[
    float | None, option("N", "Of a time to an event: the time by which to give the risk.")
]
ExposureOption = Annotated[
    str | None, option("COL", "Of a count: the time, area or size behind it.")
]
WeightKindOption = Annotated[
    WeightKind, typer.Option(help="Sampling weights, or counts of separate cases.")
]
ListRulesOption = Annotated[
    bool, typer.Option("--list-rules", help="Show the model as IF rules, not by factor.")
]
LossOption = Annotated[
    list[str] | None,
    option("[ACTION:]CLASS=N,..", "The cost of missing a class, or an action's losses."),
]


def check_plots(*paths: Path | None) -> None:
    for path in filter(None, paths):
        from steelyard.report.style import check_plot_path  # Matplotlib is slow to import

        check_plot_path(path)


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
        for option in (_options_of(groups[name]) if name in groups else [p])
    ]

    @wraps(command)
    def with_groups(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(**{f.name: arguments.pop(f.name) for f in fields(group)})
        command(**arguments)

    with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_groups.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_groups


def _options_of(group: Any) -> list[inspect.Parameter]:
    own = dict(inspect.signature(group).parameters)
    for f in fields(group):
        if "option" in f.metadata:
            own[f.name] = own[f.name].replace(annotation=Annotated[f.type, f.metadata["option"]])
    return list(own.values())


def command_line(context: Any, name: str, arguments: list[str], files: list[str]) -> str:
    """The options that shape the result. Folders are left out, as a report is passed on."""
    given = context.params | {
        key: Path(path).name for key in arguments + files if (path := context.params[key])
    }
    words = ["steelyard", name, *map(given.pop, arguments)]
    for parameter in context.command.params:
        value = given.get(parameter.name)
        if parameter.name in _NO_EFFECT_ON_RESULTS or value in (None, parameter.default):
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            words += [parameter.opts[0]] if item is True else [parameter.opts[0], str(item)]
    return shlex.join(words)
