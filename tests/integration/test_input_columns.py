"""Encoded and excluded columns, from a file through a search or a fit to predictions and reports."""

import json

import numpy as np
import pandas as pd
import pytest
from table_files import format_rows, write_file

import lawsmith
from lawsmith.cli import main

SEARCH = {"rounds": 1, "jobs": 1, "named_laws": False}


def run_json(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_stored_law_of_dates_predicts_from_dates(tmp_path, capsys):
    table = write_file(tmp_path, "day,y\n" + format_rows("2024-01-1{i},{y}"))
    result = lawsmith.discover(table, "y", out=tmp_path / "run", **SEARCH)
    assert "day is the time since 2024-01-11, in day." in result.to_dict()["notes"]
    new_rows = write_file(tmp_path, "n,day\na,13/01/2024\nb,\nc,21/01/2024 12:00:00\n", "new.csv")
    predictions = run_json(capsys, "predict", tmp_path / "run", new_rows)["predictions"]
    assert predictions == [pytest.approx(7), None, pytest.approx(24)]
    lawsmith.write_report(result, table, tmp_path / "report.html")


def test_indicators_work_in_a_search_a_fit_and_a_prediction(tmp_path):
    x, soil = np.random.default_rng(0).uniform(1, 5, 30), np.tile(["clay", "sand", "loam"], 10)
    table = pd.DataFrame({"x": x, "soil": soil, "y": 2 * x + 3 * (soil == "clay")})
    new_rows = {"x": [1, 1, 1], "soil": ["clay", "loam", "peat"]}
    found = lawsmith.discover(table, "y", inputs=["x", "soil"], **SEARCH)
    fitted = lawsmith.fit(table, "y", "a*x + b*soil_clay")
    for index, result in enumerate((found, fitted)):
        assert set(result.equation.used_variables) == {"x", "soil_clay"}
        np.testing.assert_allclose(result.predict(new_rows), [5, 2, np.nan])
        lawsmith.write_report(result, table, tmp_path / f"{index}.html")
    with pytest.raises(lawsmith.InputError, match="soil_clay"):
        lawsmith.fit(table, "y", "a*x + b*soil")


def test_groups_keep_labels_that_are_equal_as_numbers(tmp_path):
    rows = [format_rows(f"{lot},{{x}},{{x}}e{power}") for power, lot in enumerate(["1.1", "1.10", "1.2"])]
    study = lawsmith.discover(write_file(tmp_path, "".join(["lot,x,y\n", *rows])), "y", group="lot", **SEARCH)
    assert study.groups == ["1.1", "1.10", "1.2"]
    np.testing.assert_allclose(study.predict(write_file(tmp_path, "lot,x\n1.10,2\n", "new.csv")).ravel(), [20])


def test_a_result_lists_every_unused_column_with_its_reason():
    x = np.arange(1.5, 9)
    table = {"x": x, "se_x": x % 2, "a": [*x[1:], "broke"], "b": x**2, "y": 2 * x}
    assert lawsmith.discover(table, "y", ignore=["a", "b"], **SEARCH).to_dict()["excluded_columns"] == {
        "se_x": "the uncertainty of column 'x' (--inputs can choose it)",
        "a": "it holds 'broke' among its numbers, in row 8",
        "b": "ignored",
    }


def test_row_options_and_positional_names_reach_fit(tmp_path, capsys):
    table = write_file(tmp_path, "400,410\n0,9\n" + format_rows("{x},{y}"))
    options = ["--header-row", 1, "--skip-rows", 2, "--target", "col2", "--equation", "a*col1"]
    assert run_json(capsys, "fit", table, *options)["constants"]["a"]["value"] == pytest.approx(2)
