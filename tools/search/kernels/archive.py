"""An island's archive: its best equations of each complexity, and the selection of a parent from them."""

import math

import numpy as np

from lawsmith.tools.equation.canonical_form import combine_hashes
from lawsmith.tools.equation.tape import NODE
from lawsmith.tools.runtime.jit import Struct, Tape, kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_uniform
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.prior import compute_prior_cost

MIN_COMPLEXITY = 2  # of a constant
MAX_COMPLEXITY = 56
MEMBERS_PER_COMPLEXITY = 16
MAX_MEMBER_NODES = 56
OCCURRENCE_TABLE_SIZE = 2**15  # a power of two
COUNT_MASK = 15  # the low bits of an occurrence entry are its count, and the others its key

_MEMBER_SHAPE = (MAX_COMPLEXITY + 1, MEMBERS_PER_COMPLEXITY)  # indexed by complexity and slot
ARCHIVE = np.dtype(
    [
        ("max_complexity", "i8"),  # lowered to that of the shortest exact member
        ("front_loss", "f8", MAX_COMPLEXITY + 1),  # the lowest loss at or below each complexity
        ("loss", "f8", _MEMBER_SHAPE),  # infinite for an empty slot
        ("prior_cost", "f8", _MEMBER_SHAPE),
        ("fitness", "f8", _MEMBER_SHAPE),
        ("structure_hash", "i8", _MEMBER_SHAPE),
        ("constant_count", "i8", _MEMBER_SHAPE),
        ("selection_count", "i8", _MEMBER_SHAPE),
        ("is_emigrant", "i8", _MEMBER_SHAPE),
        ("occurrences", "i8", OCCURRENCE_TABLE_SIZE),  # a direct-mapped cache of the structures and losses seen
        ("tapes", NODE, (*_MEMBER_SHAPE, MAX_MEMBER_NODES)),
    ],
    align=True,
)


def create_archive(max_complexity: int = MAX_COMPLEXITY) -> Struct:
    """Return an empty archive for equations up to `max_complexity`."""
    archives: Struct = np.zeros(1, ARCHIVE)
    archives["max_complexity"] = max_complexity
    archives["front_loss"], archives["loss"], archives["fitness"] = np.inf, np.inf, np.inf
    return archives[0]


@kernel
def copy_tape(source: Tape, out: Tape) -> None:
    for node in range(source[0].end):
        out[node] = source[node]


@kernel
def count_occurrence(archive: Struct, key: int) -> int:
    """Record one more occurrence of `key`, and return the number of earlier ones."""
    index, tag = (key >> 20) & (OCCURRENCE_TABLE_SIZE - 1), key & ~COUNT_MASK
    entry = archive.occurrences[index]
    count = entry & COUNT_MASK if entry & ~COUNT_MASK == tag else 0
    archive.occurrences[index] = tag | min(count + 1, COUNT_MASK)
    return int(count)


@kernel
def get_front_loss(archive: Struct, complexity: int) -> float:
    return float(archive.front_loss[min(complexity, MAX_COMPLEXITY)])


@kernel
def compute_fitness(workspace: Struct, loss: float, prior_cost: float) -> float:
    """Return approximately the description length per row. Lower is better."""
    return math.log(loss) + prior_cost / float(workspace.row_count)


@kernel
def insert_candidate(workspace: Struct, loss: float, complexity: int, structure_hash: int) -> None:
    """Insert the fitted `workspace.candidate` if it is new and is fitter than a member of the same `complexity`."""
    archive, tape, constant_count = workspace.archive, workspace.candidate, workspace.program.slot_count
    if complexity > archive.max_complexity or tape[0].end > MAX_MEMBER_NODES:
        return
    # It replaces the member of the same structure, or else the least fit one other than that of the lowest loss.
    losses, best_slot, slot, replaced_fitness = archive.loss[complexity], 0, 0, -np.inf
    for k in range(MEMBERS_PER_COMPLEXITY):
        best_slot = k if losses[k] < losses[best_slot] else best_slot
    for k in range(MEMBERS_PER_COMPLEXITY):
        if losses[k] < np.inf and archive.structure_hash[complexity, k] == structure_hash:
            slot, replaced_fitness = k, archive.fitness[complexity, k]
            break
        if archive.fitness[complexity, k] > replaced_fitness and (k != best_slot or losses[k] == np.inf):
            slot, replaced_fitness = k, archive.fitness[complexity, k]
    prior_cost = compute_prior_cost(tape, complexity, constant_count)
    fitness = compute_fitness(workspace, loss, prior_cost)
    if fitness >= replaced_fitness and loss >= losses[best_slot]:
        return
    # Equal losses indicate equivalent forms. Exact ones are all kept, since each may simplify differently.
    is_exact = loss <= workspace.loss_tolerance
    loss_key = structure_hash if is_exact else int(math.log(loss) / hp.DUPLICATE_LOSS_TOLERANCE)
    key = combine_hashes(combine_hashes(complexity, int(prior_cost)), loss_key)
    if count_occurrence(archive, key) and loss >= losses[best_slot]:
        return
    if archive.structure_hash[complexity, slot] != structure_hash or loss < 0.5 * losses[slot]:
        archive.selection_count[complexity, slot] = 0
    emigrant_ratio = hp.EMIGRANT_LOSS_RATIO if complexity <= hp.MAX_LAW_COMPLEXITY else hp.LONG_EMIGRANT_LOSS_RATIO
    archive.is_emigrant[complexity, slot] = loss < emigrant_ratio * archive.front_loss[complexity]
    losses[slot], archive.structure_hash[complexity, slot] = loss, structure_hash
    archive.constant_count[complexity, slot], archive.prior_cost[complexity, slot] = constant_count, prior_cost
    archive.fitness[complexity, slot] = fitness
    copy_tape(tape, archive.tapes[complexity, slot])
    for level in range(complexity, MAX_COMPLEXITY + 1):
        archive.front_loss[level] = min(archive.front_loss[level], loss)
    if is_exact:
        archive.max_complexity = complexity


@kernel
def compute_max_parent_complexity(workspace: Struct) -> int:
    """Return a complexity slightly above the front's best trade-off between loss and complexity."""
    archive, best_complexity, best_score = workspace.archive, MIN_COMPLEXITY, np.inf
    for complexity in range(MIN_COMPLEXITY, archive.max_complexity + 1):
        deviance = workspace.row_count * math.log(archive.front_loss[complexity])
        score = deviance + hp.PARENT_COMPLEXITY_PENALTY * complexity
        if score < best_score:
            best_complexity, best_score = complexity, score
    return int(min(archive.max_complexity, best_complexity + hp.PARENT_COMPLEXITY_SLACK))


@kernel
def select_parent(workspace: Struct) -> tuple[int, int]:
    """Return a member's complexity and slot, preferring fit and rarely selected ones. The archive must not be empty."""
    archive, rng, max_complexity = workspace.archive, workspace.rng, compute_max_parent_complexity(workspace)
    while True:
        workspace.program.work += 1  # rejected draws count, since every member may have a low acceptance probability
        complexity = MIN_COMPLEXITY + int((max_complexity - 1) * draw_uniform(rng) ** hp.PARENT_COMPLEXITY_SKEW)
        has_exact_member = archive.front_loss[max_complexity] <= workspace.loss_tolerance
        if has_exact_member and draw_bernoulli(rng, hp.EXACT_PARENT_PROBABILITY):
            complexity = max_complexity
        slot, best_fitness, selection_counts = -1, np.inf, archive.selection_count[complexity]
        for k in range(MEMBERS_PER_COMPLEXITY):
            penalized_fitness = archive.fitness[complexity, k] + hp.MEMBER_SELECTION_PENALTY * selection_counts[k]
            if penalized_fitness < best_fitness:
                slot, best_fitness = k, penalized_fitness
        if slot < 0:
            continue
        is_dominated = archive.loss[complexity, slot] > hp.DOMINATED_LOSS_RATIO * archive.front_loss[complexity - 1]
        acceptance = (0.5 if is_dominated else 1.0) / (1 + hp.COMPLEXITY_SELECTION_PENALTY * selection_counts[slot])
        if draw_bernoulli(rng, acceptance):
            selection_counts[slot] += 1
            return complexity, slot
