"""A small workbook must not fill the memory."""

import zipfile

import pytest
from xlsxwriter import Workbook

from steelyard import InputError, read_table
from steelyard.io._extents import check_extents


def rewritten(source, target, old, new):
    with zipfile.ZipFile(source) as before, zipfile.ZipFile(target, "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old, new))
    assert new in target.read_bytes()
    return target


@pytest.mark.parametrize(
    ("name", "corner"),
    [("far_under.xlsx", "CR1000000"), ("far90.ods", "CM999022")],
)
def test_a_far_stray_cell_is_refused(data_folder, name, corner):
    with pytest.raises(InputError, match=f"cell {corner}, .* 43 filled. Clear stray"):
        read_table(data_folder / "faults" / name)


def test_a_wrong_stated_span_hides_nothing(data_folder, tmp_path):
    source = data_folder / "faults/far_under.xlsx"
    with pytest.raises(InputError, match="CR1000000"):
        read_table(rewritten(source, tmp_path / "a.xlsx", b"A1:CR1000000", b"A1:B21"))


def test_only_filled_cells_of_an_ods_sheet_count(data_folder, tmp_path):
    source = data_folder / "faults/far90.ods"
    stray = b'<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>'
    blank = b'<table:table-cell table:style-name="red"/>'
    assert check_extents(rewritten(source, tmp_path / "a.ods", stray, blank)) == {"S": []}


def test_a_far_cell_with_only_a_colour_costs_nothing(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2, 3])
        sheet.write_blank(999_999, 95, None, book.add_format({"bg_color": "red"}))
    assert read_table(tmp_path / "a.xlsx")["x"].tolist() == [1, 2, 3]
