"""The final weights of chosen rules, fitted on all rows with the conditions exactly as printed."""

from collections.abc import Iterable, Sequence

import numpy as np

from steelyard.engine.coding import Codebook
from steelyard.engine.families import Family
from steelyard.engine.learner import LearnedRules
from steelyard.engine.rows import Rows
from steelyard.engine.training import TrainingRows
from steelyard.knowledge import Condition, Graded, Interval, Rule
from steelyard.knowledge.links import Log
from steelyard.knowledge.tallies import Tally
from steelyard.rules import _tuning
from steelyard.rules._newton import Fit
from steelyard.rules._problem import GivenRule, make_penalties
from steelyard.rules._shape import fit_with_shape
from steelyard.rules._shares import known_shares
from steelyard.rules._special import notify_absent_codes
from steelyard.rules._sums import (
    Conjunction,
    FinalBlock,
    Model,
    Shares,
    count_cases,
    find_top_score,
)
from steelyard.rules._terms import TERM, holds_whole_numbers

_TOLERANCE, _TOLERANCE_PER_ROW = 1e-6, 1e-10
_NO_WEIGHT = 1e-6
_MOST_VALUES_LISTED = 7


def fit_weights(
    training: TrainingRows,
    sample: TrainingRows,
    family: Family,
    rules: Sequence[GivenRule],
    ridge: float,
    codebooks: Sequence[Codebook],
    coefficients: np.ndarray | None = None,
    shares: Shares | None = None,
) -> LearnedRules:
    """`coefficients` is a start, with the base rule's first. `shares` default to these rows'."""
    conjunctions, books = [rule.conditions for rule in rules], {b.field: b for b in codebooks}
    shares = shares or known_shares(sample, training.class_totals, conjunctions)
    fields = list(dict.fromkeys(c.field for rule in rules for c in rule.conditions))
    tallies = [_plan_tally(books[field], conjunctions) for field in fields]
    rows = training.rows.only(fields).map(FinalBlock, conjunctions, shares, tallies)
    model = fit_given(rows, training, family, rules, ridge, coefficients).model
    scores = model.coefficients
    link, weights = model.family.finish(scores)
    if isinstance(link, Log):
        link = link.up_to(max(rows.collect(find_top_score, model)) + weights[0, 0] - scores[0, 0])
    *counted, (totals,) = rows.sum(count_cases)
    tallied = {f: t.counting(own) for f, t, own in zip(fields, tallies, counted, strict=False)}
    counts = [inside for _, inside in counted[len(tallies) :]]
    kept = _in_reading_order(
        Rule(
            rule.conditions,
            weight,
            tuple(count),
            rule.expert,
            tuple(shares[c] for c in rule.conditions),
        )
        for rule, score, weight, count in zip(rules, scores[1:], weights[1:], counts, strict=True)
        if rule.expert or np.abs(score).max() > _NO_WEIGHT
    )
    notify_absent_codes(rules, kept)
    used = dict.fromkeys(c.field for rule in kept for c in rule.conditions)
    kept_tallies = tuple(tallied[field] for field in used)
    return LearnedRules(tuple(weights[0]), kept, tuple(totals), kept_tallies, link)


def fit_given(
    rows: Rows,
    training: TrainingRows,
    family: Family,
    rules: Sequence[GivenRule],
    ridge: float,
    coefficients: np.ndarray | None = None,
) -> Fit:
    """`rows` are `FinalBlock`s of the `training` rows under these rules."""
    penalties = np.array([rule.penalty_share for rule in rules])
    penalty = make_penalties(penalties, ridge, np.array([rule.limits for rule in rules]))
    if coefficients is None:
        base = family.null_scores(training.class_totals)
        coefficients = np.pad(base[None], [(0, len(rules)), (0, 0)])
    start = Model(family.for_final_fit(), np.empty((0, 1, 4), TERM), coefficients)
    # Each row's terms are rounded, and over millions of rows that alone seems to promise a gain.
    tolerance = max(_TOLERANCE, _TOLERANCE_PER_ROW * training.n_rows)
    picked = sum(c.size for rule in rules if not rule.expert for c in rule.conditions)
    n_fitted = 1 + sum(rule.expert for rule in rules) + _tuning.DEGREES_PER_CONDITION * picked
    fit = fit_with_shape(rows, start, penalty, tolerance, n_fitted)
    return fit._replace(model=fit.model._replace(coefficients=penalty.clip(fit.model.coefficients)))


def _plan_tally(book: Codebook, rules: Sequence[Conjunction]) -> Tally:
    """A column of few whole values, or of few levels, is counted value by value."""
    field, values = book.field, book.values.tolist()
    own = [rule[0] for rule in rules if len(rule) == 1 and rule[0].field == field]
    if not own:  # it stands in no table, but new rows can be set against it
        return Tally.of(field, (c for rule in rules for c in rule if c.field == field))
    if len(values) > _MOST_VALUES_LISTED:
        return Tally.of(field, own)
    if not field.kind.has_order:
        return Tally.of(field, own, [field.levels[int(code)] for code in values])
    return Tally.of(field, own, values if holds_whole_numbers(book) else ())


def _in_reading_order(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The expert's first. Then a column's rules together, from low values to high.

    Columns stand in the order in which the search turned to them.
    """
    ranks: dict[str, int] = {}

    def place(rule: Rule) -> tuple[float, ...]:
        if rule.expert:
            return (-1,)
        columns = sorted(ranks.setdefault(c.field.name, len(ranks)) for c in rule.conditions)
        return columns[0], len(columns), *columns, *map(_lowest_value, rule.conditions)

    return tuple(sorted(rules, key=place))


def _lowest_value(condition: Condition) -> float:
    if isinstance(condition, Graded):
        return min(condition.start, condition.end)
    return condition.bounds[0][1] if isinstance(condition, Interval) else np.inf
