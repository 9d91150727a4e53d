"""How new rows fall on a model's lines, beside how the training rows did."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.cautions import columns_judged_missing, find_doubts
from steelyard.knowledge.factors import Factor, own_conditions, usable_tallies
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.study._jackknife import divide
from steelyard.tables import Dataset, Table
from steelyard.tables.dataset import cross_count

MODERATE, LARGE = 0.1, 0.25  # the lenders' conventional marks for the index
UNLIKE_TRAINING = "unlike training"
_LEVEL = 0.01  # for any alarm at all on unchanged data
_SHARES, _OBSERVED = ["training_share", "new_share"], ["training_observed", "new_observed"]


class Shift(NamedTuple):
    psi: float
    p_value: float
    alarm: str  # "large", "moderate" or empty


def find_shift(
    expected: np.ndarray, actual: np.ndarray, sizes: tuple[float, float], n_tests: int
) -> Shift:
    """The population stability index, from weights in the same lines and the cases behind each.

    Chance alone raises it in a small table, so an alarm also needs a small p-value.
    """
    used = (expected > 0) | (actual > 0)
    before, after = (
        np.where(own > 0, own / own.sum(), 0.5 / max(size, 1))
        for own, size in zip((expected[used], actual[used]), sizes, strict=True)
    )
    psi = float((after - before) @ np.log(after / before))
    # Pearson's statistic, since the index is too large where a line is nearly empty.
    shares = np.array([expected[used] / expected.sum(), actual[used] / actual.sum()])
    counts = shares * np.maximum(sizes, 1)[:, None]
    alike = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = np.sum(np.square((np.abs(counts - alike) - 0.5).clip(0)) / alike)
    p_value = float(chdtrc(max(used.sum() - 1, 1), statistic))
    if p_value < _LEVEL / n_tests and psi >= MODERATE:
        return Shift(psi, p_value, "large" if psi >= LARGE else "moderate")
    return Shift(psi, p_value, "")


@dataclass(frozen=True, eq=False)
class Watchlist:
    """Each column's lines. One that the model has no tally of is watched through its rules."""

    kb: KnowledgeBase
    factors: list[Factor]

    @classmethod
    def of(cls, kb: KnowledgeBase) -> "Watchlist":
        """A column that is only in joint rules gets a line for each side of their conditions."""
        conditions = dict.fromkeys(c for rule in kb.rules for c in rule.conditions)
        no_weights = (0.0,) * len(kb.base)
        added = [Rule((c,), no_weights) for c in conditions if not own_conditions(kb, c.field)]
        watched = replace(kb, rules=(*kb.rules, *added))
        tallied = usable_tallies(watched)
        return cls(kb, [own for own in watched.all_factors if own.field and own.name in tallied])

    @property
    def _rules(self) -> list[Rule]:
        tallied = {factor.field for factor in self.factors}
        rules = (rule for rule in self.kb.rules if self.kb.mean_degree(rule) is not None)
        return [rule for rule in rules if any(c.field not in tallied for c in rule.conditions)]

    def count(
        self, table: Table, weights: np.ndarray, totals: np.ndarray, tested: Dataset | None
    ) -> dict[str, Any]:
        """Sums over a block. `tested` has those of its rows whose outcome is known."""
        kb, lines, outcomes = self.kb, {}, {}
        for factor in self.factors:
            size = len(factor.lines) + 1
            own = factor.lines_of(kb, table)
            own[own < 0] = size - 1
            if tested is not None and tested.n_rows == len(own):  # one count serves for both
                outcomes[factor.name] = _count_outcomes(own, size, tested)
                lines[factor.name] = kb.link.cases(outcomes[factor.name])
                continue
            lines[factor.name] = np.bincount(own, weights, size)
            if tested is not None:
                outcomes[factor.name] = _count_outcomes(own[tested.positions], size, tested)
        doubts = find_doubts(table, columns_judged_missing(kb.rules))
        held = [np.einsum("i,i", weights, rule.degree(table)) for rule in self._rules]
        return {
            "lines": lines,
            "outcomes": outcomes,
            "rules": np.array(held),
            "bands": kb.score_bands.count(totals, weights) if kb.score_bands else np.empty(0),
            "doubts": {d.field.name: np.array([d.unusual.sum(), d.unknown.sum()]) for d in doubts},
        }

    def _sides(self, sums: dict[str, Any]) -> Iterator[tuple[Rule, np.ndarray, np.ndarray]]:
        for rule, held in zip(self._rules, sums["rules"] / sums["weight"], strict=True):
            before = self.kb.mean_degree(rule) or 0.0
            yield rule, np.array([1 - before, before]), np.array([1 - held, held]).clip(0)

    def drift(self, sums: dict[str, Any], n_cases: float) -> tuple[pd.DataFrame, Shift | None]:
        """By column, with its shares of `unusual` and `unknown` values; and that of the risk."""
        kb, shifts = self.kb, dict[str, Shift]()
        sizes = float(kb.link.cases(kb.counts)) if kb.counts else 0.0, n_cases
        n_tests = len(kb.fields) + 1
        for rule, before, after in self._sides(sums):
            shift = find_shift(before, after, sizes, n_tests * len(kb.rules))
            for name in (c.field.name for c in rule.conditions):
                shifts[name] = max(shift, shifts.get(name, shift))
        for factor in self.factors:
            before = np.array([*(line.cases for line in factor.lines), 0.0])
            shifts[factor.name] = find_shift(before, sums["lines"][factor.name], sizes, n_tests)
        names = pd.Index([field.name for field in kb.fields], name="column", dtype=object)
        lines = [shifts.get(name, (np.nan, np.nan, "")) for name in names]
        table = pd.DataFrame(lines, names, list(Shift._fields))
        doubts = [sums["doubts"].get(name, np.zeros(2)) / sums["rows"] for name in names]
        table[["unusual", "unknown"]] = np.reshape(doubts, (-1, 2))
        if (bands := kb.score_bands) is None:
            return table, None
        return table, find_shift(np.array(bands.shares), sums["bands"], sizes, n_tests)

    def cohorts(self, sums: dict[str, Any], cases_a_row: float) -> pd.DataFrame:
        """Each line's share of the cases, and what was observed there, in training and now."""
        rows = []
        for factor in self.factors:
            counts = [line.counts for line in factor.lines]
            trained = np.array([*counts, np.zeros_like(counts[0])])
            cases, new = self.kb.link.cases(trained), sums["lines"][factor.name]
            outcomes = sums["outcomes"].get(factor.name, 0 * trained)
            if self.kb.link.outcome.has_amounts:  # the mean of a few cases is private
                outcomes = outcomes * (outcomes[:, -1:] * cases_a_row > FEWEST_CASES - 1e-6)
            values = [*(line.value for line in factor.lines), UNLIKE_TRAINING]
            shares = cases / cases.sum(), new / new.sum()
            observed = self._observed(trained), self._observed(outcomes)
            lines = zip(values, *shares, *observed, strict=True)
            rows += [(factor.name, *line) for line in lines if line[1] or line[2]]
        rows += [(rule.text, "yes", a[1], b[1], np.nan, np.nan) for rule, a, b in self._sides(sums)]
        return pd.DataFrame(rows, columns=["factor", "value", *_SHARES, *_OBSERVED])

    def _observed(self, counts: np.ndarray) -> np.ndarray:
        """The share of events, the mean, the rate or the mean level; NaN for many classes."""
        link = self.kb.link
        if link.outcome.has_amounts:
            return counts[:, 1] / np.where(counts[:, 2] > 0, counts[:, 2], np.nan)
        shares = divide(counts, counts.sum(axis=1, keepdims=True))
        if link.has_event:
            return shares[:, self.kb.event]
        return link.headline(shares) if link.has_one_score else np.full(len(counts), np.nan)


def _count_outcomes(lines: np.ndarray, size: int, rows: Dataset) -> np.ndarray:
    """As the model's own counts are; see `Link.cases`. Amounts have their rows last."""
    if rows.amounts is None:
        return cross_count(lines, size, rows.y, rows.weights, rows.n_classes)
    terms = 1.0, rows.amounts, rows.observed.exposure_or_ones
    sums = (np.bincount(lines, rows.weights * term, size) for term in terms)
    return np.column_stack([*sums, np.bincount(lines, minlength=size)])
