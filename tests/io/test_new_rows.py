"""New rows mean what they meant in training, or are refused. The files are made up."""

import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase, RuleClassifier, read_table
from steelyard.io import _delimited
from steelyard.knowledge import Rule, parse_conditions
from steelyard.tables import conform_table, make_table


@pytest.fixture
def faults(data_folder):
    return data_folder / "faults"


@pytest.fixture
def fit(faults, tmp_path):
    """Fit a file whose last column is the target, and give the model as it is saved."""

    def run(source):
        table = read_table(faults / source if isinstance(source, str) else source)
        model = RuleClassifier(n_rules=2).fit(table.iloc[:, :-1], table.iloc[:, -1])
        model.knowledge_base_.save(tmp_path / "model.json")
        return KnowledgeBase.load(tmp_path / "model.json")

    return run


@pytest.fixture
def predict(cli, tmp_path):
    return lambda *given, **more: cli("predict", tmp_path / "model.json", *given, **more)


def scored(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


def values(fields, source, **options):
    """The first field's values in a new file, or in its text."""
    source = io.StringIO(source) if isinstance(source, str) else source
    frame = read_table(source, fields=fields, **options)
    return conform_table(frame, fields).columns[0].values.tolist()


def fields_of(text, **options):
    return make_table(read_table(io.StringIO(text), **options)).fields[:1]


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        ("kg.csv", "lb.csv", "was in 'kg' in training, but here is in 'lb'"),
        ("de.csv", "de_new.csv", "--decimal"),
        ("dmy.csv", "dmy_new2.csv", "--day-order"),
        ("pct.csv", "pct.xlsx", "--fractions"),
    ],
)
def test_a_conflict_is_an_error(cli, faults, fit, predict, tmp_path, training, new, message):
    kb = fit(training)
    outcome = predict(faults / new)
    assert (outcome.status, outcome.out, message in outcome.err) == (2, "", True)
    for fields in ((), kb.fields):
        with pytest.raises(InputError, match=message):
            kb.predict_proba(read_table(faults / new, fields=fields))
    if new.endswith("csv"):
        lines = (faults / new).read_text().splitlines()
        (test := tmp_path / "test.csv").write_text(",y\n".join(lines[:2]) + ",yes\n")
        outcome = cli("fit", faults / training, "-t", "y", "--n-rules", 1, "--test", test)
        assert (outcome.status, message in outcome.err) == (2, True)


def test_units(fit):
    assert values(fit("kg.csv").fields, "weight\n70\n80 kg\n") == [70, 80]
    creatinine = fields_of("x,y\n88 µmol/L,a\n97 µmol/L,b\n")
    assert values(creatinine, "x\n90 μmol/l\n91 umol/L\n") == [90, 91]
    for fields, text in ((creatinine, "x\n1.1 mg/dL\n"), (fields_of("x\n5 ms\n"), "x\n5 m\n")):
        with pytest.raises(InputError, match="in training"):
            values(fields, text)


def test_a_row_of_units_is_remembered():
    fields = fields_of("x,y\n(kg),cm\n70,170\n80,180\n")
    assert values(fields, "x\n75 kg\n") == [75]
    with pytest.raises(InputError, match="here is in 'lb'"):
        values(fields, "x,y\nlb,cm\n154,170\n120,180\n")


def test_the_decimal_mark_is_remembered(faults, fit):
    fields = fit("de.csv").fields
    assert values(fields, "id;income\na;9.900\n") == [9900]
    assert values(fields, "id;income\na;9,900\n") == [9.9]
    assert values(fields, faults / "de_new.csv", decimal=",") == [9900, 5100]
    assert values(fields, faults / "de_new.csv", decimal=".") == [9.9, 5.1]
    assert values(fields, "id,income\na,9.900\nb,5.5\n") == [9.9, 5.5]
    with pytest.raises(InputError, match="--decimal"):
        values(fields, "id;income\na;9.900\nb;5.5\n")


@pytest.mark.parametrize(
    "training", ["x,y\n1.5,a\n", "x;y\n1,5;a\n", "x;y\n1.5;a\n", "x\ty\n1,5\ta\n"]
)
@pytest.mark.parametrize("separator", ",;\t")
def test_neighbours_never_change_a_number(training, separator):
    fields = fields_of(training)
    for cell in ("1.234", "1,234"):
        found = set()
        for neighbour in ("7", "5.5", "5,5", "1.000,5", "1,000.5"):
            text = f'x{separator}y\n"{cell}"{separator}a\n"{neighbour}"{separator}b\n'
            try:
                found.add((neighbour == "7", values(fields, text)[0]))
            except InputError as error:
                assert "--decimal" in str(error)
        alone = {value for is_alone, value in found if is_alone}
        assert found and (not alone or {value for _, value in found} == alone)


def test_the_day_order_is_remembered(faults, fit):
    fields, december, january = fit("dmy.csv").fields, 20_058, 19_734
    assert values(fields, "day\n01/12/2024\n") == [december]
    assert values(fields, faults / "dmy_new2.csv", day_order="dmy") == [december]
    assert values(fields, faults / "dmy_new2.csv", day_order="mdy") == [january]
    assert values(fields, "day\n12/31/2024\n") == [december + 30]
    with pytest.raises(InputError, match="--day-order"):
        values(fields, "day\n01/12/2024\n12/31/2024\n")
    assert values(fields_of("day\n12.31.2024\n", day_order="mdy"), "day\n01.12.2024\n") == [january]


def test_percentages_in_a_workbook(faults, fit, predict, tmp_path):
    fields, book = fit("pct.csv").fields, faults / "pct.xlsx"
    stored = read_table(book)["share"]
    assert values(fields, book, fractions="share") == (stored * 100).round(9).tolist()
    assert values(fields, book, numbers="share") == stored.tolist()
    assert len(scored(predict(book, "--fractions", "share"))) == len(stored)
    pd.DataFrame({"share": [85]}).to_excel(tmp_path / "bare.xlsx", index=False)
    assert values(fields, tmp_path / "bare.xlsx") == [85]

    fields = make_table(read_table(book)[["share"]]).fields
    with pytest.raises(InputError, match="--fractions"):
        values(fields, "share\n57%\n")
    assert values(fields, "share\n57%\n", fractions="share") == [0.57]
    assert values(fields, "share\n57%\n", numbers="share") == [57]


def test_single_precision_scores_as_its_decimals(faults, fit, predict, tmp_path):
    kb, text = fit("float32.csv"), read_table(faults / "float32.csv")
    rule = Rule(parse_conditions("creatinine >= 0.9", kb.fields), (0, 2))
    kb = KnowledgeBase(kb.classes, (0, -1), [rule])
    kb.save(tmp_path / "model.json")
    singles = text.astype({"creatinine": np.float32})
    singles.to_parquet(tmp_path / "singles.parquet")
    expected = np.where(text["creatinine"] >= 0.9, "yes", "no").tolist()
    for path in (faults / "float32.dta", tmp_path / "singles.parquet"):
        rows = scored(predict(path))
        assert [r["prediction"] == "yes" for r in rows] == [
            float(r["creatinine"]) > 0.85 for r in rows
        ]
    assert kb.predict(singles).tolist() == expected
    one = np.float32(0.9)
    for row in (np.array([[one]]), [[one]], {"creatinine": one, "other": 0.5}):
        assert kb.predict(row).tolist() == ["yes"]
    assert str(fit(tmp_path / "singles.parquet")) == str(fit("float32.csv"))


def test_version_1_takes_single_precision_bit_for_bit(data_folder, predict, tmp_path):
    old = json.loads((data_folder / "model-version-1.json").read_text()) | {
        "classes": ["no", "yes"],
        "inputs": ["x"],
        "columns": [{"name": "x", "kind": "number", "levels": [], "missing": []}],
        "base": {"weights": [0, -1], "counts": []},
        "rules": [{"if": "x >= 0.9", "weights": [0, 2], "counts": [], "expert": False}],
        "actions": [],
    }
    kb = KnowledgeBase.from_json(json.dumps(old))
    kb.save(tmp_path / "model.json")
    (singles := pd.DataFrame({"x": np.float32([0.9, 1])})).to_parquet(tmp_path / "new.parquet")
    assert kb.predict(singles).tolist() == ["no", "yes"]
    assert [row["prediction"] for row in scored(predict(tmp_path / "new.parquet"))] == ["no", "yes"]


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    """Write the column `x` with value labels."""

    def write(codes, labels, **others):
        frame, path = pd.DataFrame({"x": codes, **others}), tmp_path / f"t.{request.param}"
        if request.param == "dta":
            frame.to_stata(path, write_index=False, value_labels={"x": labels} if labels else None)
        else:
            options = {"variable_value_labels": {"x": labels}} if labels else {}
            pytest.importorskip("pyreadstat").write_sav(frame, path, **options)
        return path

    return write


def test_labels_never_depend_on_other_rows(fit, labelled):
    labels = {1: "none", 2: "mild", 3: "bad", 4: "N/A", 5: "Ann's own"}
    codes = [1, 2, 3, 4, 9] * 30 + [5]
    kb = fit(labelled(codes, labels, y=["ill" if code == 3 else "well" for code in codes]))
    assert "Ann" not in kb.to_json()
    for code, level in {1: "none", 3: "bad", 4: None, 9: "9"}.items():
        expected = kb.conform({"x": level})["x"].values[0]
        for neighbours, known in (([], labels), ([8, 9], labels), ([1, 2], labels), ([8], None)):
            path = labelled([code, *neighbours], known)
            assert values(kb.fields, path)[0] == expected
            assert kb.conform(read_table(path))["x"].values[0] == expected
        assert values(kb.fields, f"x\n{code}\n") == [expected]
    assert values(kb.fields, labelled([1, 8], {1: "bad"}))[0] == kb.fields[0].level_codes["bad"]


def test_a_labelled_point_of_a_scale_stays_a_number(fit, labelled, predict, tmp_path):
    labels, codes = {0: "never", 10: "always"}, list(range(11)) * 10
    kb = fit(labelled(codes, labels, y=["ill" if code > 5 else "well" for code in codes]))
    assert values(kb.fields, path := labelled([10], labels)) == [10]
    assert kb.conform(read_table(path))["x"].values.tolist() == [10]
    assert predict(path, "-o", tmp_path / "out.parquet").status == 0
    assert np.isnan(values(kb.fields, path, missing=10)[0])


def test_predict_returns_every_row_that_could_be_a_case(faults, fit, predict):
    fit("kg.csv")
    assert [row["weight"] for row in scored(predict(faults / "total2.csv"))][-1] == "100"
    assert len(scored(predict("-", stdin="why,weight\na,1\nb,2\nloss of weight,\n"))) == 3
    numbered = "".join(f"p{n},1\n" for n in range(6))
    assert len(scored(predict("-", stdin=f"id,weight\n{numbered}Total,6\n"))) == 6
    for footer in ("Total,6", "Source: made up,"):
        assert len(scored(predict("-", stdin=f"n,weight\n1,1\n2,2\n3,3\n{footer}\n"))) == 3


def test_a_first_row_of_known_words_is_no_row_of_units():
    fields = fields_of("x,y\n1.5,2\n", missing="refused")
    found = values(fields, "x,y\nrefused,refused\n1,2\n3,4\n")
    assert np.array_equal(found, [np.nan, 1, 3], equal_nan=True)


def test_copied_columns_stay_as_typed(faults, fit, predict, tmp_path):
    fit("kg.csv")
    for name in ("out.parquet", "out.xlsx"):
        assert predict(faults / "copy.csv", "-o", tmp_path / name).status == 0
    expected = [70, "+4915112345", "1.10", "1E5", "'=keep"]
    assert pd.read_parquet(tmp_path / "out.parquet").iloc[0, :5].tolist() == expected
    assert [
        c.value for c in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2][:5]
    ] == expected


def test_cautions_name_the_columns(faults, fit, predict):
    fit("gap_train.csv")
    rows = scored(predict(faults / "gap_new.csv"))
    assert [(list(row)[-1], row["caution"]) for row in rows] == [
        ("caution", name) for name in ("", "age", "")
    ]
    young, unknown, old = (float(row["p_yes"]) for row in rows)
    assert young + 0.1 < unknown < old - 0.1
    outcome = predict("-", stdin="age\n450\n-45\n50\n")
    assert [row["caution"] for row in scored(outcome)] == ["age", "age", ""]
    assert "2 rows outside its usual range" in outcome.err
    fit(io.StringIO("ward,y\n" + "east,ill\nwest,well\n" * 20))
    outcome = predict("-", stdin="ward\neast\nmoon\n")
    assert [row["caution"] for row in scored(outcome)] == ["", "ward"]
    assert "1 row with a level unseen" in outcome.err


def test_doubts_are_judged_over_the_whole_file(fit, predict, tmp_path, monkeypatch):
    fit("gap_train.csv")
    monkeypatch.setattr(_delimited, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(_delimited, "_BATCH_CELLS", 4_000)
    blanks, output = "id,age\n" + "patient,\n" * 20_000, tmp_path / "out.csv"
    outcome = predict("-", "-o", output, stdin=blanks)
    assert (outcome.status, output.exists()) == (2, False)
    assert "blank in all 20,000 rows" in outcome.err
    outcome = predict("-", "-o", output, stdin=blanks + "patient,50\n")
    assert (outcome.status, outcome.err.count("20,000 rows with no value")) == (0, 1)
    outcome = predict("-", stdin="id,age\n" + "patient,\n" * 20)
    assert (outcome.status, outcome.out) == (2, "")
