"""Rules removed or added by hand, with all the weights fitted again and no search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from steelyard.checks import as_list
from steelyard.engine.coding import ROWS_SURVEYED, Codebook, make_codebooks
from steelyard.engine.families import Family
from steelyard.engine.learner import LearnedRules
from steelyard.engine.training import TrainingRows
from steelyard.errors import InputError, loosely
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.history import Recipe
from steelyard.knowledge.printing import has_shares
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.knowledge.rules import conjunction_text
from steelyard.knowledge.spelling import quote
from steelyard.rules import _tuning
from steelyard.rules._basis import make_basis, single_terms
from steelyard.rules._expertise import Expertise
from steelyard.rules._final_fit import fit_given, fit_weights
from steelyard.rules._layout import make_layout
from steelyard.rules._problem import GivenRule
from steelyard.rules._sums import FinalBlock, Shares
from steelyard.rules._terms import GRADED, LOW, are_graded

_USUAL_RIDGE = _tuning.FIRST_RIDGE * _tuning.RELAXATIONS[0]
_MULTIPLIERS = (0.05, 5.0)


def refit_rules(
    kb: KnowledgeBase,
    training: TrainingRows,
    empty: KnowledgeBase,
    family: Family,
    remove: Any,
    add: Any,
    recalibrate: str | None = None,
) -> LearnedRules:
    """`empty` gives the classes of these rows. The constraints in `kb.recipe` still hold.

    To `recalibrate`, only the "base" weight is fitted or, for the "slope", one multiplier too.
    """
    recipe = kb.recipe or Recipe()
    removed = [rule for wanted in as_list(remove) for rule in _find_rules(kb, wanted)]
    left = [rule for rule in kb.rules if rule not in removed]
    names = {field.name for field in training.fields}
    monotone = {name: way for name, way in recipe.monotone if name in names}
    expertise = Expertise(training.fields, empty, family, monotone)
    kept = [expertise.reread(rule, recipe) for rule in left]
    books = make_codebooks(sample := training.sample(ROWS_SURVEYED))
    items = list(add.items()) if isinstance(add, Mapping) else as_list(add)
    added = [rule for item in items for rule in _as_rules(item, books)]
    rules = expertise.read_rules(added, after=kept)
    expertise.check_points(rules, books)
    ridge = _USUAL_RIDGE if recipe.ridge is None else recipe.ridge
    made, rescaling = expertise.recipe(rules, ridge), []
    # A model whose rules do not apply to unknown values stays so.
    keeps_shares = recalibrate or (kb.rules and not kb.tallies and not has_shares(kb))
    shares = {c: 0.0 for rule in rules for c in rule.conditions} if keeps_shares else None
    if recalibrate and shares is not None:
        for rule, old in zip(rules, left, strict=True):
            shares.update(zip(rule.conditions, old.shares, strict=True))
        scores, multiplier = [family.scores(np.array(rule.weights)) for rule in left], 1.0
        if recalibrate == "slope":
            multiplier = _find_multiplier(training, family, rules, scores, shares)
            rescaling.append(f"multiplied the weights by {multiplier:.3g}")
        rules = _held_at(rules, scores, multiplier)
    learned = fit_weights(training, sample, family, rules, ridge, books, shares=shares)
    before, after = ({rule.text for rule in own} for own in (kb.rules, learned.rules))
    edits = (
        *recipe.edits,
        *(f"removed {text}" for text in sorted(before - after)),
        *(f"added {text}" for text in sorted(after - before)),
        *rescaling,
    )
    recipe = replace(recipe, ridge=ridge, fixed=made.fixed, special=made.special, edits=edits)
    return learned._replace(recipe=recipe)


def _as_rules(item: Any, books: Sequence[Codebook]) -> list[Any]:
    """A column's name stands for a plain factor, which is fixed before the outcome is seen.

    That is one slope over its usual values, or a line for each common level but the commonest.
    """
    name = loosely(item) if isinstance(item, str) else None
    if (book := next((b for b in books if loosely(b.field.name) == name), None)) is None:
        return [item]
    layout = make_layout([book], {book.field.name: ()})
    candidates, n_pieces, has_missing = make_basis(0, book, layout.knots[0], 1)
    known = candidates[: len(candidates) - has_missing]
    if len(known) and are_graded(known[:1])[0]:
        known = single_terms(0, [(0, n_pieces, GRADED)], 1)
    elif not n_pieces:
        known = known[1:][book.weights[known[1:, 0, LOW] - 1] >= FEWEST_CASES]
    if not len(known):
        raise InputError(
            f"Column {book.field.name!r} has no two values that are common enough for a factor."
        )
    return [conjunction_text(layout.conditions_of(candidate)) for candidate in known]


def _held_at(
    rules: list[GivenRule], scores: list[np.ndarray], multiplier: float
) -> list[GivenRule]:
    """A weight that an expert fixed is not multiplied."""
    return [
        rule if rule.is_fixed else replace(rule, limits=np.array([own, own]) * multiplier)
        for rule, own in zip(rules, scores, strict=True)
    ]


def _find_multiplier(
    training: TrainingRows,
    family: Family,
    rules: list[GivenRule],
    scores: list[np.ndarray],
    shares: Shares,
) -> float:
    rows = training.rows.map(FinalBlock, [rule.conditions for rule in rules], shares, [])
    free = np.array([own * (not rule.is_fixed) for rule, own in zip(rules, scores, strict=True)])
    if not free.any():
        return 1.0

    def slope(multiplier: float) -> float:
        fit = fit_given(rows, training, family, _held_at(rules, scores, multiplier), 0.0)
        return float(np.vdot(fit.gradients[1:], free))

    low, high = _MULTIPLIERS
    if not slope(low) > 0 > slope(high):
        raise InputError(
            f"No multiplier from {low:g} to {high:g} suits these rows. Fit the weights again."
        )
    return float(brentq(slope, low, high, xtol=1e-4))


def _find_rules(kb: KnowledgeBase, wanted: Any) -> list[Rule]:
    """By itself, its text or its position; or all those on a column."""
    if isinstance(wanted, int | np.integer):
        if not -len(kb.rules) <= wanted < len(kb.rules):
            raise InputError(f"There is no rule at position {wanted}: there are {len(kb.rules)}.")
        return [kb.rules[wanted]]
    named = loosely(text := str(wanted).removesuffix("  [expert]"))
    for field in kb.fields:
        if field.name == text or named in (loosely(field.name), loosely(quote(field.name))):
            return [rule for rule in kb.rules if any(c.field == field for c in rule.conditions)]
    if named in map(loosely, kb.inputs):
        raise InputError(f"There is no rule on {text!r} to remove.")
    conditions = kb.parse(text)
    if found := [rule for rule in kb.rules if set(rule.conditions) == set(conditions)]:
        return found
    raise InputError(f"There is no rule {conjunction_text(conditions)!r} to remove.")
