"""An island as an immutable value, and one epoch of search as a pure function of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.runtime.jit import ScratchBuffer, Struct, Tape
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.island_constraints import get_island_constraints
from lawsmith.tools.search.island_data import IslandData
from lawsmith.tools.search.kernels.archive import ARCHIVE, MAX_COMPLEXITY, MEMBERS_PER_COMPLEXITY, create_archive
from lawsmith.tools.search.kernels.evolve import IMMIGRANT, evolve_island
from lawsmith.tools.search.kernels.workspace import (
    ARCHIVE_BYTES,
    MAX_CANDIDATE_CONSTANTS,
    MAX_SNIPPETS,
    NO_SNIPPET,
    WORKSPACE,
)
from lawsmith.tools.search.scaled_problem import ScaledProblem
from lawsmith.tools.statistics.description_length import compute_description_length

_workspace = ScratchBuffer(WORKSPACE)


class Member(NamedTuple):
    """A `Candidate` before its conversion to the user's units. Its scores are on its island's data."""

    tape: Tape  # an equation for the untransformed target, in scaled units
    loss: float
    complexity: int
    constant_count: int
    prior_cost: float
    description_length: float


class EpochImprovement(NamedTuple):
    """The largest improvement of an epoch."""

    parent: Tape
    child: Tape
    ratio: float  # of the front's loss at the child's complexity to the child's loss
    snippet_index: int | None


class EpochResult(NamedTuple):
    island: "Island"
    fitted_hypotheses: list[Member | None]  # None for one that is undefined, too large or inadmissible
    emigrants: list[Tape]  # new members near the front
    improvement: EpochImprovement | None
    fit_count: int


@dataclass(frozen=True, eq=False)
class Island:
    data: IslandData
    archive: Struct  # never modified
    is_sums_only: bool  # whether it only adds and deletes terms, by pair selection

    @staticmethod
    def from_data(data: IslandData, max_complexity: int = MAX_COMPLEXITY, is_sums_only: bool = False) -> "Island":
        """Return an empty island.

        Args:
            data: that its equations are fitted to.
            max_complexity: of its equations.
            is_sums_only: whether it only adds and deletes terms.
        """
        return Island(data, create_archive(max_complexity), is_sums_only)

    @property
    def is_empty(self) -> bool:
        return self.get_front_loss(MAX_COMPLEXITY) == np.inf

    @property
    def max_complexity(self) -> int:
        return int(self.archive["max_complexity"])

    def get_front_loss(self, complexity: int) -> float:
        """Return the lowest loss of the members at or below `complexity`."""
        return float(self.archive["front_loss"][min(complexity, MAX_COMPLEXITY)])

    def get_pareto_front(self) -> list[Member]:
        """Return, by complexity, the member of the lowest loss wherever it beats all simpler ones."""
        front_loss, best_slots = self.archive["front_loss"], self.archive["loss"].argmin(axis=1)
        complexities = (1 + np.flatnonzero(front_loss[1:] < front_loss[:-1])).tolist()
        return [self._get_member(complexity, best_slots[complexity]) for complexity in complexities]

    def rank_members(self, count: int | None = None) -> Iterator[Member]:
        """Yield the `count` members of the shortest description length, or all of them, in that order."""
        lengths = self._description_lengths.ravel()
        order = np.argsort(lengths, kind="stable")[:count]
        for index in order[lengths[order] < np.inf].tolist():
            yield self._get_member(*divmod(index, MEMBERS_PER_COMPLEXITY))

    def evolve(
        self,
        scaled: ScaledProblem,
        *,
        seed: int,
        budget: float = 0.0,
        hypotheses: Sequence[Tape] = (),
        migrants: Sequence[Tape] = (),
        snippets: Sequence[Tape] = (),
        max_complexity: int = MAX_COMPLEXITY,
        disabled_components: int = 0,
    ) -> EpochResult:
        """Run one epoch: insert the hypotheses and the migrants, and then search.

        Args:
            scaled: the problem. All tapes are in its scaled units.
            seed: the RNG state.
            budget: the number of floating-point values to compute. With 0, nothing is searched.
            hypotheses: equations that are always fitted, and returned in the result.
            migrants: equations that are fitted only if they are already near the front.
            snippets: additional basis functions.
            max_complexity: lowers the island's own limit.
            disabled_components: a mask from `to_component_mask`.
        """
        constraints = get_island_constraints(scaled, self.data.is_fully_constrained)
        workspace = self._load_workspace(scaled)
        constraints.write_to_workspace(workspace, seed)
        workspace["rng"]["state"], workspace["disabled_components"] = seed, disabled_components
        workspace["archive"]["max_complexity"] = min(max_complexity, self.max_complexity, constraints.max_complexity)
        workspace["snippet_count"] = min(len(snippets), MAX_SNIPPETS)
        for destination, tape in zip(workspace["snippets"], snippets, strict=False):
            _copy_tape(tape, destination)
        all_hypotheses = [*hypotheses, *(constraints.initial_guesses if self.is_empty else ())]
        immigrants = np.zeros(len(all_hypotheses) + len(migrants), IMMIGRANT)
        immigrants["is_hypothesis"][: len(all_hypotheses)] = 1
        for destination, tape in zip(immigrants["tape"], (*all_hypotheses, *migrants), strict=True):
            _copy_tape(self.data.transform.transform_tape(tape), destination)

        evolve_island(_workspace.array, immigrants, int(budget / (workspace["width"] + hp.INSTRUCTION_OVERHEAD_ROWS)))

        evolved = replace(self, archive=_workspace.bytes[ARCHIVE_BYTES].copy().view(ARCHIVE)[0])
        return EpochResult(
            evolved,
            [self._read_hypothesis(immigrant) for immigrant in immigrants[: len(hypotheses)]],
            evolved._list_emigrants(),
            self._read_improvement(workspace["best_improvement"]),
            int(workspace["fit_count"]),
        )

    def _load_workspace(self, scaled: ScaledProblem) -> Struct:
        """Copy the island and its problem to this thread's workspace, and return that."""
        workspace, data, input_count = _workspace.array[0], self.data, len(scaled.input_scales)
        _workspace.bytes[ARCHIVE_BYTES] = np.frombuffer(self.archive, np.uint8)
        workspace["archive"]["is_emigrant"], workspace["is_sums_only"] = 0, self.is_sums_only
        workspace["registers"][: data.registers.size] = data.registers.ravel()
        workspace["row_count"], workspace["width"] = data.row_count, data.registers.shape[1]
        workspace["input_count"], workspace["loss_tolerance"] = input_count, data.loss_tolerance
        workspace["max_constants"] = max(1, min(MAX_CANDIDATE_CONSTANTS, data.row_count - 2, 1 + data.row_count // 2))
        workspace["input_scales"][:input_count] = scaled.input_scales
        workspace["is_positive"][:input_count] = scaled.is_positive
        workspace["heap"]["is_nonnegative"][:input_count] = scaled.is_nonnegative
        workspace["screened_inputs"][: len(scaled.screened_inputs)] = scaled.screened_inputs
        workspace["screened_count"] = len(scaled.screened_inputs)
        return workspace

    def _read_hypothesis(self, immigrant: Struct) -> Member | None:
        loss, constant_count, prior_cost = (immigrant[name].item() for name in ("loss", "constant_count", "prior_cost"))
        if not loss < np.inf:
            return None
        tape = self.data.transform.invert_tape(immigrant["tape"])
        length = float(compute_description_length(loss, self.data.row_count, constant_count, prior_cost))
        return Member(tape, loss, int(immigrant["complexity"]), constant_count, prior_cost, length)

    def _read_improvement(self, record: Struct) -> EpochImprovement | None:
        if not record["ratio"] > 1:
            return None
        parent, child = map(self.data.transform.invert_tape, (record["parent"], record["child"]))
        snippet_index = None if record["snippet"] == NO_SNIPPET else int(record["snippet"])
        return EpochImprovement(parent, child, float(record["ratio"]), snippet_index)

    def _list_emigrants(self) -> list[Tape]:
        archive = self.archive
        is_near_front = archive["loss"] <= hp.EMIGRANT_LOSS_RATIO * archive["front_loss"][:, None]
        indices = np.argwhere(((archive["is_emigrant"] != 0) & is_near_front)[: self.max_complexity + 1]).tolist()
        return [self.data.transform.invert_tape(archive["tapes"][complexity, slot]) for complexity, slot in indices]

    @cached_property
    def _description_lengths(self) -> Array:
        archive, row_count = self.archive, self.data.row_count
        return compute_description_length(archive["loss"], row_count, archive["constant_count"], archive["prior_cost"])

    def _get_member(self, complexity: int, slot: int) -> Member:
        archive, index = self.archive, (complexity, slot)
        return Member(
            self.data.transform.invert_tape(archive["tapes"][index]),
            float(archive["loss"][index]),
            complexity,
            int(archive["constant_count"][index]),
            float(archive["prior_cost"][index]),
            float(self._description_lengths[index]),
        )


def _copy_tape(tape: Tape, destination: Tape) -> None:
    """Copy `tape` to `destination`. If it is too long, write the empty sum, which the kernels skip."""
    if len(tape) <= len(destination):
        destination[: len(tape)] = tape
    else:
        destination["end"][0] = 0
