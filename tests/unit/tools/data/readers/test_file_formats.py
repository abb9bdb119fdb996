"""One small table, as instruments, spreadsheets and people save it."""

import datetime
import io
import json
import sys
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from table_files import read_content

from lawsmith import InputError
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.readers import delimited
from lawsmith.tools.data.table import read_table

X = [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
Y = [2.25, 6.25, 12.25, 20.25, 30.25, 42.25]
FRAME = pd.DataFrame({"x": X, "y": Y})


def format_lines(line, start=0, stop=None):
    """Format `line` for each row. Its fields are x and y, X and Y with decimal commas, and the counter i."""
    cells = [{"i": i, "x": x, "y": y} for i, (x, y) in enumerate(zip(X, Y, strict=True), 1)][start:stop]
    return "".join(line.format(**c, **{k.upper(): str(c[k]).replace(".", ",") for k in "xy"}) + "\n" for c in cells)


COMMAS, SPACES, TABS, GERMAN = map(format_lines, ["{x},{y}", "{x} {y}", "{x}\t{y}", "{X};{Y}"])

# Name -> (a file that holds the same table, a substring of the expected notes).
DIALECTS = {
    "Excel's UTF-8": ("\ufeffx,y\r\n" + COMMAS.replace("\n", "\r\n"), "6 rows of 2 columns, split at commas"),
    "old Mac line ends": ("x,y\r" + COMMAS.replace("\n", "\r"), "6 rows"),
    "decimal commas": ("sep=;\nx;y\n" + GERMAN, "Commas mark decimals"),
    "decimal commas in quotes": ("x,y\n" + format_lines('"{X}","{Y}"'), "Commas mark decimals"),
    "decimal commas between spaces": ("x y\n" + format_lines("{X} {Y}"), "Commas mark decimals"),
    "a title with commas": ("Pendulum, run 3, 2024\n\nx,y\n" + COMMAS, "row 1: above the table"),
    "a padded title": ("Pendulum;\n;\nx;y\n" + GERMAN, "headers are in row 3"),
    "many settings": ("".join(f"Key{n},{n}\n" for n in range(20)) + "x,y\n" + COMMAS, "rows 1-20: above"),
    "settings with ranges": ("Range,0,10\nGain,1,2\n" * 5 + "x,y\n" + COMMAS, "rows 1-10: above"),
    "a header wider than its rows": ("LabVIEW Measurement\t\nVersion\t2\nx\ty\tComment\n" + TABS, "at tabs"),
    "a report above": ("Model: Exponential Class\n  (b1)\n\n b1 = 5 2\n\n\n\nData:  x  y\n" + SPACES, "in row 8"),
    "settings in comments": ("% Model: a.mph\n% Dimension: 1\n% x    y\n" + SPACES, "headers are in row 3"),
    "Origin's remarks": ("x\ty\ns\tV\n\tsample 3\n" + TABS, "at tabs"),
    "LaTeX": ("\\hline\n$x$ & y \\\\ \\hline\n" + format_lines("{x} & {y} \\\\") + "\\end{tabular}", "at ampersands"),
    "commas through a German Excel": ("x,y;;\n" + format_lines("{x},{y};;"), "at commas"),
    "pasted from a page": ("x\u200b,y\n" + format_lines("{x}\u200b,\u200e{y}"), "6 rows"),
    "raised exponents": ("x,y\n" + format_lines("{x}*^0,{y}\xd710⁻⁰"), "6 rows"),
    "errors in other languages": ("x;y\n" + GERMAN + "1;#ДЕЛ/0!\n2;#N/D\n3;Err:502\n4;k.A.\n", "rows 8-11: no value"),
    "C's NaN on Windows": ("x,y\n1,-1.#IND00\n2,-nan(ind)\n" + COMMAS, "rows 2-3: no value"),
    "a meter's overload": ("x,y\n1,+9.90000000E+37\n" + COMMAS, "9.9e+37, taken as a mark"),
    "points among commas": ("x;y\n" + format_lines("{x};{Y}"), "'1.5' in row 2, read with a decimal point"),
    "NumPy's header": ("# made today\n# x y\n" + SPACES, "headers are in row 2"),
    "comments": (
        "x,y\n" + format_lines("{x},{y} # fine", 0, 3) + "# 7,8\n\n" + format_lines("{x},{y}", 3),
        "row 5: comments",
    ),
    "Fortran": ("! x y\n" + format_lines("  {x}D+00  {y}D+00"), "at spaces"),
    "powers of ten": ("x,y\n" + format_lines("{x},{y} \u00d7 10^0"), "6 rows"),
    "aligned with tabs": ("x\t\ty\n" + format_lines("{x}\t\t{y}", 0, 3) + format_lines("{x}\t{y}", 3), "6 rows"),
    "Markdown": ("| x | y |\n|---|---:|\n" + format_lines("| {x} | {y} |"), "at bars"),
    "R's row names": ('"x" "y"\n' + format_lines('"{i}" {x} {y}'), "an index with no header"),
    "variables in lines": (f"x,{','.join(map(str, X))}\ny,{','.join(map(str, Y))}", "counted across"),
    "a mean": ("x,y\n" + COMMAS + "mean,18.9\n", "row 8: a summary"),
    "labelled summaries": (
        "n;x;y\n" + format_lines("a{i};{X};{Y}") + "Mittelwert;4;18,9\nSD;1,8;15\n",
        "rows 8-9: a summ",
    ),
    "a total with no label": ("x,y\n" + COMMAS + "24,113.5\n", "row 8: a summary"),
    "a footer with no labels": ("x,y\n" + COMMAS + "\n4,18.92\n1.87,15.04\n", "rows 9-10: a summary"),
    "a calculation beside": ("x,y,,,\n1.5,2.25,,slope,8\n" + format_lines("{x},{y},,,", 1), "empty in most rows"),
    "a smaller table above": ("a,b\n1,2\n3,4\n\nx,y\n" + COMMAS, "rows 1-3: above"),
    "a repeated header": (
        "x,y\n" + format_lines("{x},{y}", 0, 3) + "x,y\n" + format_lines("{x},{y}", 3),
        "row 5: not a row of",
    ),
    "missing values": ("x,y\n1,NA\n2,n.d.\n3,-\n4,#DIV/0!\n5,\n" + COMMAS, "rows 2-6: no value in 'y'"),
    "limits of detection": ("x,y\n1,<0.01\n2,> 100\n" + COMMAS, "a limit and no value in rows 2-3"),
    "a logger's mark": ("x,y\n1,-9999\n" + COMMAS, "-9999, taken as a mark for a missing value, in row 2"),
    "a gap between spaces": ("x y\n" + SPACES + "7.5\n", "row 8: too few or too many cells"),
    "dates and times": ("day,at,x,y\n" + format_lines("0{i}.03.2024,12:0{i},{x},{y}"), "'day', 'at': dates or times"),
    "a cell of two lines": ("n,x,y\n" + format_lines('"a,\nb",{x},{y}'), "'n': text"),
    "uncertainties in the cells": ("x,y\n" + format_lines("{x} +/- 0.{i},{y} ± 0.{i}"), "now column 'y_err'"),
    "JSON records": (FRAME.to_json(orient="records"), "from JSON"),
    "JSON lines": (FRAME.to_json(orient="records", lines=True), "from JSON"),
    "JSON columns": (json.dumps({"title": "a run", "x": X, "y": Y}), "from JSON"),
    "pandas's JSON": (FRAME.to_json(), "from JSON"),
    "pandas's split JSON": (FRAME.to_json(orient="split"), "from JSON"),
    "Parquet": (FRAME.set_axis([5, 1, 7, 2, 9, 4]).to_parquet(), "2 columns from Parquet"),
    "Parquet of many types": (
        FRAME.assign(a="a", b=pd.Categorical([*"bcbcbc"]), c=pd.Timestamp(0), d=None, e=pd.Categorical([7] * 6))
        .astype({"x": str, "y": "float32"})
        .to_parquet(),
        "'c': dates or times",
    ),
}


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_problem_and_a_note(read, dialect):
    content, note = DIALECTS[dialect]
    dataset = load_dataset(read(content), "y")
    assert {name: x.tolist() for name, x in dataset.problem.inputs.items()} == {"x": X}
    assert dataset.problem.y.tolist() == Y
    assert note in " ".join(dataset.notes)


@pytest.mark.parametrize(
    "text",
    [
        "x [m],y (°C)\n" + COMMAS,
        "x(m),y/°C\n" + COMMAS,
        "x / m;y / °C\n" + GERMAN,
        "x/m,y in °C\n" + COMMAS,
        "x, m;y, °C\n" + GERMAN,
        "x,y\nm,°C\n" + COMMAS,
        "x,y\n" + format_lines("{x}m,{y} ± 0.1 °C"),
        "x y\n[m] [°C]\n" + SPACES,
        "# x [m]  y [°C]\n" + SPACES,
        "x,y\n" + format_lines("{x} m,{y}°C"),
        '"TOA5","station"\n"x","y"\n"m","°C"\n"Avg","Smp"\n' + COMMAS,
    ],
)
def test_units_are_read_from_headers_rows_and_cells(read, text):
    table = read(text)
    assert [table.units[table.find_header(column)] for column in "xy"] == ["m", "°C"]
    assert table.get_numbers(table.find_header("y")).tolist() == Y


def test_a_function_or_a_ratio_is_not_a_unit():
    headers = ["V", "I(V)", "log(m)", "N(t)", "m/s", "mg/L", "counts/s", "E/kT", "mass/V", "dx/dt", "1/K"]
    assert read_table(dict.fromkeys(headers, X)).units == {}


def test_nanoamperes_are_a_unit(read):
    assert read("x,y\nV,nA\n" + COMMAS).units == {"x": "V", "y": "nA"}


def test_numbered_channels_keep_their_units(read):
    assert read("t,1,2\ns,V,V\n" + format_lines("{i}.5,{x},{y}")).units == {"t": "s", "1": "V", "2": "V"}


def test_settings_that_look_like_rows_are_left_above_the_table(read):
    table = read("XUNITS,nm\nFIRSTX,1.5\nNPOINTS,6\nXYDATA\n" + COMMAS)
    assert table.cells.to_dict("list") == {"col1": X, "col2": Y}


@pytest.mark.parametrize("text", ["x y\n1 4.20(5)\n2 7.1(12)\n3 NA\n", "x y\n1 4,2 ± 0,05\n2 7,1 ± 1,2\n3 -\n"])
def test_an_uncertainty_in_the_cell_becomes_a_column(read, text):
    np.testing.assert_array_equal(read(text).cells[["y", "y_err"]], [[4.2, 0.05], [7.1, 1.2], [np.nan, np.nan]])


def test_rows_are_numbered_as_an_editor_shows_them(read):
    table = read('title\nn,x,y\n"a\nb",1,2\n\n# no\nc,2,\nd,3,7\ne,4,9\n')
    assert table.row_numbers.tolist() == [3, 7, 8, 9]
    assert load_dataset(table, "y").problem.source_rows.tolist() == [3, 8, 9]


def test_a_file_with_no_header_keeps_its_first_row(read):
    assert read(GERMAN).cells.to_dict("list") == {"col1": X, "col2": Y}


def test_one_column_with_decimal_commas_is_one_column(read):
    assert read("x\n" + format_lines("{X}")).cells.to_dict("list") == {"x": X}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('x,y\n"1,234.5",1\n"12,000",2\n', [1234.5, 12000]),
        ("x;y\n1.234,5;1\n12.000;2\n", [1234.5, 12000]),
        ("x;y\n1 234,5;1\n\u221212\u00a0000;2\n", [1234.5, -12000]),
        ("x;y\n1,234;1\n2,345;2\n", [1.234, 2.345]),
        (f"x,y\n{2**64},1\n{-(10**30)},2\n", [2.0**64, -1e30]),
        (json.dumps({"x": [2**64, 10**30], "y": [1, 2]}), [2.0**64, 1e30]),
        ("x\n1\n1\n2\n4\n8\n16\n", [1, 1, 2, 4, 8, 16]),
        ("x,y\n-999,1\n-1500,2\n", [-999, -1500]),
        ("who,x,y\nAnn,1,2\nBo,2,5\nMax,3,4\n", [1, 2, 3]),
    ],
)
def test_number_formats_are_parsed(read, text, values):
    assert read(text).get_numbers("x").tolist() == values


def test_long_integers_stay_distinct_as_labels(read):
    assert read(f"id,y\n{2**64},1\n{2**64 + 1},2\n").get_labels("id").tolist() == [str(2**64), str(2**64 + 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\ty\n1,234\t2,345\n3,456\t4,567\n", "'2,345' in row 2, where the comma could mark decimals or thousands"),
        ("x;y\n1.234;2,5\n3.456;4,5\n", "'1.234' in row 2, where the point could mark decimals or thousands"),
        ("x;y\n1;950\n2;1.200\n", "'1.200' in row 3, where the point could mark decimals or thousands"),
        ("<html><table><tr><td>1", "It is HTML"),
        ("x;y\n1;2,5\n2;4.5\n", "both decimal points and decimal commas: '4.5' in row 3 and '2,5' in row 2"),
        ("x,y\n" + COMMAS + "7,OVER\n", "'OVER' among its numbers, in row 8"),
        ("x,y\n" + format_lines("{i},000,{y}"), "Row 2 has 3 cells, and the header in row 1 has 2"),
        ("x,y\n" + format_lines("{X},{Y}"), "Row 1 does not name the 4 columns"),
        ('x,y,n\n1,2,"a\n' + COMMAS, "quotation mark in row 2"),
        ("x,y,,x,y\n" + format_lines("{x},{y},,{x},{y}"), "The columns are 'x_1', 'y_1', 'x_2', 'y_2'"),
        (b"x,y\n\x81\x8d\x90", "not text in UTF-8, UTF-16 or Windows-1252"),
        ('[{"x": 1, "y": 2},\n]', "not valid JSON: .* in line 2"),
        (b"PK\x03\x04\xff\xfe", "not a workbook that can be read"),
        (FRAME.to_parquet()[:-40], "damaged Parquet"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_ambiguous_or_damaged_file_is_rejected_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        load_dataset(read(content), "y")


def test_standard_input_is_read_like_a_file(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"x;y\n{GERMAN}".encode())))
    assert read_table("-").cells.equals(FRAME)


@pytest.mark.parametrize("separator", ",\t ")
def test_a_long_file_reads_the_same_in_chunks(read, monkeypatch, separator):
    values = np.random.default_rng(0).normal(size=(3000, 2))
    lines = [f"a{separator}{x!r}{separator}{y!r}" for x, y in values.tolist()]
    lines[1000:1000] = ["", "# a pause"]
    lines[2000] = f'"b c"{lines[2000][1:]}'
    monkeypatch.setattr(delimited, "CHUNK_LENGTH", 2000)
    table = read("\r\n".join([separator.join("nxy"), *lines]))
    assert np.array_equal(table.cells[["x", "y"]], values)
    assert table.row_numbers.tolist() == [*range(2, 1002), *range(1004, 3004)]


@pytest.fixture(scope="module")
def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Run 1")
    for row in [["Cooling"], [], ["day", "batch", "T", None, "y"], [None, None, "inlet", "outlet"]]:
        sheet.append([None, *row])
    for index, (x, y) in enumerate(zip(X, Y, strict=True)):
        sheet.append([None, datetime.date(2024, 3, index + 1), 10 * (index // 3 + 1), x, 2 * x, y])
    sheet.append([None, "Total", None, 24, 48, 113.5])
    for cells in ["B1:F1", "C3:C4", "D3:E3", "F3:F4", "C5:C7", "C8:C10"]:
        sheet.merge_cells(cells)
    other = book.create_sheet("Run 2")
    for row in [["p", "q"], [1, 2], [3, "=A3*2"], [5, "#N/A"]]:
        other.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_workbook_gives_its_first_table_with_merged_cells_filled(read, workbook):
    dataset = load_dataset(read(workbook, "book.xlsx"), "y")
    assert dataset.problem.variables == ("batch", "inlet", "outlet")
    assert dataset.problem.inputs["batch"].tolist() == [10, 10, 10, 20, 20, 20]
    assert dataset.problem.y.tolist() == Y
    assert dataset.problem.source_rows.tolist() == [5, 6, 7, 8, 9, 10]
    for note in ["sheet 'Run 1'", "'Sheet', 'Run 2'. Choose one with --sheet", "row 11: a summary", "'day': dates or"]:
        assert note in " ".join(dataset.notes)


@pytest.mark.parametrize("sheet", ["Run 2", "run 2", "3"])
def test_a_sheet_is_chosen_by_name_or_number(read, workbook, sheet):
    assert read(workbook, sheet=sheet).get_numbers("p").tolist() == [1, 3, 5]


def test_a_missing_column_or_sheet_error_lists_the_sheets(read, workbook):
    with pytest.raises(InputError, match="The sheets are 'Sheet', 'Run 1', 'Run 2'"):
        read(workbook, sheet="Run 3")
    with pytest.raises(InputError, match="Choose one with --sheet"):
        read(workbook).find_header("q")
