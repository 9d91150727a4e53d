"""`fit` and `predict` on many files: in memory, on a cluster that is named, and on their own."""

from decimal import Decimal

import dask.dataframe as dd
import pandas as pd
import pytest

from steelyard import KnowledgeBase, RuleClassifier
from steelyard.engine.dask import files, sizes
from tests.export.models import ROWS, model

QUICK = ("--target", "outcome", "--n-rules", "4")


@pytest.fixture(params=["parquet", "csv"])
def folder(request, patients, tmp_path):
    """Files that are sorted by class and numbered by row, with an empty one among them."""
    table = patients.sort_values("outcome", ignore_index=True).reset_index(names="line")
    (path := tmp_path / "parts").mkdir()
    for number, part in enumerate([table[:1_200], table[:0], table[1_200:]]):
        if request.param == "csv":
            part.to_csv(path / f"{number}.csv", index=False, sep=";", decimal=",")
        else:
            part.to_parquet(path / f"{number}.parquet", row_group_size=700)
    return path


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(sizes, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(sizes, "memory_limit", lambda: 1_000)


def learn(cli, folder, *options):
    outcome = cli("fit", folder, *QUICK, "-o", folder.parent / "model.json", *options)
    assert outcome.status == 0, outcome.err
    return KnowledgeBase.load(folder.parent / "model.json"), outcome


def test_a_named_cluster_learns_and_scores_as_memory_does(cli, cluster, folder, monkeypatch):
    monkeypatch.setattr(files, "PARTITION_BYTES", 1)
    address = ("--scheduler", cluster.scheduler_address)
    expected, _ = learn(cli, folder, "--no-estimate")
    found, outcome = learn(cli, folder, "--folds", "2", *address)
    assert found == expected
    assert "line" not in found.inputs
    assert "2-fold cross-validation" in outcome.out
    assert "gradient boosting" in outcome.out

    scoring = ("predict", folder.parent / "model.json", folder / "*")
    here, there = cli(*scoring), cli(*scoring, *address)
    assert here.out.count("\n") == 3_001
    assert (there.status, there.out) == (0, here.out)
    assert cli(*scoring, *address, "-o", folder.parent / "scored.parquet").status == 0
    assert pd.read_parquet(folder.parent / "scored.parquet").line.tolist() == list(range(3_000))


@pytest.mark.parametrize("folder", ["csv"], indirect=True)
def test_too_large_a_table_starts_a_local_cluster(cli, folder, patients, request):
    patients[:500].assign(age=patients.age + 0.05).to_parquet(test := folder.parent / "test.pq")
    options = ("--no-estimate", "--no-baselines", "--jobs", "1", "--test", test)
    expected, _ = learn(cli, folder, *options)
    request.getfixturevalue("small_memory")
    found, outcome = learn(cli, folder, *options)
    assert found == expected
    assert "local cluster" in outcome.err
    assert "of the test table" in outcome.out


def test_a_cluster_gives_expected_counts_and_reasons(cli, cluster, tmp_path):
    model("count").save(tmp_path / "model.json")
    ROWS.assign(years=2).to_csv(tmp_path / "new.csv", index=False)
    scoring = ("predict", tmp_path / "model.json", tmp_path / "new.csv", "--reasons", "1")
    there = cli(*scoring, "--scheduler", cluster.scheduler_address).out
    assert "prediction,expected,reason_1,caution" in there
    assert there == cli(*scoring).out


def test_dask_is_asked_for_only_when_it_is_needed(cli, folder, monkeypatch, request):
    monkeypatch.setattr("steelyard.engine.dask.find_spec", lambda name: None)
    learn(cli, folder, "--no-estimate")
    request.getfixturevalue("small_memory")
    outcome = cli("fit", folder, *QUICK)
    assert outcome.status == 2
    assert "too large for memory, which needs Dask: pip install 'steelyard[dask]'" in outcome.err


def test_a_file_of_the_folder_is_never_overwritten(cli, folder):
    outcome = cli("fit", folder, *QUICK, "-o", min(folder.iterdir()))
    assert (outcome.status, "is also an input" in outcome.err) == (2, True)


def test_standard_input_cannot_reach_a_cluster(cli, cluster):
    outcome = cli("fit", "-", *QUICK, "--scheduler", cluster.scheduler_address)
    assert (outcome.status, "files that the workers can open" in outcome.err) == (2, True)


def test_a_cluster_keeps_the_notation_and_judges_the_whole_folder(cli, cluster, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for name, unit in (("bare", ""), ("dressed", " kg")):
        rows = [f"{n},5{unit};{'ill' if n > 80 else 'well'}" for n in range(50, 110)]
        (folder / f"{name}.csv").write_text("\n".join(["weight;outcome", *rows]))
    address = ("--scheduler", cluster.scheduler_address)
    kb, _ = learn(cli, folder, "--no-estimate", "--missing", "-9", *address)
    (field,) = kb.fields
    assert (field.notation.unit, field.notation.decimal, field.missing) == ("kg", ",", ("-9",))

    scoring = ("predict", tmp_path / "model.json", folder, *address, "-o", tmp_path / "out.csv")
    for path in folder.iterdir():
        path.write_text("id;weight\n" + "a;\n" * 15)
    outcome = cli(*scoring)
    assert (outcome.status, (tmp_path / "out.csv").exists()) == (2, False)
    assert "blank in all 30 rows" in outcome.err
    (folder / "more.csv").write_text("id;weight\na;450\n")
    assert "30 rows with no value" in cli(*scoring).err
    assert pd.read_csv(tmp_path / "out.csv").caution.tolist() == ["weight"] * 31
    (folder / "more.csv").write_text("id;weight\na;154 lb\n")
    assert "here is in 'lb'" in cli(*scoring).err


def test_parquet_decimals_are_numbers_through_dask(client, tmp_path):
    rates = [Decimal(n) / 100 for n in range(300)]
    table = pd.DataFrame({"rate": rates, "y": ["bad" if r > 2 else "good" for r in rates]})
    table.to_parquet(tmp_path / "t.parquet")
    kb = RuleClassifier(n_rules=1).fit(dd.read_parquet(tmp_path / "t.parquet"), "y").knowledge_base_
    assert [field.kind for field in kb.fields] == ["number"]
    assert kb.predict({"rate": [0.5, 2.9]}).tolist() == ["good", "bad"]
