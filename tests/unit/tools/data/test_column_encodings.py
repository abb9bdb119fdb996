"""Dates, durations, yes/no and text levels as variables."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from table_files import read_content

from lawsmith import InputError
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table

NAN = float("nan")


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.fixture
def load_times(read):
    def load_cells(cells, header="t"):
        rows = "".join(f'"{cell}",{index**2}\n' for index, cell in enumerate(cells))
        return load_dataset(read(f"{header},y\n{rows}"), "y")

    return load_cells


@pytest.mark.parametrize(
    ("cells", "origin", "unit", "values"),
    [
        (["2024-02-28", "2024-03-01", "2024-02-27"], "2024-02-27", "day", [1, 3, 0]),
        (["2024/1/31", "2024/2/1", "2024/2/3"], "2024-01-31", "day", [0, 1, 3]),
        (["31.01.2024", "01.02.2024", "03.02.2024"], "2024-01-31", "day", [0, 1, 3]),
        (["1/31/24", "2/1/24", "2/3/24"], "2024-01-31", "day", [0, 1, 3]),
        (["31-Jan-24", "01-Feb-24", "03-Feb-24"], "2024-01-31", "day", [0, 1, 3]),
        (["January 31, 2024", "Feb 1st, 2024", "3 Feb 2024"], "2024-01-31", "day", [0, 1, 3]),
        (["2023-12", "2024-01", "2024-02"], "2023-12-01", "day", [0, 31, 62]),
        (["2024-01-01 23:00", "2024-01-02 01:30", "2024-01-02 4:00 AM"], "2024-01-01 23:00:00", "h", [0, 2.5, 5]),
        ([f"2024-01-01T12:00:0{s}" for s in ("0.1", "0.2", "1.1")], "2024-01-01 12:00:00.100000", "s", [0, 0.1, 1]),
        (
            ["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00", "2024-03-31T04:00Z"],
            "2024-03-31 01:00:00+01:00",
            "h",
            [0, 1, 4],
        ),
        (["0:00:00", "1:30:00", "27:00:00"], None, "h", [0, 1.5, 27]),
        (["0:00:30", "0:02:00", "0:10:00"], None, "min", [0.5, 2, 10]),
        (["12:00:00", "1 day, 0:00:00", "2 days 03:00:00"], None, "h", [12, 24, 51]),
        (["11:30 AM", "12:30 PM", "1:00 PM"], None, "h", [11.5, 12.5, 13]),
        (["0:30.0", "1:15.0", "4:00.0"], None, "min", [0.5, 1.25, 4]),
        (["0:30", "1:15", "4:00"], None, None, [0.5, 1.25, 4]),  # hours or minutes, so it has no unit
    ],
)
def test_times_become_elapsed_time_with_a_stated_origin_and_unit(load_times, cells, origin, unit, values):
    dataset = load_times(cells)
    assert dataset.problem.inputs["t"].tolist() == pytest.approx(values, abs=1e-9)
    assert (dataset.columns["t"].time_origin, dataset.units.get("t")) == (origin, unit)
    assert f"t is the time since {origin or 'zero'}, in {unit or ''}" in dataset.notes[-1]


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("t (dd/mm/yyyy)", ["01/02/2024", "02/02/2024", "03/02/2024"], [0, 1, 2]),
        ("t (mm/dd/yyyy)", ["01/02/2024", "02/02/2024", "03/02/2024"], [0, 31, 60]),
        ("t (mm:ss)", ["0:30", "1:00", "1:30"], [30, 60, 90]),
        ("t (min)", ["1:00:00", "2:00:00", "9:00:00"], [60, 120, 540]),
        ("date", [20240131, 20240201, 20240203], [0, 1, 3]),
    ],
)
def test_the_header_can_state_the_format_or_the_unit(load_times, header, cells, values):
    assert next(iter(load_times(cells, header).problem.inputs.values())).tolist() == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/02/2024", "03/02/2024"], "'01/02/2024' in row 2, where the order .* is ambiguous"),
        (["24-01-05", "24-01-06", "24-01-07"], "ambiguous"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], "'01/14/2024' in row 3, which is no valid date"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "'2024-02-30' in row 3, which is no valid date"),
        (["2024-01-01", "soon", "2024-01-03", "2024-01-04"], "'soon' in row 3, which is not a date"),
        (["23:00:00", "23:30:00", "0:00:00", "0:30:00"], "passes midnight in row 4"),
        (["58:00", "59:00", "1:00:00"], "could be h:mm or m:ss"),
    ],
)
def test_ambiguous_or_invalid_times_are_rejected(load_times, cells, message):
    with pytest.raises(InputError, match=message):
        load_times(cells)


def test_pandas_times_are_read_like_text():
    days = pd.Series(pd.date_range("2024-01-01", periods=4, freq="2D"))
    for times in (days, days.dt.date, days - days[0], days.dt.tz_localize("UTC")):
        assert load_dataset(read_table({"t": times, "y": [1, 2, 4, 8]}), "y").problem.inputs["t"].tolist() == [
            0,
            2,
            4,
            6,
        ]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("t\n2024-02-01 12:00:00\n2024-01-30 00:00:00\n", [1.5, -1]),
        ("t\n1 Feb 2024\n", [1]),
        ("n,t\na,02/03/2024\nb,\n", [31, NAN]),  # in the order of the fitted table
        ("t (h)\n36\n", [1.5]),
    ],
)
def test_new_times_count_from_the_stored_origin(load_times, read, text, values):
    spec = load_times(["31/01/2024", "01/02/2024", "03/02/2024"]).columns["t"]
    np.testing.assert_allclose(read(text, keep_all_rows=True).read_column(spec), values)


@pytest.mark.parametrize("cell", ["45322", "1:30:00"])
def test_a_law_of_dates_rejects_bare_numbers_and_durations(load_times, read, cell):
    spec = load_times(["2024-01-31", "2024-02-01", "2024-02-03"]).columns["t"]
    with pytest.raises(InputError, match=f"has '{cell}' in row 2"):
        read(f"t\n{cell}\n").read_column(spec)


SOILS = {
    "soil": ["clay", "sand", "none", "clay", "sand", "none", None],
    "wet": ["yes", "No", "no", "Yes", "no", "yes", "no"],
    "sex": [*"mfmfmfm"],
    "day": pd.date_range("2024-01-01", periods=7),
    "x": [0.3, 1.7, 0.9, 2.2, 1.1, 2.9, 0.5],
    "y": [1, 4, 2, 8, 5, 7, 3],
}


def test_named_text_columns_become_indicators():
    dataset = load_dataset(read_table(SOILS), "y", ["soil", "wet", "sex"])
    assert {name: x.tolist() for name, x in dataset.problem.inputs.items()} == {
        "soil_clay": [1, 0, 0, 1, 0, 0],
        "soil_sand": [0, 1, 0, 0, 1, 0],
        "soil_none": [0, 0, 1, 0, 0, 1],
        "wet": [1, 0, 0, 1, 0, 1],
        "sex_f": [0, 1, 0, 1, 0, 1],
    }
    assert "soil_clay is 1 where 'soil' is 'clay', and 0 elsewhere." in dataset.notes


def test_text_and_dates_are_default_inputs_only_if_there_is_no_numeric_one():
    dataset = load_dataset(read_table(SOILS), "y")
    assert dataset.problem.variables == ("x",)
    assert all("--inputs can choose it" in dataset.excluded_columns[header] for header in ("soil", "wet", "day"))
    assert load_dataset(read_table(SOILS), "y", ignore=["x", "soil"]).problem.variables == ("wet", "sex_f", "day")


def test_a_duration_from_zero_is_a_default_input():
    table = read_table({"t": ["0:00:00", "1:00:00", "5:00:00"], "x": [3, 1, 2], "y": [1, 4, 9]})
    assert load_dataset(table, "y").problem.variables == ("t", "x")


def test_spellings_of_one_label_are_one_level():
    words = ["Argilé", "argile\u0301", "ARGILÉ.", "sandy  loam", "Sandy loam", "sandy\tloam"]
    table = read_table({"soil": words, "gene": ["AA", "Aa", "aa"] * 2})
    assert list(table.indicators) == ["soil_Argilé", "soil_sandy_loam", "gene_AA", "gene_Aa", "gene_aa"]
    assert table.read_column(table.find_column("soil_Argilé")).tolist() == [1, 1, 1, 0, 0, 0]


def test_an_unknown_level_has_no_value():
    spec = read_table(SOILS).find_column("soil_sand")
    np.testing.assert_array_equal(read_table({"soil": ["sand", "peat", "clay"]}).read_column(spec), [1, NAN, 0])


def test_yes_no_and_an_indicator_can_be_the_target():
    table = read_table(SOILS)
    assert load_dataset(table, "wet", ["x"]).problem.y.tolist() == [1, 0, 0, 1, 0, 1, 0]
    assert load_dataset(table, "sex_m", ["x"]).problem.y.tolist() == [1, 0, 1, 0, 1, 0, 1]
    with pytest.raises(InputError, match=r"Name one of its indicators.*'sex_m', 'sex_f'"):
        load_dataset(table, "sex")
