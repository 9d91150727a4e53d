"""Numbers, dates, gaps and levels, as people type them."""

import pandas as pd
import pytest

from steelyard import InputError
from steelyard.tables import Field, Kind

MANY = [f"{n}.5" for n in range(20)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1 234,5", "12,25", "7"], [1234.5, 12.25, 7]),
        (["1\xa0234,5", "−2,5"], [1234.5, -2.5]),
        (["1,234.5", "25,000", "0.5"], [1234.5, 25000, 0.5]),
        (["1.234,5", "25.000", "0,5"], [1234.5, 25000, 0.5]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1.234.567", "1.000"], [1234567, 1000]),
        (["12,34,567.5", "1'000"], [1234567.5, 1000]),
        (["0,125", "1,020"], [0.125, 1.02]),
        (["$12.50", "-$3", "$1,200.00", "($4.25)"], [12.5, -3, 1200, -4.25]),
        (["$1,200", "$25,000"], [1200, 25000]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["70 kg", "81.5kg"], [70, 81.5]),
        (["1e3", "-2.5E-1", "+4", ".5"], [1000, -0.25, 4, 0.5]),
        (["5.5", "5,25"], [5.5, 5.25]),
        ([" 1.5 ", " 2", " "], [1.5, 2, None]),
        (["1.234", "2.345"], [1.234, 2.345]),
    ],
)
def test_numbers(column, cells, numbers):
    assert column(cells)[0] == numbers


def test_thousands_or_decimals_are_never_guessed_silently(column, read):
    values, notices = column(["25,000", "1,500"])
    assert values == [25000, 1500]
    assert "could be read two ways" in notices
    with pytest.raises(InputError, match=r"'25,000' in data row 1.*--decimal"):
        column(["25,000", "1,500"], ";")
    assert column(["25,000", "1,500"], ";", decimal=",")[0] == [25, 1.5]
    assert column(["25.000", "1.500"], ";", decimal=",")[0] == [25000, 1500]
    with pytest.raises(InputError, match="--decimal"):
        read("a;b\n25,000;5,5\n")
    frame, notices = read("a;b;c\n1,020;5,5;25.000\n1,015;6;1.500\n")
    assert frame.to_dict("list") == {"a": [1.02, 1.015], "b": [5.5, 6], "c": [25000, 1500]}
    assert "'a', 'c'" in notices


@pytest.mark.parametrize("late", ["25,000", "007", "n/a", "2.5", "nan"])
def test_a_late_cell_is_read_like_an_early_one(column, late):
    plain = [str(n) for n in range(600)]
    assert column([*plain, late])[0][::-1] == column([late, *plain[::-1]])[0]


@pytest.mark.parametrize("marker", ["?", "NA", "n/a", "NULL", "#N/A", "NaN", "#DIV/0!"])
def test_gap_markers_are_counted(column, marker):
    for cells, last in (
        (["1.5", marker, marker, "2"], 2),
        (["mild", marker, marker, "bad"], "bad"),
    ):
        values, notices = column(cells)
        assert values[1:] == [None, None, last]
        assert f"Read 2 cells as missing: {marker!r}" in notices


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "mild", "severe"],
        ["EU", "NA", "AF"],
        ["AA", "Aa", "aa", *["AA"] * 30],
        ["+", "-", "+"],
        ["-", "-"],
        ["007", "12", "8"],
        ["12345678901234567890", "12345678901234567891"],
        ["0", "1", "2", "3+"] * 5,
        ["1.2.10", "1.3.11"],
        ["a", "A", "a", "A"],
        ["aB3xY", "Ab3Xy"],
        ["6 months", "1 year", "2 years"],
        ["O'Brien", "<b>x</b>", "=1+1", "two\nlines, here"],
    ],
)
def test_levels_that_stay_as_typed(column, cells):
    assert column(cells)[0] == cells


def test_slips_join_their_level(column):
    values, notices = column(["male"] * 12 + ["Male", "male ", "male.", "female"])
    assert values == ["male"] * 15 + ["female"]
    assert "3 cells: 'Male', 'male ', 'male.'" in notices
    assert set(column(["M"] * 12 + ["m", "F"])[0]) == {"M", "F"}
    assert set(column(["Ko\u0308ln", "Köln"])[0]) == {"Köln"}


def test_a_stray_cell_is_named_and_each_remedy_works(column):
    cells = [*MANY, "about 8"]
    with pytest.raises(InputError, match="'about 8' in data row 21"):
        column(cells)
    assert column(cells, missing="about 8")[0][-2:] == [19.5, None]
    assert column(cells, numbers="X ")[0][-2:] == [19.5, None]
    assert column(cells, categories=["x"])[0] == cells
    assert "'about 8'" in column(["1", "2", "about 8"])[1]


def test_wide_digits_and_padding_with_nul(column):
    assert column(["５．５", "2", "3", "－４"])[0] == [5.5, 2, 3, -4]
    assert column(["mild\0", "mild", "bad"])[0] == ["mild", "mild", "bad"]


def test_hexadecimal_is_no_number(column):
    with pytest.raises(InputError, match="'0x10'"):
        column([*range(600), "0x10"])


def test_mixed_units_are_refused(column):
    with pytest.raises(InputError, match="mixes the units"):
        column([*(f"${n}" for n in range(20)), "€6"])


def test_missing_codes(read, column):
    text = "age,score,town\n99,99,Oslo\n-999.0,3,-999\n40,-999,Rome\n"
    frame, _ = read(text, missing=[-999, {"AGE": 99}])
    assert frame.isna().sum().tolist() == [2, 1, 1]
    assert "Kept '-999' as a number" in column(["1", "-999", "3"])[1]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/2024", "2/1/2024"],
        ["31.01.2024", "01.02.24"],
        ["2024/01/31", "1 Feb 2024"],
        ["January 31st, 2024", "01-Feb-24"],
        ["31 января 2024 г.", "1. Februar 2024"],
        ["2024-01-31T05:30:00+05:30", "2024-01-31 19:00-0500"],
        ["1/31/2024 12:00 AM", "2024-02-01T00:00:00Z"],
    ],
)
def test_dates(column, cells):
    expected = [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01"), None]
    assert column([*cells, "n/a"])[0] == expected


def test_day_and_month_are_never_swapped_silently(column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024' in data row 1.*--day-order"):
        column(cells)
    assert column(cells, day_order="mdy")[0][0] == pd.Timestamp("2024-01-02")
    assert column(cells, day_order="dmy")[0][0] == pd.Timestamp("2024-02-01")
    with pytest.raises(InputError, match="--day-order"):
        column(["13/01/2024", "01/13/2024"])
    with pytest.raises(InputError, match="'2024-02-30' in data row 5"):
        column(["2024-02-01"] * 4 + ["2024-02-30"])


def test_truths(column):
    assert column(["TRUE", "false", ""])[0] == [True, False, None]


def test_ordered_levels(read):
    text = "pain,stage\nsevere,10\nMild,2\nNone,1\n"
    frame, _ = read(text, ordered={"pain": ["None", "mild", "severe"], "stage": None})
    assert frame["pain"].cat.ordered
    assert frame["pain"].cat.codes.tolist() == frame["stage"].cat.codes.tolist() == [2, 1, 0]
    with pytest.raises(InputError, match="'None', which --ordered"):
        read(text, ordered={"pain": ["mild", "severe"]})
    with pytest.raises(InputError, match="Did you mean 'pain'"):
        read(text, ignore="pian")


def test_new_data_is_read_by_the_fields(read):
    fields = [
        Field("code", Kind.CATEGORY, ("7", "1.50")),
        Field("region", Kind.CATEGORY, ("NA", "Europe")),
        Field("dose", Kind.NUMBER),
        Field("seen", Kind.DATE),
    ]
    frame, _ = read("CODE,region,dose,seen\n1.50,NA,007,\n", fields=fields)
    assert frame.iloc[0, :3].tolist() == ["1.50", "NA", 7]
    assert frame["seen"].dtype.kind == "M"
