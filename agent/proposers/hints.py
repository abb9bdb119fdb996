"""The proposer for a user's hints: templates or fragments that steer the search without an LLM."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.memory.structure import Structure
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants
from lawsmith.tools.preparation import PreparedProblem
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.solvers import Scored

HINT_DESCRIPTION = "The user expects this in the law."
HINT_SCORE = 100.0  # the maximum score of a structure
HINT_ROW_COUNT = 256  # enough to estimate the magnitude of a hint's constants
MIN_NMSE = 1e-20  # smaller errors differ only by rounding
MIN_AMPLITUDE_GAIN = 10.0  # in deviance; a smaller gain does not show that a hint lacks a factor


class HintError(InputError):
    """A hint is invalid, so the run could continue without it."""


@dataclass(frozen=True)
class HintProposer:
    hints: Sequence[Equation]

    def propose(self, context: ProposalContext) -> list[Hypothesis]:
        """Return each hint fitted alone and combined with `context.hint_parent`. Each has its hint as its structure."""
        parent = context.hint_parent or context.pick
        return [hypothesis for hint in self.hints for hypothesis in _apply_hint(hint, parent, context)]


def parse_hint(text: str, prepared: PreparedProblem) -> Equation:
    """Return the hint `text` over the searched columns of `prepared`. Raise HintError unless it can be fitted."""
    try:
        hint = prepared.parse_equation(text)
        if not hint.used_variables:
            raise InputError("It holds no input.")
        fit_constants(hint, prepared.problem.sample_rows(HINT_ROW_COUNT, 0))
    except InputError as error:
        inputs = ", ".join(prepared.problem.variables)
        raise HintError(f"Cannot use the hint {text!r}: {str(error).rstrip('.')}. The inputs are {inputs}.") from None
    return hint


def list_hint_proposals(hints: Sequence[Proposal], problem: Problem) -> list[Proposal]:
    """Return `hints` for `problem`, each at the cost of the log of their number.

    A fragment such as S/(K + S) is also proposed with a factor, if that fits significantly better.
    """
    sample, proposals = problem.sample_rows(HINT_ROW_COUNT, 0), []
    for hint in hints:
        proposals.append(hint)
        factor = next(generate_unused_names(problem.variables + hint.template.constants))
        scaled_text = f"{factor}*({hint.text.rpartition('=')[2].strip()})"
        with suppress(InputError):  # the hint is undefined on these rows, or the product exceeds the size limit
            scaled = parse(factor, problem.variables) * hint.template
            nmse, scaled_nmse = (fit_constants(form, sample).nmse + MIN_NMSE for form in (hint.template, scaled))
            if not hint.law_name and sample.rows * math.log(nmse / scaled_nmse) > MIN_AMPLITUDE_GAIN:
                proposals.append(replace(hint, template=scaled, text=scaled_text))
    return [replace(proposal, source="hint", prior_cost=2 * math.log(len(proposals))) for proposal in proposals]


def _apply_hint(hint: Equation, parent: Scored, context: ProposalContext) -> list[Hypothesis]:
    sample = context.problem.sample_rows(HINT_ROW_COUNT, context.seed)
    fits = sorted(_fit_combinations(hint, parent.equation, sample, context.seed), key=lambda fit: fit.loss)
    for best_fit in fits:  # the structure takes the constants of the best fit for which the hint is defined
        with suppress(InputError):
            fitted_hint = hint.substitute({name: best_fit.values.get(name, 1.0) for name in hint.constants})
            structure = Structure(hint.text(), HINT_DESCRIPTION, _list_snippets(fitted_hint), HINT_SCORE)
            return [Hypothesis(fit.equation, parent, structure) for fit in fits]
    return []


def _fit_combinations(hint: Equation, parent: Equation, problem: Problem, seed: int) -> Iterator[Fit]:
    unused_names = generate_unused_names(problem.variables + hint.constants, "k")
    a, b = (parse(next(unused_names), problem.variables) for _ in range(2))
    template_builders: tuple[Callable[[], Equation], ...] = (
        lambda: a * hint,
        lambda: a * hint + b,
        lambda: a * hint + b * parent,
        lambda: a * hint * parent,
        lambda: (a * hint + b) * parent,
    )
    for build_template in template_builders:
        with suppress(InputError):  # the template exceeds the size limit, or is undefined on the data
            fit = fit_constants(build_template(), problem, seed=seed)
            if np.isfinite(fit.equation(problem.inputs)).all():
                yield fit


def _list_snippets(equation: Equation) -> tuple[Equation, ...]:
    """Return `equation` and each of its non-constant terms, without duplicates."""
    terms = [Equation.from_terms((term,), equation.variables) for term in equation.terms if term.factors]
    return tuple({snippet.structure_hash: snippet for snippet in (equation, *terms)}.values())
