"""The default strategy: the island search does most of the work, and proposers add hypotheses to it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from lawsmith.agent.context import SearchContext
from lawsmith.agent.proposals import select_interim_model
from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.agent.proposers import llm as llm_proposer
from lawsmith.agent.proposers.hints import HintProposer
from lawsmith.agent.proposers.named_laws import is_explained_by_named_law
from lawsmith.agent.run_library import LIBRARY_DELAY_ROUNDS, RETRIEVED_STRUCTURE_COUNT, bind_structure
from lawsmith.agent.state import LibraryEvent, SearchState, SimilarityQuery, Trial
from lawsmith.agent.strategies.protocol import Examples, HypothesisFits, Improvement
from lawsmith.memory.exemplar_sampling import Exemplar, sample_members
from lawsmith.memory.improvement_score import MIN_IMPROVEMENT_SCORE, compute_improvement_score
from lawsmith.memory.named_laws import convert_match_to_structure
from lawsmith.memory.structure import Structure, StructureCandidate
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.laws.hyperparameters import SEED_COUNT
from lawsmith.tools.search.local_search import run_local_search
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import insert_equations
from lawsmith.tools.search.termination import get_termination_reason
from lawsmith.tools.solvers import Scored, solve_subproblem

EXEMPLAR_COUNT = 4  # the paper's n
SIMILAR_STRUCTURE_COUNT = 2  # of the retrieved structures, those chosen by similarity to the latest correction
VALIDATED_TERM_COUNT = 12  # of a shared library's laws, in each round: the search can use more than a prompt can hold
SUBPROBLEM_PERIOD_ROUNDS = 8  # a subproblem costs about half a round
MAX_ANALYSED_COUNT = 128  # so that the state of a long run does not grow
MAX_PENDING_STRUCTURES = 8


class EvolutionaryStrategy:
    """Implements `Strategy` with the population's weighted loss."""

    def create_memory(self, population: Population, context: SearchContext) -> SearchState:
        return SearchState(analysed={})

    def sample_examples(self, state: SearchState, context: SearchContext, rng: np.random.Generator) -> Examples:
        population = state["population"]
        island_index = int(rng.integers(len(population.islands)))
        query, retrievals = None, []
        if context.library.is_active(population.round_count):
            context.library.open().add_reference_structures(_list_law_structures(state))
            query = (
                _query_similar_structures(state, context) if population.round_count >= LIBRARY_DELAY_ROUNDS else None
            )
            retrievals = _retrieve_structures(query, context, population.round_count + 1, rng)
        assert population.best_candidate is not None  # `initialise` inserts at least one equation
        return Examples(population.best_candidate, _sample_exemplars(state, island_index, rng), retrievals, query)

    def propose_hypotheses(
        self, proposal_context: ProposalContext, state: SearchState, context: SearchContext, rng: np.random.Generator
    ) -> SearchState:
        # The parent alternates, so that a hint is also combined with equations that do not already approximate it.
        front, round_number = state["population"].pareto_front, state["population"].round_count + 1
        parent = proposal_context.pick if round_number % 2 else front[int(rng.integers(len(front)))]
        proposal_context = replace(proposal_context, hint_parent=parent)
        hint_hypotheses = HintProposer(context.hints).propose(proposal_context)
        hint_structures = dict.fromkeys(hypothesis.structure for hypothesis in hint_hypotheses if hypothesis.structure)
        proposal_context = replace(proposal_context, structures=[*hint_structures, *proposal_context.structures])
        hypotheses = [*context.proposer.propose(proposal_context), *hint_hypotheses]
        if context.llm is None:
            return SearchState(proposal_context=proposal_context, hypotheses=hypotheses)
        select_model = partial(select_interim_model, state, context)
        proposals = llm_proposer.propose_hypotheses(context.llm, state["llm_state"], proposal_context, select_model)
        return SearchState(
            proposal_context=proposal_context,
            hypotheses=[*hypotheses, *proposals.hypotheses],
            rejections=proposals.rejections,
            llm_state=proposals.state,
        )

    def fit_hypotheses(self, state: SearchState, context: SearchContext) -> HypothesisFits:
        """A new hint and each LLM hypothesis get a local search. Other hypotheses are only fitted."""
        hypotheses = [hypothesis for hypothesis in state["hypotheses"] if not hypothesis.from_model]
        population, trials = _insert_hypotheses(hypotheses, state["population"], context)
        search_locally = partial(
            run_local_search,
            population=population,
            seed=state["proposal_context"].seed,
            should_stop=context.clock.get_stop_reason,
        )
        new_hints = [hint for hint in context.hints if hint not in state.get("refined_hints", ())]
        for equations in context.executor.map(search_locally, new_hints):
            population, _ = insert_equations(population, equations)

        llm_hypotheses = [hypothesis for hypothesis in state["hypotheses"] if hypothesis.from_model]
        refinements = context.executor.map(search_locally, [hypothesis.equation for hypothesis in llm_hypotheses])
        llm_trials, failure_count, llm_state = [], 0, state["llm_state"]
        for hypothesis, equations in zip(llm_hypotheses, refinements, strict=True):
            # Only an improvement is kept, so that a useless LLM leaves the search exactly as it was.
            updated, inserted = insert_equations(population, equations)
            has_improved = updated.best_description_length != population.best_description_length
            if has_improved and updated.best_candidate:
                population = updated
                llm_trials.append(Trial(hypothesis, updated.best_candidate))
            failure_count += not any(inserted)
            loss = inserted[0].loss if inserted and inserted[0] else None
            llm_state = llm_proposer.record_outcome(llm_state, hypothesis.equation, loss, has_improved)
        trials += llm_trials
        return HypothesisFits(population, trials, len(hypotheses), failure_count, len(llm_trials), llm_state)

    def correct_equations(self, state: SearchState, context: SearchContext) -> tuple[SearchState, list[Improvement]]:
        """One subproblem is solved in full, concurrently with the islands' own round."""
        config, proposal_context = context.config, state["proposal_context"]
        subject = self._choose_subproblem(state, context) if config.analysis else None
        correction = subject and context.executor.submit(
            solve_subproblem, subject.equation, context.sample, context.solver, proposal_context.seed, config.additive
        )
        structures = [*proposal_context.structures, *_sample_validated_terms(state, context)]
        # Each of the first rounds gets the parts of one named law. Later rounds retrieve them from the library.
        structures += _list_law_structures(state)[state["population"].round_count :][:1]
        snippets = [(snippet, structure.name) for structure in structures for snippet in structure.snippets]
        population, found = context.scheduler.run_round(
            state["population"], snippets, is_last=proposal_context.last_round
        )
        by_name = {structure.name: structure for structure in (*state.get("snippet_structures", ()), *structures)}
        improvements = [
            Improvement(parent, child, None if key is None else by_name[key]) for parent, child, key in found
        ]
        update = SearchState(population=population, snippet_structures=structures)
        if subject and correction:
            analysed = state["analysed"] | {subject.equation.structure_hash: Exemplar(subject, correction.result())}
            update["analysed"] = dict(list(analysed.items())[-MAX_ANALYSED_COUNT:])
        return update, improvements

    def score_improvement(self, child: Scored, state: SearchState) -> float:
        """Compare `child` with the best of at most its complexity, since any known form beats a poor parent."""
        losses = [scored.loss for scored in state["previous_front"] if scored.complexity <= child.complexity]
        return compute_improvement_score(min(losses), child.loss) if losses else 0.0

    def name_structures(
        self, candidates: Sequence[StructureCandidate], state: SearchState, context: SearchContext
    ) -> tuple[list[StructureCandidate], SearchState]:
        """The best pending candidate is released in each round in which the library is active."""
        best_by_name: dict[str, StructureCandidate] = {}
        for candidate in sorted([*state["pending_structures"], *candidates], key=lambda item: -item.structure.score):
            best_by_name.setdefault(candidate.structure.name, candidate)
        pending = list(best_by_name.values())[:MAX_PENDING_STRUCTURES]
        if not context.library.is_active(state["population"].round_count + 1):
            return [], SearchState(pending_structures=pending)
        released, update = pending[:1], SearchState(pending_structures=pending[1:])
        if context.llm is not None:
            released, update["llm_state"] = llm_proposer.name_structures(context.llm, state["llm_state"], released)
        return released, update

    def get_termination_reason(self, state: SearchState, context: SearchContext) -> Literal["exact", "stalled"] | None:
        population, config = state["population"], context.config
        reason = get_termination_reason(population)
        needs_rounds = config.rounds is not None or config.library or config.proposer or context.hints or context.llm
        if not (reason or needs_rounds or population.round_count):
            reason = "stalled" if is_explained_by_named_law(population, state["law_matches"]) else None
        expects_llm = context.llm is not None and llm_proposer.expects_hypotheses(context.llm, state["llm_state"])
        return None if reason == "stalled" and (context.is_extended or expects_llm) else reason

    def _choose_subproblem(self, state: SearchState, context: SearchContext) -> Scored | None:
        """Return the equation to correct: an LLM's best new hypothesis at once, and otherwise one every few rounds."""
        trials = sorted(state["trials"], key=lambda trial: trial.scored.loss)
        candidates = [trial.scored for trial in trials if trial.hypothesis.from_model]
        if state["population"].round_count % SUBPROBLEM_PERIOD_ROUNDS == 0:
            proposal_context = state["proposal_context"]
            candidates += [
                trial.scored for trial in trials if self.score_improvement(trial.scored, state) >= MIN_IMPROVEMENT_SCORE
            ]
            candidates += [proposal_context.pick, *(exemplar.scored for exemplar in proposal_context.exemplars)]
        for candidate in candidates:
            equation = candidate.equation
            # A constant has nothing to correct, and an island's equation may be undefined outside the island's rows.
            is_new = equation.structure_hash not in state["analysed"]
            if is_new and equation.used_variables and np.isfinite(equation(context.sample.inputs)).all():
                return candidate
        return None


def _sample_exemplars(state: SearchState, island_index: int, rng: np.random.Generator) -> list[Exemplar]:
    """Return the last analysed equation, then a sample of the island, each with its correction if it has one."""
    analysed = state["analysed"]
    exemplars = dict(list(analysed.items())[-1:])
    members = state["population"].get_island_members(island_index)
    for member in sample_members(members, EXEMPLAR_COUNT, state["hypothesis_count"], rng):
        structure_hash = member.equation.structure_hash
        exemplars.setdefault(structure_hash, analysed.get(structure_hash, Exemplar(member)))
    return list(exemplars.values())[:EXEMPLAR_COUNT]


def _query_similar_structures(state: SearchState, context: SearchContext) -> SimilarityQuery | None:
    """Look up the latest correction. A query takes a tenth of a round, so the previous result is reused."""
    latest = next(reversed(state["analysed"].values()), None)
    if latest is None or latest.correction is None:
        return None
    correction, previous = latest.correction.g, state.get("similarity_query")
    if previous and previous.correction == correction and previous.structures:
        return previous
    return SimilarityQuery(correction, context.library.open().find_nearest(correction, SIMILAR_STRUCTURE_COUNT))


def _retrieve_structures(
    query: SimilarityQuery | None, context: SearchContext, round_number: int, rng: np.random.Generator
) -> list[LibraryEvent]:
    similar = query.structures if query else []
    similar_names = {structure.name for structure in similar}
    sampled = context.library.open().sample_structures(RETRIEVED_STRUCTURE_COUNT, rng)
    events = [LibraryEvent(round_number, "looked up", structure) for structure in similar]
    events += [
        LibraryEvent(round_number, "sampled", structure) for structure in sampled if structure.name not in similar_names
    ]
    bound_events = [
        replace(event, structure=bind_structure(event.structure, context.problem.variables, rng))
        for event in events[:RETRIEVED_STRUCTURE_COUNT]
    ]
    return [event for event in bound_events if event.structure.snippets]


def _list_law_structures(state: SearchState) -> list[Structure]:
    structures = map(convert_match_to_structure, state["law_matches"][:SEED_COUNT])
    return [structure for structure in structures if structure.snippets]


def _sample_validated_terms(state: SearchState, context: SearchContext) -> list[Structure]:
    if context.config.library is None or not context.config.structures:
        return []
    rng = context.create_rng(state["population"].round_count + 1)
    terms = context.library.open().sample_validated_terms(VALIDATED_TERM_COUNT, rng)
    return [bind_structure(structure, context.problem.variables, rng) for structure in terms]


def _insert_hypotheses(
    hypotheses: Sequence[Hypothesis], population: Population, context: SearchContext
) -> tuple[Population, list[Trial]]:
    fitted = [
        (hypothesis, equation) for hypothesis in hypotheses if (equation := _fit_template(hypothesis.equation, context))
    ]
    population, inserted = insert_equations(population, [equation for _, equation in fitted])
    pairs = zip(fitted, inserted, strict=True)
    return population, [Trial(hypothesis, scored) for (hypothesis, _), scored in pairs if scored]


def _fit_template(template: Equation, context: SearchContext) -> Equation | None:
    if not template.constants:
        return template  # insertion refits its numbers
    try:
        return fit_constants(template, context.sample, seed=context.config.seed).equation
    except InputError:
        return None
