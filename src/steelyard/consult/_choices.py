"""The answers to a question that the rules can tell apart, and how likely each one is."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from steelyard.knowledge import Condition, Graded, Interval, KnowledgeBase, Levels
from steelyard.knowledge.rules import Rule, conjunction_degree
from steelyard.tables import MISSING, Column, Field, Kind, Table

Term = tuple[Condition, float]  # a condition with its share

# Where the rules' counts do not say, a gap or an unseen level is taken to be rare.
_RARE = 0.01
_FITTING_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Choices:
    """`degrees` says how far each term on a column holds for each kind of answer."""

    degrees: dict[Term, np.ndarray]
    chances: np.ndarray


def terms(rule: Rule) -> list[Term]:
    return list(zip(rule.conditions, rule.shares, strict=True))


def term_degree(term: Term, column: Column) -> np.ndarray:
    return conjunction_degree(term[:1], Table((column,), len(column.values)), term[1:])


def list_choices(kb: KnowledgeBase) -> dict[Field, Choices]:
    used: dict[Field, dict[Term, None]] = {field: {} for field in kb.fields}
    covered: dict[Field, dict[Term, float]] = defaultdict(dict)
    for rule in kb.rules:
        for term in terms(rule):
            used[term[0].field][term] = None
        if len(rule.conditions) == 1 and (share := kb.mean_degree(rule)) is not None:
            covered[term[0].field][term] = share
    return {field: _choices(field, list(found), covered[field]) for field, found in used.items()}


def _choices(field: Field, used: list[Term], covered: dict[Term, float]) -> Choices:
    values, guesses = (_levels if field.kind.has_levels else _numbers)(field, [c for c, _ in used])
    table = np.array([term_degree(term, Column(field, values)) for term in used], dtype=float)
    distinct, kinds = np.unique(table, axis=1, return_inverse=True)
    degrees = dict(zip(used, np.ascontiguousarray(distinct), strict=True))
    chances = np.bincount(kinds.ravel(), guesses) / guesses.sum()
    for term, share in list(covered.items()) * _FITTING_ROUNDS:
        chances = _with_share(chances, degrees[term], share)
    return Choices(degrees, chances)


def _levels(field: Field, conditions: list[Condition]) -> tuple[np.ndarray, np.ndarray]:
    """Codes to try, each with a first guess of how common it is."""
    guesses = dict.fromkeys(range(len(field.levels)), 1.0)
    if field.kind is Kind.CATEGORY:
        named = {
            field.level_codes[x] for c in conditions if isinstance(c, Levels) for x in c.levels
        }
        # The levels that no rule names all act as an unseen one does, and are counted with it.
        guesses = dict.fromkeys(sorted(named), 1.0)
    if field.kind is not Kind.BOOLEAN:
        guesses[field.unseen] = len(field.levels) - len(guesses) + _RARE
    guesses[MISSING] = _RARE * max(len(field.levels), 1)
    return np.array(list(guesses)), np.array(list(guesses.values()))


def _numbers(field: Field, conditions: list[Condition]) -> tuple[np.ndarray, np.ndarray]:
    """Scores are linear between cuts, so their extremes lie on a cut or next to one."""
    marks = [cut for c in conditions if isinstance(c, Interval) for _, cut in c.bounds]
    marks += [x for c in conditions if isinstance(c, Graded) for x in (c.start, c.end)]
    cuts = np.unique(marks or [0.0])
    below, above = np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf)
    stretches = np.r_[below[0], cuts[:-1] / 2 + cuts[1:] / 2, above[-1]]
    edges = np.r_[below, cuts, above, np.nan]
    guesses = np.r_[np.ones(len(stretches)), np.full(len(edges), _RARE)]
    values = np.r_[stretches, edges]
    return np.where(np.isin(values, list(field.missing_values.values())), np.nan, values), guesses


def _with_share(chances: np.ndarray, degrees: np.ndarray, share: float) -> np.ndarray:
    """Chances rescaled so that a condition holds as often as it did in training."""
    now, wanted = np.clip([chances @ degrees, share], 1e-6, 1 - 1e-6)
    scaled = chances * (degrees * wanted / now + (1 - degrees) * (1 - wanted) / (1 - now))
    return scaled / scaled.sum()
