"""Rules removed or added by hand, with all the weights fitted again and no search."""

from dataclasses import replace
from typing import Any

import numpy as np

from steelyard.checks import as_list
from steelyard.engine.coding import ROWS_SURVEYED, make_codebooks
from steelyard.engine.families import Family
from steelyard.engine.learner import LearnedRules
from steelyard.engine.training import TrainingRows
from steelyard.errors import InputError, loosely
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.history import Recipe
from steelyard.knowledge.rules import conjunction_text
from steelyard.knowledge.spelling import quote
from steelyard.rules import _tuning
from steelyard.rules._expertise import Expertise
from steelyard.rules._final_fit import fit_weights

_USUAL_RIDGE = _tuning.FIRST_RIDGE * _tuning.RELAXATIONS[0]


def refit_rules(
    kb: KnowledgeBase,
    training: TrainingRows,
    empty: KnowledgeBase,
    family: Family,
    remove: Any,
    add: Any,
) -> LearnedRules:
    """`empty` gives the classes of these rows. The constraints in `kb.recipe` still hold."""
    recipe, removed = (
        kb.recipe or Recipe(),
        [r for own in as_list(remove) for r in _find_rules(kb, own)],
    )
    names = {field.name for field in training.fields}
    monotone = {name: way for name, way in recipe.monotone if name in names}
    expertise = Expertise(training.fields, empty, family, monotone)
    kept = [expertise.reread(rule, recipe) for rule in kb.rules if rule not in removed]
    rules, sample = expertise.read_rules(add, after=kept), training.sample(ROWS_SURVEYED)
    expertise.check_points(rules, books := make_codebooks(sample))
    ridge = _USUAL_RIDGE if recipe.ridge is None else recipe.ridge
    learned = fit_weights(training, sample, family, rules, ridge, books)
    before, after = ({rule.text for rule in own} for own in (kb.rules, learned.rules))
    edits = (
        *(f"removed {text}" for text in sorted(before - after)),
        *(f"added {text}" for text in sorted(after - before)),
    )
    made = expertise.recipe(rules, ridge)
    return learned._replace(
        recipe=replace(
            recipe, ridge=ridge, fixed=made.fixed, special=made.special, edits=recipe.edits + edits
        )
    )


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
