"""Each row's reasons, ranked as `Reasons.rank` ranks them, and with no sort or join."""

from itertools import zip_longest

from steelyard.export.sql._dialects import Dialect, Step, grouped
from steelyard.export.sql._terms import weighted_sum
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.reasons import Reasons

_NONE = "CAST(NULL AS TEXT)"


def reason_steps(
    kb: RuleModel, names: list[str], sql: Dialect
) -> tuple[dict[str, str], list[Step]]:
    """Sums over the cells, by name, and the steps from those to a column for each of `names`."""
    reasons, n_columns = Reasons(kb), len(kb.fields)
    rises, keys = {}, {}
    for column, means in enumerate(reasons.means):
        own = [at for at, columns in enumerate(reasons.columns) if column in columns]
        by_score = {}
        for k, mean in enumerate(means.tolist()):
            rules = ((kb.rules[at], float(reasons.weights[at, k])) for at in own)
            by_score[f"score{k + 1}"] = name = f"rise{column + 1}_{k + 1}"
            rises[name] = weighted_sum(-mean, "Less the training mean", rules, sql)
        rise = _of_highest(by_score, sql)
        keys[f"key{column + 1}"] = f"floor({rise} + 0.5) * {n_columns} + {n_columns - 1 - column}"
    steps = [Step("step_keys", [f"{key} AS {name}" for name, key in keys.items()])]
    tops: list[str] = []
    for place in range(1, min(len(names), n_columns) + 1):
        left = [f"CASE WHEN {k} < {tops[-1]} THEN {k} ELSE 0 END" if tops else k for k in keys]
        top = f"{grouped(left, ', ', sql.greatest)} AS top{place}"
        steps.append(Step(f"step_top{place}", [*keys, *tops, top]))
        tops.append(f"top{place}")
    pairs = zip(keys, kb.fields, strict=True)
    columns = " ".join(f"WHEN {key} THEN {sql.text(field.name)}" for key, field in pairs)
    found = [f"CASE WHEN {top} >= {n_columns} THEN CASE {top} {columns} END END" for top in tops]
    padded = zip_longest(found, names, fillvalue=_NONE)
    return rises, [*steps, Step("step_reasons", [f"{text} AS {name}" for text, name in padded])]


def _of_highest(by_score: dict[str, str], sql: Dialect) -> str:
    if len(by_score) == 1:
        return by_score["score1"]
    cases = " ".join(f"WHEN {score} THEN {rise}" for score, rise in by_score.items())
    return f"CASE {grouped(list(by_score), ', ', sql.greatest)} {cases} END"
