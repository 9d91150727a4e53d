"""What errors cost, the threshold that follows, and the errors that were made at it."""

import numpy as np

from steelyard.errors import counted
from steelyard.knowledge import KnowledgeBase, printing
from steelyard.knowledge.spelling import quote
from steelyard.report.figures import Cells, decides_by_risk, decision_steps, name_decision
from steelyard.study.assessment import Assessment


def _plain_costs(kb: KnowledgeBase) -> np.ndarray | None:
    """Of a false alarm and of a miss, if the actions are the two classes and only errors cost."""
    if not decides_by_risk(kb) or kb.stakes.actions != kb.classes:
        return None
    matrix, event = np.array(kb.stakes.matrix), kb.event
    costs = matrix[[event, 1 - event], [1 - event, event]]
    return costs if costs.min() > 0 and not matrix.diagonal().any() else None


def cost_cells(kb: KnowledgeBase) -> Cells:
    """The losses, unless `describe_costs` gives them."""
    if not kb.losses or _plain_costs(kb) is not None:
        return []
    names = printing.name_classes(kb, "{target} = {name}")
    lines = zip(kb.losses.actions, kb.losses.matrix, strict=True)
    return [
        ["cost of deciding", *(f"if truly {name}" for name in names)],
        *([quote(str(action)), *(f"{cost:,g}" for cost in own)] for action, own in lines),
    ]


def describe_costs(kb: KnowledgeBase, assessment: Assessment | None) -> list[str]:
    if not kb.link.outcome.has_levels:
        return []
    lines, costs = [], _plain_costs(kb)
    if not kb.losses:
        lines.append("No costs were given, so every error counts the same.")
    elif costs is not None:
        lines.append(f"A missed event costs {costs[1]:,g}, and a false alarm {costs[0]:,g}.")
    lines.append(f"The model decides {name_decision(kb)}.")
    if assessment is None or assessment.decisions is None:
        return lines
    matrix, decided = np.array(kb.stakes.matrix), assessment.decisions.to_numpy()
    wrong, cases = (decided * (matrix > matrix.min(axis=0))).sum(axis=0), decided.sum(axis=0)
    if costs is None:
        errors = f"was not the best decision for {wrong.sum():,.0f} of {cases.sum():,.0f} cases"
    else:
        errors = (
            f"missed {wrong[kb.event]:,.0f} of {counted(round(cases[kb.event]), 'event')}, and "
            f"raised {counted(round(wrong[1 - kb.event]), 'false alarm')} among "
            f"{counted(round(cases[1 - kb.event]), 'other case')}"
        )
    return [*lines, f"In testing, that {errors}."]


def operating_points(kb: KnowledgeBase, assessment: Assessment) -> list[tuple[float, float, float]]:
    """Each threshold of the decision, with the shares of the others and of the events above it."""
    if not decides_by_risk(kb) or assessment.decisions is None:
        return []
    decided = assessment.decisions.to_numpy()[:, [1 - kb.event, kb.event]]
    names = [quote(str(action)) for action in kb.stakes.actions]
    risks, taken = zip(*decision_steps(kb), strict=True)
    above = decided[[names.index(name) for name in taken]][::-1].cumsum(axis=0)[::-1]
    shares = above / decided.sum(axis=0).clip(1e-300)
    return [(risk, *own) for risk, own in zip(risks[1:], shares[1:].tolist(), strict=True)]
