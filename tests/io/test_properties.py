"""Random tables in random styles read back as they were; damaged files fail clearly."""

import contextlib
import csv
import gzip
import io
from datetime import date

import pandas as pd
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard import InputError, read_table

WORDS = ["mild", "None", "O'Brien", 'say "no"', "a, b; c", "=1+1", "two\nlines", "x|y", "<b>"]
LOCAL_WORDS = {"cp1252": ["Málaga", "Köln"], "cp1251": ["Томск", "здоров"]}
VALUES = {
    "whole": st.integers(-(10**7), 10**7),
    "decimal": st.integers(-(10**8), 10**8).map(lambda n: n / 100),
    "date": st.dates(date(1950, 1, 13), date(2035, 1, 1)),
}


@st.composite
def tables(draw, alphabet):
    """Columns by name. Each one's first cell is filled, and so is the whole first column."""
    n_rows, columns = draw(st.integers(1, 12)), {}
    kinds = draw(st.lists(st.sampled_from([*VALUES, "word"]), min_size=2, max_size=5))
    for position, kind in enumerate(kinds):
        values = VALUES.get(kind, st.sampled_from(WORDS + LOCAL_WORDS[alphabet]))
        rest = values | st.none() if position else values
        cells = [draw(values), *draw(st.lists(rest, min_size=n_rows - 1, max_size=n_rows - 1))]
        columns[f"{LOCAL_WORDS[alphabet][position % 2]} {kind}_{position}"] = cells
    return columns


@st.composite
def spellers(draw):
    """A way to type any value, and the options that it needs."""
    mark, group = draw(st.sampled_from([(".", ""), (".", ","), (",", ""), (",", " "), (",", ".")]))
    days = draw(st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%m/%d/%Y", "%d/%m/%Y"]))
    gap, pad = (
        draw(st.sampled_from(["", "?", "NA", "n/a", "#N/A"])),
        draw(st.sampled_from(["", " "])),
    )

    def spell(value):
        if isinstance(value, int | float):
            text = f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
            return pad + text.translate({ord(","): group, ord("."): mark})
        return pad + (value.strftime(days) if isinstance(value, date) else value or gap)

    options = {"decimal": mark} if group in (".", ",") else {}
    return spell, options | ({"day_order": days[1:5:3] + "y"} if "/" in days else {})


def lay_out(draw, header, rows):
    title = draw(st.sampled_from([[], [["Survey of 2026"]], [["Survey"], []]]))
    left, right = (draw(st.sampled_from([[], [""]])) for _ in range(2))
    return title + [left + list(row) + right for row in [header, *rows]]


def assert_holds(frame, columns):
    found = frame.astype(object).where(frame.notna(), None).to_dict("list")
    assert found == {
        name: [pd.Timestamp(cell) if isinstance(cell, date) else cell for cell in cells]
        for name, cells in columns.items()
    }


@settings(max_examples=150)
@given(st.data(), st.sampled_from(list(LOCAL_WORDS)), spellers())
def test_text_files_read_back(data, alphabet, speller):
    columns, (spell, options) = data.draw(tables(alphabet)), speller
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=data.draw(st.sampled_from(",;\t|")),
        lineterminator=data.draw(st.sampled_from(["\n", "\r\n"])),
        quoting=data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    rows = [map(spell, row) for row in zip(*columns.values(), strict=True)]
    writer.writerows(lay_out(data.draw, columns, rows))
    encoding = data.draw(st.sampled_from([alphabet, "utf-8", "utf-8-sig", "utf-16"]))
    pack = data.draw(st.sampled_from([bytes, gzip.compress]))
    if encoding == alphabet:  # two or three words cannot tell one code page from all the others
        options = options | {"encoding": encoding}
    assert_holds(read_table(io.BytesIO(pack(text.getvalue().encode(encoding))), **options), columns)


@given(st.data(), tables("cp1251"), spellers())
def test_workbooks_read_back(data, columns, speller):
    spell, options = speller
    rows = [
        [spell(cell) if data.draw(st.booleans()) else cell for cell in row]
        for row in zip(*columns.values(), strict=True)
    ]
    content = io.BytesIO()
    style = {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False, "in_memory": True}
    with xlsxwriter.Workbook(content, style) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(lay_out(data.draw, columns, rows)):
            sheet.write_row(number, 0, row)
    assert_holds(read_table(io.BytesIO(content.getvalue()), **options), columns)


@settings(max_examples=150)
@given(st.data(), st.sampled_from(["clinic-typed.csv", "clinic-utf16.txt", "clinic-title.xlsx"]))
def test_a_damaged_file_gives_a_table_or_a_clear_error(data_folder, data, name):
    content = bytearray((data_folder / name).read_bytes()[: None if "xlsx" in name else 400])
    scraps = st.binary(max_size=3) | st.text('",;\n\r\t#.-', max_size=3).map(str.encode)
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.sampled_from([0, 1, 5, 300]))] = data.draw(scraps)
    with contextlib.suppress(InputError):
        assert len(read_table(io.BytesIO(content))) > 0
