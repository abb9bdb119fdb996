"""The solvers by name. One more, `model`, needs a run's LLM and is created by the agent."""

from pathlib import Path
from typing import Literal, get_args

from lawsmith.tools.errors import InputError, require_extra
from lawsmith.tools.solvers.evolutionary import SearchSolver
from lawsmith.tools.solvers.polynomial import PolynomialSolver
from lawsmith.tools.solvers.protocol import Solver

SolverName = Literal["search", "e2e", "mod-sr", "polynomial"]
NEURAL_SOLVERS = ("e2e", "mod-sr")


def create_solver(name: str, without: tuple[str, ...] = ()) -> Solver:
    """Return the solver called `name`.

    Args:
        name: a `SolverName`, or the path of weights that `lawsmith train` wrote.
        without: the components to disable in the `search` solver.
    """
    if name == "search":
        return SearchSolver(without=without)
    if name == "polynomial":
        return PolynomialSolver()
    if name not in NEURAL_SOLVERS and not name.endswith(".safetensors"):
        choices = ", ".join(get_args(SolverName))
        raise InputError(f"There is no solver {name!r}. Choose from: {choices}, model, or a .safetensors file.")
    require_extra("neural", "torch", "safetensors")
    from lawsmith.tools.solvers.neural.solver import NeuralSolver
    from lawsmith.tools.solvers.neural.weights import get_weights_path

    return NeuralSolver(get_weights_path(name) if name in NEURAL_SOLVERS else Path(name))
