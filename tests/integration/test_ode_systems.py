"""Given systems of ODEs, with unmeasured states and several runs, and equations of the second order."""

from pathlib import Path

import numpy as np
import pytest

import lawsmith
from lawsmith import InputError
from lawsmith.agent.storage.run_directory import read_result
from lawsmith.report.exports import export_result
from lawsmith.tools.data.table import read_table

TIMES = np.linspace(0.25, 12, 24)


def compute_intermediate(first_rate: float, second_rate: float, dose: float = 10) -> np.ndarray:
    return dose * first_rate / (second_rate - first_rate) * (np.exp(-first_rate * TIMES) - np.exp(-second_rate * TIMES))


def add_noise(values: np.ndarray, std: float) -> np.ndarray:
    return values + np.random.default_rng(1).normal(0, std, len(values))


def test_a_system_with_an_unmeasured_state_matches_the_fit_of_its_closed_form(tmp_path: Path) -> None:
    table = {"t [h]": TIMES, "B [mg]": add_noise(compute_intermediate(1.2, 0.3), 0.05)}
    system = "dA/dt = -ka*A; dB/dt = ka*A - ke*B; A(0) = 10; B(0) = 0"

    result = lawsmith.fit(table, equation=system, ode="t", quantities={"half_life": "log(2)/ke"}, out=tmp_path / "run")
    closed = lawsmith.fit(table, "B", "10*ka/(ke - ka)*(exp(-ka*t) - exp(-ke*t))", start={"ka": 1, "ke": 0.2})

    fields, expected = result.to_dict(), closed.to_dict()
    for name in ("ka", "ke"):
        assert fields["intervals"][name] == pytest.approx(expected["intervals"][name], rel=1e-3)
    assert fields["quantities"]["half_life"]["value"] == pytest.approx(np.log(2) / 0.3, rel=0.02)
    assert fields["unmeasured"] == ["A"]
    loaded = lawsmith.load(tmp_path / "run")
    assert str(loaded) == str(result)
    assert loaded.trajectories(table)[0].integrated["B_mg"] == pytest.approx(table["B [mg]"], abs=0.2)
    for suffix in (".html", ".csv", ".py", ".tex"):
        assert export_result(read_result(tmp_path / "run"), read_table(table), suffix)


def test_a_second_order_equation_is_fitted_from_positions_alone() -> None:
    times = np.linspace(0, 10, 80)
    table = {"t": times, "x": add_noise(2 * np.exp(-0.2 * times) * np.cos(3 * times), 0.03)}

    result = lawsmith.fit(table, "x", "-k*x - c*x'", ode="t", order=2)

    constants = {name: item["value"] for name, item in result.to_dict()["constants"].items()}
    assert constants == pytest.approx({"k": 9.04, "c": 0.4, "x_0": 2, "dx_dt_0": -0.4}, abs=0.06)
    assert "d2x/dt2 = " in str(result)
    assert result.integrate({"x": 2, "dx_dt": -0.4}, times)["x"] == pytest.approx(table["x"], abs=0.15)


def test_groups_share_the_named_constants_and_systems_are_compared() -> None:
    values = np.concatenate([5 * np.exp(-0.2 * TIMES), 8 * np.exp(-0.2 * TIMES)])
    table = {"t": np.tile(TIMES, 2), "y": add_noise(values, 0.05), "flask": np.repeat(["a", "b"], len(TIMES))}

    fields = lawsmith.fit(table, "y", ["-k*y**2", "-k*y"], ode="t", group="flask", share=["k"]).to_dict()

    assert [entry["equation"] for entry in fields["comparison"]] == ["-k*y", "-k*y**2"]
    assert list(fields["constants"]) == ["k", "y_0[a]", "y_0[b]"]
    assert fields["group_tests"]["k"]["p_value"] > 0.01


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("-k*B", "has no left side"),
        ("dB/dt = -k*B; B(5) = 1", "after the first row"),
        ("dA/dt = -k*A; A(0) = 1", "No state"),
        ("dB/dt = -k*B'", "second order"),
        ("B = -k*B", "neither a derivative nor an initial value"),
    ],
)
def test_an_invalid_system_is_rejected(equation: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        lawsmith.fit({"t": TIMES, "B": np.exp(-TIMES)}, equation=equation, ode="t")


def test_discover_finds_a_second_order_equation_from_positions_alone(tmp_path: Path) -> None:
    times = np.linspace(0, 8, 70)
    table = {"t": times, "x": add_noise(2 * np.exp(-0.2 * times) * np.cos(3 * times), 0.02)}

    lawsmith.discover(table, ode="t", order=2, rounds=0, jobs=1, out=tmp_path / "run")

    study = read_result(tmp_path / "run")
    assert (study.output_names, study.verdict) == (["d2x/dt2"], "supported")
    assert study.equation({"x": np.array([1.0, 0]), "dx_dt": np.array([0, 1.0])}) == pytest.approx([-9.04, -0.4], 0.02)
    assert export_result(study, read_table(table), ".html")
