"""The prior of a system of rates: the cost of each term under the common grammar, or that of a proposed law."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from lawsmith.tools.array_types import Array
from lawsmith.tools.dynamics.term_library import split_terms
from lawsmith.tools.equation import Equation
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.prior import compute_behavior_cost, compute_form_prior


class ProposedRate(NamedTuple):
    """A hint, an LLM's hypothesis or a named law, as a sum of terms that is fitted to the estimated rates."""

    equation: Equation
    prior_cost: float


@lru_cache(maxsize=4096)
def compute_term_cost(term: Equation) -> float:
    """Return the prior cost of one `term` of a rate."""
    return thresholds.RATE_TERM_WEIGHT * compute_form_prior(term)


def compute_rate_costs(
    equations: Sequence[Equation], proposals: Sequence[Sequence[ProposedRate]], columns: Mapping[str, Array]
) -> list[float]:
    """Return the prior cost of each of `equations`, given its target's `proposals` and the states in `columns`."""
    costs, seen_hashes = [], set()
    for equation, proposed in zip(equations, proposals, strict=True):
        terms = split_terms(equation)
        cost = sum(
            compute_term_cost(term) * (1 - thresholds.REPEATED_TERM_DISCOUNT * (term.structure_hash in seen_hashes))
            for term in terms
        )
        seen_hashes |= {term.structure_hash for term in terms}
        source_costs = [item.prior_cost for item in proposed if have_same_terms(item.equation, equation)]
        costs.append(min([cost, *source_costs]) + compute_behavior_cost(equation, columns))
    return costs


def have_same_terms(first: Equation, second: Equation) -> bool:
    """Return whether the rates `first` and `second` differ only in their constants."""
    first_hashes, second_hashes = (
        sorted(term.structure_hash for term in split_terms(equation)) for equation in (first, second)
    )
    return first_hashes == second_hashes
