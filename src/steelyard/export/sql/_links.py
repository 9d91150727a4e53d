"""From a row's scores to what is predicted, for each link."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise

from steelyard.export._portable import CERTAIN_HAZARD, shifts
from steelyard.export.sql._dialects import Dialect, Step, grouped
from steelyard.knowledge.links import CumulativeLogit, Hazard, Link, Log
from steelyard.knowledge.model import RuleModel

# PostgreSQL raises an error where a result underflows. A chance is later multiplied by a loss.
_LEAST_EXPONENT, _LEAST_FINAL_EXPONENT = -300, -700


def link_steps(kb: RuleModel, sql: Dialect) -> tuple[list[Step], dict[str, str]]:
    """The steps after those that give score1, score2 and so on, and the results by name."""
    link = kb.link
    if not link.outcome.has_levels:
        totals = {name: _shifted(add, sql) for name, add in shifts(link).items()}
        return [], {name: _figure(link, total, sql) for name, total in totals.items()}
    steps = _level_steps(link, sql) if isinstance(link, CumulativeLogit) else _softmax(kb, sql)
    shares = {name: f"p{k}" for k, name in enumerate(link.output_names, 1)}
    return steps, {"prediction": _decision(kb, sql), **shares}


def _shifted(add: float, sql: Dialect) -> str:
    return f"score1 + {sql.number(add)}" if add else "score1"


def _power(x: str, least: float, most: float, sql: Dialect) -> str:
    return f"exp({sql.greatest}({sql.least}({x}, {sql.number(most)}), {least}))"


def _figure(link: Link, total: str, sql: Dialect) -> str:
    if isinstance(link, Hazard):
        return f"1 - exp(-{_power(total, _LEAST_FINAL_EXPONENT, CERTAIN_HAZARD, sql)})"
    if isinstance(link, Log):
        rate = _power(total, _LEAST_FINAL_EXPONENT, math.ceil(math.log(link.ceiling)) + 1, sql)
        return f"{sql.least}({rate}, {sql.number(link.ceiling)})"
    return total


def _level_steps(link: CumulativeLogit, sql: Dialect) -> list[Step]:
    totals = (f"-({_shifted(offset, sql)})" for offset in link.offsets)
    against = (_power(total, _LEAST_EXPONENT, -_LEAST_EXPONENT, sql) for total in totals)
    chances = {f"at_least{k}": f"1 / (1 + {odds})" for k, odds in enumerate(against, 2)}
    ends = enumerate(pairwise(["1", *chances, "0"]), 1)
    return [
        Step("step_at_least", [f"{chance} AS {name}" for name, chance in chances.items()]),
        Step("step_shares", [f"{own} - {higher} AS p{k}" for k, (own, higher) in ends]),
    ]


def _softmax(kb: RuleModel, sql: Dialect) -> list[Step]:
    numbers = range(1, len(kb.classes) + 1)
    scores = [f"score{k}" for k in numbers]
    powers = [f"power{k}" for k in numbers]
    power = f"exp({sql.greatest}(score{{k}} - highest, {_LEAST_EXPONENT})) AS power{{k}}"
    return [
        Step("step_highest", [*scores, f"{grouped(scores, ', ', sql.greatest)} AS highest"]),
        Step("step_powers", [power.format(k=k) for k in numbers]),
        Step("step_total", [*powers, f"{grouped(powers, ' + ')} AS total"]),
        Step("step_shares", [f"power{k} / total AS p{k}" for k in numbers]),
    ]


def _decision(kb: RuleModel, sql: Dialect) -> str:
    """The first of the likeliest classes, or of the actions with the least expected loss."""
    if kb.losses:
        actions, best = kb.losses.actions, sql.least
        merits = [
            grouped([f"{sql.number(loss)} * p{k}" for k, loss in enumerate(row, 1)], " + ")
            for row in kb.losses.matrix
        ]
    else:
        actions, best = kb.classes, sql.greatest
        merits = [f"p{k}" for k in range(1, len(actions) + 1)]
    cases = zip(merits, _labels(actions, sql), strict=True)
    choices = " ".join(f"WHEN {merit} THEN {label}" for merit, label in cases)
    return f"CASE {grouped(merits, ', ', best)} {choices} END"


def _labels(labels: Sequence[Hashable], sql: Dialect) -> list[str]:
    """Literals of one type: numbers and booleans stay so, unless some label is text."""
    if all(isinstance(label, bool) for label in labels) or {*map(type, labels)} <= {int, float}:
        return [str(label).upper() for label in labels]
    return [sql.text(str(label)) for label in labels]
