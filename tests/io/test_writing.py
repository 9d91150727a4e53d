import csv

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from steelyard import InputError, read_table
from steelyard.io.writing import FORMATS, write_sheets, write_table

TEXTS = ["=1+1", "{=A1}", "@SUM(A1)", "-1-1", "<r>x</r>", "http://example.org", 'a,"b\nc', "007"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_stream_of_frames_reads_back(tmp_path, suffix):
    days = pd.date_range("2024-01-01", periods=8).astype("datetime64[us]")
    frame = pd.DataFrame({"=text": TEXTS, "x": [-1.5, None] * 4, "n": range(8), "day": days})
    write_table((frame[:3], frame[3:]), tmp_path / f"out{suffix}")
    assert_frame_equal(read_table(tmp_path / f"out{suffix}"), frame)


def test_text_stays_text_in_a_workbook(tmp_path):
    frame = pd.DataFrame({"=a": TEXTS})
    write_sheets({"a/b": frame, "A:B": frame, "x" * 40: frame}, tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert book.sheetnames == ["a b", "A B 2", "x" * 31]
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in book.active["A"]]
    assert cells == [(text, "s", None) for text in ["=a", *TEXTS]]


def test_a_csv_file_guards_formulas_but_not_numbers_or_signs(tmp_path):
    write_table(pd.DataFrame({"a": ["=1+1", "+cmd", "-5,5", "+", "-"]}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [row[0] for row in csv.reader(file)] == ["a", "'=1+1", "'+cmd", "-5,5", "+", "-"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failed_stream_leaves_the_old_file(tmp_path, suffix):
    def frames():
        yield pd.DataFrame({"a": [1]})
        raise InputError("a bad cell")

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(InputError, match="a bad cell"):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.xls")
    for frame in (pd.DataFrame({"a": ["x" * 40_000]}), pd.DataFrame({"a": range(1_048_576)})):
        with pytest.raises(InputError, match="Write CSV or Parquet instead"):
            write_table(frame, tmp_path / "out.xlsx")
