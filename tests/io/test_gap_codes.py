"""Codes for a gap, given once to the reader, hold wherever the model scores."""

import io

import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase, RuleClassifier, read_table
from steelyard.classifiers import GaussianBayes
from steelyard.knowledge import Gap, Rule
from steelyard.tables import Field, Kind, conform_table, make_table

# Those of unknown age are well, and those over 60 ill: 99 as an age would mislead.
TRAINING = "age,ill\n" + "30,no\n99,no\n70,yes\nrefused,no\n80,yes\n45,no\n" * 20


@pytest.fixture(params=["rules", "kex"])
def model(request, cli, tmp_path):
    path, codes = tmp_path / "model.json", ("--missing", "age=99", "--missing", "refused")
    options = ("-t", "ill", "--method", request.param, "--no-estimate", "-o", path)
    outcome = cli("fit", "-", *options, *codes, stdin=TRAINING)
    assert "Read 99 or refused as missing in age." in outcome.out
    return path


def test_every_command_remembers(cli, model):
    coded, blank = ("age,ill\n80,yes\n" + rows for rows in ("99.0,no\nrefused,no\n", ",no\n,no\n"))
    scored = pd.read_csv(io.StringIO(cli("predict", model, "-", stdin=coded).out))
    assert scored["prediction"].tolist() == ["yes", "no", "no"]
    assert scored["age"].tolist() == ["80", "99.0", "refused"]
    for command in (
        ("explain", model, "-"),
        ("export", model, "--format", "points", "--data", "-"),
    ):
        assert cli(*command, stdin=coded).out == cli(*command, stdin=blank).out != ""
    endings = [
        cli("consult", model, stdin=f"{reply}\n").out for reply in ("missing", 99, "refused")
    ]
    assert len({ending.split("\n")[-2] for ending in endings}) == 1


def test_every_form_of_input_to_the_library(model):
    kb = KnowledgeBase.load(model)
    blank = kb.predict_proba({"age": np.nan})
    frame = pd.DataFrame({"age": [99, 99]})
    for X in ({"age": 99}, {"age": " refused"}, frame, frame.to_numpy(), make_table(frame)):
        assert (kb.predict_proba(X) == blank).all()
    assert (kb.predict_proba({"age": 98}) != blank).all()


@pytest.mark.parametrize("estimator", [RuleClassifier(n_rules=2), GaussianBayes()])
def test_a_frame_carries_its_codes_to_an_estimator(read, estimator):
    table = read(TRAINING, missing=[99, "refused"])[0].sample(100, random_state=0)
    estimator.fit(table.drop(columns="ill"), table["ill"])
    coded, blank = estimator.predict_proba(pd.DataFrame({"age": [99, None]}))
    assert coded.tolist() == blank.tolist()


def test_which_codes_each_column_keeps(read, tmp_path):
    text = "dose;ward;insured\n1,5;a;true\n-9,9;0;false\n2,5;b;true\n"
    frame, _ = read(text, missing=["-9,9", 0])
    # Databases store false as 0.
    kept = [("-9.9", "0"), ("-9,9", "0"), ("-9,9",)]
    assert [field.missing for field in make_table(frame).fields] == kept
    assert make_table(frame[["dose"]].fillna(0)).fields[0].missing == ("-9.9",)
    frame.to_parquet(tmp_path / "copy.parquet")
    assert read_table(tmp_path / "copy.parquet").shape == frame.shape


def test_a_typed_table_meets_codes_among_levels():
    table = make_table(pd.DataFrame({"ward": ["b", "9", "z"]}))
    field = Field("ward", Kind.CATEGORY, ("a", "b"), ("9",))
    assert conform_table(table, [field])["ward"].values.tolist() == [1, -1, 2]


def test_a_model_file_whose_code_is_also_a_level_is_refused():
    rule = Rule([Gap(Field("ward", Kind.CATEGORY, ("a", "b"), ("a",)))], (0, 1))
    with pytest.raises(InputError, match="missing codes 'a'"):
        KnowledgeBase.from_json(KnowledgeBase((0, 1), (0, 0), [rule]).to_json())
