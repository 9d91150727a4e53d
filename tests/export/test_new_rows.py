"""Unknown, unusual and single-precision values, and figures that belong to the decision."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase, RuleClassifier, read_table
from steelyard.consult.replies import read_reply
from steelyard.export import points_card, to_pmml, to_python
from steelyard.knowledge import Interval, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.report._form import form_model
from steelyard.tables import Field, Kind
from steelyard.tables.notation import Notation
from tests.export.test_agreement import assert_agrees, base_of, each_level

MASS = Field("mass", Kind.NUMBER, usual=(0, 130), notation=Notation("kg", ","))
KB = KnowledgeBase((0, 1), (0, -2), [Rule([Interval(MASS, 0.9)], (0, 2), shares=[0.5])])


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb"])
def test_a_real_column_meets_its_cut(request, dialect):
    scored = request.getfixturevalue(dialect)(
        KB, pd.DataFrame({"mass": [0.9]}), types={"mass": "REAL"}
    )
    assert scored["p_1"].tolist() == [0.5]


def test_a_float32_cell_meets_its_cut():
    exec(to_python(KB), module := {})
    assert module["predict_proba"]({"mass": np.float32(0.9)})[1] == 0.5


def test_the_card_has_a_line_for_an_unknown_value_and_exports_state_the_unit():
    card = points_card(KB, 2)
    assert card.points().to_numpy().tolist() == [["mass >= 0.9", 2], ["mass is missing", 1]]
    for text in (str(card), KB.to_sql("t"), to_pmml(KB), to_python(KB)):
        assert "mass: in kg, usually 0 to 130." in text


def test_a_cards_accuracy_is_that_of_its_decision():
    kb = replace(KB, losses=make_losses(9, (0, 1)))
    card = points_card(kb).measured({"mass": [0, 0, 0, 0]}, [0, 0, 0, 1])
    assert card.cost.measures.loc["accuracy", "card"] == 0.25
    assert "accuracy at 10% risk" in str(card)


def test_typed_values_follow_the_notation(cli, tmp_path):
    assert [read_reply(MASS, text) for text in ("70,5 kg", "9.900")] == ["70.5", "9900"]
    seen = Field("seen", Kind.DATE, notation=Notation(day_order="dmy"))
    assert read_reply(seen, "01/02/2024") == "2024-02-01"
    with pytest.raises(InputError, match="is in 'kg'"):
        read_reply(MASS, "154 lb")
    KB.save(model := tmp_path / "model.json")
    assert "mass = 450 is out of range" in cli("consult", model, "--given", "mass=450").out


def test_no_export_lists_a_rare_level(data_folder):
    X = read_table(data_folder / "faults" / "rare_names.csv")
    y = X.pop(X.columns[-1])
    kb = RuleClassifier(n_rules=3).fit(X, y).knowledge_base_
    counts = pd.concat(X[f.name].value_counts() for f in kb.fields if f.kind.has_levels)
    rare = counts.index[counts < 5]
    form = form_model(kb, {f.name: set(X[f.name]) for f in kb.fields})
    texts = [
        kb.to_sql("t"),
        to_pmml(kb),
        to_python(kb),
        points_card(kb),
        kb.to_frame().to_csv(),
        form,
    ]
    words = set(re.findall(r"\w+", " ".join(map(str, texts))))
    assert len(rare) > 50
    assert not [name for name in rare if name in words - set(re.findall(r"\w+", str(kb)))]


def test_of_very_many_levels_only_those_in_rules_are_listed(engine):
    doctor = Field("doctor", Kind.CATEGORY, tuple(f"Name{n}" for n in range(101)))
    kb = base_of(Levels(doctor, ("Name7",)), Levels(doctor, ("Name8",), negated=True))
    for text in (kb.to_sql("t"), to_pmml(kb)):
        assert set(re.findall(r"name\d+", text.lower())) == {"name7", "name8"}
    frame = pd.DataFrame({"doctor": ["Name7", " NAME8", "Name9", None]})
    assert_agrees(engine, kb, frame)


def test_a_long_scale_still_tells_low_levels_from_unknown_ones(engine):
    grade = Field("grade", Kind.ORDERED, tuple(f"g{n}" for n in range(101)))
    kb = replace(KB, rules=[Rule([Interval(grade, 99)], (0, 2), shares=[0.5])], inputs=("grade",))
    assert_agrees(engine, kb, pd.DataFrame({"grade": ["g0", "g100", "off"]}))


@pytest.mark.parametrize("cells", [[1, 2, 3, 9, 4], [1.0, 9.0, None], ["1", "01", "low", "3"]])
def test_a_bare_code_scores_as_its_label(engine, cells):
    labels = Notation(labels=(("1", "low"), ("2", "high"), ("3", "low"), ("9", "refused")))
    pain = Field("pain", Kind.CATEGORY, ("3", "high", "low"), ("refused",), notation=labels)
    kb, frame = each_level(pain), pd.DataFrame({"pain": cells})
    assert kb.conform(frame)["pain"].values[0] == pain.level_codes["low"]
    assert_agrees(engine, kb, frame)


def with_precision(precision):
    return base_of(Interval(replace(MASS, notation=Notation(precision=precision)), 0.9))


def test_a_version_1_model_takes_singles_bit_for_bit(duckdb):
    kb, frame = with_precision("binary"), pd.DataFrame({"mass": np.float32([0.9])})
    assert kb.predict_proba(frame)[0, 1] < 0.5
    assert_agrees(duckdb, kb, frame, types={"mass": "REAL"})
    exec(to_python(kb), module := {})
    assert module["predict_proba"]({"mass": np.float32(0.9)})["yes"] < 0.5


@pytest.mark.parametrize("name", ["python", "postgresql", "duckdb"])
def test_a_widened_single_meets_its_cut(request, name):
    masses = [float(np.float32(0.9)), 0.89999998, 0.0, 1e-60, 1e60, np.inf, None]
    kb, frame = with_precision("single"), pd.DataFrame({"mass": masses})
    assert kb.predict_proba(frame)[0, 1] == 0.5
    assert_agrees(request.getfixturevalue(name), kb, frame)
