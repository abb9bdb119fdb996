"""The proposer that queries an LLM. It never blocks the search: a reply joins the round in which it arrives.

Its counters and history are a value in the graph state, so each function takes that value and returns the new one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from lawsmith.agent.config import RunConfig
from lawsmith.agent.llm.transcript import PROPOSAL_PURPOSES, LlmTranscript, parse_template
from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.agent.proposers.llm_hypotheses import LlmHypothesis, compute_copied_fraction, parse_llm_hypothesis
from lawsmith.memory.structure import StructureCandidate
from lawsmith.prompts import render
from lawsmith.prompts.parse_reply import DECLINED_NAME, ProposedLaw, parse_laws_reply, parse_naming_reply
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.solvers import Scored

if TYPE_CHECKING:  # these import LangChain, which a run without an LLM may never need
    from lawsmith.agent.llm.client import LlmClient
    from lawsmith.agent.llm.request import LlmRequest

MAX_CONCURRENT_REQUESTS = 4  # the paper's samples per prompt
MAX_STAGNANT_REQUESTS = 16  # requests since the selected model last changed
# The local search around each proposal costs a few rounds, so their rate is limited.
INITIAL_PROPOSAL_LIMIT = 20
ROUNDS_PER_EXTRA_PROPOSAL = 8
NAMES_PER_IMPROVEMENT = 3  # the LLM names structures only after an improvement, so a useless one changes nothing
RECENT_PROPOSAL_COUNT = 8  # earlier templates listed in a prompt


@dataclass(frozen=True)
class LlmProposerState:
    """What the proposer carries from one round to the next."""

    round_count: int = 0
    request_count: int = 0
    stagnant_request_count: int = 0
    selected_hash: int | None = None  # the structure hash of the selected model
    naming_credits: int = 0
    hypotheses: tuple[LlmHypothesis, ...] = ()  # all that it has received


class LlmProposals(NamedTuple):
    hypotheses: list[Hypothesis]
    rejections: list[str]  # the reason for each reply that gave no new template
    state: LlmProposerState


class _RequestSubject(NamedTuple):
    parent: Scored  # the equation that a hypothesis should improve on
    shown_equations: Sequence[Equation]  # those in the prompt


def should_explain_result(config: RunConfig) -> bool:
    """Return True if a search under `config` should be explained. One for groups or an ODE is only a step."""
    return not (config.preset or config.group or config.ode)


def expects_hypotheses(client: LlmClient, state: LlmProposerState) -> bool:
    """Return True if `client` may still yield hypotheses in `state`, so that a stalled search should continue."""
    can_request = client.has_capacity and state.stagnant_request_count < MAX_STAGNANT_REQUESTS
    return can_request or bool(client.list_pending_requests(*PROPOSAL_PURPOSES))


def propose_hypotheses(
    client: LlmClient,
    state: LlmProposerState,
    context: ProposalContext,
    select_model: Callable[[LlmProposerState], ModelSelection],
) -> LlmProposals:
    """Collect the hypotheses that have arrived, and request more.

    The last round waits, and makes the requests that earlier rounds were too quick for.

    Args:
        client: holds the requests in flight.
        state: after the previous round.
        context: of this round.
        select_model: gives the result so far, with the outcome of each hypothesis in its argument.
    """
    proposals = collect_hypotheses(client, replace(state, round_count=state.round_count + 1), context.problem)
    while True:
        state = _request_hypotheses(client, proposals.state, context, select_model)
        if not (context.last_round and client.list_pending_requests(*PROPOSAL_PURPOSES)):
            return proposals._replace(state=state)
        has_time = client.wait_for_requests()
        hypotheses, rejections, state = collect_hypotheses(client, state, context.problem)
        proposals = LlmProposals(proposals.hypotheses + hypotheses, proposals.rejections + rejections, state)
        if not has_time:
            return proposals


def collect_hypotheses(client: LlmClient, state: LlmProposerState, problem: Problem) -> LlmProposals:
    """Return the templates over `problem` that `client` has received and that are new to `state`."""
    new_hypotheses, rejections = [], []
    by_template = {item.template: item for item in state.hypotheses}
    ended = client.collect_requests(*PROPOSAL_PURPOSES)
    for request in [*ended, *client.list_pending_requests(*PROPOSAL_PURPOSES)]:
        # A template passed to a tool counts at once, because a slow LLM may never reach its final answer.
        tool_laws = [ProposedLaw(template=text) for text in request.tool_templates.copy()]
        from_tools = [
            item for law in tool_laws if isinstance(item := parse_llm_hypothesis(law, problem, False), LlmHypothesis)
        ]
        answers = _parse_answer(request.transcript, problem) if request in ended else []
        from_answer = [answer for answer in answers if isinstance(answer, LlmHypothesis)]
        repeated = by_template.keys() - {hypothesis.template for hypothesis in from_tools}
        if answers and all(hypothesis.template in repeated for hypothesis in from_answer):
            rejections.append("repeated" if from_answer else cast(str, answers[0]))
        for hypothesis in (*from_answer, *from_tools):
            if (earlier := by_template.get(hypothesis.template)) is None:
                parent, shown = cast(_RequestSubject, request.subject).parent, _list_shown_equations(request, problem)
                copied_fraction = compute_copied_fraction(hypothesis.template, shown, problem)
                by_template[hypothesis.template] = replace(hypothesis, copied_fraction=copied_fraction)
                new_hypotheses.append(Hypothesis(hypothesis.template, parent, from_model=True))
            elif hypothesis.is_initial:  # the order in which concurrent replies arrive must not decide its prior
                by_template[hypothesis.template] = replace(hypothesis, loss=earlier.loss)
            elif hypothesis in from_answer and hypothesis.template not in repeated:  # the answer adds starts and bounds
                by_template[hypothesis.template] = (
                    earlier if earlier.is_initial else replace(earlier, law=hypothesis.law)
                )
    return LlmProposals(new_hypotheses, rejections, replace(state, hypotheses=tuple(by_template.values())))


def record_outcome(state: LlmProposerState, template: Equation, loss: float | None, improved: bool) -> LlmProposerState:
    """Add to `state` the `loss` of `template` (None if its fit failed), and whether it `improved` the search."""
    hypotheses = tuple(replace(item, loss=loss) if item.template == template else item for item in state.hypotheses)
    return replace(state, hypotheses=hypotheses, naming_credits=state.naming_credits + NAMES_PER_IMPROVEMENT * improved)


def name_structures(
    client: LlmClient, state: LlmProposerState, candidates: Sequence[StructureCandidate]
) -> tuple[list[StructureCandidate], LlmProposerState]:
    """Request names for `candidates` from `client` while `state` has credits.

    Returns:
        The candidates that are ready to store, because they get no request or its reply has arrived, and the new state.
    """
    ready = []
    for candidate in candidates:
        if state.naming_credits and not client.list_pending_requests("name") and client.has_capacity:
            state = replace(state, naming_credits=state.naming_credits - 1)
            client.submit_request("name", render.render_naming_prompt(candidate), candidate)
        else:
            ready.append(candidate)
    for request in client.collect_requests("name"):
        if named := apply_structure_name(cast(StructureCandidate, request.subject), request.transcript):
            ready.append(named)
    return ready, state


def list_unnamed_candidates(client: LlmClient) -> list[StructureCandidate]:
    """Return the candidates whose naming requests are still pending in `client`."""
    return [cast(StructureCandidate, request.subject) for request in client.list_pending_requests("name")]


def apply_structure_name(candidate: StructureCandidate, transcript: LlmTranscript) -> StructureCandidate | None:
    """Return `candidate` with any name and description in `transcript`, or None if the LLM calls it an artefact."""
    if (fields := parse_naming_reply(transcript.answer)) is None:
        return candidate
    if fields[0] == DECLINED_NAME:
        return None
    return replace(candidate, structure=replace(candidate.structure, name=fields[0], description=fields[1]))


def _parse_answer(transcript: LlmTranscript, problem: Problem) -> list[LlmHypothesis | str]:
    """Return each hypothesis in the answer of `transcript`, or the reason for rejecting it."""
    if not transcript.has_reply:
        return []
    is_initial = transcript.purpose == "initial"
    laws = parse_laws_reply(transcript.answer, is_truncated=transcript.end == "cut off")
    laws = laws[: render.INITIAL_LAW_COUNT if is_initial else render.LAWS_PER_REPLY]
    return [parse_llm_hypothesis(law, problem, is_initial) for law in laws] or [transcript.empty_answer_cause]


def _list_shown_equations(request: LlmRequest, problem: Problem) -> list[Equation]:
    corrections = (parse_template(text, problem) for text in request.tool_corrections.copy())
    prompted = cast(_RequestSubject, request.subject).shown_equations
    return [*prompted, *(equation for equation in corrections if isinstance(equation, Equation))]


def _request_hypotheses(
    client: LlmClient,
    state: LlmProposerState,
    context: ProposalContext,
    select_model: Callable[[LlmProposerState], ModelSelection],
) -> LlmProposerState:
    if context.pick.equation.structure_hash != state.selected_hash:
        state = replace(state, selected_hash=context.pick.equation.structure_hash, stagnant_request_count=0)
    proposal_allowance = INITIAL_PROPOSAL_LIMIT + state.round_count // ROUNDS_PER_EXTRA_PROPOSAL - len(state.hypotheses)
    pending_count = len(client.list_pending_requests(*PROPOSAL_PURPOSES))
    count = min(
        min(MAX_CONCURRENT_REQUESTS, proposal_allowance) - pending_count,
        MAX_CONCURRENT_REQUESTS * state.round_count - state.request_count,
        MAX_STAGNANT_REQUESTS - state.stagnant_request_count,
    )
    prompt_context = None
    while count > 0 and client.has_capacity:
        if state.request_count == 0:
            prompt = render.render_initial_prompt(context.problem)
            client.submit_request("initial", prompt, _RequestSubject(context.best, ()))
        else:
            prompt_context = prompt_context or _build_prompt_context(state, context, select_model(state))
            render_prompt = partial(render.render_hypothesis_prompt, prompt_context, state.request_count)
            client.submit_request("hypothesis", render_prompt, _RequestSubject(context.best, prompt_context.equations))
        state = replace(
            state, request_count=state.request_count + 1, stagnant_request_count=state.stagnant_request_count + 1
        )
        count -= 1
    return state


def _build_prompt_context(
    state: LlmProposerState, context: ProposalContext, selection: ModelSelection
) -> render.PromptContext:
    fates = {outcome.proposal.template: outcome.fate for outcome in selection.proposal_outcomes}
    recent = [
        (item.law.template, item.loss, fates.get(item.template)) for item in state.hypotheses[-RECENT_PROPOSAL_COUNT:]
    ]
    return render.PromptContext.from_selection(selection, context.exemplars, context.structures, recent)
