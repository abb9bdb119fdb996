import signal

import numpy as np
import pytest

# A shell ignores Ctrl-C for a job in the background, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def easy():
    """A law that the first equations hold already."""
    rng = np.random.default_rng(0)
    m, v = rng.uniform(1, 5, (2, 100))
    return {"m": m, "v": v, "y": 0.5 * m * v**2}


@pytest.fixture
def hard():
    """A clean law that is too long to be found in a few rounds, so that a run does not end by itself."""
    rng = np.random.default_rng(0)
    x, t, p = rng.uniform(0.5, 3, (3, 200))
    y = 2 * x * np.sin(3.1 * t * p) + np.exp(-x * t) / (0.3 + np.cos(2 * p) ** 2) + np.atan(4 * (x - t)) * np.log(p + x)
    return {"x": x, "t": t, "p": p, "y": y}


@pytest.fixture
def without_named_laws(monkeypatch):
    """An empty catalogue, which halves the time of a short search. It is for tests that are not about selection."""
    monkeypatch.setattr("lawsmith.agent.problem_builder.load_laws", lambda paths: [])


@pytest.fixture
def cluster():
    """Its workers are threads that speak TCP, since processes would spend seconds on imports."""
    from distributed import LocalCluster

    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster
