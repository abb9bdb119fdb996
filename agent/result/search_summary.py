"""Builds the result of one finished search."""

from collections import Counter
from collections.abc import Sequence

from lawsmith.agent.llm.transcript import PROPOSAL_PURPOSES
from lawsmith.agent.presets import PRESETS
from lawsmith.agent.result.law import AlternativeEquation, FittedEquation, FrontEntry, Law, list_parameters
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.predictor_details import add_predictor_details
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.run_statistics import ImprovementRecord, LlmUsage, RunStatistics, StructureRecord
from lawsmith.agent.runner import SearchOutcome
from lawsmith.agent.settings import Settings
from lawsmith.agent.state import LibraryEvent, SearchState
from lawsmith.memory.structure import Structure, merge_structure
from lawsmith.prompts.parse_reply import parse_explanation_reply
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.metrics import count_display_digits, evaluate_nmse
from lawsmith.tools.preparation import PreparedProblem

ROUNDING_ROW_COUNT = 2048  # the sample that decides the displayed digits of an entry that was not selected


def summarise_search(
    outcome: SearchOutcome,
    problem: Problem,
    prepared: PreparedProblem,
    settings: Settings,
    model_name: str | None,
    notes: Sequence[str],
) -> RunResult:
    """Return the result of a search.

    Args:
        outcome: Its final state.
        problem: The data in the user's own columns, which the result's equations are over.
        prepared: The transformed problem that was searched.
        settings: Of the run.
        model_name: Of the LLM, if one was used.
        notes: On how the table was read.
    """
    state = outcome.state
    law = _build_law(state, problem, prepared, settings.seed)
    if state["selection"].lacks_short_law:
        law = add_predictor_details(law, problem)
    usage = None if model_name is None else _summarise_llm_usage(model_name, state)
    return RunResult(
        kind="discovery",
        laws=[law],
        verdict=law.verdict,
        reason=law.reason,
        variables={name: problem.headers.get(name, name) for name in problem.variables},
        row_count=problem.rows,
        remarks=law.remarks,
        notes=[*notes, *prepared.notes, *outcome.notes, *(_format_llm_notes(usage, settings) if usage else [])],
        sigma=settings.given.get("sigma"),
        statistics=RunStatistics(
            stop_reason=state["stop_reason"],
            seconds=outcome.seconds,
            settings=settings,
            rounds=state["population"].round_count,
            fits=state["population"].fit_count,
            history=[(seconds, prepared.transform.restore_equation(equation)) for seconds, equation in outcome.history],
            structures=_summarise_structures(state["library_events"]),
            llm_usage=usage,
        ),
    )


def _build_law(state: SearchState, problem: Problem, prepared: PreparedProblem, seed: int) -> Law:
    selection = state["selection"]
    has_outliers = selection.outlier_mask.any()  # their errors would hide the error of rounding
    inliers = problem.select_rows(~selection.outlier_mask) if has_outliers else problem
    sample = inliers.sample_rows(ROUNDING_ROW_COUNT, seed)
    front = []
    for candidate in selection.pareto_front:
        equation = prepared.transform.restore_equation(candidate.equation)
        digits = count_display_digits(equation, inliers if candidate == selection.selected else sample)
        errors = evaluate_nmse(equation, problem), evaluate_nmse(equation, inliers) if has_outliers else None
        front.append(FrontEntry(equation, equation.text(digits), candidate.complexity, *errors))
    selected = front[selection.pareto_front.index(selection.selected)]
    assessment = prepared.restore_assessment(selection.assessment)
    statement = prepared.build_statement(selection.selected.equation, selection.assessment.uncertainty)
    equations = [FittedEquation(selected.equation, selected.rounded, assessment.uncertainty)]
    return Law(
        target=problem.target,
        equations=equations,
        template=assessment.uncertainty.template,
        parameters=list_parameters(equations, units=statement.units if statement else {}),
        verdict=selection.verdict,
        reason=selection.reason,
        nmse=selected.nmse,
        front=front,
        alternatives=[
            AlternativeEquation(
                prepared.transform.restore_equation(equation),
                stored.rounded,
                complexity,
                odds,
                stored.probability,
                stored.law_name,
            )
            for (equation, complexity, odds, *_), stored in zip(selection.alternatives, assessment.rivals, strict=True)
        ],
        remarks=assessment.remarks,
        outliers=assessment.outliers,
        checks=assessment.checks,
        next_measurement=assessment.next_measurement,
        transform=prepared.transform,
        statement=statement,
        details=LawDetails.from_selection(selection),
    )


def _summarise_structures(events: Sequence[LibraryEvent]) -> list[StructureRecord]:
    structures: dict[str, Structure] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for event in events:
        counts[event.structure.name, event.kind] += event.count
        if event.kind == "stored" or event.structure.name not in structures:
            merge_structure(structures, event.structure)

    def list_improvements(name: str, kind: str) -> list[ImprovementRecord]:
        return [
            ImprovementRecord(
                round=event.round_number,
                parent=event.parent.equation.text(),
                parent_loss=event.parent.loss,
                child=event.child.equation.text(),
                child_loss=event.child.loss,
            )
            for event in events
            if event.parent and event.child and (event.structure.name, event.kind) == (name, kind)
        ]

    return [
        StructureRecord(
            name=name,
            description=structure.description,
            score=structure.score,
            snippets=[snippet.text() for snippet in structure.snippets],
            stored=list_improvements(name, "stored"),
            looked_up=counts[name, "looked up"],
            sampled=counts[name, "sampled"],
            used=list_improvements(name, "used"),
        )
        for name, structure in structures.items()
    ]


def _summarise_llm_usage(name: str, state: SearchState) -> LlmUsage:
    transcripts = state["transcripts"]
    proposal_requests = [transcript for transcript in transcripts if transcript.purpose in PROPOSAL_PURPOSES]
    last, proposal = transcripts[-1] if transcripts else None, state["selection"].proposal
    explanation = ""
    if last and last.purpose == "explanation" and last.answer:
        explanation = parse_explanation_reply(last.answer, last.messages[0].text)
    is_llm_selected = proposal is not None and proposal.source == "llm" and proposal.copied_fraction < 1
    return LlmUsage(
        name=name,
        calls=sum(transcript.calls for transcript in transcripts),
        input_tokens=sum(transcript.input_tokens for transcript in transcripts),
        output_tokens=sum(transcript.output_tokens for transcript in transcripts),
        replies=sum(transcript.has_reply for transcript in proposal_requests),
        refused=Counter(state["rejections"]),
        failures=Counter(error for transcript in transcripts for error in transcript.errors),
        gains=max(state["llm_improvement_count"], int(is_llm_selected)),
        tools=all(transcript.tools for transcript in transcripts if transcript.purpose == "hypothesis"),
        stopped=state["llm_stop_reason"],
        reasons={item.law.template: item.law.reason for item in state["llm_state"].hypotheses if item.law.reason},
        explanation=explanation,
    )


def _format_llm_notes(usage: LlmUsage, settings: Settings) -> list[str]:
    notes = [f"{count} call(s) to the model failed: {error}." for error, count in usage.failures.items()]
    if usage.stopped:
        causes = {
            "calls": f"reached its cap of {settings.max_calls:,} calls (--max-calls)",
            "tokens": f"reached its cap of {settings.max_tokens:,} tokens (--max-tokens)",
            "failures": "stopped answering",
        }
        consequence = "the run ended" if settings.preset else "the search went on without it"
        notes.append(f"The model {causes[usage.stopped]}, and {consequence}.")
    if settings.preset:
        notes += [f"Departs from the publication: {deviation}" for deviation in PRESETS[settings.preset].deviations]
    elif not usage.gains:
        notes.append("No hypothesis of the model's improved the selected equation: this result is the search's own.")
    if usage.explanation:
        notes.append(f"The model's explanation, which is not checked: {usage.explanation}")
    return notes
