"""Proposers, which turn exemplars and structures into new hypotheses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from lawsmith.memory.exemplar_sampling import Exemplar
from lawsmith.memory.structure import Structure
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.solvers import Scored


@dataclass(frozen=True)
class ProposalContext:
    """The input of a proposer in one round. Its attribute names are public."""

    problem: Problem
    pick: Scored  # the selected model
    exemplars: Sequence[Exemplar]  # at least one
    structures: Sequence[Structure]  # their snippets are over the problem's variables
    seed: int  # different in each round
    last_round: bool
    hint_parent: Scored | None = None  # the equation that hints are combined with; by default `pick`

    @property
    def best(self) -> Scored:
        """The exemplar with the lowest loss, which is the paper's baseline for a hypothesis."""
        return min((exemplar.scored for exemplar in self.exemplars), key=lambda scored: scored.loss)


@dataclass(frozen=True)
class Hypothesis:
    """A template to fit, or an equation whose constants are to be refitted."""

    equation: Equation
    parent: Scored | None = None  # the equation that it should improve on; by default the best exemplar
    structure: Structure | None = None  # the structure that it was built with
    from_model: bool = False  # proposed by an LLM


@runtime_checkable
class Proposer(Protocol):
    def propose(self, context: ProposalContext, /) -> Sequence[Hypothesis]:
        """Return hypotheses for `context`. Called once per round; the search blocks until it returns."""
        ...
