"""`steelyard joint apply`: a saved plan meets the data."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from steelyard.cli._inputs import Reading
from steelyard.cli._options import parse_numbers, with_option_groups
from steelyard.cli._terminal import show
from steelyard.errors import InputError, listing, match_name, notify
from steelyard.io.writing import write_table
from steelyard.joint import Plan, Verdict
from steelyard.joint.tests import TwoSampleTTest
from steelyard.tables.kinds import factorize


@with_option_groups
def apply(
    plan_file: Annotated[Path, typer.Argument(metavar="PLAN", help="A saved plan.")],
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Observations, or p-values for a learned plan."),
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="The observations' column; twice for two samples.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The column that names two groups.")] = None,
    first: Annotated[
        str | None, typer.Option(help="The group whose mean the other's is subtracted from.")
    ] = None,
    p_values: Annotated[
        str | None, typer.Option(help="One p-value a test, in the plan's order, with commas.")
    ] = None,
    statistic: Annotated[float | None, typer.Option(help="A z, t, chi-square or count.")] = None,
    n: Annotated[
        float | None, typer.Option("--n", "-n", help="The statistic's sample size, if unplanned.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Apply a saved plan: a decision and an adjusted p-value."""
    plan = Plan.load(plan_file)
    if sum(given is not None for given in (data, p_values, statistic)) != 1:
        raise InputError("Give one of DATA, --p-values and --statistic.")
    if n is not None and statistic is None:
        raise InputError("--n goes with --statistic.")
    if (column or group or first) and not (data and plan.design):
        raise InputError("--column, --group and --first go with DATA and a two-sided plan.")
    if p_values is not None:
        _show_decision(plan, *plan.decide(parse_numbers(p_values, "--p-values")).iloc[0])
    elif statistic is not None:
        _show_verdict(plan, plan.apply_statistic(statistic, n))
    elif plan.design:
        samples = _samples(plan, reading.read(str(data)), column or [], group, first)
        _show_verdict(plan, plan.apply(*samples))
    else:
        frame = reading.read(str(data))
        write_table(frame.assign(**plan.decide(frame)))


def _samples(
    plan: Plan, frame: pd.DataFrame, columns: list[str], group: str | None, first: str | None
) -> list[pd.Series]:
    if (group or first) and not isinstance(plan.design, TwoSampleTTest):
        raise InputError("--group and --first go with a two-sample plan.")
    if first and not group:
        raise InputError("--first needs --group, the column that names the groups.")
    groups = frame.pop(match_name(group, list(frame))) if group else None
    if not columns and frame.shape[1] != 1:
        raise InputError(f"Name the observations with --column. There are: {listing(frame, 12)}.")
    samples = [frame[match_name(name, list(frame))] for name in columns or frame]
    if groups is None:
        return samples
    return [sample[rows] for sample in samples for rows in _two_groups(groups, first)]


def _two_groups(groups: pd.Series, first: str | None) -> list[np.ndarray]:
    codes, names = factorize(groups)
    if len(names) != 2:
        found = listing(names) or "none"
        raise InputError(f"Column {groups.name!r} must hold two groups, but holds {found}.")
    if first is None:
        # The tails have unequal levels, so guessing the order could reverse the decision.
        raise InputError(f"Say with --first which group came first in the plan: {listing(names)}.")
    if n_missing := (codes < 0).sum():
        notify("no_group", rows=n_missing)
    code = names.index(match_name(first, names, "group"))
    return [codes == code, codes == 1 - code]


def _show_verdict(plan: Plan, verdict: Verdict) -> None:
    assert plan.design
    left, right = verdict.p_values
    show(f"{plan.design.statistic_name} = {verdict.statistic:.9g}")
    show(f"One-sided p-values: left {left:.4g}, right {right:.4g}")
    _show_decision(plan, verdict.reject, verdict.adjusted_p)


def _show_decision(plan: Plan, reject: bool, adjusted_p: float) -> None:
    show(f"Adjusted p-value: {adjusted_p:.4g}")
    show(f"{'Reject' if reject else 'Do not reject'} the null hypothesis at level {plan.level:g}.")
