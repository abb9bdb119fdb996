"""Evals that are not suites. `lawsmith eval NAME` runs one.

A benchmark is a module with a docstring, `add_arguments(parser)` and `run(args) -> str`. Register it below.
"""

import argparse
from collections.abc import Sequence
from importlib import import_module

BENCHMARK_MODULES = {
    "awkward": "lawsmith.evals.benchmarks.awkward",
    "black-box": "lawsmith.evals.benchmarks.black_box",
    "calibration": "lawsmith.evals.benchmarks.calibration",
    "cluster": "lawsmith.evals.benchmarks.cluster",
    "cores": "lawsmith.evals.benchmarks.cores",
    "coverage": "lawsmith.evals.benchmarks.coverage",
    "curve-fitting": "lawsmith.evals.benchmarks.curve_fitting",
    "dynamics": "lawsmith.evals.benchmarks.dynamics",
    "endurance": "lawsmith.evals.benchmarks.endurance",
    "extended-laws": "lawsmith.evals.benchmarks.extended_laws",
    "fronts": "lawsmith.evals.benchmarks.fronts",
    "grammar": "lawsmith.evals.benchmarks.grammar",
    "groups": "lawsmith.evals.benchmarks.groups",
    "interfaces": "lawsmith.evals.benchmarks.interfaces",
    "intervals": "lawsmith.evals.benchmarks.intervals",
    "kills": "lawsmith.evals.benchmarks.kills",
    "latents": "lawsmith.evals.benchmarks.latents",
    "measured-laws": "lawsmith.evals.benchmarks.measured_laws",
    "networks": "lawsmith.evals.benchmarks.networks",
    "nist": "lawsmith.evals.benchmarks.nist",
    "odebench": "lawsmith.evals.benchmarks.odebench",
    "outliers": "lawsmith.evals.benchmarks.outliers",
    "pure-noise": "lawsmith.evals.benchmarks.pure_noise",
    "random-walks": "lawsmith.evals.benchmarks.random_walks",
    "reading": "lawsmith.evals.benchmarks.reading",
    "scale": "lawsmith.evals.benchmarks.scale",
    "scripted-model": "lawsmith.evals.benchmarks.scripted_model",
    "subproblems": "lawsmith.evals.benchmarks.subproblems",
    "system-fits": "lawsmith.evals.benchmarks.system_fits",
    "units": "lawsmith.evals.benchmarks.units",
    "verdicts": "lawsmith.evals.benchmarks.verdicts",
    "weak-laws": "lawsmith.evals.benchmarks.weak_laws",
    "writers": "lawsmith.evals.benchmarks.writers",
    # These module paths are public, as `python -m` commands.
    "embedding": "lawsmith.evals.embedding",
    "fitter": "lawsmith.evals.fitter",
    "near-miss": "lawsmith.evals.near_miss",
    "transfer": "lawsmith.evals.transfer",
}


def get_benchmark_summary(name: str) -> str:
    """Return the first line of the docstring of the benchmark `name`."""
    return (import_module(BENCHMARK_MODULES[name]).__doc__ or "").partition("\n")[0]


def run_benchmark(name: str, arguments: Sequence[str] | None = None) -> None:
    """Run the benchmark `name` and print its report. `arguments` are its command line, by default this process's."""
    module = import_module(BENCHMARK_MODULES[name])
    parser = argparse.ArgumentParser(prog=f"lawsmith eval {name}", description=module.__doc__)
    module.add_arguments(parser)
    print(module.run(parser.parse_args(arguments)))
