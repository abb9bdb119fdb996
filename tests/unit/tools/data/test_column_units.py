"""Typed units are understood or rejected, and columns are converted to the unit in which they are needed."""

import numpy as np
import pytest

from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table
from lawsmith.tools.errors import InputError

X = np.linspace(10, 80, 8)


def read_in_fitted_unit(fitted_header, new_header, values):
    dataset = load_dataset(read_table({fitted_header: X, "y": X**2}), "y")
    return read_table({new_header: values}).read_column(dataset.columns[dataset.problem.variables[0]])


def load_sigma(target_header, sigma_header, sigma, units=None):
    table = read_table({"x": X, target_header: 2 * X, sigma_header: np.broadcast_to(sigma, X.shape)})
    return load_dataset(table.with_units(units or {}), target_header, sigma=sigma_header).problem.sigma


@pytest.mark.parametrize(
    ("fitted_header", "new_header", "values"),
    [
        ("t (min)", "t [s]", 60 * X),
        ("t (min)", "t", X),
        ("Time (min)", "TIME (S)", 60 * X),
        ("T (°C)", "T (K)", X + 273.15),
        ("T (C)", "T (°F)", 1.8 * X + 32),
        ("inlet (°C)", "inlet (K)", X + 273.15),
        ("dT (°C)", "dT (K)", X),
        ("Temperature rise (K)", "Temperature rise (°F)", 1.8 * X),
        ("gap (K)", "gap (°C)", X),
        ("gap (°C)", "gap (Δ°F)", 1.8 * X),
    ],
)
def test_a_new_column_is_converted_to_the_fitted_unit(fitted_header, new_header, values):
    assert read_in_fitted_unit(fitted_header, new_header, values) == pytest.approx(X)


@pytest.mark.parametrize(
    ("fitted_header", "new_header", "message"),
    [
        ("t (min)", "t (kg)", "different quantities"),
        ("k (1/s)", "k (ms-1)", "no conversion is known"),
        ("gap (°C)", "gap (°F)", "temperatures or differences"),
        ("T (K)", "T (°C)", "temperatures or differences"),
    ],
)
def test_a_new_column_that_cannot_be_converted_is_rejected(fitted_header, new_header, message):
    with pytest.raises(InputError, match=message):
        read_in_fitted_unit(fitted_header, new_header, X)


@pytest.mark.parametrize(
    ("target_header", "sigma_header", "units", "expected"),
    [
        ("U (V)", "U_err (mV)", {}, 0.005),
        ("U", "U_err", {"U": "V", "U_err": "mV"}, 0.005),
        ("U (V)", "U_err", {}, 5),
        ("U (V)", "U_err (%)", {}, 0.1 * X),
        ("yield (%)", "sd (%)", {}, 5),
        ("T (°C)", "sd (K)", {}, 5),
        ("T (F)", "sd (C)", {}, 9),
    ],
)
def test_sigma_is_converted_to_the_unit_of_the_target(target_header, sigma_header, units, expected):
    assert load_sigma(target_header, sigma_header, 5.0, units) == pytest.approx(expected)


def test_sigma_of_another_dimension_is_rejected():
    with pytest.raises(InputError, match="must be in the unit of the target"):
        load_sigma("U (V)", "err (mA)", 5.0)


@pytest.mark.parametrize("sigma_header", ["U", "copy"])
def test_sigma_that_is_the_target_is_rejected(sigma_header):
    with pytest.raises(InputError, match="holds the target itself"):
        load_sigma("U", sigma_header, 2 * X)


@pytest.mark.parametrize(
    ("unit", "message"),
    [("metrs", "Did you mean 'meters'|Did you mean 'metres'"), ("s x=m", "with commas"), ("ms-1", "ambiguous")],
)
def test_a_typed_unit_that_is_not_understood_is_rejected(unit, message):
    with pytest.raises(InputError, match=message):
        read_table({"x": X}).with_units({"x": unit})


def test_a_typed_unit_overrides_the_header_and_has_its_si_meaning():
    table = read_table({"a (C)": X, "T": X, "level": X}).with_units({"a": "C", "T": "C", "level": "dB"})
    assert table.get_units_by_name() == {"a_C": "C", "T": "°C", "level": "dB"}
