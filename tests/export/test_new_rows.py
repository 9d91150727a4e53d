"""Unknown, unusual and single-precision values, and figures that belong to the decision."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase, RuleClassifier, read_table
from steelyard.consult.replies import read_reply
from steelyard.decisions import make_losses
from steelyard.export import points_card, to_pmml, to_python
from steelyard.knowledge import Interval, Rule
from steelyard.report.form import form_model
from steelyard.tables import Field, Kind
from steelyard.tables.notation import Notation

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
