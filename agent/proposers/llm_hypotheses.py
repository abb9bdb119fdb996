"""An LLM's hypotheses, and their prior: length is not penalised, except for the parts copied from the search."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lawsmith.agent.llm.transcript import parse_template
from lawsmith.prompts.parse_reply import MAX_DESCRIPTION_LENGTH, ProposedLaw, format_single_line
from lawsmith.prompts.render import INITIAL_LAW_COUNT
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.operators import INPUT
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.fit import validate_values_and_bounds
from lawsmith.tools.selection.proposal import Proposal

REPRODUCTION_ROW_COUNT = 64
MAX_REPRODUCTION_NMSE = 1e-12
MIN_REPRODUCTION_COMPLEXITY_RATIO = 0.5  # almost any template can reproduce a much shorter equation
GENERIC_CONSTANT = 1.37  # stands for a named constant, and simplifies with nothing

# An occurrence of an input: from the root to it, each operator or input index, and whether it is in a denominator.
_InputPath = tuple[tuple[int, int, bool], ...]


@dataclass(frozen=True)
class LlmHypothesis:
    template: Equation
    law: ProposedLaw  # as it was written, with valid starts and bounds
    is_initial: bool  # proposed before any fit was shown
    copied_fraction: float = 0.0
    loss: float | None = None  # once the search has fitted it


def parse_llm_hypothesis(law: ProposedLaw, problem: Problem, is_initial: bool) -> LlmHypothesis | str:
    """Return `law` over `problem`'s variables, or the reason for rejecting it. `is_initial` is stored in it."""
    template = parse_template(law.template, problem)
    if isinstance(template, str):
        return template
    try:
        validate_values_and_bounds(template.constants, law.start, law.bounds)
    except InputError:
        law = ProposedLaw(template=law.template, reason=law.reason)
    expression = law.template.strip().removeprefix(f"{problem.target} =").strip()
    is_code = not expression.isprintable() or any(mark in expression for mark in ("=", "[", "#", "np.", "return"))
    text, reason = template.text() if is_code else expression, format_single_line(law.reason, MAX_DESCRIPTION_LENGTH)
    return LlmHypothesis(template, law.model_copy(update={"template": text, "reason": reason}), is_initial)


def compute_copied_fraction(template: Equation, shown: Sequence[Equation], problem: Problem) -> float:
    """Return the fraction of `template`'s occurrences of inputs that are in the same position in a `shown` equation.

    It is 1 if the template reproduces one of them on the rows of `problem`, however it is spelled.
    """
    comparable = (item for item in shown if item.complexity >= MIN_REPRODUCTION_COMPLEXITY_RATIO * template.complexity)
    if any(_can_reproduce(template, equation, problem) for equation in comparable):
        return 1.0
    paths, shown_paths = _count_input_paths(template), Counter[_InputPath]()
    for equation in shown:
        shown_paths |= _count_input_paths(equation)
    return (paths & shown_paths).total() / max(paths.total(), 1)


def list_llm_proposals(hypotheses: Sequence[LlmHypothesis]) -> list[Proposal]:
    """Return `hypotheses` as proposals. Each costs the log of the number that were requested up to its stage."""
    total_count = INITIAL_LAW_COUNT + sum(not hypothesis.is_initial for hypothesis in hypotheses)
    return [
        Proposal(
            hypothesis.template,
            hypothesis.law.template,
            "llm",
            prior_cost=2 * math.log(INITIAL_LAW_COUNT if hypothesis.is_initial else total_count),
            copied_fraction=hypothesis.copied_fraction,
            start=hypothesis.law.start,
            bounds=hypothesis.law.bounds,
        )
        for hypothesis in hypotheses
    ]


def _can_reproduce(template: Equation, equation: Equation, problem: Problem) -> bool:
    sample = problem.sample_rows(REPRODUCTION_ROW_COUNT, 0)
    if not equation.constants and equation.used_variables and np.isfinite(y := equation(sample.inputs)).all():
        with suppress(InputError):
            return (
                fit_constants(template, replace(sample, y=y, sigma=None, constraints=None)).nmse < MAX_REPRODUCTION_NMSE
            )
    return False


def _count_input_paths(equation: Equation) -> Counter[_InputPath]:
    values = {name: GENERIC_CONSTANT + 0.1 * index for index, name in enumerate(equation.constants)}
    with suppress(InputError):  # with numbers, a named exponent takes the form that the search gives it
        equation = equation.substitute(values)
    return Counter(_walk_input_paths(equation.terms, ()))


def _walk_input_paths(terms: Terms, prefix: _InputPath) -> Iterator[_InputPath]:
    for factor in (factor for term in terms for factor in term.factors):
        path = (*prefix, (factor.kind, factor.index, factor.exponent < 0))
        yield from [path] if factor.kind == INPUT else _walk_input_paths(factor.argument, path)
