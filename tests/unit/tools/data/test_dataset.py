"""The selection of inputs and rows from a table."""

import numpy as np
import pandas as pd
import pytest
from table_files import read_content

from lawsmith import InputError
from lawsmith.tools.data.column_names import assign_column_names
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table


@pytest.fixture
def load(tmp_path):
    def load_text(text, target="y", **options):
        return load_dataset(read_content(tmp_path, text), target, **options)

    return load_text


def test_headers_become_unique_python_names():
    headers = ["T (K)", "T_K", "flow rate", "lambda", "\u00b5", "Δp", "sin", "pi", "2nd", "m²", "%", "E", "gamma"]
    names = ["T_K_2", "T_K", "flow_rate", "lambda_", "\u03bc", "Δp", "sin_", "pi_", "x2nd", "m2", "x", "E", "gamma"]
    assert assign_column_names(headers) == dict(zip(headers, names, strict=True))


@pytest.mark.parametrize("delimiter", [",", ", ", "\t", ";", "   "])
def test_files_are_read_to_the_last_digit(load, delimiter):
    x = np.random.default_rng(0).lognormal(0, 20, 50)
    lines = [f"\ufeffx{delimiter}y", "", *(f"{value!r}{delimiter}{-value!r}" for value in x.tolist())]
    dataset = load("\r\n".join(lines))
    assert dataset.problem.inputs["x"].tolist() == x.tolist()
    assert dataset.problem.y.tolist() == (-x).tolist()


def test_a_frame_and_a_dict_give_the_same_problem():
    columns = {"a b": [1, 2, 3, 4], "y": np.array([2, 4, 6, 9], dtype=np.float32)}
    for table in (columns, pd.DataFrame(columns, index=[7, 7, 3, 1]).astype({"a b": "Int64"})):
        problem = load_dataset(read_table(table), "y").problem
        assert problem.inputs["a_b"].tolist() == [1, 2, 3, 4]
        assert problem.y.dtype == np.float64
        assert problem.headers == {"a_b": "a b", "y": "y"}


def test_notes_list_every_excluded_row_and_column(load):
    rows = ["0,a,1,9.8,,2", "1,b,NA,9.8,,4", "2,c,3,9.8,,inf", "3,d,4,9.8,,8", "4,e,5,9.8,,9", "5,f,6", "6,g,7,9.8,,1"]
    dataset = load("\n".join([",who,x,g,blank,y", *rows]))
    assert dataset.problem.variables == ("x",)
    assert dataset.problem.inputs["x"].tolist() == [1, 4, 5, 7]
    assert dataset.notes == (
        "Read 7 rows of 6 columns, split at commas.",
        "Left out column 'unnamed_1': an index with no header.",
        "Left out column 'who': text, not numbers.",
        "Left out column 'g': constant.",
        "Left out column 'blank': empty.",
        "Left out rows 4, 7: no value in 'y'.",
        "Left out row 3: no value in 'x'.",
    )


def test_dates_and_complex_numbers_are_not_default_inputs():
    table = {"day": pd.date_range("2020-01-01", periods=3), "z": [1j, 2, 3], "x": [1, 2, 3], "y": [1, 4, 9]}
    assert load_dataset(read_table(table), "y").problem.variables == ("x",)


def test_named_inputs_ignore_missing_values_in_other_columns(load):
    dataset = load("x,flawed,y\n1,1,2\n2,?,4\n3,3,7\n", inputs=["x"])
    assert (dataset.problem.variables, dataset.problem.rows) == (("x",), 3)


X = [0.3, 1.7, 0.9, 2.2, 1.1, 2.9]
Y = [0.09, 2.89, 0.81, 4.84, 1.21, 8.41]


@pytest.mark.parametrize(
    ("header", "values", "is_used", "note"),
    [
        ("Unnamed: 0", [0, 3, 4, 7, 8, 9], False, "an index with no header"),
        ("Sample ID", [11, 12, 13, 14, 15, 16], False, "a row counter"),
        ("n", [1, 2, 3, 4, 5, 6], True, "may be a row counter"),
        ("result", Y, True, "may be a copy of the target"),
        ("fahrenheit", [32 + 1.8 * y for y in Y], True, "may be a copy of the target"),
        ("y_err", [0.1, 0.2, 0.1, 0.3, 0.1, 0.4], False, "--sigma"),
        ("se_x", [0.1, 0.2, 0.1, 0.3, 0.1, 0.4], False, "the uncertainty of column 'x'"),
        ("x SD", [0.1, 0.2, 0.1, 0.3, 0.1, 0.4], False, "the uncertainty of column 'x'"),
        ("dx", [0.1, 0.2, 0.1, 0.3, 0.1, 0.4], True, "may be the uncertainty of column 'x'"),
        ("SD", [0.1, 0.2, 0.1, 0.3, 0.1, 0.4], False, "--sigma"),
        ("sigma", [0.1, 0.2, 0.1, 0.3, 0.1, 0.4], True, "--sigma"),
        ("date", [20240130, 20240131, 20240201, 20240204, 20240301, 20250101], False, "dates"),
        ("timestamp", [202401301200 + 10_000 * day for day in (0, 1, 71, 74, 75, 79)], False, "dates"),
        ("Date", [45352, 45360, 45371, 45380, 45390, 45400], False, "dates"),
        ("day", [45352, 45360, 45371, 45380, 45390, 45400], True, "may be dates"),
        ("plant_id", [170, 12, 12, 51, 9, 30], False, "labels"),
        ("slope", [8, -13, None, None, None, None], False, "empty in most rows"),
        ("remark", ["redo", "2", None, None, None, None], False, "text"),
    ],
)
def test_an_implausible_input_is_excluded_or_gets_a_warning(header, values, is_used, note):
    table = read_table({"x": X, header: values, "y": Y})
    dataset = load_dataset(table, "y")
    assert (len(dataset.problem.variables), dataset.problem.rows) == (1 + is_used, 6)
    assert [line for line in dataset.notes if repr(header) in line and note in line]
    assert load_dataset(table, "y", ignore=[header]).notes == ()


def test_a_proportional_law_of_a_counting_input_gets_no_warning():
    assert load_dataset(read_table({"n": [1, 2, 3, 4], "y": [2, 4, 6, 8]}), "y").notes == ()


@pytest.mark.parametrize("column", ["T (\u00b5m)", "T (\u03bcm)", "T_\u03bcm", "T"])
def test_a_column_is_found_by_header_name_or_header_without_unit(column):
    assert read_table({"T (\u00b5m)": X, "y": Y}).find_header(column) == "T (\u00b5m)"


def test_a_word_is_found_in_any_letter_case():
    assert read_table({"Date": X, "Rate (mM/s)": Y}).find_header("rate") == "Rate (mM/s)"


def test_new_rows_may_spell_a_header_otherwise_but_not_in_another_unit():
    for header in ["T_K", "T", "T (K)", "T/K"]:
        assert read_table({header: X, "y": Y}).find_header("T [K]") == header
    with pytest.raises(InputError, match="There is no column"):
        read_table({"T [°C]": X, "y": Y}).find_header("T [K]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "Too few rows: 0 of 0"),
        ("x,y\n1,2\n2,3\n", "Too few rows: 2 of 2"),
        ("x,y\n1,5\n2,5\n3,5\n", "constant: it is 5"),
        ("x,Y\n1,2\n2,3\n3,5\n", "Did you mean 'Y'. The columns are 'x', 'Y'"),
        ("y\n1\n2\n3\n", "No column besides the target"),
        ("x,y\n1,a\n2,b\n3,c\n", "'y' holds text"),
        ("x,y\n,2\n,3\n,5\n", "No column besides .* Left out column 'x': empty"),
        ("x,y\n1,\n2,\n3,\n", "0 of 3 are complete.* rows 2-4: no value in 'y'"),
    ],
)
def test_a_table_that_poses_no_problem_is_rejected(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [1, 2], "y": [1, 2, 3]}, "of one length"),
        (np.ones((3, 2)), "not a ndarray"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "2 columns are headed 'y'"),
    ],
)
def test_malformed_python_tables_are_rejected(table, message):
    with pytest.raises(InputError, match=message):
        load_dataset(read_table(table), "y")


def test_weights_must_be_positive(load):
    with pytest.raises(InputError, match="positive"):
        load("x,w,y\n1,1,2\n2,-1,4\n3,3,7\n", inputs=["x"], weights="w")
