"""`steelyard joint`: split a significance level among tests."""

from pathlib import Path
from typing import Annotated

import typer

from steelyard.cli import _joint_options as shared
from steelyard.cli._inputs import DataArgument, Reading, files_of
from steelyard.cli._joint_apply import apply
from steelyard.cli._joint_options import run_interview
from steelyard.cli._options import JobsOption, SeedOption, with_option_groups
from steelyard.files import check_outputs
from steelyard.joint import Interview, best_from_sample, best_two_sided

command = typer.Typer(
    help="Split a significance level among tests where it buys the most power. "
    "Fix the split before you see the data under test.",
    no_args_is_help=True,
    rich_markup_mode=None,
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
    n: shared.SizeOption,
    prior: Annotated[str | None, typer.Option(help="A probability for each effect.")] = None,
    sigma: shared.SigmaOption = 1,
    level: shared.LevelOption = 0.05,
    test: shared.TestOption = "z",
    null: shared.NullOption = None,
    n2: shared.SecondSizeOption = None,
    output: shared.PlanOption = None,
    plot: shared.PlotOption = None,
) -> None:
    """The best two-sided test under a prior."""
    shared.check_destinations(output, plot)
    chances = None if prior is None else shared.parse_numbers(prior, "--prior")
    alternatives = shared.parse_effects(effects)
    result = best_two_sided(alternatives, chances, n, sigma, level, test=test, null=null, n2=n2)
    shared.deliver(result, output, plot)


@command.command()
@with_option_groups
def learn(
    data: DataArgument,
    level: shared.LevelOption = 0.05,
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
    output: shared.PlanOption = None,
    plot: shared.PlotOption = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    *,
    reading: Reading,
) -> None:
    """The best split, from p-values where the null was false.

    DATA has a row for each past or simulated case and a column for each test.
    """
    shared.check_destinations(output, plot, *files_of(data), *files_of(null_data))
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
    shared.deliver(result, output, plot)


@command.command("pseudo-best")
def pseudo_best(
    n: shared.SizeOption,
    statements: shared.StatementsArgument = None,
    answers: shared.AnswersOption = None,
    ask: Annotated[
        bool, typer.Option("--ask", help="Go on with questions. The default with no statements.")
    ] = False,
    save_answers: Annotated[Path | None, typer.Option(help="Keep the answers in a file.")] = None,
    tolerance: Annotated[float, typer.Option(help="Stop asking at this regret.")] = 0.002,
    sigma: shared.SigmaOption = 1,
    level: shared.LevelOption = 0.05,
    test: shared.TestOption = "z",
    null: shared.NullOption = None,
    n2: shared.SecondSizeOption = None,
    output: shared.PlanOption = None,
    plot: shared.PlotOption = None,
) -> None:
    """The two-sided test of least regret, from statements or questions."""
    shared.check_destinations(output, plot, answers)
    check_outputs([output, plot, save_answers], [answers])
    interview = Interview(n, sigma, level, test=test, null=null, n2=n2, tolerance=tolerance)
    if answers:
        interview.replay(answers)
    interview.tell(*statements or ())
    if ask or not (statements or answers):
        run_interview(interview, save_answers)
    if save_answers:
        interview.save(save_answers)
    shared.deliver(interview.result, output, plot)


command.command()(apply)
