"""`steelyard fit`: learn rules from a table, and measure their error."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import steelyard
from steelyard import progress
from steelyard.cli import _fit_kex
from steelyard.cli._dask import SchedulerOption, training_reader
from steelyard.cli._fit_options import RuleOptions, choose_event, parse_loss, refuse_options
from steelyard.cli._inputs import DataArgument, Reading, Training, Wanted, files_of, read_new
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
    command_line,
    flag,
    parse_setting,
    setting,
    with_option_groups,
)
from steelyard.cli._outcome import NamedOutcome, OutcomeOptions
from steelyard.cli._terminal import INTERRUPTED, say, show
from steelyard.errors import InputError, collect_notices, loosely, match_name, notify, relay
from steelyard.files import check_outputs, free_name
from steelyard.io.writing import check_format, write_table
from steelyard.tables import Field, Kind, make_table
from steelyard.tables.outcomes import OutcomeKind


class Method(StrEnum):
    RULES = "rules"
    KEX = "kex"


_LEARNERS: dict[OutcomeKind, tuple[str, dict[str, Any]]] = {
    OutcomeKind.CLASSES: ("RuleClassifier", {}),
    OutcomeKind.ORDERED: ("OrdinalRuleClassifier", {}),
    OutcomeKind.NUMBER: ("RuleRegressor", {}),
    OutcomeKind.COUNT: ("RuleRegressor", {"family": "poisson"}),
    OutcomeKind.TIME: ("RuleSurvival", {}),
}


@dataclass(frozen=True)
class Learning:
    """Options of both learners."""

    method: Annotated[Method, typer.Option(help="The learner.")] = Method.RULES
    event: str | None = setting("CLASS", "Of two classes or flags, the one that is the event.")
    max_length: str | None = setting("N", "The most conditions in one rule.")
    min_support: float | None = setting("N", "The fewest rows a rule may cover; below 1, a share.")
    miss_cost: float | None = setting("N", "A miss costs so many false alarms.")
    loss: LossOption = None
    weights: WeightsOption = None
    weight_kind: WeightKindOption = WeightKind.SURVEY
    groups: GroupsOption = None
    folds: int | None = setting("N", "Default: 5, or one split of a large table.", min=2)
    seed: SeedOption = 0
    jobs: JobsOption = None


@dataclass(frozen=True)
class Testing:
    """Options of the error estimate."""

    test: str | None = setting("FILE", "Rows that the search never sees.")
    hold_back: float | None = setting(
        "SHARE", "Keep such a share of the rows from the search, as 0.3."
    )
    split_by: str | None = setting("COL", "Hold back the latest rows by this date. Default: 30%.")
    split_at: str | None = setting("DATE", "With --split-by: the first date held back.")
    resamples: int = setting("N", "Further fits, for the rules' stability.", default=0, min=0)
    no_estimate: bool = flag("--no-estimate", "Skip the cross-validation of the error.")
    no_baselines: bool = flag("--no-baselines", "Skip the models that the rules are set against.")


@with_option_groups
def command(
    context: typer.Context,
    data: DataArgument,
    target: TargetOption,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model, as JSON.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the report, as HTML.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Write each row's out-of-fold prediction.")
    ] = None,
    list_rules: ListRulesOption = False,
    scheduler: SchedulerOption = None,
    *,
    outcome_options: OutcomeOptions,
    learning: Learning,
    rules: RuleOptions,
    testing: Testing,
    kex: _fit_kex.KexOptions,
    reading: Reading,
) -> None:
    """Learn rules from a table, and measure their error against four baselines."""
    check_format(predictions)
    if predictions and testing.no_estimate:
        raise InputError("--predictions come from the folds, which --no-estimate skips.")
    check_outputs([output, report, predictions], [*files_of(data), *files_of(testing.test)])
    refuse_options(*((rules, Method.RULES) if learning.method is Method.KEX else (kex, Method.KEX)))
    if learning.method is Method.KEX:
        outcome_options = _only_classes(outcome_options)
    wanted = Wanted(target, learning.weights, learning.groups, outcome_options, testing.split_by)
    progress.advance("Reading the table", 0)
    with training_reader(data, scheduler, learning.jobs, learning.event) as read:
        with collect_notices() as notices:
            training = read(data, reading, wanted)
            test = _read_test(testing.test, training, reading, learning)
            model = _make_model(training, learning, rules, kex, outcome_options.horizon)
        relay(notices)
        progress.advance("Learning", 0)
        study = _run(training, model, test, testing)
    progress.advance("Writing the results", 0)
    if study.interrupted:  # unfinished work replaces no file
        output, report, predictions = (
            p and free_name(p, "-interrupted") for p in (output, report, predictions)
        )
    try:
        if output:  # first, so that nothing after it can lose the model
            study.knowledge_base.save(output)
            say(f"Wrote {output}.")
        if predictions:
            _write_predictions(study, training, predictions)
        if report:
            study = replace(study, notices=(*notices, *study.notices))
            study.write_report(report, command=command_line(context, "fit", ["data"], ["test"]))
            say(f"Wrote {report}.")
    finally:
        _show(study, list_rules)
    if study.interrupted:
        raise typer.Exit(INTERRUPTED)


def _only_classes(options: OutcomeOptions) -> OutcomeOptions:
    if options.declared not in (None, OutcomeKind.CLASSES):
        raise InputError("--method kex learns only classes.")
    return replace(options, outcome=NamedOutcome.CLASSES)


def _make_model(
    training: Training,
    learning: Learning,
    rules: RuleOptions,
    kex: _fit_kex.KexOptions,
    horizon: float | None,
) -> Any:
    kind = training.kind
    shared = {
        "max_length": parse_setting(learning.max_length, "max_length"),
        "min_support": learning.min_support,
        "weight_kind": learning.weight_kind.value,
        "cv": learning.folds,
        "random_state": learning.seed,
        "n_jobs": learning.jobs,
    }
    if kind.has_levels:
        shared["loss"] = parse_loss(learning.miss_cost, learning.loss, training.outcomes[0])
    elif learning.loss or learning.miss_cost is not None:
        raise InputError("--loss and --miss-cost need classes or ordered levels.")
    if kind is OutcomeKind.CLASSES:
        shared["event"] = choose_event(*training.outcomes, learning.event)
    elif kind is OutcomeKind.TIME:
        shared |= {"event": learning.event, "horizon": horizon}
    elif learning.event is not None:
        raise InputError("--event needs two classes, or --time.")
    if learning.method is Method.KEX:
        return _fit_kex.make_kex(kex, **shared)
    name, settings = _LEARNERS[kind]
    given = shared | settings | rules.parameters(list(training.X.columns))
    learner = getattr(steelyard, name)
    return learner(**{key: value for key, value in given.items() if value is not None})


def _write_predictions(study: Any, training: Training, path: Path) -> None:
    """Rows count from 1, as they were read. A large table's outcomes stay on the cluster."""
    if (table := study.predictions) is None:
        notify("no_predictions")
        return
    observed = [] if training.given[1] is None else [training.exposure, training.y]
    front = [pd.Series(table.index + 1, table.index, name="row")]
    for own in (own[table.index] for own in observed if own is not None):
        front.append(own.rename(f"{own.name}_input") if own.name in [*table, "row"] else own)
    write_table(pd.concat([*front, table], axis=1), path)
    say(f"Wrote {path}.")


def _read_test(path: str | None, training: Training, reading: Reading, learning: Learning) -> Any:
    """The test file's columns, if there is one, in the roles that they have in training."""
    if path is None:
        return None
    fields = make_table(training.X).fields
    has_amounts = training.kind.has_amounts
    numbers = training.weights, training.exposure, training.y if has_amounts else None
    fields += tuple(Field(str(own.name), Kind.NUMBER) for own in numbers if own is not None)
    # Columns that training left out need not be there.
    labels = None if has_amounts else str(training.y.name)
    frame = read_new(path, fields, replace(reading, ignore=None), labels)
    names, groups = list(frame.columns), training.groups
    is_absent = groups is not None and loosely(str(groups.name)) not in map(loosely, names)
    if is_absent and not learning.groups:
        groups = None  # an identifier that nobody asked for is not demanded

    def find(role: pd.Series | None) -> pd.Series | None:
        return None if role is None else frame[match_name(str(role.name), names, "test column")]

    return frame, find(training.y), find(training.weights), find(groups), find(training.exposure)


def _run(training: Training, model: Any, test: Any, testing: Testing) -> Any:
    from steelyard.study import run_study

    X, y, weights, groups = training.given
    exposure = None if y is None else training.exposure  # a large table holds its own
    return run_study(
        X,
        y,
        model,
        sample_weight=weights,
        groups=groups,
        time=exposure if training.kind is OutcomeKind.TIME else None,
        exposure=None if training.kind is OutcomeKind.TIME else exposure,
        test=test,
        split_by=testing.split_by,
        split_at=testing.split_at,
        hold_back=testing.hold_back,
        cross_validate=not testing.no_estimate,
        baselines=not testing.no_baselines,
        resamples=testing.resamples,
    )


def _show(study: Any, list_rules: bool) -> None:
    from steelyard.report.study_text import describe

    show(describe(study, list_rules))
    if (risks := getattr(study.model, "risk_table_", None)) is not None:
        show(f"\nHow the size was chosen. {_fit_kex.format_risks(risks)}")
