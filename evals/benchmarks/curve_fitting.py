"""How often `fit` reaches the best known minimum with no starting values, beside lmfit with good ones.

lmfit starts from the true values, each multiplied by a uniform factor from 0.5 to 1.5. It must be importable. The best
known minimum is the lowest of both fitters' results, and of a fit from the true values.
"""

import re
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from lawsmith.evals.arguments import HALVES, POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks.helpers import log_progress
from lawsmith.evals.datasets.curve_fits import CurveFit, generate_curve_fits
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.thorough_fit import fit_thoroughly
from lawsmith.tools.runtime.kernel_loading import ensure_kernels

RSS_TOLERANCE = 1e-3  # relative
NIST_HEADER_LINE_COUNT = 60
NIST_ROUNDING_RSS = 1e-20  # the certified sum of squares of a noise-free set is below what float64 resolves


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--problems", type=POSITIVE_INTEGER, default=300, help="(default: %(default)s)")
    parser.add_argument("--lmfit", action="store_true", help="also run lmfit")
    parser.add_argument("--nist", type=Path, metavar="DIR", help="instead, fit the .dat files of NIST's nonlinear StRD")
    add_shared_options(parser.add_argument, "half")


def run(args: Namespace) -> str:
    ensure_kernels()
    if args.nist:
        return _run_nist(args.nist)
    cases = list(generate_curve_fits(args.problems, seed=HALVES.index(args.half)))
    fitters = {"lawsmith": _prepare_lawsmith} | ({"lmfit": _prepare_lmfit} if args.lmfit else {})
    rss, seconds = np.zeros((2, len(cases), len(fitters)))
    for index, case in enumerate(cases):
        for column, prepare_fit in enumerate(fitters.values()):
            fit = prepare_fit(case, index)
            started = time.process_time()
            rss[index, column] = fit()
            seconds[index, column] = time.process_time() - started
    from_truth = [_fit_rss(case.template, case.problem, case.true_values) for case in cases]
    is_reached = rss <= np.minimum(rss.min(axis=1), from_truth)[:, None] * (1 + RSS_TOLERANCE)
    for index in np.flatnonzero(~is_reached[:, 0]).tolist():
        log_progress(f"Missed {index}, {cases[index].formula}: {rss[index, 0] / from_truth[index]:.4g} times the RSS")

    kinds, rows = np.array([case.kind for case in cases]), []
    for kind in [*dict.fromkeys(kinds.tolist()), "all"]:
        mask = (kinds == kind) | (kind == "all")
        rows.append({"problems": kind, "count": str(mask.sum())})
        for column, name in enumerate(fitters):
            milliseconds = 1000 * seconds[mask, column]
            rows[-1][name] = str(is_reached[mask, column].sum())
            rows[-1][f"{name}, mean (median) ms"] = f"{milliseconds.mean():.1f} ({np.median(milliseconds):.1f})"
    return format_table(rows)


def _fit_rss(template: Equation, problem: Problem, start: Mapping[str, float] | None = None) -> float:
    with suppress(InputError):
        return fit_thoroughly(template, problem, start=start).rss
    return np.inf


def _prepare_lawsmith(case: CurveFit, seed: int) -> Callable[[], float]:
    return partial(_fit_rss, case.template, case.problem)


def _prepare_lmfit(case: CurveFit, seed: int) -> Callable[[], float]:
    """Return lmfit's fit, with the model compiled to NumPy calls beforehand, as its user would write it."""
    import sympy
    from scipy.special import erf, voigt_profile

    lmfit, rng, x, y = import_module("lmfit"), np.random.default_rng(seed), case.problem.inputs["x"], case.problem.y
    parameters = lmfit.create_params(
        **{name: value * rng.uniform(0.5, 1.5) for name, value in case.true_values.items()}
    )
    functions = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "where")}
    model = sympy.lambdify(["x", *parameters], case.formula, functions | {"erf": erf, "voigt": voigt_profile})

    def compute_residual(values: Any) -> Any:
        return model(x, *values.valuesdict().values()) - y

    def fit() -> float:
        with suppress(ValueError), np.errstate(all="ignore"):  # lmfit stops at a NaN
            return float(lmfit.minimize(compute_residual, parameters).chisqr)
        return np.inf

    return fit


def _run_nist(directory: Path) -> str:
    files = sorted(directory.glob("*.dat"))
    if not files:
        raise InputError(f"There is no NIST .dat file in {directory}.")
    counts = dict.fromkeys(("no start", "start 1", "start 2"), 0)
    for file in files:
        text = file.read_text(encoding="ascii")
        y, *inputs = np.loadtxt(file, skiprows=NIST_HEADER_LINE_COUNT).T
        names = ["x"] if len(inputs) == 1 else [f"x{number}" for number in range(1, len(inputs) + 1)]
        problem = Problem(dict(zip(names, inputs, strict=True)), np.log(y) if "log[y]" in text else y)
        formula = re.findall(r"^\s*(?:y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.MULTILINE | re.DOTALL)[0]
        template = parse(" ".join(formula.split()).replace("[", "(").replace("]", ")"), names)
        values = re.findall(r"^\s*(b\d+) =\s+(\S+)\s+(\S+)", text, re.MULTILINE)
        certified = float(re.findall(r"Residual Sum of Squares:\s+(\S+)", text)[0])
        starts = [None, *({row[0]: float(row[column]) for row in values} for column in (1, 2))]
        for label, start in zip(counts, starts, strict=True):
            is_reached = _fit_rss(template, problem, start) <= certified * (1 + 1e-6) + NIST_ROUNDING_RSS
            counts[label] += is_reached
            if not is_reached:
                log_progress(f"Missed {file.stem}, from {label}")
    return format_table([{label: f"{count} of {len(files)}" for label, count in counts.items()}])
