"""A prediction converts each input to the unit that was fitted, wherever either unit was written."""

import json

import numpy as np
import pytest

import lawsmith
from lawsmith.agent.storage.run_directory import RESULT_FILE_NAME
from lawsmith.cli import main

MINUTES = np.linspace(1, 9, 24)
LOCATIONS = ["header", "units row", "cell", "option"]


def write_table(path, location, unit, times, **other_columns):
    """Write a CSV file whose column t has `unit` at `location`, and return the flags that go with it."""
    headers = [f"t ({unit})" if location == "header" else "t", *other_columns]
    rows = [headers, *([[unit, *["g"] * len(other_columns)]] if location == "units row" else [])]
    cells = [f"{time} {unit}" if location == "cell" else time for time in times]
    rows += zip(cells, *other_columns.values(), strict=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return [f"--units=t={unit}"] if location == "option" else []


def create_run(directory, location):
    flags = write_table(directory / "train.csv", location, "min", MINUTES, y=2 * MINUTES)
    arguments = [
        str(directory / "train.csv"),
        "--target=y",
        "--rounds=0",
        "--jobs=1",
        "--no-named-laws",
        f"--out={directory / 'run'}",
    ]
    assert main(["discover", *arguments, *flags]) == 0
    return directory / "run"


def remove_column_specs(run_directory):
    """Make the stored result that of version 0.2."""
    path = run_directory / RESULT_FILE_NAME
    fields = json.loads(path.read_text())
    del fields["column_specs"]
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("fitted_location", LOCATIONS)
def test_a_stored_run_converts_units(fitted_location, is_legacy, tmp_path, capsys):
    run_directory = create_run(tmp_path, fitted_location)
    if is_legacy:
        remove_column_specs(run_directory)
    for location in LOCATIONS:
        flags = write_table(tmp_path / "new.csv", location, "s", [60.0, 120.0, 240.0], z=[1, 2, 3])
        capsys.readouterr()
        assert main(["predict", str(run_directory), str(tmp_path / "new.csv"), "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["predictions"] == pytest.approx([2, 4, 8]), location


def test_a_legacy_run_whose_units_are_lost_rejects_a_column_with_a_unit(tmp_path):
    run_directory = create_run(tmp_path, "units row")
    remove_column_specs(run_directory)
    (tmp_path / "train.csv").unlink()
    result = lawsmith.load(run_directory)
    assert result.predict({"t": [3.0]}) == pytest.approx(6)
    with pytest.raises(lawsmith.InputError, match="did not store"):
        result.predict({"t (s)": [60.0]})


def test_a_fit_converts_units_in_predictions_and_intervals():
    result = lawsmith.fit({"t": MINUTES, "y": 2 * MINUTES}, "y", "a*t", units={"t": "min"})
    assert result.predict({"t (h)": [0.1]}) == pytest.approx(12)
    assert result.intervals({"t (h)": [0.1]}).low == pytest.approx(12)
    with pytest.raises(lawsmith.InputError, match="different quantities"):
        result.predict({"t (kg)": [1.0]})


def test_a_grouped_result_converts_units():
    slopes = np.resize([2.0, 3.0], len(MINUTES))
    table = {"site": np.resize(["a", "b"], len(MINUTES)), "t": MINUTES, "y": slopes * MINUTES}
    result = lawsmith.discover(table, "y", group="site", units={"t": "min"}, rounds=0, jobs=1, named_laws=False)
    assert result.predict({"site": ["a", "b"], "t (s)": [120, 120]}) == pytest.approx([4, 6])


def test_an_ode_converts_the_units_of_its_states():
    result = lawsmith.discover(
        {"t (min)": MINUTES, "m (g)": 8 * np.exp(-0.5 * MINUTES)}, ode="t", rounds=0, jobs=1, named_laws=False
    )
    assert result.predict({"m (mg)": [2000.0]}) == pytest.approx(-1, rel=1e-3)
