import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from steelyard import KnowledgeBase, RuleClassifier
from steelyard.export import to_pmml, to_python
from steelyard.knowledge import Interval, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.tables import Field, Kind

AGE, PAIN = Field("age", Kind.NUMBER), Field("pain", Kind.CATEGORY, ("a\tb\rc", "severe"))
RULES = [Rule([Interval(AGE, 60)], (1, 0)), Rule([Levels(PAIN, PAIN.levels)], (1.7, 0))]
KB = KnowledgeBase(("ill", "well"), (0, 1.2), RULES, target="outcome", event=0)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KB.save("model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        ("sql", "m.sql", KB.to_sql("data")),
        ("pmml", "m.pmml", to_pmml(KB)),
        ("python", "m.py", to_python(KB)),
    ],
    ids=["sql", "pmml", "python"],
)
def test_files_and_pipes_get_the_exact_text(cli, model, kind, name, text):
    assert cli("export", model, "--format", kind).out == text
    assert cli("export", model, "--output", name).out == ""
    assert model.with_name(name).read_bytes() == text.encode()


def test_sql_options(cli, model):
    options = ["--table", "t", "--schema", "s", "--dialect", "duckdb"]
    assert cli("export", model, "-f", "sql", *options).out == KB.to_sql("t", "duckdb", "s")


def test_the_python_export_runs_without_any_package(cli, model):
    cli("export", model, "-o", "risk.py")
    script = "import risk; print(risk.predict({' Age': '70', 'pain': 'Severe'})); risk.predict({})"
    done = subprocess.run(
        [sys.executable, "-S", "-E", "-c", script], capture_output=True, text=True
    )
    assert done.stdout == "ill\n"
    assert "needs the column 'age'" in done.stderr


def test_neither_command_loads_the_learners(data_folder):
    script = f"""
import contextlib, sys
from steelyard.cli.app import main
data = ["--data", {str(data_folder / "clinic.csv")!r}]
for more in (["-f", "sql"], ["-f", "pmml"], ["-o", "m.xlsx"], ["-f", "points", *data], None):
    with contextlib.suppress(SystemExit):
        main(["export", "model.json", *more] if more else ["consult", "model.json"])
print(sorted({{"numba", "sklearn"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert "Error" not in done.stderr
    assert done.stdout.endswith("\n[]\n")


@pytest.mark.parametrize(("kind", "first"), [("spreadsheet", "Rules"), ("points", "Points")])
def test_users_text_stays_text_in_workbooks(cli, model, kind, first):
    rule = Rule([Interval(Field("+A1", Kind.NUMBER), 1)], (0, 2))
    classes = ("=1+1", "well")
    KnowledgeBase(classes, (0, -1), [rule], losses=make_losses(1, classes)).save(model)
    assert cli("export", model, "-f", kind, "-o", "m.xlsx").status == 0
    book = openpyxl.load_workbook("m.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {"+A1 >= 1", "=1+1"} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert (book.sheetnames[0], "Losses" in book) == (first, True)


def test_the_spreadsheet_holds_the_rules_as_printed(cli, model):
    cli("export", model, "-o", "m.csv")
    sheet = pd.read_csv("m.csv")
    assert [KB.parse(text) for text in sheet["rule"][1:]] == [rule.conditions for rule in RULES]
    assert sheet["weight"].tolist() == [-1.2, 1, 1.7]


def test_the_card_states_what_rounding_costs(cli, model, data_folder):
    plain = cli("export", model, "-f", "points")
    assert "Rounding cannot move" in plain.out
    assert "--data" in plain.err
    measured = cli("export", model, "-f", "points", "--data", data_folder / "clinic.csv").out
    assert all(words in measured for words in ("On 160 rows", "AUC", "accuracy", "log loss"))


def test_data_without_the_target_is_refused(cli, model):
    model.with_name("new.csv").write_text("age,pain\n70,severe\n30,severe\n")
    outcome = cli("export", model, "-f", "points", "--data", "new.csv")
    assert (outcome.status, "no column 'outcome'" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Choose a --format"),
        (["-f", "pmm"], "Did you mean 'pmml'"),
        (["-f", "sql", "-o", "m.xlsx"], "cannot hold sql"),
        (["-f", "pmml", "--table", "t"], "only to --format sql"),
        (["-f", "sql", "--dialect", "oracle"], "no SQL dialect"),
        (["-f", "sql", "-o", "model.json"], "also an input"),
        (["-o", "absent/m.sql"], "does not exist"),
    ],
)
def test_bad_requests_are_refused(cli, model, options, message):
    outcome = cli("export", model, *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert KnowledgeBase.load(model) == KB


def test_a_failed_export_leaves_the_old_file(cli, model):
    KnowledgeBase(("a\x01", "b"), (0, 0)).save(model)
    old = model.with_name("m.pmml")
    old.write_text("old")
    assert "PMML cannot hold" in cli("export", model, "-o", old).err
    assert old.read_text() == "old"


@pytest.fixture(scope="module")
def fitted():
    """Ordinary columns of every type, and ages whose gaps predict the outcome."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.r_[np.full(20, np.nan), rng.uniform(20, 80, 40)],
            "is smoker": rng.random(60) < 0.5,
            "O'Brien's \"note\"": rng.choice(["<b>x</b>", "=1+1", "O'Brien"], 60),
            "Боль": pd.Categorical(rng.choice(["нет", "да"], 60)),
            "visits": pd.array([None, *rng.integers(5, size=59)], dtype="Int64"),
            "seen": pd.date_range("2024-01-01", periods=60)[rng.permutation(60)],
            "constant": 1.0,
            "blank": np.nan,
        }
    )
    y = np.r_[np.ones(18), np.zeros(36), np.ones(6)].astype(bool)
    forced = ['"is smoker" is true', "Боль is да", "visits >= 2", "seen >= 2024-02-01"]
    forced.append('"O\'Brien\'s \\"note\\"" is "=1+1"')
    return RuleClassifier(n_rules=6, expert_rules=forced).fit(X, y).knowledge_base_, X


def test_a_fitted_model_with_ordinary_columns_and_telling_gaps(engine, fitted):
    kb, X = fitted
    assert {"age is missing", "age is known"} & {rule.text for rule in kb.rules}
    found = engine(kb, X[X.columns[::-1]])[["p_False", "p_True"]].to_numpy(float)
    np.testing.assert_allclose(found, kb.predict_proba(X), atol=1e-10)
