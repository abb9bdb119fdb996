"""The strategy of the presets, as RESTART publishes it: the LLM proposes everything, and no island search runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lawsmith.agent.context import SearchContext
from lawsmith.agent.llm.transcript import extract_template
from lawsmith.agent.presets import SAMPLES_PER_PROMPT, Preset
from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.agent.proposers.llm import apply_structure_name
from lawsmith.agent.run_library import RETRIEVED_STRUCTURE_COUNT, bind_structure
from lawsmith.agent.state import LibraryEvent, SearchState, Trial
from lawsmith.agent.strategies.protocol import Examples, HypothesisFits, Improvement
from lawsmith.memory.exemplar_sampling import Exemplar, sample_members
from lawsmith.memory.improvement_score import compute_improvement_score
from lawsmith.memory.structure import StructureCandidate
from lawsmith.prompts.render import render_naming_prompt, render_published_prompt
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.fitting.bfgs import MAX_BFGS_CONSTANTS, minimize_bfgs
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import insert_equations
from lawsmith.tools.solvers import Scored, solve_subproblem

ISLAND_COUNT = 10  # of the experience buffer, as published


@dataclass(frozen=True)
class PublishedStrategy:
    """Implements `Strategy` with the raw mean squared error as the loss.

    The population only collects the successive best equations, from which `conclude` selects.
    """

    preset: Preset

    def create_memory(self, population: Population, context: SearchContext) -> SearchState:
        front = (_score_equation(scored.equation, context.sample) for scored in population.pareto_front)
        exemplar = _create_exemplar(min(front, key=lambda scored: scored.loss), context, context.config.seed)
        return SearchState(experience_buffer=[[exemplar]] * ISLAND_COUNT)

    def sample_examples(self, state: SearchState, context: SearchContext, rng: np.random.Generator) -> Examples:
        island = {exemplar.scored: exemplar for exemplar in state["experience_buffer"][_choose_island(state, context)]}
        members = sample_members(list(island), self.preset.exemplar_count, state["hypothesis_count"], rng, raw=True)
        structures = []
        if context.config.structures:
            structures = context.library.open().sample_structures(RETRIEVED_STRUCTURE_COUNT, rng)
        round_number, variables = state["population"].round_count + 1, context.problem.variables
        retrievals = [
            LibraryEvent(round_number, "sampled", bind_structure(structure, variables, rng)) for structure in structures
        ]
        return Examples(members[0], [island[member] for member in members], retrievals)

    def propose_hypotheses(
        self, proposal_context: ProposalContext, state: SearchState, context: SearchContext, rng: np.random.Generator
    ) -> SearchState:
        assert context.llm is not None  # RunConfig rejects a preset without a model
        prompt = render_published_prompt(context.problem, proposal_context.exemplars, proposal_context.structures)
        transcripts = context.llm.request_replies("hypothesis", prompt, SAMPLES_PER_PROMPT)
        replies = [extract_template(transcript, context.sample) for transcript in transcripts if transcript.has_reply]
        return SearchState(
            proposal_context=proposal_context,
            hypotheses=[Hypothesis(reply, from_model=True) for reply in replies if isinstance(reply, Equation)],
            rejections=[reply for reply in replies if isinstance(reply, str)],
        )

    def fit_hypotheses(self, state: SearchState, context: SearchContext) -> HypothesisFits:
        hypotheses = state["hypotheses"]
        fits = context.executor.map(lambda hypothesis: _fit_with_bfgs(hypothesis.equation, context.sample), hypotheses)
        trials = [Trial(hypothesis, scored) for hypothesis, scored in zip(hypotheses, fits, strict=True) if scored]
        best_loss = min(exemplar.scored.loss for island in state["experience_buffer"] for exemplar in island)
        improved = [trial.scored.equation for trial in trials if trial.scored.loss < best_loss]
        population, _ = insert_equations(state["population"], improved)
        failure_count = len(hypotheses) - len(trials)
        return HypothesisFits(population, trials, SAMPLES_PER_PROMPT, failure_count, len(improved), state["llm_state"])

    def correct_equations(self, state: SearchState, context: SearchContext) -> tuple[SearchState, list[Improvement]]:
        """Every trial joins the round's island, with the solution of its subproblem."""
        population, seed = state["population"], state["proposal_context"].seed
        buffer, island_index = list(state["experience_buffer"]), _choose_island(state, context)
        exemplars = [_create_exemplar(trial.scored, context, seed) for trial in state["trials"]]
        buffer[island_index] = [*buffer[island_index], *exemplars]
        population = replace(population, round_count=population.round_count + 1)
        return SearchState(population=population, experience_buffer=buffer), []

    def score_improvement(self, child: Scored, state: SearchState) -> float:
        return compute_improvement_score(state["proposal_context"].best.loss, child.loss)

    def name_structures(
        self, candidates: Sequence[StructureCandidate], state: SearchState, context: SearchContext
    ) -> tuple[list[StructureCandidate], SearchState]:
        assert context.llm is not None
        named = []
        for candidate in candidates:
            [transcript] = context.llm.request_replies("name", render_naming_prompt(candidate, may_decline=False))
            named.append(apply_structure_name(candidate, transcript) or candidate)
        return named, SearchState()

    def get_termination_reason(self, state: SearchState, context: SearchContext) -> Literal["exact", "stalled"] | None:
        """The published loop spends all of its samples, so it ends early only if the LLM is no longer available."""
        return "stalled" if context.llm is not None and context.llm.stop_reason else None


def _choose_island(state: SearchState, context: SearchContext) -> int:
    round_number = state["population"].round_count + 1
    return int(np.random.default_rng([context.config.seed, round_number, ISLAND_COUNT]).integers(ISLAND_COUNT))


def _create_exemplar(scored: Scored, context: SearchContext, seed: int) -> Exemplar:
    if not context.config.analysis:
        return Exemplar(scored)
    correction = solve_subproblem(scored.equation, context.sample, context.solver, seed, context.config.additive)
    return Exemplar(scored, replace(correction, loss=_compute_mse(correction.applied, context.sample, {})))


def _fit_with_bfgs(template: Equation, problem: Problem) -> Scored | None:
    names = template.constants
    if len(names) > MAX_BFGS_CONSTANTS:
        return None
    values = minimize_bfgs(
        lambda values: _compute_mse(template, problem, dict(zip(names, values, strict=True))), len(names)
    )
    try:
        scored = _score_equation(template.substitute(dict(zip(names, values.tolist(), strict=True))), problem)
    except EquationError:
        return None
    return scored if scored.loss < math.inf else None


def _score_equation(equation: Equation, problem: Problem) -> Scored:
    return Scored(equation, _compute_mse(equation, problem, {}), equation.complexity)


def _compute_mse(equation: Equation, problem: Problem, constants: dict[str, float]) -> float:
    with np.errstate(all="ignore"):
        mse = float(np.mean((equation({**problem.inputs, **constants}) - problem.y) ** 2))
    return mse if math.isfinite(mse) else math.inf
