import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings

from steelyard import InputError, KexClassifier, KnowledgeBase, RuleClassifier, read_table
from steelyard.knowledge import Interval, Rule
from steelyard.tables import Field, Kind
from tests.export.models import LINKS, ROWS, model
from tests.strategies import bases_with_rows


def in_columns(kb, frame, n):
    """The library's reasons, laid out as in a file."""
    found = kb.reasons(frame, n).groupby("row")["factor"].agg(list)
    return [(found.get(row, []) + [None] * n)[:n] for row in frame.index]


def listed(results, n):
    columns = results[[f"reason_{place + 1}" for place in range(n)]].astype(object)
    return columns.where(columns.notna(), None).to_numpy().tolist()


def assert_same_reasons(database, kb, frame, n):
    database.load(frame)
    results = database.select(kb.to_sql("patients", database.dialect, reasons=n))
    assert list(results)[-2:] == [f"reason_{n}", "caution"]
    # Where two classes are within rounding of each other, either may be the likeliest.
    totals = np.sort(kb.totals(frame))
    is_clear = (np.diff(totals[:, -2:]) > 1e-9).all(axis=1)
    pairs = zip(listed(results, n), in_columns(kb, frame, n), is_clear, strict=True)
    assert all(ours == theirs for ours, theirs, counts in pairs if counts)


def test_hand_worked_reasons():
    X = pd.DataFrame(
        {"age": [47, 25, None], "town": ["Rye", "Ayr", "new"], "pain": ["bad", "none", "bad"]},
        index=["a", "b", "c"],
    )
    found = model("time").reasons(X)
    assert list(found) == ["row", "factor", "value", "weight"]
    assert found.iloc[:, :3].to_numpy().tolist() == [
        ["a", "town", "Rye"],
        ["a", "pain", "bad"],
        ["a", "age", "47"],
        ["c", "age", "not known"],
        ["c", "pain", "bad"],
    ]
    joint, partly = 0.9 * (1 - 0.2) / 2, 0.9 * (0.45 - 0.2) / 2
    town, age = 0.8 * 0.7 + 0.35 * 0.2, 1.7 * (7 / 30 - 0.4) + 0.6 * 0.1 + joint
    assert found["weight"].tolist() == pytest.approx([town, joint, age, partly, partly])
    assert model("time").reasons(X, 1)["factor"].tolist() == ["town", "age"]


@pytest.mark.parametrize("learner", [RuleClassifier(n_rules=4), KexClassifier(max_length=2), None])
def test_a_columns_own_rules_are_measured_from_their_training_mean(data_folder, learner):
    X = read_table(data_folder / "clinic.csv")
    y = X.pop("outcome")
    old = data_folder / "model-version-1-clinic.json"
    kb = learner.fit(X, y).knowledge_base_ if learner else KnowledgeBase.load(old)
    kb = replace(kb, rules=[rule for rule in kb.rules if len(rule.conditions) == 1])
    added = kb.explain(X, by="factor").query("value != ''").set_index(["row", "factor"])["weight"]
    rises = added - added.groupby("factor").transform("mean")
    found = kb.reasons(X, 99).set_index(["row", "factor"])["weight"]
    np.testing.assert_allclose(found, rises[found.index], atol=2e-3)
    assert set(rises.index[rises > 2e-3]) <= set(found.index)


def test_with_many_classes_the_reasons_are_for_the_likeliest():
    x, z = (Interval(Field(name, Kind.NUMBER), 1) for name in "xz")
    rules = [Rule([x], (5, 7, 5), shares=[0.5]), Rule([z], (0, 0, 1), shares=[0.5])]
    found = KnowledgeBase(tuple("abc"), (0, 0, 0), rules).reasons({"x": [1, 0], "z": [0, 1]})
    assert found[["factor", "class", "weight"]].to_numpy().tolist() == [
        ["x", "b", pytest.approx(1)],
        ["z", "b", pytest.approx(0.25)],
        ["x", "c", pytest.approx(0.5)],
        ["z", "c", pytest.approx(0.5)],
    ]


def test_ties_go_to_the_earlier_column_whatever_the_last_bit(database):
    x, z = (Field(name, Kind.NUMBER) for name in "xz")
    terms = (x, 1, 0.3), (z, 1, 0.1), (z, 2, 0.2)
    rules = [Rule([Interval(f, cut)], (0, w), shares=[0.5]) for f, cut, w in terms]
    kb, frame = KnowledgeBase((0, 1), (0, 0), rules), pd.DataFrame({"x": [5, None], "z": [5, None]})
    assert in_columns(kb, frame, 3) == [["x", "z", None], [None] * 3]
    assert_same_reasons(database, kb, frame, 3)
    assert_same_reasons(database, replace(kb, rules=()), frame, 1)


@settings(max_examples=12, phases=[Phase.generate])
@given(bases_with_rows(respelt=True))
def test_random_models_give_the_same_reasons_in_sql(database, pair):
    kb, frame = pair
    rules = [replace(rule, counts=[3] * len(kb.classes)) for rule in kb.rules]
    kb = replace(kb, rules=rules, counts=[10] * len(kb.classes))
    assert_same_reasons(database, kb, frame, 3)


@pytest.mark.parametrize("outcome", LINKS)
def test_every_link_gives_the_same_reasons_in_sql(database, outcome):
    assert_same_reasons(database, model(outcome, 2000), ROWS, 2)


def test_the_commands(cli, tmp_path):
    (kb := model("number")).save(path := tmp_path / "model.json")
    scored = cli("predict", path, "-", "--reasons", 4, stdin=ROWS.to_csv(index=False)).out
    assert scored.partition("\n")[0].endswith("reason_3,reason_4,caution")
    assert listed(pd.read_csv(io.StringIO(scored)), 4) == in_columns(kb, ROWS, 4)
    assert cli("export", path, "-f", "sql", "--reasons", 2).out == kb.to_sql("data", reasons=2)


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="how many of them met the rule town is missing"):
        replace(model("number"), counts=()).reasons(ROWS)
    with pytest.raises(InputError, match="n must be a whole number"):
        model("number").reasons(ROWS, 0)
    with pytest.raises(InputError, match="reasons must be a whole number"):
        model("number").to_sql("t", reasons=-1)
    assert model("number").reasons(ROWS[:0]).shape == (0, 4)
