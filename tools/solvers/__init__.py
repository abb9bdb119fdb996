"""Solvers: each finds equations for a problem, which is the user's or the subproblem g(f(x), x)."""

from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.solvers.evolutionary import SearchSolver
from lawsmith.tools.solvers.protocol import Solver
from lawsmith.tools.solvers.subproblem import Correction, solve_subproblem

__all__ = ["Correction", "Scored", "SearchSolver", "Solver", "solve_subproblem"]
