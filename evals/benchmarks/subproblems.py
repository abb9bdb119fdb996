"""The paper's Table 4: each solver improves a linear model by repeated subproblems, without the search."""

import threading
import time
from argparse import ArgumentParser, Namespace
from statistics import fmean, median

from lawsmith.agent.clock import Clock
from lawsmith.agent.config import RunConfig
from lawsmith.agent.llm.setup import create_llm_client
from lawsmith.agent.option_parsing import parse_model_options
from lawsmith.agent.proposers.providers import chat_model
from lawsmith.evals.arguments import POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.suites import load_suite
from lawsmith.evals.harness.records import Answer, Score
from lawsmith.evals.harness.report import format_table
from lawsmith.evals.harness.scoring import score_answer
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.solvers import Solver, solve_subproblem
from lawsmith.tools.solvers.guess_fitting import rank_equations
from lawsmith.tools.solvers.registry import create_solver

SUITE = "lsr-synth:bio_pop_growth"
PAPER_CASE = "BPG18"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("solvers", nargs="*", default=["polynomial", "e2e", "mod-sr", "search"], metavar="SOLVER")
    add("--rounds", type=POSITIVE_INTEGER, default=4, metavar="N", help="subproblems a case (default: %(default)s)")
    add_shared_options(add, "rows", "noise", "every", "model", "base_url", "api_key_env", "model_option", "share_rows")


def run(args: Namespace) -> str:
    ensure_kernels()
    cases = [case for index, case in enumerate(load_suite(SUITE)) if index % args.every == 0 or case.name == PAPER_CASE]
    rows = []
    for solver_name in args.solvers:
        scores, seconds = zip(*(_refine_linear_model(solver_name, case, args) for case in cases), strict=True)
        errors = {case.name: _get_errors(score) for case, score in zip(cases, scores, strict=True)}
        medians = map(median, zip(*errors.values(), strict=True))
        rows.append(
            {
                "solver": solver_name,
                f"{PAPER_CASE}: NMSE in, out": ", ".join(f"{error:.2g}" for error in errors[PAPER_CASE]),
                "median: in, out": ", ".join(f"{error:.2g}" for error in medians),
                "exact": f"{sum(bool(score.exact) for score in scores)}/{len(cases)}",
                "s a subproblem": f"{fmean(seconds):.2f}",
            }
        )
    return format_table(rows)


def _get_errors(score: Score) -> list[float]:
    """Return the NMSE in and out of distribution."""
    return [metrics.nmse for metrics in (score.test, score.ood) if metrics]


def _refine_linear_model(solver_name: str, case: Case, args: Namespace) -> tuple[Score, float]:
    """Return the final score, and the mean seconds of a subproblem."""
    tables = case.tables(args.rows, args.noise)
    problem = tables.train
    solver = _create_llm_solver(problem, args) if solver_name == "model" else create_solver(solver_name)
    linear_model = parse(" + ".join([*(f"1.0*{name}" for name in problem.variables), "1.0"]), problem.variables)
    f, seconds = rank_equations([linear_model], problem, 0)[0].equation, 0.0
    for step in range(args.rounds):
        start = time.perf_counter()
        corrected = solve_subproblem(f, problem, solver, step).applied
        seconds += time.perf_counter() - start
        f = rank_equations([f, corrected], problem, step)[0].equation
    return score_answer(Answer(equation=f.text()), case, tables), seconds / args.rounds


def _create_llm_solver(problem: Problem, args: Namespace) -> Solver:
    options = parse_model_options(args.model_option or ())
    model = chat_model(args.model, args.base_url, options, api_key_env=args.api_key_env, retries=0)
    if model is None or not args.share_rows:
        raise InputError("The solver `model` needs --model and --share-rows.")
    config = RunConfig(share_rows=args.share_rows)
    return create_llm_client(model, problem, problem, config, None, Clock(None, threading.Event()))[1]
