"""`steelyard joint`: split a significance level among tests."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import scipy
import typer

from steelyard.cli._inputs import DataArgument, Reading, files_of
from steelyard.cli._joint_apply import apply
from steelyard.cli._options import (
    JobsOption,
    SeedOption,
    check_plots,
    parse_numbers,
    with_option_groups,
)
from steelyard.cli._terminal import say, show
from steelyard.errors import InputError, loosely, match_name
from steelyard.files import PathLike, check_outputs
from steelyard.joint import Interview, Question, Split, best_from_sample, best_two_sided
from steelyard.joint.statements import EXAMPLES
from steelyard.joint.tests import TESTS

command = typer.Typer(
    help="Split a significance level among tests where it buys the most power. "
    "Fix the split before you see the data under test.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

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

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_DISTRIBUTIONS = {
    "normal": lambda mean, deviation: scipy.stats.norm(mean, deviation),
    "uniform": lambda low, high: scipy.stats.uniform(low, high - low),
}
_HELP = (
    "Suppose that the null hypothesis is false. Answer from what you knew before seeing the data:\n"
    f"yes, no, unsure, back, stop, or a statement such as '{EXAMPLES[1]}'."
)


@command.command("two-sided")
def two_sided(
    effects: Annotated[
        str,
        typer.Option(
            help="True value minus null value, with commas: numbers, normal(MEAN,SD) or "
            "uniform(LOW,HIGH)."
        ),
    ],
    n: SizeOption,
    prior: Annotated[str | None, typer.Option(help="A probability for each effect.")] = None,
    sigma: SigmaOption = 1,
    level: LevelOption = 0.05,
    test: TestOption = "z",
    null: NullOption = None,
    n2: SecondSizeOption = None,
    output: PlanOption = None,
    plot: PlotOption = None,
) -> None:
    """The best two-sided test under a prior."""
    _check_destinations(output, plot)
    chances = None if prior is None else parse_numbers(prior, "--prior")
    alternatives = [_parse_effect(item.strip()) for item in _COMMA_OUTSIDE_BRACKETS.split(effects)]
    result = best_two_sided(alternatives, chances, n, sigma, level, test=test, null=null, n2=n2)
    _deliver(result, output, plot)


@command.command()
@with_option_groups
def learn(
    data: DataArgument,
    level: LevelOption = 0.05,
    null_data: Annotated[
        str | None, typer.Option(help="P-values of the same tests where the null was true.")
    ] = None,
    confidence: Annotated[
        float, typer.Option(help="How sure the calibration on --null-data must be.")
    ] = 0.999,
    cv: Annotated[int, typer.Option(help="Folds of the cross-validated risk; 0 for none.")] = 5,
    n: Annotated[
        float | None, typer.Option("--n", "-n", help="Observations behind each case.")
    ] = None,
    effort: Annotated[float, typer.Option(help="More narrows the optimality gap.")] = 1,
    output: PlanOption = None,
    plot: PlotOption = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    *,
    reading: Reading,
) -> None:
    """The best split, from p-values where the null was false.

    DATA has a row for each past or simulated case and a column for each test.
    """
    _check_destinations(output, plot, *files_of(data), *files_of(null_data))
    result = best_from_sample(
        reading.read(data),
        level,
        null_p_values=None if null_data is None else reading.read(null_data),
        confidence=confidence,
        cv=cv,
        n=n,
        effort=effort,
        n_jobs=jobs,
        random_state=seed,
    )
    _deliver(result, output, plot)


@command.command("pseudo-best")
def pseudo_best(
    n: SizeOption,
    statements: Annotated[
        list[str] | None, typer.Argument(metavar="[STATEMENT]...", help=f"Such as '{EXAMPLES[1]}'.")
    ] = None,
    answers: Annotated[
        Path | None, typer.Option(help="A file of statements or saved answers.")
    ] = None,
    ask: Annotated[
        bool, typer.Option("--ask", help="Go on with questions. The default with no statements.")
    ] = False,
    save_answers: Annotated[Path | None, typer.Option(help="Keep the answers in a file.")] = None,
    tolerance: Annotated[float, typer.Option(help="Stop asking at this regret.")] = 0.002,
    sigma: SigmaOption = 1,
    level: LevelOption = 0.05,
    test: TestOption = "z",
    null: NullOption = None,
    n2: SecondSizeOption = None,
    output: PlanOption = None,
    plot: PlotOption = None,
) -> None:
    """The two-sided test of least regret, from statements or questions."""
    _check_destinations(output, plot, answers)
    check_outputs([output, plot, save_answers], [answers])
    interview = Interview(n, sigma, level, test=test, null=null, n2=n2, tolerance=tolerance)
    if answers:
        interview.replay(answers)
    interview.tell(*statements or ())
    if ask or not (statements or answers):
        _run_interview(interview, save_answers)
    if save_answers:
        interview.save(save_answers)
    _deliver(interview.result, output, plot)


command.command()(apply)


def _parse_effect(text: str) -> Any:
    """A number, `normal(MEAN,SD)` or `uniform(LOW,HIGH)`."""
    if not (found := re.fullmatch(r"(\w+) *\((.*)\)", text)):
        return parse_numbers(text, "--effects")[0]
    name = match_name(found[1], list(_DISTRIBUTIONS), "distribution")
    if len(numbers := parse_numbers(found[2], name)) != 2:
        raise InputError(f"Write normal(MEAN,SD) or uniform(LOW,HIGH), not {text!r}.")
    return _DISTRIBUTIONS[name](*numbers)


def _check_destinations(output: Path | None, plot: Path | None, *inputs: PathLike | None) -> None:
    check_outputs([output, plot], inputs)
    check_plots(plot)


def _deliver(result: Split, output: Path | None, plot: Path | None) -> None:
    if output:
        result.save(output)
    show(str(result))
    if plot:
        from steelyard.report.joint import draw_split
        from steelyard.report.style import save_figure

        save_figure(draw_split(result), plot)


def _run_interview(interview: Interview, save: Path | None) -> None:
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
