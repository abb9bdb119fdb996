import re

import h5py
import numpy as np
import pytest
from repository import ROOT

from lawsmith.evals import is_exact, load_suite
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.ode_systems import load_odebench, simulate_measurements
from lawsmith.evals.datasets.suites import list_suite_names
from lawsmith.tools.errors import InputError

EXPECTED_CASE_COUNTS = {
    "feynman": 100,
    "feynman-bonus": 20,
    "lsr-synth": 129,
    "lsr-transform": 111,
    "srsd": 120,
    "standard": 83,
    "strogatz": 14,
    "textbook": 104,
    "textbook-aside": 52,
}


def find_case(suite, name, **options):
    return next(case for case in load_suite(suite, **options) if case.name == name)


def test_suites_have_their_expected_case_counts():
    assert {suite: len(load_suite(suite)) for suite in list_suite_names()} == EXPECTED_CASE_COUNTS


@pytest.mark.parametrize("suite", EXPECTED_CASE_COUNTS)
def test_laws_give_rows_and_are_exact_with_perturbed_constants(suite):
    for case in load_suite(suite)[:: 10 if suite == "lsr-synth" else 1]:  # each of its cases integrates an ODE
        train = case.tables().train
        assert train.rows == 500 or suite == "standard"
        assert train.y.std() > 0
        np.testing.assert_allclose(parse_formula(case.law, case.variables)(train.inputs), train.y, rtol=1e-9)
        perturbed = re.sub(r"(?<![\w.])\d+\.\d+", lambda number: f"{1.001 * float(number[0]):.12f}", case.law)
        assert is_exact(f"1.01*({perturbed})", case), case.name


def test_textbook_is_mostly_not_power_laws():
    def is_power_law(table):
        with np.errstate(all="ignore"):
            logs = np.log([*table.inputs.values(), np.full(table.rows, np.e), table.y]).T
        return np.isfinite(logs).all() and np.linalg.lstsq(logs[:, :-1], logs[:, -1])[1] < 1e-15

    cases = load_suite("textbook") + load_suite("textbook-aside")
    assert sum(bool(is_power_law(case.tables().train)) for case in cases) == 31


def test_names_are_hidden_by_default():
    hidden, shown = find_case("textbook", "vis-viva"), find_case("textbook", "vis-viva", names=True)
    assert (hidden.law, hidden.tables().train.target) == ("sqrt(3.986e14*(2/x0 - 1/x1))", "y")
    assert (shown.tables().train.variables, shown.tables().train.target) == (("r", "a"), "v")


def test_noise_is_relative_and_on_training_rows_only():
    case = find_case("textbook", "kepler-third")
    clean, noisy = case.tables(rows=None), case.tables(rows=None, noise=0.01)
    assert np.std(noisy.train.y / clean.train.y) == pytest.approx(0.01, rel=0.05)
    np.testing.assert_array_equal(noisy.test.y, clean.test.y)


def test_rms_noise_is_constant_and_scales_with_the_root_mean_square():
    case = find_case("feynman", "I.12.1")
    clean, noisy = case.tables(rows=None).train.y, case.tables(rows=None, rms_noise=0.1).train.y
    for rows in np.array_split(np.argsort(clean), 2):
        assert np.std((noisy - clean)[rows]) == pytest.approx(0.1 * np.sqrt(np.mean(clean**2)), rel=0.05)


def test_signed_and_integer_ranges_and_the_magnitude_limit(tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[a]\nlaw = "x*n"\nmagnitude = [1, 20]\n'
        'inputs = { x = { log = [0.1, 10], sign = "negative" }, n = { integers = [1, 3], sign = "both" } }'
    )
    (case,) = load_suite(str(tmp_path), names=True)
    for points in (case.tables().train, case.reference_points):
        assert set(points.inputs["n"]) == {-3, -2, -1, 1, 2, 3}
        assert points.inputs["x"].max() < 0
        assert 1 <= np.abs(points.y).min() < np.abs(points.y).max() <= 20


def test_dummy_inputs_are_shuffled_in_and_leave_the_law_unchanged():
    cases, originals = load_suite("srsd+dummies:reporting", names=True), load_suite("srsd:reporting", names=True)
    assert [case.law for case in cases] == [case.law for case in originals]
    assert {len(case.variables) - len(old.variables) for case, old in zip(cases, originals, strict=True)} == {1, 2, 3}
    assert any(case.variables[0].startswith("dummy") for case in cases)
    assert is_exact(cases[0].law, cases[0])
    assert not is_exact(f"({cases[0].law})*dummy0", cases[0])


def test_every_odebench_system_integrates_from_both_starts():
    systems = load_odebench()
    assert len(systems) == 63
    for system in systems.values():
        table = simulate_measurements(system._replace(duration=0.5, row_count=3), 0, 0)
        assert np.isfinite(list(table.values())).all()
        assert len(table["t"]) == 6


def test_the_seed_determines_the_rows():
    case = find_case("feynman", "I.6.2")
    np.testing.assert_array_equal(case.tables(seed=1).train.y, case.tables(seed=1).train.y)
    assert not np.isin(case.tables(seed=0).train.y, case.tables(seed=1).train.y).any()
    assert not np.isin(case.reference_points.y, case.tables(rows=None).train.y).any()


def test_synth_has_the_variances_of_the_release():
    train, test, ood = find_case("lsr-synth", "BPG1", names=True).tables(rows=None)
    assert (train.rows, test.rows, ood.rows) == (4000, 500, 500)
    assert ood.inputs["t"].min() > train.inputs["t"].max()
    assert (test.y.var(), ood.y.var()) == pytest.approx((222.619, 7.23603), rel=2e-4)


def test_official_rows_are_matched_by_name(tmp_path):
    file = tmp_path / "lsr_bench_data.hdf5"
    with h5py.File(file, "w") as stored:
        for number in (14, 16):
            for split, rows in ("train", 9), ("test", 4), ("ood_test", 3):
                stored[f"lsr_synth/matsci/MatSci{number}/{split}"] = np.tile(np.float32([number, 1, 2]), (rows, 1))
    cases = load_suite("lsr-synth", names=True, official=file)
    assert [case.name for case in cases] == ["MatSci14", "MatSci16"]
    train, test, ood = cases[1].tables()
    assert (train.rows, test.rows, ood.rows, train.y[0], train.inputs["T"][0]) == (9, 4, 3, 16, 2)
    with pytest.raises(InputError, match="none of the problems"):
        load_suite("lsr-transform", official=file)


def test_the_suite_in_the_docs_loads(tmp_path):
    guide = (ROOT / "docs/evals.md").read_text(encoding="utf-8")
    (tmp_path / "suite.toml").write_text(re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1])
    for split in ("train", "test"):
        (tmp_path / f"{split}.csv").write_text("temperature,stress,strain\n300,7,0.1\n300,9,0.2\n")
    pendulum, spring, measured = load_suite(str(tmp_path), names=True)
    assert pendulum.tables().ood.inputs["L"].min() >= 10
    assert is_exact("-3.9*x - 0.31*v", spring)
    assert measured.law is None
    assert measured.tables().test.y.tolist() == [7, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a", "not valid TOML"),
        ("", "one .table. for each case"),
        ('[a]\nlaw = "x"', r"\[a\] inputs: Field required"),
        ('[a]\nlaw = "x*q"\ninputs = {x = [1, 2]}', r"\[a\]: Cannot read 'q'"),
        ('[a]\nlaw = "x"\ninputs = {x = [1, 2]}\nrow = 5', "row: Extra inputs"),
        ('[a]\nlaw = "x"\ninputs = {x = {log = [0, 2]}}', "inputs.x: .*greater than 0"),
        ('[a]\nlaw = "x"\ninputs = {x = [1, 2]}\nood = {z = [2, 3]}', "same inputs"),
        ('[a]\nlaw = "log(x)"\ninputs = {x = [-2, -1]}', "no value"),
        ('[a]\ninputs = ["x"]\ntrain = "missing.csv"\ntest = "missing.csv"', "missing.csv"),
    ],
)
def test_invalid_suite_error_names_the_cause(tmp_path, text, message):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_suite(str(tmp_path))[0].tables()


@pytest.mark.parametrize(("suite", "message"), [("feynmann", "feynman, "), ("lsr-synth:bio", "bio_pop_growth")])
def test_an_unknown_name_lists_the_known_ones(suite, message):
    with pytest.raises(InputError, match=message):
        load_suite(suite)
