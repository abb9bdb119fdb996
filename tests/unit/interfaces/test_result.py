"""What every kind of result predicts, lists and stores."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lawsmith
from lawsmith.agent.storage.result_format import dump_thread_result, load_thread_result, to_record
from lawsmith.cli import main
from lawsmith.report.terminal import format_for_llm
from lawsmith.result import create_view

pytestmark = pytest.mark.usefixtures("without_named_laws")

# The options of each kind of result. In all of them, the first law's value is 2*t for t in minutes.
KINDS = {
    "discovery": {"target": "y", "inputs": ["t"]},
    "targets": {"target": ["y", "z"], "inputs": ["t"]},
    "groups": {"target": "w", "inputs": ["t"], "group": "site"},
    "ode": {"target": "z", "inputs": ["t"], "ode": "t"},
    "fit": {"target": "y", "equation": "a*t"},
}


@pytest.fixture(scope="module")
def table():
    t, site = np.linspace(1, 9, 40), np.tile(["north", "east"], 20)
    columns = {"t [min]": t, "y": 2 * t, "z": t**2, "w": np.where(site == "north", 2, 5) * t, "site": site}
    return pd.DataFrame(columns | {"flawed": ["1O", *map(str, range(39))]})


@pytest.fixture(scope="module", params=KINDS)
def result(request, table):
    options = KINDS[request.param]
    return (
        lawsmith.fit(table, **options)
        if "equation" in options
        else lawsmith.discover(table, rounds=0, named_laws=False, **options)
    )


def predict_first_law(result, table):
    values = result.predict(table)
    return values if values.ndim == 1 else values[:, 0]


def write_file(directory, text):
    (directory / "new.csv").write_text(text, encoding="utf-8")
    return directory / "new.csv"


def test_a_row_with_a_missing_input_gets_nan_and_keeps_its_position(result, tmp_path):
    file = write_file(tmp_path, "site,t\nnorth,\nnorth,2\nnorth,n/a\nnorth,4\nnorth,\n")
    expected = [np.nan, 4, np.nan, 8, np.nan]
    assert predict_first_law(result, file) == pytest.approx(expected, nan_ok=True, rel=1e-4)
    intervals = result.intervals(file)
    high = (intervals[0] if isinstance(intervals, list) else intervals).high
    assert high == pytest.approx(expected, nan_ok=True, rel=1e-3)


def test_a_last_row_that_is_the_sum_of_the_others_is_predicted(result, tmp_path):
    times = [1, 1, 2, 4, 8, 16]
    file = write_file(tmp_path, "t,u,site\n" + "".join(f"{t},{t},north\n" for t in times))
    assert predict_first_law(result, file) == pytest.approx(2 * np.array(times), rel=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "t (s),site\n60,north\n120,north\n",
        "t,site\ns,\n60,north\n120,north\n",
        "t,site\n60 s,north\n120 s,north\n",
        "t,site\n1,north\n2,north\n",
    ],
)
def test_inputs_are_converted_to_the_fitted_unit(result, tmp_path, text):
    stored = create_view(load_thread_result(json.loads(json.dumps(dump_thread_result(result), default=str))))
    for view in (result, stored):
        assert predict_first_law(view, write_file(tmp_path, text)) == pytest.approx([2, 4], rel=1e-4)


def test_an_input_of_another_dimension_is_rejected(result):
    with pytest.raises(lawsmith.InputError, match="kg"):
        result.predict({"t [kg]": [1.0], "site": ["north"]})


def test_every_unused_column_is_listed_with_its_reason(result, table):
    excluded = result.to_dict()["excluded_columns"]
    assert {*excluded, *result.variables.values(), *result.targets} == set(table)
    assert not {*result.variables.values(), *result.targets} & set(excluded)
    assert "'1O'" in excluded["flawed"]
    text = "\n".join(line for line in format_for_llm(result) if line.startswith("Left out column"))
    assert [text.count(repr(header)) for header in excluded] == [1] * len(excluded)


def test_a_pickled_result_is_the_same_result(result, table):
    restored = pickle.loads(pickle.dumps(result))
    assert (type(restored), restored, restored.to_dict()) == (type(result), result, result.to_dict())
    assert (restored.equation, repr(restored)) == (result.equation, repr(result))
    np.testing.assert_array_equal(restored.predict(table), result.predict(table))


def test_reading_a_record_loses_no_field(result):
    def drop_source(loaded):
        return replace(loaded, source_record=None, searches=list(map(drop_source, loaded.searches)))

    def normalise_numbers(record):
        return record.model_dump_json().replace(".0", "")

    assert normalise_numbers(to_record(drop_source(result.record.to_result()))) == normalise_numbers(result.record)


def test_a_missing_input_gives_nan_even_where_the_equation_would_ignore_it():
    fitted = lawsmith.fit({"x": [1, 2, 3, 4], "y": [4, 4, 6, 8]}, "y", "a*max(x, 2)")
    assert fitted.predict({"x": [np.nan, 1]}) == pytest.approx([np.nan, 4], nan_ok=True)


def test_dates_and_text_levels_are_predicted_and_reported(tmp_path):
    days, soil = np.arange(24), np.tile(["clay", "sand"], 12)
    dates = (np.datetime64("2024-01-01") + days).astype(str)
    table = {"date": dates, "soil": soil, "y": 1 + 2 * days + 7 * (soil == "sand")}
    for result in (
        lawsmith.discover(table, "y", inputs=["date", "soil"], rounds=0, named_laws=False),
        lawsmith.fit(table, "y", "a + b*date + c*soil_sand"),
    ):
        new = {"date": ["2024-02-01", "2024-02-01", "2024-02-01"], "soil": ["sand", "clay", "loam"]}
        assert result.predict(new) == pytest.approx([70, 63, np.nan], nan_ok=True)
        report = lawsmith.write_report(result, table, tmp_path / f"{result.kind}.html").read_text(encoding="utf-8")
        assert "since 2024-01-01]" in report


def test_the_command_line_converts_a_unit_that_was_given_as_an_option(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"t": np.arange(1, 21), "y": 2 * np.arange(1, 21)}).to_csv("old.csv", index=False)
    Path("new.csv").write_text("name,t [s]\nA,\nB,60\nC,120\nD,\n", encoding="utf-8")
    assert (
        main(["discover", "old.csv", "--target=y", "--units=t=min", "--rounds=0", "--no-named-laws", "--out=run"]) == 0
    )
    capsys.readouterr()
    assert main(["predict", "run", "new.csv"]) == 0
    assert list(map(float, capsys.readouterr().out.split()[1:])) == pytest.approx([np.nan, 2, 4, np.nan], nan_ok=True)
