"""One epoch on one island: insert the immigrants, then improve parents until the evaluation budget is spent."""

import numba
import numpy as np

from lawsmith.tools.equation.canonical_form import NIL, read_tape, write_tape
from lawsmith.tools.equation.tape import NODE
from lawsmith.tools.fitting.levenberg_marquardt import minimize_loss, prepare_program
from lawsmith.tools.runtime.jit import Struct, Tape, entry_kernel, kernel
from lawsmith.tools.runtime.rng import draw_bernoulli
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.ablations import (
    CORRECTIONS,
    MUTATIONS,
    PAIR_SELECTION,
    REGROUPING,
)
from lawsmith.tools.search.kernels.archive import copy_tape, get_front_loss, select_parent
from lawsmith.tools.search.kernels.evaluate import evaluate_candidate, fit_candidate
from lawsmith.tools.search.kernels.mutations import mutate_parent, regroup_parent
from lawsmith.tools.search.kernels.pair_selection import select_term_pairs
from lawsmith.tools.search.kernels.parent import load_parent, replace_term
from lawsmith.tools.search.kernels.prior import compute_prior_cost
from lawsmith.tools.search.kernels.residual_corrections import correct_residual
from lawsmith.tools.search.kernels.workspace import (
    MAX_CANDIDATE_NODES,
    NO_SNIPPET,
    WORKSPACE,
    get_registers,
    is_admissible,
    is_enabled,
)

IMMIGRANT = np.dtype(
    [
        ("is_hypothesis", "i8"),  # a hypothesis is always fitted; a migrant only if it is already near the front
        # For a hypothesis, these and the tape receive the fit. The loss is infinite if it is inadmissible.
        ("loss", "f8"),
        ("complexity", "i8"),
        ("constant_count", "i8"),
        ("prior_cost", "f8"),
        ("tape", NODE, MAX_CANDIDATE_NODES),
    ],
    align=True,
)


@kernel
def insert_immigrant(workspace: Struct, immigrant: Struct) -> None:
    heap, program, tape, registers = workspace.heap, workspace.program, immigrant.tape, get_registers(workspace)
    heap.top, immigrant.loss = 0, np.inf
    expression = read_tape(heap, tape, 0, True)
    complexity = heap.cells[expression].complexity
    if immigrant.is_hypothesis:
        immigrant.loss, immigrant.complexity = fit_candidate(workspace, expression, True), complexity
        if immigrant.loss < np.inf:
            copy_tape(workspace.candidate, tape)
            immigrant.constant_count = program.slot_count
            immigrant.prior_cost = compute_prior_cost(tape, complexity, program.slot_count)
            immigrant.loss = immigrant.loss if is_admissible(workspace) else np.inf
            evaluate_candidate(workspace, read_tape(heap, tape, 0, True), True)
    elif (
        expression != NIL
        and write_tape(heap, expression, tape)
        and prepare_program(program, tape, registers, workspace.input_count)
    ):
        loss = minimize_loss(program, tape, registers, *hp.IMMIGRANT_STOPPING)
        if loss < hp.IMMIGRANT_LOSS_RATIO * get_front_loss(workspace.archive, complexity):
            evaluate_candidate(workspace, read_tape(heap, tape, 0, True), False)


@kernel
def try_term_deletions(workspace: Struct, heap_top: int) -> None:
    """Evaluate the parent without each of its terms in turn. The parent's cells end at `heap_top`."""
    for k in range(workspace.term_count):
        workspace.heap.top = heap_top
        evaluate_candidate(workspace, replace_term(workspace, workspace.terms[k], NIL), False)


@kernel
def improve_parent(workspace: Struct, tape: Tape, loss: float, is_first_selection: bool) -> None:
    """Evaluate corrections and mutations of the member with this `tape` and `loss`."""
    heap, rng = workspace.heap, workspace.rng
    if not load_parent(workspace, tape):
        return
    heap_top = heap.top
    if workspace.is_sums_only or (
        is_enabled(workspace, PAIR_SELECTION) and draw_bernoulli(rng, hp.PAIR_SELECTION_PROBABILITY)
    ):
        select_term_pairs(workspace)
        try_term_deletions(workspace, heap_top)
        return
    for _ in range(hp.REGROUPS_PER_PARENT if is_enabled(workspace, REGROUPING) else 0):
        evaluate_candidate(workspace, regroup_parent(workspace), False)
        heap.top = heap_top
    can_grow = heap.cells[workspace.parent_expression].complexity < workspace.archive.max_complexity
    if is_enabled(workspace, CORRECTIONS) and can_grow and loss > workspace.loss_tolerance:
        correct_residual(workspace)
    if is_first_selection:
        try_term_deletions(workspace, heap_top)
    for _ in range(hp.MUTATIONS_PER_PARENT if is_enabled(workspace, MUTATIONS) else 0):
        heap.top = heap_top
        evaluate_candidate(workspace, mutate_parent(workspace), False)


@entry_kernel(numba.from_dtype(WORKSPACE)[::1], numba.from_dtype(IMMIGRANT)[::1], numba.int64)
def evolve_island(workspaces: Struct, immigrants: Struct, max_work: int) -> None:
    """Insert `immigrants` in the archive of the one record in `workspaces`, and search for `max_work` instructions."""
    workspace = workspaces[0]
    archive = workspace.archive
    workspace.fit_count, workspace.program.work, workspace.candidate_snippet = 0, 0, NO_SNIPPET
    workspace.best_improvement.ratio = np.inf  # an immigrant has no parent here, so it is not an improvement
    for k in range(len(immigrants)):
        insert_immigrant(workspace, immigrants[k])
    workspace.best_improvement.ratio = 1.0
    while workspace.program.work < max_work and archive.front_loss[archive.max_complexity] < np.inf:
        complexity, slot = select_parent(workspace)
        is_first_selection = archive.selection_count[complexity, slot] == 1
        improve_parent(workspace, archive.tapes[complexity, slot], archive.loss[complexity, slot], is_first_selection)
