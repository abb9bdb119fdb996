import threading

import numpy as np
import pytest

import lawsmith


def test_the_stop_event_ends_the_run_after_the_current_round(hard):
    stop = threading.Event()
    record = lawsmith.discover(
        hard, "y", stop=stop, on_progress=lambda progress: progress.rounds == 2 and stop.set()
    ).record
    assert record.stop_reason == "interrupted" and record.rounds <= 3  # the third may have started


def test_hints_of_its_parts_lead_to_a_law_that_is_missed_without_them(hard):
    hints = ["sin(w*t*p)", "exp(-x*t)/(c + cos(2*p)**2)", "atan(k*(x - t))*log(p + x)"]
    record = lawsmith.discover(hard, "y", rounds=3, hints=hints).record
    assert (record.verdict, list(record.settings.hints)) == ("exact", hints)
    assert lawsmith.discover(hard, "y", rounds=3).verdict == "approximate"


def test_a_wrong_hint_is_left_out_of_the_law():
    x, t = np.random.default_rng(0).uniform(1, 3, (2, 100))
    result = lawsmith.discover({"x": x, "t": t, "y": x / t}, "y", rounds=3, hints=["x/(K + x)"], initialiser=False)
    assert result.equation.text(3) == "x/t"


@pytest.mark.parametrize(
    ("hint", "message"),
    [
        ("m +", "does not parse"),
        ("a*b", "holds no input"),
        ("M/(k + v)", "'M' is not a column. Did you mean 'm'"),
        ("y*m", "'y' is a column, but not an input"),
        ("log(-m)", "undefined"),
        ("__import__('os')", "not a known function"),
    ],
)
def test_a_bad_hint_is_refused_before_anything_is_written(easy, tmp_path, hint, message):
    with pytest.raises(lawsmith.InputError, match=f"Cannot use the hint .*{message}.* The inputs are m, v"):
        lawsmith.discover(easy, "y", hints=[hint], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_hint_that_fits_is_selected_a_fragment_gets_a_factor_and_a_refuted_hint_is_reported():
    rng = np.random.default_rng(0)
    a, b = rng.uniform([30, 5], [60, 25], (40, 2)).T
    table = {"a": a, "b": b, "q": 2 * (a - b) / np.log(a / b) * (1 + 0.03 * rng.normal(size=40))}
    record = lawsmith.discover(table, "q", rounds=1, hints=["(a - b)/log(a/b)", "U*a*b"], named_laws=False).record
    assert {proposal.text: proposal.fate.split()[0] for proposal in record.proposals}.items() >= {
        "(a - b)/log(a/b)": "refuted",
        "c0*((a - b)/log(a/b))": "selected",
        "U*a*b": "refuted",
    }.items()


def test_a_hint_with_a_wrong_power_loses_to_its_revision():
    rng = np.random.default_rng(0)
    a, b, k = rng.uniform([30, 5, 1], [60, 25, 3], (40, 3)).T
    table = {"a": a, "b": b, "k": k, "q": k**1.3 * (a - b) / np.log(a / b) * (1 + 0.04 * rng.normal(size=40))}
    record = lawsmith.discover(table, "q", rounds=0, hints=["U*k*(a - b)/log(a/b)"], named_laws=False).record
    assert {"k**n0" in proposal.text: proposal.fate.split()[0] for proposal in record.proposals} == {
        False: "refuted",
        True: "selected",
    }
