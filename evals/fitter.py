"""Our fitter against the paper's, which is SciPy's BFGS from all ones on a NumPy function."""

import ast
import itertools
import math
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy

from lawsmith.evals.arguments import NON_NEGATIVE_INTEGER, POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.evals.datasets.suites import load_suite
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.bfgs import minimize_bfgs
from lawsmith.tools.runtime.kernel_loading import ensure_kernels

SUITES = ("textbook", "lsr-synth", "lsr-transform", "feynman", "standard", "strogatz")
CONSTANT_COUNTS = range(2, 11)  # a single constant is usually just a scale, and the paper allows ten
RELATIVE_NOISE = 0.01
LOSS_TOLERANCE = 1e-6  # relative


class FitTask(NamedTuple):
    template: Equation
    problem: Problem
    compute_loss: Callable[[Array], float]  # the MSE by NumPy, which BFGS minimises and which scores both fitters


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--templates", type=POSITIVE_INTEGER, default=200, metavar="N", help="(default: %(default)s)")
    add("--seed", type=NON_NEGATIVE_INTEGER, default=0, metavar="N", help="selects the templates and their tables")
    add("--thorough", action="store_true", help="use the budget of `lawsmith fit`, not that of the search loop")
    add_shared_options(add, "rows")


def run(args: Namespace) -> str:
    ensure_kernels()
    tasks = list(itertools.islice(generate_tasks(args.rows, args.seed), args.templates))
    own_losses, own_seconds = _measure_fitter(partial(_fit_with_lawsmith, thorough=args.thorough), tasks)
    bfgs_losses, bfgs_seconds = _measure_fitter(_fit_with_bfgs, tasks)
    lower_count = np.count_nonzero(own_losses < bfgs_losses * (1 - LOSS_TOLERANCE))
    higher_count = np.count_nonzero((own_losses > bfgs_losses * (1 + LOSS_TOLERANCE)) | np.isinf(own_losses))
    return (
        f"{len(tasks)} templates, {f'at most {args.rows}' if args.rows else 'all'} rows, CPU time\n"
        f"lawsmith  {len(tasks) / own_seconds.sum():7.1f} fits a second\n"
        f"BFGS      {len(tasks) / bfgs_seconds.sum():7.1f} fits a second\n"
        f"speed     {bfgs_seconds.sum() / own_seconds.sum():7.1f} times; "
        f"for the median template, {np.median(bfgs_seconds / own_seconds):.1f}\n"
        f"loss      equal or lower on {1 - higher_count / len(tasks):.1%}: "
        f"lower on {lower_count}, higher on {higher_count}"
    )


def generate_tasks(row_limit: int | None, seed: int) -> Iterator[FitTask]:
    """Yield distinct templates in the order of `seed`, on tables of at most `row_limit` rows.

    They alternate between their own law's table and, like most hypotheses, another law's. A template that is undefined
    at all ones is skipped, because BFGS could not start.
    """
    cases = [case for suite in SUITES for case in load_suite(suite)]
    rng = np.random.default_rng(seed)
    seen_templates: set[str] = set()
    for case in (cases[index] for index in rng.permutation(len(cases))):
        assert case.law is not None
        template = _make_template(case.law, case.variables)
        other_cases = [other for other in cases if other.variables == case.variables and other is not case]
        if len(template.constants) not in CONSTANT_COUNTS or template.text() in seen_templates or not other_cases:
            continue
        data_case = other_cases[rng.integers(len(other_cases))] if len(seen_templates) % 2 else case
        problem = data_case.tables(row_limit, RELATIVE_NOISE, seed).train
        compute_loss = _compile_loss(template, problem)
        with np.errstate(all="ignore"):
            start_loss = compute_loss(np.ones(len(template.constants)))
        if math.isfinite(start_loss):
            seen_templates.add(template.text())
            yield FitTask(template, problem, compute_loss)


def _make_template(law: str, variables: tuple[str, ...]) -> Equation:
    """Replace each number in `law`, except integer exponents, by a constant of its own."""
    names = (f"c{index}" for index in itertools.count())

    class NumberReplacer(ast.NodeTransformer):
        def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
            if isinstance(node.op, ast.Pow) and ast.unparse(node.right).lstrip("-").isdigit():
                return ast.BinOp(self.visit(node.left), node.op, node.right)
            return self.generic_visit(node)

        def visit_Constant(self, node: ast.Constant) -> ast.AST:
            return ast.Name(next(names))

    return parse(ast.unparse(NumberReplacer().visit(parse_expression(law))), variables)


def _compile_loss(template: Equation, problem: Problem) -> Callable[[Array], float]:
    # Compiled to bytecode from our own tree, since walking the tree at each call would handicap BFGS.
    symbols = [sympy.Symbol(name) for name in template.variables + template.constants]
    function, inputs = sympy.lambdify(symbols, template.to_sympy(), "numpy"), list(problem.inputs.values())
    return lambda constants: float(np.mean((function(*inputs, *constants) - problem.y) ** 2))


def _fit_with_lawsmith(task: FitTask, thorough: bool) -> Array:
    try:
        return np.array(list(fit_constants(task.template, task.problem, thorough=thorough).values.values()))
    except InputError:
        return np.full(len(task.template.constants), np.nan)


def _fit_with_bfgs(task: FitTask) -> Array:
    return minimize_bfgs(task.compute_loss, len(task.template.constants))


def _measure_fitter(fit_task: Callable[[FitTask], Array], tasks: Sequence[FitTask]) -> tuple[Array, Array]:
    """Return each task's loss and CPU seconds."""
    fit_task(tasks[0])  # warm up imports and memory
    losses, seconds = [], []
    for task in tasks:
        start = time.process_time()
        constants = fit_task(task)
        seconds.append(time.process_time() - start)
        with np.errstate(all="ignore"):
            losses.append(task.compute_loss(constants))
    return np.where(np.isfinite(losses), losses, np.inf), np.array(seconds)


if __name__ == "__main__":
    run_benchmark("fitter")
