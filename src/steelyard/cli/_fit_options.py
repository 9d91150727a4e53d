"""The options of `steelyard fit` that carry an expert's knowledge, as estimators take it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from steelyard.cli._options import flag, parse_setting, setting
from steelyard.errors import InputError, listing, loosely, notify
from steelyard.io.options import match_names
from steelyard.tables.kinds import level_text
from steelyard.tables.labels import evident_event, factorize_labels


@dataclass(frozen=True)
class RuleOptions:
    """Each field is an option that only the default learner has."""

    n_rules: str | None = setting("N", "At most so many rules. Default: auto, by folds.")
    max_conditions: int | None = setting("N", "At most so many conditions in all.")
    false_discovery_rate: float | None = setting(
        "SHARE", "Of the factors, those that may be chance. Default: 0.05; 1 asks no evidence."
    )
    no_graded: bool = flag("--no-graded", "Allow only rules that apply fully or not at all.")
    rule: list[str] | None = setting("TEXT[ => W]", "An expert's rule; W fixes its weight.")
    cuts: list[str] | None = setting("COL=A,B", "The only cut points of a column.")
    special: list[str] | None = setting(
        "COL=A,B", "Codes that get their own lines, outside the curve."
    )
    rising: list[str] | None = setting("COL", "The prediction may only rise with this column.")
    falling: list[str] | None = setting("COL", "The prediction may only fall with this column.")
    prefer: list[str] | None = setting("A,B,C", "Columns to prefer, the best first.")
    time_limit: float | None = setting("SECONDS", "Then keep the best rules so far.")

    def parameters(self, columns: Sequence[str]) -> dict[str, Any]:
        """For the default learner. `None` leaves its default."""
        rising, falling = (match_names(names, columns) for names in (self.rising, self.falling))
        if both := set(rising) & set(falling):
            raise InputError(f"The risk cannot both rise and fall with {listing(sorted(both))}.")
        return {
            "n_rules": parse_setting(self.n_rules, "n_rules"),
            "max_conditions": self.max_conditions,
            "graded": not self.no_graded,
            "expert_rules": [parse_rule(text) for text in self.rule or ()] or None,
            "cuts": _by_column(self.cuts, "--cuts", "age=50,65"),
            "special": _by_column(self.special, "--special", "months=-7,-9"),
            "false_discovery_rate": self.false_discovery_rate,
            "monotone": dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None,
            "column_ranking": match_names(self.prefer, columns) or None,
            "time_limit": self.time_limit,
        }


def refuse_options(group: Any, method: str) -> None:
    """An option of the other learner must not be dropped in silence."""
    if given := [f.name for f in fields(group) if getattr(group, f.name) != f.default]:
        raise InputError(f"--{given[0].replace('_', '-')} needs --method {method}.")


def choose_event(y: pd.Series, weights: pd.Series | None, wanted: str | None) -> Any:
    """The one of two classes whose risk is shown."""
    codes, labels = factorize_labels(y)
    if wanted is not None or len(labels) != 2:
        return wanted
    if (evident := evident_event(labels)) is not None:
        event, why = labels[evident], ""
    else:
        forms = [loosely(level_text(label)) for label in labels]
        counts = pd.Series(1, y.index) if weights is None else pd.to_numeric(weights, "coerce")
        totals = [counts[codes == code].sum() for code in (0, 1)]
        rarer = int(forms[1] > forms[0] if totals[0] == totals[1] else totals[1] < totals[0])
        event, why = labels[rarer], "" if totals[0] == totals[1] else ", the rarer class"
    notify("event_chosen", examples=[level_text(event)], why=why)
    return event


def parse_loss(miss_cost: float | None, lines: list[str] | None, y: pd.Series) -> Any:
    """A number, {class: cost of missing it}, or a table with a line for each action."""
    if miss_cost is not None and lines:
        raise InputError("Give --miss-cost or --loss, not both.")
    if not lines:
        return miss_cost
    if all(":" not in line or line.count("=") == 1 for line in lines):
        return _parse_pairs(",".join(lines), "--loss")
    actions, _, costs = zip(*(line.partition(":") for line in lines), strict=True)
    classes = {level_text(label): label for label in factorize_labels(y)[1]}
    actions = tuple(classes.get(action.strip(), action.strip()) for action in actions)
    return pd.DataFrame([_parse_pairs(text, "--loss") for text in costs], pd.Index(actions, object))


def _parse_pairs(text: str, option: str) -> dict[str, float]:
    pairs = (part.rpartition("=") for part in text.split(","))
    try:
        parsed = {name.strip(): float(number) for name, _, number in pairs}
    except ValueError:
        parsed = {"": 0.0}
    if "" in parsed:
        raise InputError(f"{option} needs CLASS=NUMBER, with commas between, not {text!r}.")
    return parsed


def parse_rule(text: str) -> Any:
    conditions, arrow, weight = text.rpartition(" => ")
    if not arrow or weight.rstrip().endswith('"'):
        return text
    if "=" in weight:
        return conditions, _parse_pairs(weight, "After =>, --rule")
    try:
        return conditions, float(weight)
    except ValueError:
        raise InputError(f"After =>, --rule needs a weight such as 0.7, not {weight!r}.") from None


def _by_column(texts: list[str] | None, option: str, example: str) -> dict[str, list[str]] | None:
    values: dict[str, list[str]] = {}
    for text in texts or ():
        name, equals, points = text.rpartition("=")
        if not (equals and points.strip()):
            raise InputError(
                f"{option} needs a column and its values, as in {example}, not {text!r}."
            )
        values.setdefault(name, []).extend(point.strip() for point in points.split(","))
    return values or None
