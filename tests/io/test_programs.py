"""What survey tools, spreadsheets and statistics packages write. All the files are made up."""

import datetime as dt
import io
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from steelyard import InputError, KnowledgeBase, RuleClassifier, read_table
from steelyard.errors import collect_notices
from steelyard.io.writing import write_table
from steelyard.tables import make_table
from tests.io.test_files import WRITERS, workbook

STARTS = {
    "xls": b"\xd0\xcf\x11\xe0",
    "parquet": b"PAR1",
    "sav": b"$FL2",
    "por": b"0" * 40 + b"ASCII SPSS PORT FILE",
    "xpt": b"HEADER RECORD*******LIB",
    "sas7bdat": bytes(12) + b"\xc2\xea\x81\x60",
    "dta": (b"<stata_dta>", b"\x72\x02\x01"),
}


@pytest.fixture
def faults(data_folder):
    return data_folder / "faults"


def assert_is_as_named(path):
    suffix, content = path.suffix[1:], path.read_bytes()
    if suffix == "ods":
        assert zipfile.ZipFile(path).read("mimetype").endswith(b"opendocument.spreadsheet")
    elif suffix == "xlsx":
        assert "xl/workbook.xml" in zipfile.ZipFile(path).namelist()
    elif suffix in STARTS:
        assert content.startswith(STARTS[suffix]), path
    else:
        assert b"\0" not in content or content.startswith(b"\xff\xfe"), path
        assert (b"@relation" in content) == (suffix == "arff"), path


def test_every_fixture_is_the_format_that_its_name_claims(data_folder, tmp_path):
    for suffix, write in WRITERS.items():
        write(pd.DataFrame({"a": [1, 2, 3, 4]}), tmp_path / f"table.{suffix}")
    for path in [*data_folder.rglob("*.*"), *tmp_path.iterdir()]:
        assert_is_as_named(path)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("qualtrics.csv", {"StartDate": pd.Timestamp("2024-03-01 10:00"), "Q1": 71, "Q2": "yes"}),
        (
            "surveymonkey.csv",
            {"RespondentID": 1000628576, "Age band": "old", "Smoking": "never", "Ill?": "yes"},
        ),
        ("orange_numbers.tab", {"age": 71, "dose": 4.2, "ill": "yes"}),
        ("r_write_table.txt", {"column 1": 1, "age": 71, "smoke": "never", "ill": "yes"}),
        ("small.xpt", {"AGE": 71, "ILL": "yes"}),
        ("small.por", {"AGE": 71, "ILL": "yes"}),
        ("small.arff", {"age": 71, "smoke": "never", "ill": "yes"}),
        ("blank_label.sav", {"ticked": "1", "age": 71}),
        ("durations.xlsx", {"waited": pd.Timedelta("3h 5min"), "ill": "no"}),
        ("multi_choice.csv", {"weight": 63.3, "symptoms": "1,3", "ill": "yes"}),
        ("footnote.csv", {"name": "p0", "age": 71, "ill": "yes"}),
        ("repeated_names.xlsx", {"age": 71, "fee (1)": 5, "fee (2)": 1, "ill": "yes"}),
        ("zip_time.xlsx", {"age": 71, "ill": "yes"}),
        ("quoted_minus.csv", {"age": 71, "ill": 1}),
    ],
)
def test_each_gives_the_clean_table(faults, name, first):
    frame = read_table(faults / name)
    assert frame.iloc[0].to_dict() == first
    assert frame.notna().sum().tolist() == [120] * len(first)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("qualtrics.csv", "Q2"),
        ("surveymonkey_grid.csv", "Ill?"),
        ("orange_numbers.tab", "ill"),
        ("r_write_table.txt", "ill"),
        ("small.arff", "ill"),
        ("durations.xlsx", "ill"),
    ],
)
def test_each_is_scored_as_it_was_learnt(cli, faults, tmp_path, name, target):
    X = read_table(faults / name)
    y = X.pop(target)
    kb = RuleClassifier(n_rules=2).fit(X, y).knowledge_base_
    kb.save(model := tmp_path / "model.json")
    scored = pd.read_csv(io.StringIO(cli("predict", model, faults / name).out))
    np.testing.assert_allclose(scored[["p_no", "p_yes"]], kb.predict_proba(X), atol=1e-6)


def test_ods(faults, data_folder, tmp_path):
    assert_frame_equal(read_table(faults / "clinic.ods"), pd.read_csv(data_folder / "clinic.csv"))
    frame = pd.DataFrame({"site": list("NNNS"), "ward": list("abca"), "age": [1, 2, 3, 4]})
    frame.set_index(["site", "ward"]).to_excel(tmp_path / "merged.ods", engine="odf")
    assert read_table(tmp_path / "merged.ods")["site"].tolist() == list("NNNS")


def test_a_question_names_each_of_its_columns(faults, read):
    frame = read_table(faults / "surveymonkey_grid.csv")
    assert frame.shape == (120, 15)
    assert frame.iloc[0][["Which do you own? - Bike", "Rank them - Car"]].tolist() == ["Bike", 3]
    text = "id,Owns,,ill\n,Car,Option 2,Response\n" + "1,Car,,yes\n2,,Option 2,no\n" * 3
    assert list(read(text)[0]) == ["id", "Owns - Car", "Owns - Option 2", "ill"]


@pytest.mark.parametrize(
    "rows",
    [
        ["d,d,d", ",,class"],
        ["Do you smoke?,Pain in the last 12 months,Ill?", "", "{a},{b},{c}"],
        [",Response,Response"],
    ],
)
def test_rows_under_the_header_of_a_table_of_words(read, rows):
    body = ["no,mild,ill", "yes,bad,well"] * 4
    assert read("\n".join(["a,b,c", *rows, *body]))[0].shape == (8, 3)


@pytest.mark.parametrize("first", ["p0,rare,rare", "p0,rare,ill", ",rare,odd", ",mild,"])
def test_an_unusual_first_case_stays(read, first):
    body = [f"p{n},{'mild,ill' if n % 2 else 'bad,well'}" for n in range(1, 12)]
    assert len(read("\n".join(["id,b,c", first, *body]))[0]) == 12


def test_a_stray_row_at_either_end_names_the_option_that_settles_it(read):
    body = "".join(f"{n},{n}\n" for n in range(20))
    for text, option in ((f"1,about\n{body}", "skip_rows"), (f"{body}1,about\n", "skip_footer")):
        with pytest.raises(InputError, match="--" + option.replace("_", "-")):
            read("a,b\n" + text)
        assert len(read("a,b\n" + text, **{option: 1})[0]) == 20


@pytest.mark.parametrize(("separator", "quote"), [("\t", '"'), ("\t", ""), (" ", ""), (",", '"')])
def test_r_tables(faults, read, separator, quote):
    text = (faults / "r_write_table.txt").read_text()
    assert_frame_equal(read(text.replace(" ", separator).replace('"', quote))[0], read(text)[0])


def test_unquoted_decimal_commas_are_no_row_names(read):
    with pytest.raises(InputError):
        read("id,mass\n1,70,5\n2,81,2\n3,66,0\n")


def test_row_names_are_set_aside_and_counts_are_not(cli, faults):
    for name in ("r_row_names.csv", "r_write_table.txt"):
        assert "set aside 'column 1'" in cli("inspect", faults / name).err
    assert "set aside" not in cli("inspect", faults / "count_named_number.csv").err


def test_cells_that_could_mean_two_things_name_an_option_that_works(faults):
    for name, advice in (("mixpct.csv", "--fractions"), ("dob.csv", "--first-year")):
        with pytest.raises(InputError, match=advice):
            read_table(faults / name)
    assert read_table(faults / "mixpct.csv", fractions="share")["share"][:2].tolist() == [50, 50]
    assert read_table(faults / "mixpct.csv", numbers="share")["share"][:2].tolist() == [50, 0.5]
    with pytest.raises(InputError, match="--header-row"):
        read_table(faults / "no_header.data")
    assert read_table(faults / "no_header.data", header_row=0).shape == (121, 5)
    assert set(read_table(faults / "quoted_minus.csv")["ill"]) == {1, -1}


def test_a_model_remembers_the_century(faults, read):
    frame = read_table(faults / "dob.csv", first_year=1925)
    assert frame["born"].dt.year.tolist() == [1935, 1938, 1945, 1960]
    new = read("born\n31/01/26\n", fields=make_table(frame).fields)[0]
    assert new["born"].dt.year.tolist() == [1926]


@pytest.mark.parametrize(
    "cells", [["1", "1,5", "2", "2,5", "5"], ["1,6", "1,7", "1,8", "2"], ["1,2", "2,1", "1", "2"]]
)
def test_decimal_commas_are_no_lists_of_choices(column, cells):
    assert column(cells, ";")[0] == [float(cell.replace(",", ".")) for cell in cells]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("koi8-r", "Томск Москва здоров болен"),
        ("cp1250", "Plzeň České Přerov Žatec"),
        ("iso8859-2", "Łódź Śląsk Gdańsk Wąbrzeźno"),
        ("cp1253", "Αθήνα υγιής Πάτρα άρρωστος"),
        ("cp1254", "İstanbul sağlıklı Eskişehir değil"),
        ("gbk", "北京 健康 上海 生病"),
        ("shift_jis", "東京 健康です 大阪 病気です"),
    ],
)
def test_legacy_encodings(read, encoding, words):
    cells = words.split() * 10
    text = "age,word\n" + "".join(f"{age},{cell}\n" for age, cell in enumerate(cells))
    assert read(text.encode(encoding))[0]["word"].tolist() == cells


def test_two_encodings_in_one_file_are_refused(read):
    with pytest.raises(InputError, match="--encoding"):
        read(("n,town\n" + "1,Köln\n" * 80_000).encode() + "2,Köln\n".encode("cp1252"))


def test_sas7bdat(data_folder):
    frame = read_table(data_folder / "small.sas7bdat")
    assert frame.iloc[0].tolist() == [71, "Köln", "yes"]
    assert [field.label for field in make_table(frame).fields] == ["Age at entry", "", ""]


def test_a_missing_extra_is_named(faults, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    for name, extra in (("small.xpt", "sas"), ("small.por", "spss")):
        with pytest.raises(InputError, match=rf"pip install 'steelyard\[{extra}\]'"):
            read_table(faults / name)


@pytest.mark.parametrize("suffix", ["sav", "por", "xport", "dta"])
def test_variable_labels_reach_the_saved_model(cli, tmp_path, suffix):
    frame = pd.DataFrame({"Q1": np.arange(40.0) % 20, "ILL": np.arange(40.0) % 20 // 10})
    labels = ["Age at  entry", "ill"]
    getattr(pyreadstat, f"write_{suffix}")(frame, path := tmp_path / "t", column_labels=labels)
    X = read_table(path)
    y = X.pop("ILL")
    kb = RuleClassifier(n_rules=1).fit(X, y).knowledge_base_
    assert KnowledgeBase.from_json(kb.to_json()).fields[0].label == "Age at entry"
    assert cli("inspect", path).out.split()[-4:] == ["Q1", "Age", "at", "entry"]
    assert make_table(X).fields == make_table(frame[["Q1"]]).fields


def test_a_surveys_questions_are_labels(faults):
    assert make_table(read_table(faults / "qualtrics.csv"))["Q1"].field.label == "How old are you?"


def test_stata_codes_that_share_a_label(read):
    labels = {"job": {1: "nurse", 8: "other", 9: "other"}}
    pd.DataFrame({"job": [1, 8, 9]}).to_stata(
        content := io.BytesIO(), write_index=False, value_labels=labels, version=118
    )
    frame, notices = read(content.getvalue())
    assert frame["job"].tolist() == ["nurse", "other", "other"]
    assert "one level in 'job'" in notices


def test_an_impossible_date_is_named(faults):
    with collect_notices() as notices:
        frame = read_table(faults / "far_date.sav")
    assert frame["seen"].dt.year.fillna(0).tolist() == [2014, 0, 2015]
    assert [(note.code, note.facts["columns"]) for note in notices] == [
        ("impossible_dates", ("seen",))
    ]


@pytest.mark.parametrize("suffix", ["sav", "xport"])
def test_dates_and_long_times(tmp_path, suffix):
    moment = dt.datetime(2024, 3, 1, 12, 30, 5)
    frame = pd.DataFrame({"day": [moment.date()], "moment": [moment], "wait": [108_000.0]})
    write = getattr(pyreadstat, f"write_{suffix}")
    write(frame, tmp_path / "t", variable_format={"wait": "TIME8"})
    expected = [dt.datetime(2024, 3, 1), moment, dt.timedelta(hours=30)]
    assert read_table(tmp_path / "t").iloc[0].tolist() == expected


def test_durations_in_a_sheet_count_in_days(tmp_path):
    frame = pd.DataFrame({"wait": [1.25, "n/a", 0.125], "n": [4, 1, 2]})
    with pd.ExcelWriter(path := tmp_path / "t.xlsx", engine="xlsxwriter") as book:
        frame.to_excel(book, index=False)
        book.sheets["Sheet1"].set_column(0, 0, 9, book.book.add_format({"num_format": "[h]:mm"}))
    wait = make_table(read_table(path))["wait"]
    np.testing.assert_array_equal(wait.values, [1.25, np.nan, 0.125])
    assert wait.field.notation.unit == "days"
    write_table(read_table(path), copy := tmp_path / "copy.xlsx")
    assert_frame_equal(read_table(copy), read_table(path))


def test_int96_dates_after_2262(tmp_path):
    table = pa.table({"until": [dt.datetime(9999, 12, 31)]})
    pa.parquet.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert read_table(tmp_path / "t")["until"].dt.year.tolist() == [9999]


ARFF = """@RELATION\tmade up
@ATTRIBUTE\t'dose mg'\tINTEGER [0,9]
@attribute grade{0,1,2}
@attribute seen date "yyyy-MM-dd"
@attribute note string
@DATA
1.5, 2, 2024-03-01, 'Köln, 50%'
{1 1, 2 ?, 3 x}
"""


def test_arff_with_dates_text_and_sparse_rows(read):
    frame = read(ARFF)[0]
    assert frame.iloc[0].tolist() == [1.5, "2", pd.Timestamp("2024-03-01"), "Köln, 50%"]
    assert frame["dose mg"].tolist() == [1.5, 0]
    with pytest.raises(InputError, match=r"ARFF.*5%.*line 7"):
        read(ARFF.replace(" 2, ", " 5%, "))


def test_a_repeated_name_is_never_taken_for_the_models_column(read):
    fields = make_table(pd.DataFrame({"fee": [1]})).fields
    frame = read(workbook({"s": [["fee", "fee", "fee (1)"], [1, 2, 3]]}), fields=fields)[0]
    assert frame.iloc[0].to_dict() == {"fee (2)": 1, "fee (3)": 2, "fee (1)": 3}


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (
            ",Before,,After,\nid,x,y,x,y",
            ["id", "Before - x", "Before - y", "After - x", "After - y"],
        ),
        ("Site:,North\nid,x,y,x,z", ["id", "x (1)", "y", "x (2)", "z"]),
    ],
)
def test_a_row_above_the_names_joins_them_only_if_it_tells_them_apart(read, top, names):
    frame = read(top + "\n1,2,3,4,5" * 4)[0]
    assert (list(frame), len(frame)) == (names, 4)


@pytest.mark.parametrize("n_cases", [1, 2, 4])
def test_a_survey_of_very_few(faults, read, n_cases):
    for name, n_header in (("surveymonkey.csv", 2), ("qualtrics.csv", 3)):
        lines = (faults / name).read_text().splitlines()
        assert len(read("\n".join(lines[: n_header + n_cases]))[0]) == n_cases
