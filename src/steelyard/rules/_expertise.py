"""An expert's knowledge, checked against the table before any fitting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from steelyard.checks import as_list
from steelyard.engine.coding import Codebook
from steelyard.engine.families import Family
from steelyard.errors import InputError, match_name
from steelyard.knowledge import (
    Condition,
    Gap,
    Graded,
    Interval,
    KnowledgeBase,
    Levels,
    Rule,
    parse_conditions,
)
from steelyard.knowledge.history import Recipe
from steelyard.knowledge.rules import check_weights, conjunction_text
from steelyard.knowledge.spelling import parse_value
from steelyard.rules._problem import GivenRule, sign_limits
from steelyard.rules._special import special_values
from steelyard.tables import Field, Kind
from steelyard.tables.kinds import level_text
from steelyard.tables.labels import find_class

_LEAST_FAVOUR = 0.75


class Expertise:
    """Reads settings that name columns or classes."""

    def __init__(
        self, fields: Sequence[Field], empty: KnowledgeBase, family: Family, monotone: Any
    ) -> None:
        """`empty` gives the classes and the event."""
        self._fields, self._classes, self.family = fields, empty.classes, family
        self._n_weights, event = empty.link.n_weights, empty.event
        self._names = [field.name for field in fields]
        # The search's one score is the second class's, whichever is the event.
        self._event_sign = 1 if event == 1 else -1
        self.directions = np.zeros(len(fields), np.int64)
        for name, direction in _as_mapping(monotone, "monotone", '{"age": 1}').items():
            position = self._position(name)
            self._check_direction(fields[position], direction)
            self.directions[position] = direction * self._event_sign

    def recipe(self, rules: Sequence[GivenRule], ridge: float) -> Recipe:
        """What must still hold when the weights are fitted again."""
        ways = zip(self._names, (self.directions * self._event_sign).tolist(), strict=True)
        return Recipe(
            ridge=ridge,
            monotone=tuple((name, way) for name, way in ways if way),
            fixed=tuple(conjunction_text(rule.conditions) for rule in rules if rule.is_fixed),
            special=tuple(conjunction_text(rule.conditions) for rule in rules if rule.is_special),
        )

    def _position(self, name: Any) -> int:
        if isinstance(name, int | np.integer) and str(name) not in self._names:
            name = self._names[name] if 0 <= name < len(self._names) else name
        return self._names.index(match_name(str(name), self._names))

    def _check_direction(self, field: Field, direction: Any) -> None:
        if direction not in (1, -1, 0):
            raise InputError(f"monotone[{field.name!r}] must be 1 (risk rises) or -1 (risk falls).")
        if direction and self.family.n_scores > 1:
            raise InputError(
                f"Monotone columns need two classes, but there are {len(self._classes)}."
            )
        if direction and field.kind is Kind.CATEGORY:
            raise InputError(f"Column {field.name!r} has no order, so it cannot be monotone.")

    def read_cuts(self, cuts: Any) -> dict[str, np.ndarray]:
        """Each named column's only cut points, on its own scale."""
        by_name = {}
        for name, points in _as_mapping(cuts, "cuts", '{"age": [50, 65]}').items():
            field = self._fields[self._position(name)]
            texts = map(str, as_list(points))
            values = [parse_value(field, text) for text in texts] if field.kind.has_order else [0.0]
            for value in values:
                Interval(field, value)  # refuses what is no point on the column's scale
            by_name[field.name] = np.unique(values)
        return by_name

    def read_ranking(self, ranking: Any) -> np.ndarray:
        """What each column's evidence is multiplied by: less, the lower it is ranked."""
        names = as_list(ranking)
        favour = np.full(len(self._fields), _LEAST_FAVOUR if names else 1.0)
        shares = np.linspace(1, _LEAST_FAVOUR, len(names), endpoint=False)
        favour[[self._position(name) for name in names]] = shares
        return favour

    def read_rules(self, rules: Any, after: Sequence[GivenRule] = ()) -> list[GivenRule]:
        """From texts, (text, weight) pairs or {text: weight}; a weight of `None` is fitted."""
        items = list(rules.items()) if isinstance(rules, Mapping) else as_list(rules)
        given = list(after)
        for rule in map(self._read_rule, items):
            if any(set(rule.conditions) == set(other.conditions) for other in given):
                raise InputError(
                    f"The rule {conjunction_text(rule.conditions)!r} would stand twice."
                )
            given.append(rule)
        return given

    def _read_rule(self, item: Any) -> GivenRule:
        text, weight = item if isinstance(item, tuple | list) and len(item) == 2 else (item, None)
        if not isinstance(text, str):
            raise InputError(f"An expert rule is text, or a (text, weight) pair, not {item!r}.")
        return self.constrain(parse_conditions(text, self._fields), weight)

    def reread(self, rule: Rule, recipe: Recipe) -> GivenRule:
        """A rule of an earlier fit, over this table's fields."""
        conditions = parse_conditions(rule.text, self._fields)
        if rule.text in recipe.special:
            return self._special_rule(conditions)
        weights = rule.weights if rule.text in recipe.fixed else None
        return self.constrain(conditions, weights, rule.expert)

    def _special_rule(self, conditions: tuple[Condition, ...]) -> GivenRule:
        return GivenRule(conditions, sign_limits(0, self.family.n_scores), False, is_special=True)

    def read_special(self, special: Any) -> list[GivenRule]:
        """A rule for each code, which no monotone column binds."""
        conditions: list[Condition] = []
        for name, codes in _as_mapping(special, "special", '{"months": [-7, -9]}').items():
            field = self._fields[self._position(name)]
            if not field.kind.has_order:
                raise InputError(
                    f"Column {field.name!r} has no order, so it needs no special codes."
                )
            for value in (parse_value(field, level_text(code)) for code in as_list(codes)):
                if field.kind.has_levels:
                    conditions.append(Levels(field, (field.levels[int(value)],)))
                else:
                    conditions.append(Interval(field, value, value, includes_high=True))
        return [self._special_rule((condition,)) for condition in dict.fromkeys(conditions)]

    def constrain(
        self, conditions: tuple[Condition, ...], weight: Any = None, expert: bool = True
    ) -> GivenRule:
        """A rule with the limits that its fixed weight, or monotone columns, put on it."""
        signs = {self._required_sign(condition) for condition in conditions} - {0}
        limits = sign_limits(sum(signs), self.family.n_scores)
        fixed = None if weight is None else self._fixed_scores(weight)
        is_barred = fixed is not None and not np.array_equal(fixed, fixed.clip(*limits))
        if len(signs) > 1 or is_barred:
            raise _conflict(conditions)
        return GivenRule(conditions, limits if fixed is None else np.array([fixed, fixed]), expert)

    def check_points(self, rules: Sequence[GivenRule], codebooks: Sequence[Codebook]) -> None:
        """`x is 1` says that x is high only if the column holds nothing but 0 and 1."""
        special = special_values(rules)
        for rule in (rule for rule in rules if not rule.is_special):
            for c in rule.conditions:
                at = self._names.index(c.field.name)
                if self.directions[at] and isinstance(c, Interval) and c.point is not None:
                    others = set(codebooks[at].values) - {0, 1, *special.get(c.field.name, ())}
                    if others:
                        raise _conflict(rule.conditions)

    def _fixed_scores(self, weight: Any) -> np.ndarray:
        if self._n_weights == 1:
            if np.size(weight) != 1 or np.asarray(weight).dtype.kind not in "iuf":
                raise InputError(f"A fixed weight is one number, not {weight!r}.")
            return self.family.scores(np.array(check_weights(np.ravel(weight).tolist())))
        if isinstance(weight, Mapping):
            by_position = {find_class(label, self._classes): w for label, w in weight.items()}
            weight = [by_position.get(position, 0.0) for position in range(len(self._classes))]
        elif np.ndim(weight) == 0 and self.family.n_scores == 1:
            weight = [0.0, weight] if self._event_sign > 0 else [weight, 0.0]
        if np.shape(weight) != (len(self._classes),) or np.asarray(weight).dtype.kind not in "iuf":
            raise InputError(
                f"A fixed weight is log-odds for two classes, or {{class: weight}}, not {weight!r}."
            )
        return self.family.scores(np.array(check_weights(weight)))

    def _required_sign(self, condition: Condition) -> int:
        direction = int(self.directions[self._names.index(condition.field.name)])
        if not direction or isinstance(condition, Gap):
            return 0
        if isinstance(condition, Graded):
            return direction if condition.end > condition.start else -direction
        if isinstance(condition, Interval) and condition.point in (0, 1):  # of a 0/1 column
            return direction if condition.point else -direction
        if isinstance(condition, Levels):
            holds = np.isin(condition.field.levels, condition.levels) != condition.negated
            changes = set(np.diff(holds.astype(int)).tolist()) - {0}
        else:
            changes = {1 if sign[0] == ">" else -1 for sign, _ in condition.bounds}
        if len(changes) > 1:
            raise _conflict((condition,))
        return direction * sum(changes)


def _conflict(conditions: tuple[Condition, ...]) -> InputError:
    return InputError(
        f"The expert rule {conjunction_text(conditions)!r} conflicts with a monotone column: "
        "it could move the risk against the declared direction."
    )


def _as_mapping(value: Any, setting: str, example: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{setting} must map column names to values, as in {example}.")
    return value or {}
