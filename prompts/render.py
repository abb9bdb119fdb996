"""Renders the proposer's prompts from the Jinja templates (RESTART, section 4.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lawsmith.memory.exemplar_sampling import Exemplar
from lawsmith.memory.structure import Structure, StructureCandidate
from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import FUNCTION_NAMES, Equation, parse
from lawsmith.tools.equation.parser import OPTIONAL_FUNCTION_NAMES
from lawsmith.tools.fitting.bfgs import MAX_BFGS_CONSTANTS
from lawsmith.tools.selection.proposal import Fate, ProposalOutcome
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.solvers import Scored
from lawsmith.tools.statistics import data_profile
from lawsmith.tools.statistics.assessment import Verdict

if TYPE_CHECKING:
    from jinja2 import Environment

PROFILE_ROW_COUNT = 1024  # rows on which trends and periods are detected
MAX_BINNED_INPUTS = 8
MAX_LEVEL_COUNT = 12  # an input with no more distinct values is described as having levels
INITIAL_LAW_COUNT = 5  # requested before any fit is shown
LAWS_PER_REPLY = 3  # accepted from each later reply
NAMED_LAW_COUNT = 3  # the most probable named laws that a prompt lists

GREETING = "Reply with the word: ready"

# An expression in x for each operator whose use is not `name(x)`.
_ARITHMETIC_EXAMPLES = {"+ -": "x + 1", "*": "2*x", "/": "1/x", "**": "x**0.3"}
_CALL_EXAMPLES = {
    "min": "min(x, 2)",
    "max": "max(x, 2)",
    "voigt": "voigt(x, sigma, gamma)",
    "where": "where(x < c, a, b)",
}


@dataclass(frozen=True)
class PromptContext:
    """The contents of one request for a hypothesis."""

    problem: Problem
    selected: Scored
    verdict: Verdict
    evidence: str  # the reason for the verdict, the noise, and the shape of any residual that is not noise
    exemplars: Sequence[Exemplar]
    structures: Sequence[Structure]
    recent_proposals: Sequence[tuple[str, float | None, Fate | None]]  # each with its loss and fate, if known
    named_laws: Sequence[ProposalOutcome] = ()

    @classmethod
    def from_selection(
        cls,
        selection: ModelSelection,
        exemplars: Sequence[Exemplar],
        structures: Sequence[Structure],
        recent_proposals: Sequence[tuple[str, float | None, Fate | None]],
    ) -> Self:
        """Summarise the interim `selection`. The other parameters are the fields of the same names."""
        problem, selected = selection.model.problem, selection.selected
        evidence = f"{selection.reason}\nIts scatter is {selection.model.noise_models[0].describe_size()}."
        if selection.verdict in ("exact", "supported"):  # a correction could only fit the noise
            exemplars = [replace(exemplar, correction=None) for exemplar in exemplars]
        evidence += f"\n{render_residual_summary(problem, selection.model.predicted)}"
        named = [item for item in selection.proposal_outcomes if item.proposal.law_name and item.equation]
        named = sorted(named, key=lambda outcome: -outcome.probability)[:NAMED_LAW_COUNT]
        return cls(
            problem, selected, selection.verdict, evidence.strip(), exemplars, structures, recent_proposals, named
        )

    @property
    def equations(self) -> list[Equation]:
        """Every fitted equation that the prompt shows."""
        return [
            self.selected.equation,
            *(exemplar.scored.equation for exemplar in self.exemplars),
            *(exemplar.correction.applied for exemplar in self.exemplars if exemplar.correction),
            *(snippet for structure in self.structures for snippet in structure.snippets),
            *(outcome.equation for outcome in self.named_laws if outcome.equation),
        ]


def sample_shared_rows(problem: Problem, row_count: int) -> Problem:
    """Return the `row_count` rows of `problem` that an LLM may see. The seed is fixed, so they are always the same."""
    return problem.sample_rows(row_count, 0)


def render_shape_summary(problem: Problem) -> str:
    """Render how the target of `problem` depends on each input. It holds no row."""
    sample = problem.sample_rows(PROFILE_ROW_COUNT, 0)
    replicates = data_profile.summarise_replicates(problem) if problem.rows <= PROFILE_ROW_COUNT else None
    dependence = _render_dependence(problem.target, sample, sample.y, data_profile.fit_power_law(sample))
    return render_template("shape.j2", dependence=dependence, replicates=replicates)


def render_residual_summary(problem: Problem, predicted: Array) -> str:
    """Render how the residual of the `predicted` values depends on each input of `problem`. It holds no row."""
    residuals = replace(problem, y=problem.y - predicted)
    is_finite = np.isfinite([residuals.y, *problem.inputs.values()]).all(axis=0)
    sample = residuals.select_rows(np.flatnonzero(is_finite)).sample_rows(PROFILE_ROW_COUNT, 0)
    return _render_dependence("the residual (measured minus predicted)", sample, sample.y) if sample.rows else ""


def render_task_prompt(
    problem: Problem, shared_rows: Problem | None = None, group: str | None = None, time: str | None = None
) -> str:
    """Render the text that precedes every prompt.

    Args:
        problem: described by summaries only.
        shared_rows: the rows that may be listed.
        group: the column that labels groups, if the search is a step in finding their common form.
        time: the column of times, if the search is a step in finding a differential equation.
    """

    def describe_range(name: str, values: Array) -> str:
        digits, level_count = _count_digits(values), len(np.unique(values))
        has_levels = name != problem.target and level_count <= min(MAX_LEVEL_COUNT, len(values) / 2)
        levels = f", at {level_count} levels" if has_levels else ""
        return f"{_describe_column(problem, name)}, from {values.min():.{digits}g} to {values.max():.{digits}g}{levels}"

    return render_template(
        "task.j2",
        problem=problem,
        describe_range=describe_range,
        shape=render_shape_summary(problem),
        group=group,
        time=time,
        rows=_list_rows(shared_rows) if shared_rows else [],
    )


def render_initial_prompt(problem: Problem) -> str:
    """Render the request for the laws that `problem` could follow, which shows no fit."""
    return render_template(
        "initial.j2", problem=problem, law_count=INITIAL_LAW_COUNT, operators=_describe_operators(problem)
    )


def render_hypothesis_prompt(context: PromptContext, request_index: int, tool_turns: int) -> str:
    """Render `context` as a request for templates, with the advice for `request_index`.

    If `tool_turns` is 0, it is the paper's function to complete.
    """
    return render_template(
        "hypothesize.j2" if tool_turns else "complete.j2",
        context=context,
        problem=context.problem,
        exemplars=_sort_best_last(context.exemplars),
        has_corrections=any(exemplar.correction for exemplar in context.exemplars),
        structures=context.structures,
        operators=_describe_operators(context.problem),
        law_count=LAWS_PER_REPLY,
        request_index=request_index,
        tool_turns=tool_turns,
    )


def render_explanation_prompt(selection: ModelSelection) -> str:
    """Render the request to explain `selection`."""
    return render_template("explain.j2", selection=selection, target=selection.model.problem.target)


def render_published_prompt(problem: Problem, exemplars: Sequence[Exemplar], structures: Sequence[Structure]) -> str:
    """Render the presets' prompt, which holds `exemplars`, `structures` and only the column names of `problem`."""
    return render_template(
        "published.j2",
        problem=problem,
        describe_column=partial(_describe_column, problem),
        constant_count=MAX_BFGS_CONSTANTS,
        exemplars=_sort_best_last(exemplars),
        structures=structures,
    )


def render_subproblem_prompt(shared_rows: Problem) -> str:
    """Render a request for the equation of `shared_rows`, all of which it lists."""
    rows = _list_rows(shared_rows)
    return render_template("subproblem.j2", problem=shared_rows, rows=rows, operators=_describe_operators(shared_rows))


def render_naming_prompt(candidate: StructureCandidate, may_decline: bool = True) -> str:
    """Render a request to name and describe `candidate`'s structure or, if `may_decline`, to call it an artefact."""
    return render_template("name_structure.j2", candidate=candidate, may_decline=may_decline)


def render_template(file_name: str, **values: Any) -> str:
    """Render `templates/<file_name>` with `values`."""
    return _create_environment().get_template(file_name).render(**values).strip()


def _render_dependence(
    subject: str, problem: Problem, values: Array, power_law: data_profile.PowerLaw | None = None
) -> str:
    patterns, digits, bins = data_profile.profile_inputs(problem.inputs, values), _count_digits(values), {}
    for name in sorted(problem.inputs, key=lambda name: name not in patterns)[:MAX_BINNED_INPUTS]:
        x = problem.inputs[name]
        if len(means := data_profile.compute_binned_means(x, values)) > 1:
            bins[name] = ", ".join(f"{centre:.{_count_digits(x)}g}: {mean:.{digits}g}" for centre, mean in means)
    return render_template("dependence.j2", subject=subject, patterns=patterns, bins=bins, power_law=power_law)


def _count_digits(values: Array) -> int:
    """Return the significant digits that resolve about a hundredth of the range of `values`."""
    span = float(np.ptp(values))
    return 3 + min(max(int(np.log10(np.abs(values).max() / span)), 0), 12) if 0 < span < np.inf else 3


def _describe_operators(problem: Problem) -> str:
    """Return a sentence that lists the operators which the constraints of `problem` allow."""
    constraints = Constraints(problem.constraints.forbidden_operators if problem.constraints else 0)

    def is_allowed(example: str) -> bool:
        return constraints.is_satisfied_by(parse(example, ("x",)))

    arithmetic = " ".join(symbol for symbol, example in _ARITHMETIC_EXAMPLES.items() if is_allowed(example))
    functions = [
        _CALL_EXAMPLES[name] if name in _CALL_EXAMPLES.keys() & OPTIONAL_FUNCTION_NAMES else name
        for name in sorted(FUNCTION_NAMES | OPTIONAL_FUNCTION_NAMES)
        if is_allowed(_CALL_EXAMPLES.get(name, f"{name}(x)"))
    ]
    return f"Use only {arithmetic}" + (f" and the functions {', '.join(functions)}." if functions else ".")


def _describe_column(problem: Problem, name: str) -> str:
    header, description = problem.headers.get(name, name), problem.descriptions.get(name)
    label = name if header == name else f"{name} (the column {header!r})"
    return f"{label}: {description}" if description else label


def _list_rows(problem: Problem) -> Any:
    return np.transpose([*problem.inputs.values(), problem.y]).tolist()


def _sort_best_last(exemplars: Sequence[Exemplar]) -> list[Exemplar]:
    return sorted(exemplars, key=lambda exemplar: -exemplar.scored.loss)


@cache
def _create_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # a run without an LLM renders nothing

    loader = PackageLoader("lawsmith.prompts")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
