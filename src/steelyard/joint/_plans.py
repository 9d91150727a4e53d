"""A split that is fixed before the data are seen: saving it, and applying it later."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_level
from steelyard.errors import InputError, notify
from steelyard.files import PathLike, write_text
from steelyard.joint._checks import ROUNDING, as_numbers, check_p_values
from steelyard.joint._designs import Design
from steelyard.joint.tests import make_design

TAILS = ("left", "right")
_FORMAT, _VERSION = "steelyard joint plan", 1
_SAME = 1e-7


@dataclass(frozen=True)
class Verdict:
    """The outcome of a two-sided plan on one study."""

    reject: bool
    adjusted_p: float
    statistic: float
    p_values: tuple[float, float]
    critical_values: tuple[float, float]


@dataclass(frozen=True)
class Plan:
    """Reject the null hypothesis if any test's p-value is at most that test's level.

    `design` is the test of a two-sided plan. `calibration`, from p-values under the null, pairs
    multiples of the levels with the joint test's size at each.
    """

    level: float
    levels: tuple[float, ...]
    names: tuple[str, ...]
    design: Design | None = None
    calibration: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        check_level(self.level, "The level")
        if len(self.levels) != len(self.names) or (self.design and self.names != TAILS):
            raise InputError("A plan needs one level for each test.")
        if not all(0 <= level <= 1 for level in self.levels):
            raise InputError("Each test's level must lie between 0 and 1.")
        if self.calibration:
            rising = (np.diff(self.calibration, axis=0) >= 0).all()
            at_levels, beyond = self._adjust(np.array([1, np.nextafter(1, 2)]))
            if not (rising and at_levels <= self.level < beyond):
                raise InputError("The plan's calibration does not match its level.")
        elif sum(self.levels) > self.level * (1 + 2 * ROUNDING):
            raise InputError(f"The levels sum to {sum(self.levels):g}, more than {self.level:g}.")

    def decide(self, p_values: Any) -> pd.DataFrame:
        """`reject` and `adjusted_p` for one p-value a test, or for each row of a table of them."""
        if isinstance(p_values, pd.Series):
            p_values = p_values.to_frame().T
        elif isinstance(p_values, list | tuple | np.ndarray) and np.isscalar([*p_values, 0][0]):
            p_values = [p_values]
        values, _ = check_p_values(p_values, self.names)
        multiples = least_multiples(values, np.array(self.levels))
        index = p_values.index if isinstance(p_values, pd.DataFrame) else None
        adjusted = self._adjust(multiples)
        return pd.DataFrame({"reject": multiples <= 1, "adjusted_p": adjusted}, index)

    def _adjust(self, multiples: np.ndarray) -> np.ndarray:
        if not self.calibration:
            return np.minimum(self.level * multiples, 1)
        steps, sizes = np.array(self.calibration).T
        return np.append(sizes, 1)[np.searchsorted(steps, multiples)]

    def apply(self, *samples: Any) -> Verdict:
        """Run a two-sided plan on the observations: one sample, or two for the two-sample t."""
        values = [_observations(sample) for sample in samples]
        design = self._two_sided().sized_for(*values)
        return self._judge(design, design.statistic(*values))

    def apply_statistic(self, statistic: float, n: float | None = None) -> Verdict:
        """Run a two-sided plan on a z, t, chi-square or count; `n` if it is not as planned."""
        design = self._two_sided()
        return self._judge(design if n is None else design.resized(n), statistic)

    def _two_sided(self) -> Design:
        if self.design is None:
            raise InputError("This plan was learned from p-values, so it applies to p-values.")
        return self.design

    def _judge(self, design: Design, statistic: float) -> Verdict:
        design.check_statistic(statistic)
        if design != self.design:
            notify("unplanned_size")
        levels = np.array(self.levels)
        # A p-value that underflows to 0 must not reject in a tail that has no level.
        p_values = np.maximum(design.tails(statistic, statistic), np.finfo(float).tiny)
        # At a critical value the p-value is the level, but for rounding that varies by machine.
        p_values = np.where(np.isclose(p_values, levels, _SAME, 0), levels, p_values)
        reject, adjusted = self.decide(p_values).iloc[0]
        lower, upper = map(float, design.critical(*levels * (1 + _SAME)))
        tails = tuple(p_values.tolist())
        return Verdict(bool(reject), float(adjusted), float(statistic), tails, (lower, upper))

    def save(self, path: PathLike) -> None:
        """Write the plan as JSON."""
        record = {"format": _FORMAT, "version": _VERSION, **asdict(self)}
        if self.design:
            record["design"] = {"test": self.design.test, **asdict(self.design)}
        write_text(path, json.dumps(record, indent=1, ensure_ascii=False, default=float) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Plan":
        try:
            return _plan_of(json.loads(Path(path).read_bytes()))
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            cause = error if isinstance(error, InputError) else "It is damaged, or not a plan."
            raise InputError(f"Cannot use the plan {path}. {cause}") from None


def _plan_of(record: dict[str, Any]) -> Plan:
    if (record["format"], record["version"]) != (_FORMAT, _VERSION):
        raise InputError("It is another kind of file, or a newer Steelyard wrote it.")
    return Plan(
        record["level"],
        tuple(map(float, record["levels"])),
        tuple(map(str, record["names"])),
        None if record["design"] is None else make_design(**record["design"]),
        tuple((float(multiple), float(size)) for multiple, size in record["calibration"]),
    )


def least_multiples(p_values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each case, the least multiple of the levels at which some test rejects."""
    least = np.full(len(p_values), np.inf)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for column, level in zip(p_values.T, levels, strict=True):
            np.minimum(least, np.where(column == 0, 0, column / level), out=least)
    return least


def _observations(sample: Any) -> np.ndarray:
    values = as_numbers(sample, "The sample")
    if np.isinf(values).any():
        raise InputError("The sample holds an infinite value.")
    if n_missing := np.isnan(values).sum():
        notify("missing_values", values=n_missing)
    return values[~np.isnan(values)]


@dataclass(frozen=True, eq=False, repr=False)
class Split(ABC):
    """A plan with its risk, which is its mean type II error, and the risk of equal levels."""

    plan: Plan
    risk: float
    even_risk: float

    @property
    def level(self) -> float:
        return self.plan.level

    @property
    def levels(self) -> np.ndarray:
        """Each test's level; for a two-sided test, the left tail's comes first."""
        return np.array(self.plan.levels)

    @property
    def gain(self) -> float:
        """The power gained over an even split."""
        return self.even_risk - self.risk

    def save(self, path: PathLike) -> None:
        """Write the plan, for `Plan.load`."""
        self.plan.save(path)

    @abstractmethod
    def _test_lines(self) -> list[str]: ...

    @abstractmethod
    def _figures(self) -> dict[str, str]: ...

    def __str__(self) -> str:
        figures = self._figures()
        width = max(map(len, figures))
        lines = [f"{name:<{width}}  {text}" for name, text in figures.items()]
        return "\n".join([*self._test_lines(), "", *lines])

    def __repr__(self) -> str:
        levels = ", ".join(map(probability_text, self.plan.levels))
        return f"{type(self).__name__}(levels=[{levels}], risk={probability_text(self.risk)})"


def probability_text(value: float) -> str:
    """Six decimals, or three digits of a value that they would hide."""
    return f"{value:.2e}" if 0 < value < 1e-4 else f"{value:z.6f}"
