"""`steelyard fit`: learn rules from a table, and measure their error."""

import shlex
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from steelyard.cli import _fit_kex
from steelyard.cli._dask import SchedulerOption, training_reader
from steelyard.cli._fit_options import RuleOptions, choose_event, parse_loss, refuse_options
from steelyard.cli._inputs import DataArgument, Reading, Training, files_of, read_new
from steelyard.cli._options import (
    GroupsOption,
    JobsOption,
    ListRulesOption,
    LossOption,
    SeedOption,
    TargetOption,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    option,
    parse_setting,
    with_option_groups,
)
from steelyard.cli._terminal import INTERRUPTED, say, show
from steelyard.errors import collect_notices, loosely, match_name, relay
from steelyard.files import check_outputs, free_name
from steelyard.tables import Field, Kind, make_table


class Method(StrEnum):
    RULES = "rules"
    KEX = "kex"


@dataclass(frozen=True)
class Learning:
    """Options of both learners."""

    method: Annotated[Method, typer.Option(help="The learner.")] = Method.RULES
    event: Annotated[str | None, option("CLASS", "Of two, the class whose risk is shown.")] = None
    max_length: Annotated[str | None, option("N", "The most conditions in one rule.")] = None
    min_support: Annotated[
        float | None, option("N", "The fewest rows a rule may cover; below 1, a share.")
    ] = None
    miss_cost: Annotated[float | None, option("N", "A miss costs so many false alarms.")] = None
    loss: LossOption = None
    weights: WeightsOption = None
    weight_kind: WeightKindOption = WeightKind.SURVEY
    groups: GroupsOption = None
    folds: Annotated[
        int | None, option("N", "Default: 5, or one split of a large table.", min=2)
    ] = None
    seed: SeedOption = 0
    jobs: JobsOption = None


@dataclass(frozen=True)
class Testing:
    """Options of the error estimate."""

    test: Annotated[str | None, option("FILE", "Rows that the search never sees.")] = None
    hold_back: Annotated[
        float | None, option("SHARE", "Keep such a share of the rows from the search, as 0.3.")
    ] = None
    resamples: Annotated[int, option("N", "Further fits, for the rules' stability.", min=0)] = 0
    no_estimate: Annotated[
        bool, typer.Option("--no-estimate", help="Skip the cross-validation of the error.")
    ] = False
    no_baselines: Annotated[
        bool, typer.Option("--no-baselines", help="Skip the models that the rules are set against.")
    ] = False


@with_option_groups
def command(
    context: typer.Context,
    data: DataArgument,
    target: TargetOption,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model, as JSON.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the report, as HTML.")] = None,
    list_rules: ListRulesOption = False,
    scheduler: SchedulerOption = None,
    *,
    learning: Learning,
    rules: RuleOptions,
    testing: Testing,
    kex: _fit_kex.KexOptions,
    reading: Reading,
) -> None:
    """Learn rules from a table, and measure their error against four baselines."""
    check_outputs([output, report], [*files_of(data), *files_of(testing.test)])
    refuse_options(*((rules, Method.RULES) if learning.method is Method.KEX else (kex, Method.KEX)))
    with training_reader(data, scheduler, learning.jobs) as read:
        with collect_notices() as notices:
            training = read(data, target, reading, learning.weights, learning.groups)
            test = (
                None
                if testing.test is None
                else _read_test(testing.test, training, reading, learning)
            )
            model = _make_model(training, learning, rules, kex)
        relay(notices)
        study = _run(training, model, test, testing)
    if study.interrupted:  # unfinished work replaces no file
        output, report = (path and free_name(path, "-interrupted") for path in (output, report))
    try:
        if output:  # first, so that nothing after it can lose the model
            study.knowledge_base.save(output)
            say(f"Wrote {output}.")
        if report:
            study = replace(study, notices=(*notices, *study.notices))
            study.write_report(report, command=_command_line(context))
            say(f"Wrote {report}.")
    finally:
        _show(study, list_rules)
    if study.interrupted:
        raise typer.Exit(INTERRUPTED)


def _make_model(
    training: Training, learning: Learning, rules: RuleOptions, kex: _fit_kex.KexOptions
) -> Any:
    shared = {
        "event": choose_event(*training.outcomes, learning.event),
        "max_length": parse_setting(learning.max_length, "max_length"),
        "min_support": learning.min_support,
        "loss": parse_loss(learning.miss_cost, learning.loss, training.outcomes[0]),
        "weight_kind": learning.weight_kind.value,
        "cv": learning.folds,
        "random_state": learning.seed,
        "n_jobs": learning.jobs,
    }
    if learning.method is Method.KEX:
        return _fit_kex.make_kex(kex, **shared)
    from steelyard.rules.classifier import RuleClassifier

    given = shared | rules.parameters(list(training.X.columns))
    return RuleClassifier(**{name: value for name, value in given.items() if value is not None})


def _read_test(
    path: str, training: Training, reading: Reading, learning: Learning
) -> tuple[Any, ...]:
    """The test file's columns, in the roles that they have in training."""
    fields = make_table(training.X).fields
    if training.weights is not None:
        fields += (Field(str(training.weights.name), Kind.NUMBER),)
    # Columns that training left out need not be there.
    frame = read_new(path, fields, replace(reading, ignore=None), str(training.y.name))

    names, groups = list(frame.columns), training.groups
    if (
        groups is not None
        and not learning.groups
        and loosely(str(groups.name)) not in map(loosely, names)
    ):
        groups = None  # an identifier that nobody asked for is not demanded

    def find(role: pd.Series | None) -> pd.Series | None:
        return None if role is None else frame[match_name(str(role.name), names, "test column")]

    return frame, find(training.y), find(training.weights), find(groups)


def _run(training: Training, model: Any, test: Any, testing: Testing) -> Any:
    from steelyard.study import run_study

    X, y, weights, groups = training.given
    return run_study(
        X,
        y,
        model,
        sample_weight=weights,
        groups=groups,
        test=test,
        hold_back=testing.hold_back,
        cross_validate=not testing.no_estimate,
        baselines=not testing.no_baselines,
        resamples=testing.resamples,
    )


def _show(study: Any, list_rules: bool) -> None:
    from steelyard.report.wording import describe

    show(describe(study, list_rules))
    if (risks := getattr(study.model, "risk_table_", None)) is not None:
        show(f"\nHow the size was chosen. {_fit_kex.format_risks(risks)}")


def _command_line(context: Any) -> str:
    """The options that shape the result. Folders are left out, as the report is passed on."""
    given = context.params | {
        name: Path(path).name for name in ("data", "test") if (path := context.params[name])
    }
    words = ["steelyard", "fit", given.pop("data")]
    for parameter in context.command.params:
        value = given.get(parameter.name)
        if parameter.name in ("output", "report", "jobs", "scheduler") or value in (
            None,
            parameter.default,
        ):
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            words += [parameter.opts[0]] if item is True else [parameter.opts[0], str(item)]
    return shlex.join(words)
