"""Headers, blocks and row options: each file gives the right values, or a message that names the ambiguity."""

import io
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from table_files import format_rows, read_content

from lawsmith import InputError
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table

X = [index + 0.5 for index in range(1, 9)]
Y = [2 * x for x in X]
NAN = float("nan")


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


def get_columns(table):
    return table.cells.to_dict("list")


def build_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "preamble",
    [
        "# mean of runs\n",
        "# voltage versus time\n",
        "# measured at noon\n",
        "# Pressure sensor calibration\n",
        "# simple pendulum data\n",
        "Results of Monday\n",
        "# wavelength flux\n",  # the comment mark is not a third name
        "#              level\n#          date    mean\n",
        '@ legend "R" on\n',
    ],
)
def test_prose_is_not_a_header(read, preamble):
    table = read(preamble + format_rows("{x:7} {y:7} {z:7}"))
    assert list(table.names) == ["col1", "col2", "col3"]
    assert table.get_numbers("col1").tolist() == X
    assert "--header-row" in " ".join(table.notes)


def test_words_over_other_columns_are_not_a_header(read):
    table = read("#        decimal   level  smooth\n" + format_rows("{i} {i} {x:12} {y:7} {z:7}").replace(" ", "  ", 1))
    assert next(iter(table.names)) == "col1"
    table = read("#            day    mean  sd abs\n" + format_rows("200{i} {x:11} {y:7} {z:7}"))
    assert list(table.names) == ["col1", "col2", "col3", "col4"]


def test_a_sentence_with_commas_is_not_a_header(read):
    assert get_columns(read("# Measured twice, by hand\n" + format_rows("{x},{y}"))) == {"col1": X, "col2": Y}


@pytest.mark.parametrize(
    ("line", "headers"),
    [
        ("# bx by bz", ["bx", "by", "bz"]),
        ("# time measured predicted", ["time", "measured", "predicted"]),
        ("# Time Voltage Current", ["Time", "Voltage", "Current"]),
        ("#   t    x    y", ["t", "x", "y"]),
        ("# time of flight   distance   speed", ["time of flight", "distance", "speed"]),
        ("# x y", ["#", "x", "y"]),  # the first column counts
    ],
)
def test_names_in_a_comment_are_a_header(read, line, headers):
    assert list(read(f"{line}\n" + format_rows("{i} {x:.18e} {y:.18e}")).names) == headers


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n{first}y,x\n{swapped}",
        "x,y\n{first}\ny,x\n{swapped}",
        "x,y\n{first}Second day\ny,x\n{swapped}",
        "# x,y\n{first}# y,x\n{swapped}",
        "x (s),y (V)\n{first}y (V),x (s)\n{swapped}",
        "x (s),y (V)\n{first}x (s),y (mV)\n{scaled}",
        "x,y\ns,V\n{first}\nx,y\ns,mV\n{scaled}",
        "x,y\ns,V\n{first}s,mV\n{scaled}",
    ],
)
def test_blocks_are_aligned_by_name_and_unit(read, text):
    blocks = {"first": format_rows("{x},{y}"), "swapped": format_rows("{y},{x}"), "scaled": format_rows("{x},{y}e3")}
    table = read(text.format(**blocks))
    assert table.get_numbers(table.find_header("x")).tolist() == X + X
    assert table.get_numbers(table.find_header("y")).tolist() == pytest.approx(Y + Y)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("x,y", "x,z", "Row 10 looks like a header .* --header-row 1 or --header-row 10"),
        ("x,y", "a,b", "Row 10 looks like a header"),
        ("# x,y", "# x,z", "Row 10 looks like a header"),
        ("x (s),y (V)", "x (s),y (A)", "'y \\(V\\)' changes its unit in rows 11-18"),
        ("x,y", "x,y (mV)", "'y' is in mV in rows 11-18, and has no unit above"),
    ],
)
def test_blocks_that_cannot_be_aligned_are_rejected(read, first, second, message):
    with pytest.raises(InputError, match=message):
        read(f"{first}\n{format_rows('{x},{y}')}{second}\n{format_rows('{x},{z}')}")


def test_header_row_selects_one_of_several_tables(read):
    text = "x,y\n" + format_rows("{x},{y}") + "a,b\n" + format_rows("{y},{x}", 12)
    assert get_columns(read(text, header_row=1)) == {"x": X, "y": Y}
    assert read(text, header_row=10).get_numbers("a").tolist()[:8] == Y


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(
    ("rows", "options", "headers"),
    [
        ([[400, 410.5]], {"header_row": 1}, ["400", "410.5"]),
        ([[3, 4], [5, 6]], {"skip_rows": 2}, ["col1", "col2"]),
        ([["Gain", "high"]], {"header_row": 0}, ["col1", "col2"]),
        ([[1, 2], ["a", "b"], ["first", "second"]], {"header_row": 2}, ["a", "b"]),
        ([["a", "b"], [0, 0], [0, 0]], {"header_row": 1, "skip_rows": 3}, ["a", "b"]),
        ([['"unclosed', 7], ["a", "b"]], {"skip_rows": 1}, ["a", "b"]),
    ],
)
def test_row_options_overrule_the_detection(read, as_workbook, rows, options, headers):
    all_rows = [*rows, *zip(X, Y, strict=True)]
    content = build_workbook(all_rows) if as_workbook else "".join(f"{a},{b}\n" for a, b in all_rows)
    table = read(content, **options)
    assert get_columns(table) == dict(zip(headers, [X, Y], strict=True))
    assert table.row_numbers[0] == len(rows) + 1


def test_header_row_accepts_a_comment_that_reads_as_prose(read):
    assert get_columns(read("# Time signal\n" + format_rows("{x} {y}"), header_row=1)) == {"Time": X, "signal": Y}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y\n1,2\n", {"header_row": 9}, "Row 9, which --header-row names, is empty or past the end"),
        ("x,y\n1,2\n", {"skip_rows": 10**12}, "empty after row"),
        ("x,y\n1,2\n", {"skip_rows": -1}, "--skip-rows must be a non-negative integer, got -1"),
        ("Title\n1.5,2\n3.5,4\n", {"header_row": 1}, "Row 2 has 2 cells, and the header in row 1 has 1"),
        (pd.DataFrame({"x": X}).to_parquet(), {"skip_rows": 1}, "apply to a text file or a workbook"),
    ],
    ids=range(5),
)
def test_invalid_row_options_are_rejected(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize("count_line", ["8 2", "2 8", "8", "8 1"])
@pytest.mark.parametrize("separator", " ,\t")
def test_a_count_line_is_not_data(read, count_line, separator):
    table = read(f"{count_line}\n{format_rows('{x} {y}')}".replace(" ", separator))
    assert get_columns(table) == {"col1": X, "col2": Y}


def test_a_count_line_above_integers_is_ambiguous(read):
    text = "8 2\n" + format_rows("{i} {i}0")
    with pytest.raises(InputError, match=r"Row 1 could be data.*--skip-rows 1.*--header-row 0"):
        read(text)
    assert [len(read(text, **options).cells) for options in ({"skip_rows": 1}, {"header_row": 0})] == [8, 9]


@pytest.mark.parametrize("preamble", ["", "Kinetics\n", "Run 1 | kinetics\nmode\tscans\n2\t12\n1\t0\n"])
def test_wavelengths_are_headers(read, preamble):
    table = read(preamble + "time\t400\t410\t420.5\n" + format_rows("{i}\t{x}\t{y}\t{z}"))
    assert table.names == {"time": "time", "400": "x400", "410": "x410", "420.5": "x420_5"}
    assert table.get_numbers("410").tolist() == Y


def test_grace_directives_name_the_columns(read):
    directives = '# tool\n@    xaxis  label "Time (ps)"\n@    yaxis  label "Radius (nm)"\n@ view 0.1, 0.1, 0.8, 0.9\n'
    table = read(directives + '@ s0 legend "R"\n@ s1 legend "Rx"\n' + format_rows("{x:9} {y} {z}"))
    assert table.units == {"Time (ps)": "ps", "R (nm)": "nm", "Rx (nm)": "nm"}
    assert table.get_numbers("R (nm)").tolist() == Y
    assert get_columns(read(directives + format_rows("{x} {y}"))) == {"Time (ps)": X, "Radius (nm)": Y}


@pytest.mark.parametrize(
    ("header", "row", "first_time"),
    [
        ("CH1,Start,Increment,\nVolt,-2.0e-03,1.0e-03\n", "{y},", -2e-3),
        ("X,CH1,Start,Increment,\nSequence,Volt,-2.0e-03,1.0e-03\n", "{i},{y},", -1e-3),
    ],
)
def test_start_and_increment_define_the_time_axis(read, header, row, first_time):
    table = read(header + format_rows(row))
    assert get_columns(table) == {"time": pytest.approx(first_time + 1e-3 * np.arange(8)), "CH1": Y}
    assert table.units == {"time": "s", "CH1": "Volt"}


@pytest.mark.parametrize("separator", "\t ,")
def test_points_that_may_separate_thousands_are_rejected(read, separator):
    def read_values(*cells):
        return read("x,y\n".replace(",", separator) + "".join(f"7{separator}{y}\n" for y in cells)).get_numbers("y")

    with pytest.raises(InputError, match=r"'1.350' in row 4, where the point could mark decimals or thousands"):
        read_values("450", "900", "1.350", "1.800")
    assert read_values("900", "1.350", "1.200.000").tolist() == [900, 1350, 1_200_000]
    assert read_values("100", "36.788", "13.534", "4.979").tolist() == [100, 36.788, 13.534, 4.979]
    assert read_values("1", "1.250", "2").tolist() == [1, 1.25, 2]


@pytest.mark.parametrize(
    ("text", "unit", "values"),
    [
        ("x,y\n1,200 mV\n2,800 mV\n3,1.2 V\n", "mV", [200, 800, 1200]),
        ("x,y (V)\n1,200 mV\n2,800 mV\n3,1.2 V\n", "V", [0.2, 0.8, 1.2]),
        ("x;y\n1;30s\n2;45s\n3;1,5min\n4;\n", "s", [30, 45, 90, NAN]),
        ("x,y\n1,20 °C\n2,300 K\n3,30 °C\n", "°C", [20, 26.85, 30]),
    ],
)
def test_mixed_units_are_converted(read, text, unit, values):
    table = read(text)
    header = table.find_header("y")
    assert (table.units[header], table.get_numbers(header).tolist()) == (unit, pytest.approx(values, nan_ok=True))


def test_an_uncertainty_in_mixed_units_is_converted_as_a_difference(read):
    table = read("x,y\n1,20 ± 1 °C\n2,300 ± 2 K\n3,30 ± 1 °C\n")
    assert table.get_numbers("y_err").tolist() == pytest.approx([1, 2, 1])


def test_units_of_different_quantities_stay_text(read):
    with pytest.raises(InputError, match="holds text"):
        read("x,y\n1,2 m\n2,3 s\n3,4 m\n").get_numbers("y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("headers", [["x (°C)", "y (µV)"], ["é", "±"], ["Länge", "Größe ²³"], ["x", "y"]])
def test_common_encodings_are_decoded(read, encoding, headers):
    table = read(("\t".join(headers) + "\r\n" + format_rows("{x}\t{y}")).encode(encoding))
    assert get_columns(table) == dict(zip(headers, [X, Y], strict=True))


def test_json_in_utf16_is_decoded(read):
    assert get_columns(read('{"µ": [1, 2]}'.encode("utf-16"))) == {"µ": [1, 2]}


def test_binary_and_nested_parquet_columns_are_reported(read):
    frame = pd.DataFrame({"x": X, "blob": [bytes([255, index]) for index in range(8)], "y": Y, "list": [[1]] * 8})
    dataset = load_dataset(read(frame.to_parquet()), "y")
    assert (dataset.problem.variables, dataset.excluded_columns) == (("x",), {"blob": "text, not numbers"})
    assert "Left out column 'list': lists or records." in dataset.notes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("n,t\nA,\nB,2\nC,3\nD,4\nE,\n", [NAN, 2, 3, 4, NAN]),
        ("t,n\n,A\n2,B\n,\n4,D\n,E\n\nMeasured by Ann\n", [NAN, 2, NAN, 4, NAN]),
        ("t,z\n1,1\n1,1\n2,2\n4,4\n8,8\n16,16\n", [1, 1, 2, 4, 8, 16]),
        ("t\n1\n2\n\n4\nNA\n\n", [1, 2, NAN, 4, NAN]),
        ("n,t\nA,1\nB,lost\nC,3\nTotal,4\n", [1, NAN, 3, 4]),
        ("t,z\n1,2\n# pause\n2,3\nt,z\n3,4\n", [1, 2, 3]),
        ("t z\n1 2\n2\n3 4\n4 5\n", [1, NAN, 3, 4]),
    ],
)
def test_keep_all_rows_gives_one_value_per_row(read, text, values):
    np.testing.assert_array_equal(read(text, keep_all_rows=True).get_numbers("t"), values)


def test_labels_keep_their_text(read):
    table = read("lot,y\n1.1,1\n1.10,2\n007,3\n7,4\n7.0,5\nNA,6\n")
    assert table.get_labels("lot").tolist() == ["1.1", "1.10", "007", "7", "7", ""]
    assert table.select_rows(table.get_numbers("y") == 2).get_labels("lot").tolist() == ["1.10"]
    restored = read_table(table.cells).with_layout(table.to_layout())
    assert restored.get_labels("lot").tolist() == table.get_labels("lot").tolist()


def test_a_new_label_matches_the_only_numerically_equal_one(read):
    table = read("lot,y\n0.5,1\n1.10,2\n1.100,3\n9,4\n")
    assert table.match_labels("lot", ["0.50", "1.1", "1.10"]).tolist() == ["0.50", "1.10", "1.100", "9"]


def test_columns_keep_their_source_positions(read):
    rows = [[], [None, "x", None, "y", "z"], *([None, x, None, 2 * x, f"{x} mV"] for x in X)]
    table = read(build_workbook(rows))
    assert (table.column_indices, table.row_numbers[0]) == ({"x": 1, "y": 3}, 3)
    assert read("x,1,2,3,4\ny,2,4,6,9\n").column_indices == {}


def test_positional_names_refer_to_any_column(read):
    table = read("t (s),y\n" + format_rows("{x},{y}"))
    assert [table.find_header(name) for name in ("col1", "col2")] == ["t (s)", "y"]
    with pytest.raises(InputError, match="no column 'col3'"):
        table.find_header("col3")
