"""The rules, a points card or a scorecard, as a workbook."""

from pathlib import Path
from typing import Any

import pandas as pd

from steelyard.export import card_text, scorecard_text
from steelyard.export._portable import scale_notes
from steelyard.export._rounding_cost import labelled_measures
from steelyard.export.points import PointsCard
from steelyard.export.scorecards import Scorecard
from steelyard.files import PathLike
from steelyard.io.writing import write_sheets, write_table
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.cautions import scale_note
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.printing import heading, legend
from steelyard.knowledge.spelling import quote


def is_workbook(path: PathLike | None) -> bool:
    return path is not None and Path(path).suffix.lower() == ".xlsx"


def write_rules(kb: KnowledgeBase, path: PathLike | None = None) -> None:
    """Write the table of rules. A workbook also says how to apply them, and holds any losses."""
    rules, is_flat = kb.to_frame(), not is_workbook(path)
    if is_flat and scale_notes(kb):  # it has no other sheet to hold them
        rules["values"] = ["", *map(_scales, kb.rules)]
    if kb.link.steps:
        rules = pd.concat([rules, _steps(kb)], ignore_index=True)
    if path is None or is_flat:
        return write_table(rules, path)
    notes = pd.DataFrame({heading(kb): [*legend(kb), *scale_notes(kb)]})
    return write_sheets({"Rules": rules, **_losses(kb), "Notes": notes}, path)


def _steps(kb: KnowledgeBase) -> pd.DataFrame:
    """The link's times or levels, as further lines of the table of rules."""
    link = kb.link
    what = f"risk by {quote(link.time)} =" if isinstance(link, Hazard) else "chance of at least"
    texts = [f"Only for the {what} {name}" for name in link.steps]
    return pd.DataFrame({"rule": texts, "weight": list(link.steps.values())})


def _scales(rule: Rule) -> str:
    fields = (condition.field for condition in rule.conditions)
    return "; ".join(f"{quote(f.name)}: {note}" for f in fields if (note := scale_note(f)))


def write_card(card: PointsCard | Scorecard, path: PathLike) -> None:
    """Write a workbook of the points, the risks, and what rounding costs."""
    sheets = {"Points": card.points().round(4)}
    if isinstance(card, Scorecard) and card.joint:
        sheets["Adjustments"] = card.adjustments().round(4)
    sheets |= {"Risks": card.risks(), **_losses(card.rounded)}
    if card.cost and card.cost.measures is not None:
        measures = labelled_measures(card.rounded, card.cost.measures)
        sheets["Cost of rounding"] = measures.reset_index(names="measure")
    words: Any = scorecard_text if isinstance(card, Scorecard) else card_text
    notes = [*words.instructions(card), *words.notes(card)]
    if "total" in sheets["Risks"]:
        notes.append("A total beyond either end of the table takes the line at that end.")
    write_sheets(sheets | {"Notes": pd.DataFrame({words.title(card): notes})}, path)


def _losses(kb: KnowledgeBase) -> dict[str, pd.DataFrame]:
    if not kb.losses:
        return {}
    frame = pd.DataFrame(kb.losses.matrix, columns=[f"loss_if_{name}" for name in kb.class_names])
    frame.insert(0, "action", list(map(str, kb.losses.actions)))
    return {"Losses": frame}
