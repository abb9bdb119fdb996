"""The estimates and intervals of `fit`: their coverage in simulation, and their agreement with other packages.

The references are lmfit's F-test profiles, statsmodels' GLM profiled through an offset, and ODRPACK. Each starts at the
true constants, and lawsmith with no start.
"""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, stats

import lawsmith
from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.helpers import format_outcomes, log_progress
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.harness.report import format_table
from lawsmith.result import FitResult
from lawsmith.tools.array_types import Array
from lawsmith.tools.errors import InputError

AGREEMENT_TOLERANCE = 0.02  # in the reference's standard errors


class FitProblem(NamedTuple):
    kind: str  # gaussian, poisson, binomial, or odr for errors in both columns
    equation: str  # in x. A GLM's linear predictor is a polynomial with the coefficients `values`, lowest first
    values: dict[str, float]
    x_range: tuple[float, float]
    row_count: int
    sigma: float = 0.0
    quantity: str | None = None  # in the constants alone, so that its true value is independent of lawsmith
    input_sigma: float = 0.0

    def evaluate(self, x: Array, values: dict[str, float], text: str | None = None) -> Array:
        columns = {"x": x} | {name: np.full(len(x), value) for name, value in values.items()}
        return parse_formula(text or self.equation, list(columns))(columns)


PROBLEMS = [
    FitProblem("gaussian", "a*x + b", {"a": 2, "b": 1}, (0, 10), 8, 0.5, "-b/a"),
    FitProblem("gaussian", "a*exp(-k*x)", {"a": 5, "k": 0.6}, (0, 6), 12, 0.3, "log(2)/k"),
    FitProblem("gaussian", "a*exp(-k*x) + c", {"a": 5, "k": 0.5, "c": 1}, (0, 8), 15, 0.25, "a + c"),
    FitProblem("gaussian", "V*x/(K + x)", {"V": 10, "K": 3}, (0.5, 12), 10, 0.5, "V/K"),
    FitProblem("gaussian", "a*x**n", {"a": 2, "n": 1.4}, (0.5, 6), 12, 1.0, "a*3**n"),
    FitProblem("gaussian", "t/(1 + (c/x)**n)", {"t": 100, "c": 3, "n": 2}, (0.3, 15), 20, 5, "c*9**(1/n)"),
    FitProblem("gaussian", "L/(1 + exp(-k*(x - m)))", {"L": 10, "k": 1, "m": 5}, (0, 10), 15, 0.6, "L*k/4"),
    FitProblem("gaussian", "a*exp(-(x - m)**2/(2*s**2))", {"a": 5, "m": 4, "s": 1}, (0, 8), 25, 0.4, "a*s"),
    FitProblem("gaussian", "a/(1 + ((x - m)/w)**2) + b", {"a": 5, "m": 4, "w": 0.7, "b": 1}, (0, 8), 30, 0.3, "a*w"),
    FitProblem("gaussian", "a*x*exp(-x/t)", {"a": 8, "t": 2}, (0.2, 10), 14, 0.5, "a*t**2"),
    FitProblem("gaussian", "a*(1 - exp(-k*x))", {"a": 20, "k": 0.5}, (0.5, 7), 7, 1.0, "a*k"),
    FitProblem("gaussian", "a*exp(-E/x)", {"a": 5e4, "E": 3000}, (280, 360), 10, 0.3, "a*exp(-E/300)"),
    FitProblem("gaussian", "a*exp(-g*x)*cos(w*x)", {"a": 3, "g": 0.3, "w": 2.5}, (0, 8), 40, 0.3, "w/(2*g)"),
    FitProblem("gaussian", "a*exp(-b*exp(-c*x))", {"a": 10, "b": 5, "c": 0.6}, (0, 10), 16, 0.4, "log(b)/c"),
    FitProblem("poisson", "exp(a + b*x)", {"a": 3, "b": -0.5}, (0, 8), 20, quantity="-log(2)/b"),
    FitProblem("poisson", "exp(a + b*x + c*x**2)", {"a": 0, "b": 1.2, "c": -0.15}, (0, 8), 25, quantity="-b/(2*c)"),
    FitProblem("binomial", "1/(1 + exp(-(a + b*x)))", {"a": -3, "b": 0.6}, (0, 10), 60, quantity="-a/b"),
    FitProblem("binomial", "1/(1 + exp(-(a + b*x)))", {"a": 2, "b": -0.3}, (0, 12), 120, quantity="-a/b"),
    FitProblem("odr", "a*x + b", {"a": 1, "b": 0.5}, (0, 10), 20, 0.5, "-b/a", 0.7),
    FitProblem("odr", "a*exp(-k*x)", {"a": 5, "k": 0.5}, (0, 6), 20, 0.1, "log(2)/k", 0.1),
    FitProblem("odr", "a*x**n", {"a": 2, "n": 1.5}, (1, 8), 20, 0.8, "a*3**n", 0.1),
    FitProblem("odr", "V*x/(K + x)", {"V": 10, "K": 3}, (1, 12), 20, 0.2, "V/K", 0.15),
]


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "every", seeds=100)
    parser.add_argument(
        "--references", action="store_true", help="compare with lmfit, statsmodels and odrpack, which must be installed"
    )


def run(args: Namespace) -> str:
    problems = PROBLEMS[:: args.every]
    return _compare_with_references(problems) if args.references else _measure_coverage(problems, args.seeds)


def _simulate_table(problem: FitProblem, x: Array, rng: np.random.Generator) -> dict[str, Array]:
    mean = problem.evaluate(x, problem.values)
    if problem.kind in ("poisson", "binomial"):
        counts = rng.poisson(mean) if problem.kind == "poisson" else rng.binomial(1, mean)
        return {"x": x, "y": np.asarray(counts, dtype=np.float64)}
    table = {"x": rng.normal(x, problem.input_sigma), "y": rng.normal(mean, problem.sigma)}
    return table | ({"sd": np.full(len(x), problem.sigma)} if problem.kind == "odr" else {})


def _fit_simulation(problem: FitProblem, rng: np.random.Generator) -> tuple[dict[str, Array], FitResult]:
    table = _simulate_table(problem, np.linspace(*problem.x_range, problem.row_count), rng)
    options: dict[str, Any] = {"quantities": {"derived": problem.quantity}}
    if problem.kind == "odr":
        options |= {"sigma": "sd", "input_sigma": {"x": problem.input_sigma}}
    elif problem.kind != "gaussian":
        options |= {"noise": problem.kind}
    return table, lawsmith.fit(table, "y", problem.equation, **options)


def _is_covered(low: float | None, high: float | None, value: float) -> bool:
    """An interval with no limit at all counts as a miss."""
    return (low, high) != (None, None) and (low is None or low <= value) and (high is None or value <= high)


def _measure_coverage(problems: list[FitProblem], seed_count: int) -> str:
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for index, problem in enumerate(problems):
        true_quantity = float(problem.evaluate(np.ones(1), problem.values, problem.quantity)[0])
        grid, found = np.linspace(*problem.x_range, 50), outcomes[problem.kind]
        is_monotonic = len(set(np.sign(np.diff(problem.evaluate(grid, problem.values))))) == 1
        for seed in range(seed_count):
            rng = np.random.default_rng([index, seed])
            result = _fit_simulation(problem, rng)[1]
            estimates, quantity = result.estimates, result.quantities["derived"]
            found["constants"] += [
                _is_covered(item.low, item.high, problem.values[name]) for name, item in estimates.items()
            ]
            found["quantities"].append(_is_covered(quantity.low, quantity.high, true_quantity))
            if problem.kind == "gaussian" and is_monotonic:
                x = rng.choice(grid[5:20], 1)
                solution = result.solve_for("x", {"y": _simulate_table(problem, x, rng)["y"]})
                found["inverse predictions"].append(bool(solution.low[0] <= x[0] <= solution.high[0]))
        log_progress(f"{problem.equation}: {format_outcomes(found['constants'][-seed_count * len(problem.values) :])}")
    columns = ("constants", "quantities", "inverse predictions")
    rows = [
        {"noise": kind} | {name: format_outcomes(found[name]) if found[name] else "" for name in columns}
        for kind, found in outcomes.items()
    ]
    return f"95% intervals that hold the true value\n\n{format_table(rows)}"


def _compare_with_references(problems: list[FitProblem]) -> str:
    rows, outcomes = [], []
    for index, problem in enumerate(problems):
        table, result = _fit_simulation(problem, np.random.default_rng([index, 0]))
        fit_reference = {"gaussian": _fit_with_lmfit, "odr": _fit_with_odrpack}.get(problem.kind, _fit_with_statsmodels)
        differences = []
        for name, (stderr, *expected) in fit_reference(problem, table["x"], table["y"]).items():
            estimate = result.estimates[name]
            actual = np.array([estimate.stderr, estimate.value, estimate.low, estimate.high], dtype=float)
            differences.append(np.abs(actual - [stderr, *expected]) / stderr)
        largest = np.max(differences, axis=0)
        outcomes.append(largest.max() <= AGREEMENT_TOLERANCE)
        labels = ("standard error", "estimate", "lower limit", "upper limit")
        rows.append(
            {"noise": problem.kind, "equation": problem.equation}
            | dict(zip(labels, (f"{x:.4f}" for x in largest), strict=True))
        )
    summary = f"All within {AGREEMENT_TOLERANCE:g}: {format_outcomes(outcomes)}."
    return f"The largest difference from the reference, in its standard errors\n\n{format_table(rows)}\n\n{summary}"


def _import_reference(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError("--references needs: pip install lmfit statsmodels odrpack") from None


def _fit_with_lmfit(problem: FitProblem, x: Array, y: Array) -> dict[str, list[float]]:
    """Return each constant's standard error, estimate and limits, as the next two functions do."""
    lmfit = _import_reference("lmfit")
    minimizer = lmfit.Minimizer(
        lambda p: problem.evaluate(x, p.valuesdict()) - y, lmfit.create_params(**problem.values)
    )
    result = minimizer.minimize()
    limits = lmfit.conf_interval(minimizer, result, sigmas=[0.95])
    return {name: [p.stderr, p.value, limits[name][0][1], limits[name][2][1]] for name, p in result.params.items()}


def _fit_with_statsmodels(problem: FitProblem, x: Array, y: Array) -> dict[str, list[float]]:
    api = _import_reference("statsmodels.api")
    family = api.families.Poisson() if problem.kind == "poisson" else api.families.Binomial()
    design = np.vander(x, len(problem.values), increasing=True)
    result = api.GLM(y, design, family).fit()

    def compute_deviance(index: int, value: float) -> float:
        return float(api.GLM(y, np.delete(design, index, 1), family, offset=value * design[:, index]).fit().deviance)

    return _profile_reference(problem, result.params, result.bse, result.deviance, compute_deviance)


def _fit_with_odrpack(problem: FitProblem, x: Array, y: Array) -> dict[str, list[float]]:
    odrpack = _import_reference("odrpack")

    def fit_from(start: Array, is_fixed: Any = None) -> Any:
        return odrpack.odr_fit(
            lambda x, beta: problem.evaluate(x, dict(zip(problem.values, beta, strict=True))),
            x,
            y,
            start,
            weight_x=problem.input_sigma**-2,
            weight_y=problem.sigma**-2,
            fix_beta=is_fixed,
        )

    result = fit_from(np.array(list(problem.values.values()), dtype=float))

    def compute_deviance(index: int, value: float) -> float:
        is_fixed = np.arange(len(result.beta)) == index
        return float(fit_from(np.where(is_fixed, value, result.beta), is_fixed).sum_square)

    return _profile_reference(
        problem, result.beta, np.sqrt(np.diag(result.cov_beta)), result.sum_square, compute_deviance
    )


def _profile_reference(
    problem: FitProblem, values: Array, errors: Array, minimum: float, compute_deviance: Any
) -> dict[str, list[float]]:
    """Find where `compute_deviance(index, value)` exceeds its `minimum` by the 95% point of chi-square."""
    threshold = minimum + stats.chi2.ppf(0.95, 1)

    def find_limit(index: int, sign: int) -> float:
        end = values[index] + 4 * sign * errors[index]
        return float(optimize.brentq(lambda value: compute_deviance(index, value) - threshold, values[index], end))

    return {
        name: [errors[index], values[index], find_limit(index, -1), find_limit(index, 1)]
        for index, name in enumerate(problem.values)
    }
