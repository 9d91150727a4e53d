"""Options that the `joint` subcommands share, and how their text becomes numbers."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import scipy
import typer

from steelyard.cli._options import parse_numbers
from steelyard.cli._terminal import say, show
from steelyard.errors import InputError, loosely, match_name
from steelyard.files import PathLike, check_outputs
from steelyard.joint import Interview, Question, Split
from steelyard.joint.statements import EXAMPLES
from steelyard.joint.tests import TESTS

SizeOption = Annotated[
    float, typer.Option("--n", "-n", help="Sample size; of the first group; or Poisson exposure.")
]
SigmaOption = Annotated[float, typer.Option(help="Standard deviation of one observation.")]
LevelOption = Annotated[float, typer.Option(help="The significance level to split.")]
TestOption = Annotated[str, typer.Option(help=f"One of {', '.join(TESTS)}.")]
NullOption = Annotated[
    float | None, typer.Option(help="The mean, difference, probability or rate under test.")
]
SecondSizeOption = Annotated[int | None, typer.Option("--n2", help="The second group's size.")]
PlanOption = Annotated[Path | None, typer.Option("--output", "-o", help="Save the plan as JSON.")]
PlotOption = Annotated[Path | None, typer.Option(help="Save plots as .png, .svg or .pdf.")]
StatementsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[STATEMENT]...", help="Such as 'the effect lies between 0.2 and 0.6'."),
]
AnswersOption = Annotated[Path | None, typer.Option(help="A file of statements or saved answers.")]

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_DISTRIBUTIONS = {
    "normal": lambda mean, deviation: scipy.stats.norm(mean, deviation),
    "uniform": lambda low, high: scipy.stats.uniform(low, high - low),
}


def parse_effects(text: str) -> list[Any]:
    """Numbers, `normal(MEAN,SD)` and `uniform(LOW,HIGH)`, separated by commas."""
    return [_parse_effect(item.strip()) for item in _COMMA_OUTSIDE_BRACKETS.split(text)]


def _parse_effect(text: str) -> Any:
    if not (found := re.fullmatch(r"(\w+) *\((.*)\)", text)):
        return parse_numbers(text, "--effects")[0]
    name = match_name(found[1], list(_DISTRIBUTIONS), "distribution")
    if len(numbers := parse_numbers(found[2], name)) != 2:
        raise InputError(f"Write normal(MEAN,SD) or uniform(LOW,HIGH), not {text!r}.")
    return _DISTRIBUTIONS[name](*numbers)


def check_destinations(output: Path | None, plot: Path | None, *inputs: PathLike | None) -> None:
    check_outputs([output, plot], inputs)
    if plot:
        from steelyard.report.style import check_plot_path

        check_plot_path(plot)


def deliver(result: Split, output: Path | None, plot: Path | None) -> None:
    if output:
        result.save(output)
    show(str(result))
    if plot:
        from steelyard.report.joint import draw_split
        from steelyard.report.style import save_figure

        save_figure(draw_split(result), plot)


_HELP = (
    "Suppose that the null hypothesis is false. Answer from what you knew before seeing the data:\n"
    f"yes, no, unsure, back, stop, or a statement such as '{EXAMPLES[1]}'."
)


def run_interview(interview: Interview, save: Path | None) -> None:
    """Ask until done, stopped or out of input. Answers are saved as they come."""
    say(_HELP)
    while question := interview.next_question():
        say(f"\nAt worst, {interview.result.regret:.2%} of power is lost for want of knowledge.")
        if not _take_answer(interview, question):
            break
        if save:
            interview.save(save)


def _take_answer(interview: Interview, question: Question) -> bool:
    """Repeat the question until the answer can be used. False means stop."""
    meanings = {
        **dict.fromkeys(("y", "yes"), question.yes),
        **dict.fromkeys(("n", "no"), question.no),
        **dict.fromkeys(("u", "unsure", "?"), question.unsure),
    }
    while True:
        say(question.text)
        line = sys.stdin.readline()
        word = loosely(line)
        if not line or word in ("stop", "quit", "q"):
            return False
        try:
            if word == "back":
                interview.undo()
            else:
                interview.tell(meanings.get(word, line))
        except InputError as error:
            say(str(error) if " " in word else _HELP)
        else:
            return True
