"""Intervals and p-values for the weights, from rows that the search never saw.

The rules are fixed, so this is an ordinary regression on them. Where a rule covers few events,
Firth's penalty keeps that of classes finite and nearly unbiased, and a slight ridge any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import stdtr

from steelyard.engine.families import null_family
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import counted, notify
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import softmax
from steelyard.study._jackknife import t_quantile
from steelyard.study._regression import regress
from steelyard.study.stability import degrees
from steelyard.tables import Dataset
from steelyard.tables.outcomes import OutcomeKind
from steelyard.threads import spans

_MOST_WEIGHTS, _MOST_PRODUCTS, _MOST_CELLS = 1_000, 3e9, 20_000_000
_CELLS_PER_BLOCK = 1_000_000
_CASES_PER_WEIGHT, _SLIGHT_RIDGE = 2, 0.05
_MOST_STEPS, _DAMPING, _TOLERANCE = 60, 0.75, 1e-5


@dataclass(frozen=True, eq=False)
class ConfirmedWeights:
    """Tables have the columns position, of (the weight's name), estimate, low, high and p_value.

    The figures are NaN for what these rows cannot tell from the other rules.
    """

    kb: KnowledgeBase
    used: np.ndarray  # the rules that span the rest
    undetermined: np.ndarray  # (rules, directions in which the weights are free)
    logits: np.ndarray  # (rules used, logits)
    covariances: list[np.ndarray]  # of which the larger counts
    freedom: float

    def of_rules(self) -> pd.DataFrame:
        """A row for each rule, the base rule first, and for each of its weights."""
        return self._table(np.eye(len(self.kb.rules) + 1))

    def of_factors(self) -> pd.DataFrame:
        """A row for each row of `kb.factors()`."""
        size = len(self.kb.rules)
        lines = [factor.contrasts(size) for factor in self.kb.all_factors]
        return self._table(np.vstack([np.empty((0, size + 1)), *lines]))

    def _table(self, sums: np.ndarray) -> pd.DataFrame:
        """Each row of `sums` adds up some weights."""
        names, own = self.kb.link.score_names, sums[:, self.used]
        shown = np.eye(1) if self.kb.link.has_one_score else _contrasts(self.kb)
        estimates = own @ self.logits @ shown.T
        estimates[np.linalg.norm(sums @ self.undetermined, axis=1) >= 1e-5] = np.nan
        by_rule = (covariance.reshape(2 * self.logits.shape) for covariance in self.covariances)
        variances = [
            np.einsum("ir,rasb,is,ka,kb->ik", own, each, own, shown, shown, optimize=True)
            for each in by_rule
        ]
        errors = np.sqrt(np.max(variances, axis=0)).ravel()
        estimates, errors = estimates.ravel(), np.where(errors > 0, errors, np.nan)
        half = t_quantile(self.freedom) * errors
        return pd.DataFrame(
            {
                "position": np.arange(len(sums)).repeat(len(names)),
                "of": names * len(sums),
                "estimate": estimates,
                "low": estimates - half,
                "high": estimates + half,
                "p_value": 2 * stdtr(self.freedom, -np.abs(estimates / errors)),
            }
        )


def confirm_weights(kb: KnowledgeBase, unseen: TrainingRows) -> ConfirmedWeights | None:
    contrasts = _contrasts(kb)
    n_weights = (len(kb.rules) + 1) * contrasts.shape[1]
    if reason := _obstacle(unseen, n_weights):
        notify("no_intervals", reason=reason)
        return None
    most = min(_MOST_PRODUCTS / n_weights, _MOST_CELLS) / n_weights
    data = unseen.gather(most / unseen.n_rows, kb.fields).rescaled()
    design = degrees(kb, data.table).T
    used, undetermined = _identify(design)
    design = design[:, used]
    if kb.link.outcome is OutcomeKind.CLASSES:
        weights, covariances = _Regression(design, contrasts, data).fit()
        n_spent = 1
    else:
        weights, covariances = _fit_by_family(kb, design, data)
        n_spent = len(used) if data.units is None else 1
    if kb.link.steps:  # the base weight goes with a baseline of these rows' own
        undetermined = np.hstack([undetermined, np.eye(len(undetermined), 1)])
    # Only a sandwich is estimated from the scatter of the cases.
    freedom = max(unseen.n_independent - n_spent, 1) if len(covariances) > 1 else np.inf
    return ConfirmedWeights(kb, used, undetermined, weights, covariances, freedom)


def _fit_by_family(
    kb: KnowledgeBase, design: np.ndarray, data: Dataset
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A number or count also gets the sandwich, since its variance may change with the rules."""
    family = null_family(rows_in_memory(data).without_absent_classes()).for_final_fit()
    data = data.with_classes(data.class_totals > 0) if kb.link.outcome.has_levels else data
    size = design.shape[1]
    penalties = np.r_[0.0, np.full(size - 1, _SLIGHT_RIDGE if kb.link.ratio else 0.0)]
    fit = regress(family, design, data, penalties)
    covariances = [fit.covariance]
    if kb.link.outcome.has_amounts or not _are_plain_cases(data):
        variances = np.einsum("ir,ir->i", design @ fit.covariance[:size, :size], design)
        # A count of cases stands for as many rows, each with its share of the gradient.
        copies = data.weights if data.is_divisible else np.ones(data.n_rows)
        own = fit.gradients / (1 - (fit.curvatures * variances / copies).clip(0, 0.9))
        scores = np.hstack([design * own[:, None], fit.row_scores]) / np.sqrt(copies)[:, None]
        covariances.append(_sandwich(scores, data.unit_codes, fit.covariance))
    weights = fit.family.finish(fit.coefficients[:, None])[1]
    unit = fit.family.finish(np.ones((2, 1)))[1][1, 0]
    return weights, [own[:size, :size] * unit**2 for own in covariances]


def _are_plain_cases(data: Dataset) -> bool:
    return data.units is None and (data.weight_kind == "frequency" or not np.ptp(data.weights))


def _sandwich(row_scores: np.ndarray, units: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    scores = np.zeros((units.max() + 1, row_scores.shape[1]))
    np.add.at(scores, units, row_scores)
    influence = scores @ covariance
    return influence.T @ influence * len(scores) / (len(scores) - 1)


def _contrasts(kb: KnowledgeBase) -> np.ndarray:
    """Free logits as class scores: the event's log-odds, or scores that add up to zero."""
    if kb.link.has_one_score:
        return kb.link.weights(np.ones((1, 1))).T
    return linalg.helmert(len(kb.classes)).T


def _obstacle(unseen: TrainingRows, n_weights: int) -> str | None:
    if n_weights > _MOST_WEIGHTS:
        return f"there are {n_weights:,} of them, and the limit is {_MOST_WEIGHTS:,}"
    if unseen.n_events <= 0:
        return "the rows kept apart hold only one class, or no events"
    if unseen.class_totals.sum() < _CASES_PER_WEIGHT * n_weights or unseen.n_independent < 2:
        return f"too few rows were kept apart for {counted(n_weights, 'weight')}"
    return None


def _identify(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns that span the rest, the first among them, and combinations that come to nothing."""
    gram = design.T @ design
    free = linalg.null_space(gram, rcond=1e-11)
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    *_, pivots = linalg.qr(centred, pivoting=True)
    return np.sort(np.r_[0, pivots[: len(gram) - free.shape[1] - 1] + 1]), free


@dataclass(frozen=True, eq=False)
class _Block:
    """Some rows at the current logits. Flat vectors run over rules, then over logits."""

    design: np.ndarray  # (rows, rules)
    y: np.ndarray
    weights: np.ndarray
    risks: np.ndarray  # (rows, classes)
    slopes: np.ndarray  # of each class's log-probability in each logit: (rows, classes, logits)

    def information(self) -> np.ndarray:
        (n_rows, n_rules), n_logits = self.design.shape, self.slopes.shape[2]
        curvature = (self.slopes * (self.weights[:, None] * self.risks)[..., None]).mT @ self.slopes
        by_rule = self.design[:, None, :, None] * curvature[:, :, None, :]
        return (self.design.T @ by_rule.reshape(n_rows, -1)).reshape(2 * [n_rules * n_logits])

    def leverages(self, covariance: np.ndarray) -> np.ndarray:
        """For each row and class."""
        (n_rows, n_rules), n_logits = self.design.shape, self.slopes.shape[2]
        half = self.design @ covariance.reshape(n_rules, -1)
        half = half.reshape(n_rows, n_logits, n_rules, -1)
        of_logits = np.einsum("iarb,ir->iab", half, self.design)
        spreads = np.sum((self.slopes @ of_logits) * self.slopes, axis=2)
        return self.weights[:, None] * self.risks * spreads

    def score(self, covariance: np.ndarray) -> np.ndarray:
        """Firth's penalty adds half of each leverage to the counts."""
        counts = self.leverages(covariance) / 2
        counts[np.arange(len(counts)), self.y] += self.weights
        return (self.design.T @ np.einsum("ik,ika->ia", counts, self.slopes)).ravel()

    def row_scores(self, covariance: np.ndarray) -> np.ndarray:
        """Each row's plain score, enlarged as far as the fit was drawn towards the row."""
        leverage = self.leverages(covariance).sum(axis=1) / self.slopes.shape[2]
        scale = self.weights / (1 - leverage.clip(0, 0.9))
        own = self.slopes[np.arange(len(self.y)), self.y] * scale[:, None]
        return (self.design[:, :, None] * own[:, None, :]).reshape(len(own), -1)


@dataclass(frozen=True, eq=False)
class _Regression:
    design: np.ndarray  # (rows, rules)
    contrasts: np.ndarray  # (classes, logits)
    data: Dataset

    def fit(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The logits, shape (rules, logits), and the covariances of which the larger counts."""
        logits = np.zeros((self.design.shape[1], self.contrasts.shape[1]))
        ridge = 1e-10 * np.eye(logits.size)
        for _ in range(_MOST_STEPS):
            covariance = np.linalg.inv(ridge + sum(b.information() for b in self._blocks(logits)))
            step = covariance @ sum(b.score(covariance) for b in self._blocks(logits))
            # The penalty adds curvature that the information lacks, so a full step overshoots.
            logits += _DAMPING * step.reshape(logits.shape) / max(1, np.abs(step).max() / 2)
            if np.abs(step).max() < _TOLERANCE:
                break
        if _are_plain_cases(self.data):
            return logits, [covariance]
        scores = np.vstack([block.row_scores(covariance) for block in self._blocks(logits)])
        return logits, [covariance, _sandwich(scores, self.data.unit_codes, covariance)]

    def _blocks(self, logits: np.ndarray) -> Iterator[_Block]:
        data, n_cells = self.data, (logits.size + self.contrasts.size) * logits.shape[1]
        for span in spans(len(self.design), max(1, _CELLS_PER_BLOCK // n_cells)):
            design = self.design[span]
            risks = softmax(design @ logits @ self.contrasts.T)
            slopes = self.contrasts - (risks @ self.contrasts)[:, None]
            yield _Block(design, data.y[span], data.weights[span], risks, slopes)
