"""Formats, encodings, separators and the layout of a page."""

import gzip
import io
import pickle
from datetime import date

import pandas as pd
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

from steelyard import InputError, read_table
from steelyard.errors import collect_notices
from steelyard.io import tidying
from steelyard.io.folders import open_source
from steelyard.io.options import ReadOptions

CLEAN = "age,chol,town\n70,5.5,Köln\n34,6.25,Oslo\n51,4.0,Köln\n48,7.5,Oslo\n"
HEADER, BODY = CLEAN.split("\n", 1)
TWINS = {
    "clinic-cp1251.csv": "clinic-ru.csv",
    "clinic-semicolon-cp1252.csv": "clinic.csv",
    "clinic-title.csv": "clinic.csv",
    "clinic-title.xlsx": "clinic.csv",
    "clinic-typed.csv": "clinic.csv",
    "clinic-utf16.txt": "clinic.csv",
}
STYLES = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",Köln", ', "Köln" '),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators under the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "blank column first": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Survey, 2026\n\n" + CLEAN,
    "details": "Site:,North\nExported:,2026-01-01\n,,\n" + CLEAN,
    "comments": "# made, by, hand, today\n" + CLEAN + "# end\n",
    "groups": "Patient,,Place\n" + CLEAN,
    "units": HEADER + "\nyears,mmol/l,\n" + BODY,
    "dashes": HEADER + "\n-,-,\n" + BODY,
    "totals": CLEAN + "Total,23.25,\n",
    "note": CLEAN + "\nSource: the clinic's records\n",
    "blank rows": CLEAN.replace("Oslo\n", "Oslo\n,,\n\n  \n"),
    "joined files": CLEAN.replace("51,", HEADER + "\n51,"),
}


@pytest.mark.parametrize(("messy", "clean"), TWINS.items())
def test_clinic_files_equal_their_twins(data_folder, messy, clean):
    with collect_notices() as notices:
        expected = read_table(data_folder / clean)
        assert not notices
        assert_frame_equal(read_table(data_folder / messy), expected)
    assert notices
    assert_frame_equal(
        expected, pd.read_csv(data_folder / clean, keep_default_na=False, na_values="")
    )


@pytest.mark.parametrize("style", STYLES)
def test_styles_of_text(read, style):
    assert_frame_equal(read(STYLES[style])[0], read(CLEAN)[0])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("вес, кг;рост, м\n70,5;1,8\n", {"вес, кг": [70.5], "рост, м": [1.8]}),
        ("x\n1,5\n\n2,5\n\n", {"x": [1.5, -1, 2.5]}),
        ("a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("word,b;c\nzero\0byte,1\nx,2\n", {"word": ["zero\0byte", "x"], "b;c": [1, 2]}),
        ("full name\nAnn Lee\nBo Ek\n", {"full name": ["Ann Lee", "Bo Ek"]}),
        (",a\nr1,x\nr2,y\nr3,y\n", {"column 1": ["r1", "r2", "r3"], "a": ["x", "y", "y"]}),
        ("id,2019,2020\na,5,3\n", {"id": ["a"], "2019": [5], "2020": [3]}),
        ("a,b,c\n1,2,3\n4,5\n", {"a": [1, 4], "b": [2, 5], "c": [3, -1]}),
        ("a,b\n5'10\",1\n6'1\",2\n", {"a": ["5'10\"", "6'1\""], "b": [1, 2]}),
        (
            "kind,n\ntotal,1\npart,2\npart,3\ntotal,4\n",
            {"kind": ["total", "part", "part", "total"], "n": [1, 2, 3, 4]},
        ),
        ("a;b\n€12;é\n".encode("cp1252"), {"a": [12], "b": ["é"]}),
        ("a;b\n€12;Łódź\n", {"a": [12], "b": ["Łódź"]}),
        ("пол;вес\nж;60\n".encode("cp1251"), {"пол": ["ж"], "вес": [60]}),
    ],
)
def test_small_files_that_mislead(read, content, expected):
    frame = read(content)[0]
    assert frame.where(frame.notna(), -1).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n , \n", "empty"),
        ("a,b\n", "header, but no rows"),
        ("a,b\n,\n,\n", "header, but no rows"),
        (BODY, "looks like data.*--header-row"),
        (CLEAN + "1,2,5,Oslo\n", "row 5 has 4 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "unclosed quote"),
        ('a,b,c\n1,"x,5\n2,"y",6\n', "unclosed quote"),
        ('[{"a": 1}]', "not a table"),
        (bytes(range(256)) * 4, "not a table"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"PAR1 cut short", "cannot be read as Parquet"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read as gzip"),
        pytest.param("a,b\n1," + "x" * 1_000_001, "limit", id="long cell"),
        pytest.param("a," * 100_001 + "\n1", "limit", id="many columns"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_options_overrule_the_layout(read):
    assert read(BODY, header_row=0)[0].shape == (4, 3)
    text = "x,y,z\n" + HEADER + "\n1,2,3\n" + BODY + "9,9,9\n"
    assert_frame_equal(read(text, header_row=2, skip_rows=1, skip_footer=1)[0], read(CLEAN)[0])
    assert read("a:b\nŁ:1".encode("cp1250"), encoding="cp1250", separator=":")[0]["a"][0] == "Ł"
    for options in ({"encoding": "klingon"}, {"decimal": "x"}, {"header_row": 99}, {"sheet": 1}):
        with pytest.raises(InputError):
            read(CLEAN, **options)


def test_an_encoding_that_shows_late(read):
    frame, _ = read(("n,town\n" + "1,Oslo\n" * 60_000 + "2,Köln\n").encode("cp1252"))
    assert frame["town"].iloc[-1] == "Köln"


def write_xls(frame, path):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([frame.columns, *frame.to_numpy().tolist()]):
        for position, cell in enumerate(cells):
            sheet.write(row, position, cell)
    book.save(path)


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "xls": write_xls,
    "parquet": lambda frame, path: frame.set_axis([9, 3, 4, 1]).to_parquet(path),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": lambda frame, path: pytest.importorskip("pyreadstat").write_sav(frame, path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_other_formats(read, tmp_path, suffix):
    expected, path = read(CLEAN)[0], tmp_path / f"table.{suffix}"
    WRITERS[suffix](expected, path)
    assert_frame_equal(read_table(path), expected, check_dtype=suffix != "sav")


def test_value_labels(tmp_path):
    codes = pd.DataFrame({"pain": [2, 1, 3, 9], "age": [30, 41, 52, 99]})
    labels = {"pain": {1: "none", 2: "mild", 3: "bad"}, "age": {99: "refused"}}
    codes.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    pytest.importorskip("pyreadstat").write_sav(
        codes,
        tmp_path / "t.sav",
        variable_value_labels=labels,
        variable_measure={"pain": "ordinal"},
    )
    for name in ("t.dta", "t.sav"):
        frame = read_table(tmp_path / name, missing=9)
        assert frame["pain"].dropna().tolist() == ["mild", "none", "bad"]
        assert frame["age"].tolist() == [30, 41, 52, 99]
    assert frame["pain"].cat.ordered
    assert frame["pain"].cat.categories.tolist() == ["none", "mild", "bad"]


def workbook(sheets, finish=lambda sheet: None):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        finish(sheet)
    return content.getvalue()


def test_a_notes_sheet_first(read):
    content = workbook({"Notes": [["About"], ["Made up"]], "Data": [["a", "b"], [1, 2], [3, 4]]})
    frame, notices = read(content)
    assert frame.shape == (2, 2)
    assert "'Data', not 'Notes'" in notices
    assert read(content, sheet="notes")[0].shape == read(content, sheet=1)[0].shape == (1, 1)
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(content, sheet="Dta")


def test_a_sheet_that_mixes_stored_and_typed_cells(read):
    rows = [["site", "x", "seen"], ["N", 1.234, date(2024, 2, 1)], ["", "5,5", "13.02.2024"]]
    frame, _ = read(workbook({"s": rows}, lambda sheet: sheet.merge_range("A2:A3", "N")))
    assert frame["site"].tolist() == ["N", "N"]
    assert frame["x"].tolist() == [1.234, 5.5]
    assert frame["seen"].dt.day.tolist() == [1, 13]


def test_error_cells_are_counted(read):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["dose", 1, 2, 3])
        sheet.write_column("B1", ["ratio", 0.5])
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
        sheet.write_formula("B4", "=NA()", None, "#N/A")
    frame, notices = read(content.getvalue())
    assert frame["ratio"].fillna(-1).tolist() == [0.5, -1, -1]
    assert notices == "Read 2 cells as missing: '#DIV/0!', '#N/A' in 'ratio'."


@pytest.mark.parametrize("title", ["Trial 2\n\n", "# From: the ward\n# On: 2024-03-01\n"])
def test_a_title_over_a_lone_column(read, title):
    frame, notices = read(title + "change\n-0.5\n1.5\n2.5\n")
    assert frame.to_dict("list") == {"change": [-0.5, 1.5, 2.5]}
    assert "above the header" in notices


def test_gaps_under_a_lone_header_are_no_title(read):
    assert read("change\n\nNA\n1.5\n2.5\n")[0]["change"].isna().tolist() == [1, 1, 0, 0]


def test_a_cell_in_the_far_corner_is_refused(read):
    with pytest.raises(InputError, match="XFD1048576, past the limit"):
        read(workbook({"s": [["a"], [1]]}, lambda sheet: sheet.write("XFD1048576", 1)))


def test_decisions_travel_to_other_batches():
    options = ReadOptions()

    def cells(text):
        with open_source(io.StringIO(text), options) as source:
            return next(source.batches(whole=True))

    first = cells("x;day;sex\n1,5;13/01/2024;male\n2;14/01/2024;Male\n3;15/01/2024;male\n")
    formats = pickle.loads(pickle.dumps(tidying.decide_formats(first, tidying.Request(options))))
    later = tidying.apply_formats(cells("x;day;sex\n1,250;01/02/2024;Male\n"), formats)
    assert later.iloc[0].tolist() == [1.25, pd.Timestamp("2024-02-01"), "male"]
    with pytest.raises(InputError, match="'many' in data row 4"):
        tidying.apply_formats(cells("x;day;sex\nmany;;\n"), formats, first_row=3)
