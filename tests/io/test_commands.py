"""`inspect`, `predict`, and what every command gets from a file."""

import csv
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase, RuleClassifier, read_table
from steelyard.cli._inputs import Reading, read_new, read_training
from steelyard.errors import collect_notices
from steelyard.io import _delimited
from steelyard.knowledge import Rule, parse_conditions
from steelyard.tables import Field, Kind

FIELDS = [Field("dose", Kind.NUMBER), Field("ward", Kind.CATEGORY, ("007", "7", "NA"))]
NEW = 'id;ward;dose;note\n01;007;"1,50";=1+1\n02;7;?;"a,b"\n;;;\n04;NA;12;\n'
# Each rule triples the odds.
RISKS = [0.75, 0.5, 0.5, 0.75]


def save_model(path, classes=("ill", "well"), conditions=("ward is 007", "dose >= 10")):
    rules = [Rule(parse_conditions(text, FIELDS), (np.log(3), 0)) for text in conditions]
    KnowledgeBase(classes, (0, 0), rules).save(path)
    return path


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path / "model.json")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(_delimited, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(_delimited, "_BATCH_CELLS", 4_000)


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def test_inspect(cli, data_folder):
    outcome = cli("inspect", data_folder / "clinic-typed.csv", "--ordered", "PAIN=None,mild,severe")
    lines = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert lines[0] == "160 rows, 7 columns"
    assert lines[4].startswith("chol number 8 ")
    assert "pain ordered 0 3 None (53) < mild (56) < severe (51)" in lines
    assert "8 cells as missing" in outcome.err


def test_bad_input_is_one_line(cli, tmp_path):
    for source in (tmp_path / "absent.csv", tmp_path, "-"):
        outcome = cli("inspect", source)
        assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)


def test_predict_keeps_every_row_as_it_was_typed(cli, model):
    header, *rows = rows_of(cli("predict", model, "-", stdin=NEW).out)
    assert header == ["id", "ward", "dose", "note", "prediction", "p_ill", "p_well", "caution"]
    assert [row[:4] for row in rows] == list(csv.reader(NEW.splitlines()[1:], delimiter=";"))
    assert [float(row[5]) for row in rows] == pytest.approx(RISKS)


def test_a_row_alone_scores_as_it_does_among_others(cli, model):
    header, *lines = NEW.splitlines()
    for line, risk in zip(lines, RISKS, strict=True):
        outcome = cli("predict", model, "-", stdin=f"{header}\n{line}\n")
        assert float(rows_of(outcome.out)[1][5]) == pytest.approx(risk)
        frame = read_new(io.StringIO(f"{header}\n{line}\n"), FIELDS, Reading())
        assert KnowledgeBase.load(model).predict_proba(frame)[0, 0] == pytest.approx(risk)


def test_predict_writes_typed_files(cli, model, tmp_path):
    for name in ("out.xlsx", "out.parquet"):
        assert cli("predict", model, "-", "--output", tmp_path / name, stdin=NEW).status == 0
    first = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in first[:5]] == ["01", "007", 1.5, "=1+1", "ill"]
    assert first[3].data_type == "s"
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame.iloc[0, :5].tolist() == ["01", "007", 1.5, "=1+1", "ill"]
    assert frame["p_ill"].tolist() == pytest.approx(RISKS)


@pytest.mark.parametrize("classes", [(2, 7), (False, True), (0.5, 1.0)])
def test_predictions_are_spelt_like_their_columns(cli, tmp_path, classes):
    model = save_model(tmp_path / "model.json", classes, conditions=())
    header, row = rows_of(cli("predict", model, "-", stdin="prediction\nx\n").out)
    assert header[:3] == ["prediction_input", "prediction", f"p_{row[1]}"]


def test_predict_refusals(cli, model, tmp_path):
    (data := tmp_path / "new.csv").write_text("ward,doze\n7,1\n")
    outcome = cli("predict", model, data)
    assert (outcome.status, outcome.out) == (2, "")
    assert "'dose', which the data lacks. Did you mean 'doze'?" in outcome.err
    assert "also an input" in cli("predict", model, data, "--output", data).err
    assert "needs the column" in cli("predict", model, "-", "--ignore", "dose", stdin=NEW).err
    assert "'high' in data row 1" in cli("predict", model, "-", stdin="ward,dose\n7,high\n").err


@pytest.mark.parametrize("late_row", ["x,9,12.5", "x,9"])
def test_a_stream_of_batches(cli, model, tmp_path, small_batches, late_row):
    lines = [
        f"{n},{'9' if n % 100 == 0 else '007'},{'' if n < 9_000 else n}" for n in range(20_000)
    ]
    lines[15_000] = late_row
    (data := tmp_path / "new.csv").write_text("n,ward,dose\n" + "\n".join(lines) + "\nTotal,,5\n")
    outcome = cli("predict", model, data, "--output", tmp_path / "out.parquet")
    assert outcome.err.count("unseen") == outcome.err.count("200 rows with a level unseen") == 1
    scored, kb = pd.read_parquet(tmp_path / "out.parquet"), KnowledgeBase.load(model)
    assert scored["n"].tolist() == [line.split(",")[0] for line in lines]
    whole = kb.predict_proba(read_table(data, fields=kb.fields))
    assert np.array_equal(scored[["p_ill", "p_well"]], whole)


def test_memory_does_not_grow_with_the_file(cli, model, tmp_path, small_batches):
    def peak(n_rows):
        (data := tmp_path / "new.csv").write_text("ward,dose\n" + "007,12.5\n" * n_rows)
        tracemalloc.start()
        assert cli("predict", model, data, "--output", tmp_path / "out.csv").status == 0
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(40_000) * 1.5 > peak(200_000)


def test_predict_imports_no_learner(model):
    script = (
        "import sys; from steelyard.cli.app import main\n"
        "try: main()\n"
        "finally: print({'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "predict", model, "-"]
    done = subprocess.run(command, input=NEW, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("set()\n")


def training(labels, **options):
    lines = [f"{n},Ann {n},{n % 3},{label}" for n, label in enumerate(labels * 6, 1)]
    with collect_notices() as notices:
        text = io.StringIO("\n".join(["row,name,x,Out come", *lines]))
        roles = {"weights": options.pop("weights", None)}
        return read_training(text, " out  COME", Reading(**options), **roles), "\n".join(notices)


def test_identifiers_are_set_aside_unless_they_are_wanted():
    found, notices = training(["a", "b"])
    assert list(found.X) == ["x"]
    assert "Set aside 'row'" in notices
    assert "Set aside 'name'" in notices
    found, notices = training(["a", "b"], keep=["NAME"], weights="row")
    assert (list(found.X), found.weights.name, notices) == (["name", "x"], "row", "")
    with pytest.raises(InputError, match="is needed"):
        training(["a", "b"], ignore=["out come"])


@pytest.mark.parametrize(
    "labels",
    [
        ["TRUE", "FALSE"],
        ["01", "02"],
        ["1.0", "0.0"],
        ["+", "-"],
        ["2", "10", "?"],
        ["1", "2", "x"],
    ],
)
def test_labels_stay_as_they_were_written(labels):
    assert set(map(str, training(labels)[0].y.dropna())) == set(labels) - {"?"}


@pytest.mark.parametrize(
    "messy",
    ["cp1251.csv", "semicolon-cp1252.csv", "title.csv", "title.xlsx", "typed.csv", "utf16.txt"],
)
def test_clinic_files_give_the_rules_and_risks_of_their_twins(cli, data_folder, tmp_path, messy):
    clean, target = ("clinic-ru.csv", "исход") if "1251" in messy else ("clinic.csv", "outcome")
    models, risks = [], []
    for path in (data_folder / clean, data_folder / f"clinic-{messy}"):
        found = read_training(path, target, Reading())
        models.append(RuleClassifier(n_rules=6).fit(found.X, found.y).knowledge_base_)
        models[0].save(tmp_path / "model.json")
        risks.append(
            [row[-4:] for row in rows_of(cli("predict", tmp_path / "model.json", path).out)]
        )
    assert models[0].rules
    assert models[0] == models[1]
    assert risks[0] == risks[1]
