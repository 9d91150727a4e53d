"""The model file: versioned JSON in which each rule stands as it is printed."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from steelyard.errors import InputError, listing
from steelyard.files import PathLike
from steelyard.knowledge._parsing import ConditionParser
from steelyard.knowledge.conditions import Interval
from steelyard.knowledge.decisions import Losses, make_losses
from steelyard.knowledge.factors import usable_tallies
from steelyard.knowledge.history import Recipe, ScoreBands
from steelyard.knowledge.links import FITTED_LINKS, class_link
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.rules import Rule
from steelyard.knowledge.tallies import Tally
from steelyard.tables import Field, Kind, Notation
from steelyard.tables.columns import BOOLEAN_LEVELS
from steelyard.tables.limits import MAX_MODEL_BYTES

FORMAT = "steelyard-knowledge-base"
VERSION = 2

Label = str | int | float | bool
Built = TypeVar("Built", bound=RuleModel)
Numbers = tuple[float, ...]


class _Record(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _BaseRule(_Record):
    weights: Numbers
    counts: Numbers


class _Rule(_Record, rename={"text": "if"}):
    text: str
    weights: Numbers
    counts: Numbers
    expert: bool
    shares: Numbers


class _Action(_Record):
    action: Label
    losses: Numbers


class _Model(_Record, omit_defaults=True):
    format: str
    version: int
    target: str
    classes: tuple[Label, ...]
    event: int
    link: str
    inputs: tuple[str, ...]
    columns: tuple[Field, ...]
    base: _BaseRule
    rules: list[_Rule]
    actions: list[_Action]
    tallies: tuple[Tally, ...]
    link_data: dict[str, Any] | None = None
    recipe: Recipe | None = None
    score_bands: ScoreBands | None = None


def encode(kb: RuleModel) -> str:
    losses = kb.losses or Losses((), ())
    labels: Any = kb.classes, losses.actions
    model = _Model(
        *(FORMAT, VERSION, kb.target, labels[0], kb.event, kb.link.name, kb.inputs, kb.fields),
        base=_BaseRule(kb.base, kb.counts),
        rules=[_Rule(r.text, r.weights, r.counts, r.expert, r.shares) for r in kb.rules],
        actions=list(map(_Action, labels[1], losses.matrix)),
        tallies=tuple(usable_tallies(kb).values()),
        link_data=msgspec.to_builtins(kb.fitted_link),
        recipe=kb.recipe,
        score_bands=kb.score_bands,
    )
    document = msgspec.to_builtins(model)
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read(build: type[Built], path: PathLike) -> Built:
    with Path(path).open("rb") as file:
        content = file.read(MAX_MODEL_BYTES + 1)
    if len(content) > MAX_MODEL_BYTES:
        raise InputError(f"{path} is over {MAX_MODEL_BYTES // 10**6} MB, the limit for a model.")
    return decode(build, content, str(path))


def decode(build: type[Built], text: str | bytes, source: str = "This") -> Built:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a Steelyard model, or is cut short: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{source} is not a Steelyard model.")
    if (version := document.get("version")) not in (1, VERSION) or type(version) is not int:
        newer = isinstance(version, int) and version > VERSION
        advice = "It was saved by a newer Steelyard: upgrade to open it." if newer else ""
        raise InputError(
            f"{source} has format version {version!r}, not {VERSION}. {advice}".strip()
        )
    try:
        current = _from_version_1(document) if version == 1 else document
        model = msgspec.convert(current, _Model)
        kb = _assemble(build, model)
        if msgspec.json.decode(msgspec.json.encode(model)) != current:
            raise InputError("A key of a column is unknown or absent, or a number is not finite.")
        return kb
    except (InputError, msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"{source} is a damaged model. {error}") from None


class _Column1(_Record):
    name: str
    kind: Kind
    levels: tuple[str, ...]
    missing: tuple[str, ...]


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """It knew nothing of usual values, and no rule applied to an unknown one: a share of 0."""
    columns = msgspec.convert(document.get("columns"), list[_Column1])
    bitwise = Notation(precision="binary")
    fields = [Field(c.name, c.kind, c.levels, c.missing, notation=bitwise) for c in columns]
    rules = msgspec.convert(document.get("rules"), list[dict[str, Any]])
    classes = msgspec.convert(document.get("classes"), tuple[Label, ...])
    return document | {
        "link": class_link(tuple(map(str, classes))).name,
        "columns": msgspec.json.decode(msgspec.json.encode(fields)),
        "rules": [rule | {"shares": []} for rule in rules],
        "tallies": [],
    }


def _assemble(build: type[Built], model: _Model) -> Built:
    for names in (model.inputs, [field.name for field in model.columns]):
        if len(set(names)) < len(names):
            raise InputError("A column is listed twice.")
    parser = ConditionParser(map(_checked, model.columns))
    rules = tuple(
        Rule(parser.parse(r.text), r.weights, r.counts, r.expert, r.shares) for r in model.rules
    )
    classes, base, losses = model.classes, model.base, None
    if actions := model.actions:
        losses = make_losses([a.losses for a in actions], classes, [a.action for a in actions])
    described = (model.target, model.inputs, base.counts, losses, model.event, model.tallies)
    link = FITTED_LINKS.get(model.link)
    fitted = msgspec.convert(model.link_data, link) if link else None
    if msgspec.json.decode(msgspec.json.encode(fitted)) != model.link_data:
        raise InputError(f"The link {model.link!r} has an unknown key, or lacks one.")
    kb = build(classes, base.weights, rules, *described, fitted, model.recipe, model.score_bands)
    bands, n_scores = kb.score_bands, len(kb.link.scored)
    if bands and len(bands.shares) != (len(bands.edges) + 1 if n_scores == 1 else n_scores):
        raise InputError("It needs a share for each band of the score.")
    if model.link != kb.link.name:
        raise InputError(f"Its classes need the link {kb.link.name!r}, not {model.link!r}.")
    fields = {field.name: field for field in kb.fields}
    for tally in kb.tallies:
        if tally.column not in fields:
            raise InputError(f"It has a second tally of {tally.column!r}, or no rule on it.")
        tally.check(fields.pop(tally.column), len(classes))
    return kb


def _checked(field: Field) -> Field:
    name, kind, levels, missing = field.name, field.kind, field.levels, field.missing
    if field.usual:
        Interval(field, *field.usual, includes_high=True)  # refuses what is no range on its scale
    fixed = BOOLEAN_LEVELS if field.kind is Kind.BOOLEAN else None if field.kind.has_levels else ()
    if len(field.level_codes) < len(levels) or fixed not in (None, field.levels):
        raise InputError(f"Column {name!r}, a {kind}, cannot have the levels {listing(levels)}.")
    if len({*levels, *missing}) < len(levels) + len(missing):
        raise InputError(f"Column {name!r} cannot have the missing codes {listing(missing)}.")
    return field
