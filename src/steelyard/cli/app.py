"""The `steelyard` command: finds the subcommand, and turns bad input into one clear line."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

import steelyard
from steelyard.cli._terminal import discard, say, showing_progress
from steelyard.errors import InputError

# Each is a module of this package with a `command`. Only the one in use is imported.
COMMANDS = {
    "demo": "Run a whole study on a real table.",
    "inspect": "Show how a file is read: each column's kind, gaps and levels.",
    "fit": "Learn rules from a table, and measure their error.",
    "predict": "Score a table with a saved model.",
    "evaluate": "Judge a saved model on new rows, and measure their drift.",
    "edit": "Remove or add rules, fit the weights again, or recalibrate.",
    "explain": "Show a model's rules, or which of them apply to a row.",
    "consult": "Score one case by answering questions.",
    "export": "Write a model as SQL, PMML, Python, a spreadsheet, a points card or a scorecard.",
    "rank": "Rank the columns by what they say about the target.",
    "bin": "Cut each column into intervals, with their class rates.",
    "compare": "Compare the rule learners with the classical classifiers.",
    "joint": "Split a significance level among tests where it buys the most power.",
}
_LONG_COMMANDS = ("fit", "compare")  # which ask nothing, and stream no output
BAD_INPUT = 2


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"steelyard {steelyard.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn a short list of weighted rules from a table."""


def build_app(chosen: str | None) -> typer.Typer:
    """The application, in which commands other than `chosen` are only names in the help."""
    app = typer.Typer(
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, summary in COMMANDS.items():
        command = import_module(f"steelyard.cli.{name}").command if name == chosen else _options
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=summary)
        else:
            app.command(name, short_help=summary)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed from the start
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with showing_progress(ticking=chosen in _LONG_COMMANDS):
            build_app(chosen)(arguments, prog_name="steelyard")
    except BrokenPipeError:
        discard(sys.stdout)  # the reader, such as `head`, has all it wants
    except (InputError, OSError) as error:
        say(f"Error: {_describe(error)}")
        sys.exit(BAD_INPUT)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
