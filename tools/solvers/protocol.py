"""The interface of a solver."""

from typing import Protocol, runtime_checkable

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.candidate import Scored


@runtime_checkable
class Solver(Protocol):
    def solve(self, problem: Problem, seed: int) -> list[Scored]:
        """Return a few fitted equations for the target of `problem`, best first. `seed` determines the result."""
        ...
