from argparse import Namespace

import numpy as np
import pytest

from lawsmith.evals import load_suite
from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.evals.benchmarks.helpers import run_search
from lawsmith.evals.datasets.noisy_trials import NoiseCondition, draw_noisy_trial
from lawsmith.tools.search.scheduler import RoundScheduler

KEPLER = load_suite("textbook")[0]


@pytest.mark.parametrize(("kind", "level"), [("constant", 0.1), ("proportional", 0.1), ("poisson", 50)])
def test_trial_has_the_stated_noise_and_ranges(kind, level):
    trial = draw_noisy_trial(KEPLER, NoiseCondition(2000, kind, level), 0)
    errors = trial.train.y - trial.train_mean
    assert np.sum(errors**2) / np.sum(trial.compute_sigma(trial.train_mean) ** 2) == pytest.approx(1, rel=0.4)
    distances = []
    for name, x in trial.train.inputs.items():
        assert x.min() <= trial.test.inputs[name].min() <= trial.test.inputs[name].max() <= x.max()
        distances.append((trial.beyond.inputs[name].max() - x.max()) / np.ptp(x))
    assert max(distances) == pytest.approx(0.25)
    assert min(distances) <= 0


def test_cached_search_gives_the_same_result_without_searching(tmp_path, monkeypatch):
    problem = draw_noisy_trial(KEPLER, NoiseCondition(20, "constant", 0.05), 0).train
    args = Namespace(time=None, rounds=1, cache=tmp_path, named_laws=False)
    first = run_search(problem, args)
    monkeypatch.delattr(RoundScheduler, "run_round")
    second = run_search(problem, args)
    assert (second.equation, second.front, second.record.fits) == (first.equation, first.front, first.record.fits)


def test_calibration_draws_its_plot_and_hides_held_out_cases(tmp_path, capsys):
    plot = tmp_path / "calibration.png"
    run_benchmark(
        "calibration",
        ["textbook-aside", "--every", "30", "--seeds", "1", "--rounds", "0", "--no-named-laws", "--plot", str(plot)],
    )
    output = capsys.readouterr()
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert " of 2 " in output.out
    assert not output.err
