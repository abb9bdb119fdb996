"""The default search, seeded with a network's equations within the same time: `--method lawsmith.evals.seeded:e2e`."""

from time import perf_counter

import lawsmith
from lawsmith.evals.datasets.case import to_table
from lawsmith.evals.harness.methods import Method, to_answer
from lawsmith.evals.harness.records import Answer
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.solvers.registry import create_solver

MIN_SEARCH_SECONDS = 1e-3


def _create_seeded_method(solver_name: str) -> Method:
    ensure_kernels()
    solver = create_solver(solver_name)  # the import of torch is not timed, although a user would wait for it

    def run_seeded_search(problem: Problem, *, time: float | None, seed: int) -> Answer:
        start = perf_counter()
        equations = [scored.equation.text() for scored in solver.solve(problem, seed)]
        offset = perf_counter() - start
        remaining = time and max(time - offset, MIN_SEARCH_SECONDS)
        answer = to_answer(
            lawsmith.discover(
                to_table(problem), problem.target, start_from=equations, time=remaining, seed=seed, jobs=1
            )
        )
        history = [entry.model_copy(update={"seconds": entry.seconds + offset}) for entry in answer.history]
        return answer.model_copy(update={"seconds": (answer.seconds or 0) + offset, "history": history})

    return run_seeded_search


e2e = _create_seeded_method("e2e")
mod_sr = _create_seeded_method("mod-sr")
