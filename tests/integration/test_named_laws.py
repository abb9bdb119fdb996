import numpy as np
import pytest

import lawsmith

NOISE = np.random.default_rng(0).normal(size=60)
SUBSTRATE = np.geomspace(0.2, 40, 24)


def discover(table, target, **options):
    return lawsmith.discover(table, target, rounds=0, jobs=1, **options)


def add_noise(values, fraction=0.02):
    return values * (1 + fraction * NOISE[: len(values)])


def get_parameters(result):
    return {parameter.name: parameter for parameter in result.law.parameters}


def test_result_has_the_name_parameters_units_and_quantities(tmp_path):
    table = {"substrate (mM)": SUBSTRATE, "velocity (uM/s)": add_noise(12 * SUBSTRATE / (3 + SUBSTRATE))}
    result = discover(table, "velocity", out=tmp_path / "run")
    parameters, stored = get_parameters(result), lawsmith.load(tmp_path / "run").to_dict()
    assert result.law_name == stored["law_name"] == "Michaelis-Menten"
    assert [parameters[name].estimate.value for name in ("Vmax", "Km")] == pytest.approx([12, 3], rel=0.05)
    assert parameters["Km"].unit == "mM"
    assert stored["parameter_meanings"]["Km"] == "Michaelis constant"
    assert stored["quantities"]["specificity"]["low"] < 4 < stored["quantities"]["specificity"]["high"]
    assert discover(table, "velocity", named_laws=False).law_name is None


def test_headers_choose_among_laws_of_one_form():
    table = {"pressure": SUBSTRATE, "adsorbed": add_noise(12 * SUBSTRATE / (3 + SUBSTRATE))}
    assert discover(table, "adsorbed").law_name == "Langmuir isotherm"


def test_six_rows_are_not_interpolated_by_laws_with_many_parameters():
    x = np.linspace(1, 10, 6)
    assert discover({"x": x, "y": add_noise(4 * x / (2 + x))}, "y").law_name == "Michaelis-Menten"


def test_drift_over_timestamps_is_a_line():
    time = 1.7e9 + np.linspace(0, 86_400, 40)
    result = discover({"time": time, "signal": 1e7 + 3e-4 * (time - time[0]) + 0.2 * NOISE[:40]}, "signal")
    assert np.diff(result.predict({"time": [1e9, 2e9, 3e9]})) == pytest.approx([3e5, 3e5], rel=0.02)


def test_exact_equation_is_recognized():
    t = np.linspace(0, 5, 30)
    result = discover({"time": t, "remaining": 4 * np.exp(-0.5 * t)}, "remaining")
    assert (result.law_name, result.verdict) == ("first-order decay", "exact")
    assert result.to_dict()["quantities"]["half_life"]["value"] == pytest.approx(2 * np.log(2))


def test_celsius_column_gives_an_activation_energy_in_joules_per_mole():
    celsius = np.linspace(10, 90, 20)
    rate = add_noise(3e7 * np.exp(-52_000 / (8.314462618 * (celsius + 273.15))), 0.01)
    result = discover({"temperature (°C)": celsius, "rate constant (1/s)": rate}, "rate constant")
    energy = get_parameters(result)["Ea"]
    assert (result.law_name, energy.unit) == ("Arrhenius", "J/mol")
    assert energy.estimate.value == pytest.approx(52_000, rel=0.01)


def test_dose_response_with_a_zero_dose():
    dose = np.repeat([0, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    viability = 10 + 90 / (1 + (dose / 2) ** 1.4) + 1.5 * NOISE[: len(dose)]
    result = discover({"dose": dose, "viability": viability}, "viability")
    assert result.law_name == "four-parameter inhibition"
    assert get_parameters(result)["IC50"].estimate.value == pytest.approx(2, rel=0.1)


def test_two_peaks_on_a_baseline():
    x = np.linspace(0, 10, 60)
    y = 2 + 3 * np.exp(-((x - 3) ** 2)) + 2 * np.exp(-3 * (x - 7) ** 2) + 0.04 * NOISE
    result = discover({"x": x, "y": y}, "y")
    assert result.law_name == "sum of 2 Gaussian peaks with a baseline"
    assert [get_parameters(result)[name].estimate.value for name in ("mu_1", "mu_2")] == pytest.approx([3, 7], abs=0.05)


def test_law_plus_an_unknown_term():
    x, z = np.random.default_rng(1).uniform(0.2, 10, (2, 40))
    table = {"x": x, "z": z, "y": add_noise(5 * x / (2 + x) + 0.03 * z**2, 0.01)}
    result = lawsmith.discover(table, "y", rounds=1, jobs=1)
    assert result.law_name == "Michaelis-Menten with a further term"
    assert result.predict({"x": [50.0], "z": [20.0]}) == pytest.approx([5 * 50 / 52 + 12], rel=0.05)


def test_refuted_usual_law_is_reported():
    velocity = add_noise(12 * SUBSTRATE / (3 + SUBSTRATE + SUBSTRATE**2 / 8))
    result = discover({"substrate": SUBSTRATE, "velocity": velocity}, "velocity", about="Michaelis-Menten kinetics")
    assert result.law_name == "substrate inhibition"
    assert any("refutes the usual law" in remark and "Michaelis-Menten" in remark for remark in result.remarks)


def test_name_is_a_hint_and_an_equation():
    table = {"x": SUBSTRATE, "y": add_noise(12 * SUBSTRATE / (3 + SUBSTRATE))}
    assert discover(table, "y", hints=["Monod growth"], named_laws=False).law_name == "Monod growth"
    fitted = lawsmith.fit(table, "y", ["straight line", "one-site binding"], fixed={"Bmax": 12})
    assert (fitted.law_name, fitted.constants["Kd"].value) == ("one-site binding", pytest.approx(3, rel=0.05))
    with pytest.raises(lawsmith.InputError, match="2 input"):
        lawsmith.fit(table, "y", "competitive inhibition")


def test_user_law_is_selected(tmp_path):
    (path := tmp_path / "laws.toml").write_text(
        '[widget-wear]\nformula = "w = a*n/(1 + b*sqrt(n))"\nvariables = { w = { keywords = ["wear"] }, n = {} }\n'
        "parameters = { a = {}, b = {} }\n",
        encoding="utf-8",
    )
    table = {"n": SUBSTRATE, "wear": add_noise(2 * SUBSTRATE / (1 + 0.8 * np.sqrt(SUBSTRATE)), 0.005)}
    assert discover(table, "wear", laws=[path]).law_name == "widget-wear"


def test_narrow_peak_on_a_slope():
    x = np.linspace(0, 10, 60)
    result = discover({"x": x, "y": 1 + 0.3 * x + 4 * np.exp(-(((x - 6) / 0.25) ** 2) / 2) + 0.04 * NOISE}, "y")
    assert result.law_name.startswith("Gaussian")
    assert get_parameters(result)["mu"].estimate.value == pytest.approx(6, abs=0.02)


def test_a_law_that_leaves_only_noise_needs_no_round_and_gives_the_same_answer():
    table = {"x": SUBSTRATE, "y": add_noise(12 * SUBSTRATE / (3 + SUBSTRATE))}
    default, longer = (lawsmith.discover(table, "y", jobs=1, rounds=rounds).record for rounds in (None, 2))
    assert (default.rounds, default.stop_reason, longer.rounds) == (0, "stalled", 2)
    assert default.rounded == longer.rounded


def test_isolated_values_among_zeros_are_not_peaks():
    x = np.array([2.3216, 1.8568, 3.4187, 2.2061, 1.354, 2.7099, 3.7787, 3.0844, 1.2322, 2.1461, 4.0944])
    y = np.zeros(11)
    y[[4, 7]] = 0.4881142070130884, 0.14377654764758385
    assert "peak" not in (discover({"x": x, "y": y}, "y").law_name or "")
