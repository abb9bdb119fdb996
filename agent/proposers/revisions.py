"""A proposed law with one change. It refutes a nearly right proposal, which would otherwise win on its prior."""

import ast
import copy
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.equation.syntax import format_expression
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants
from lawsmith.tools.search.population import Population
from lawsmith.tools.selection.proposal import Proposal

REVISED_PROPOSAL_COUNT = 3  # those that fit best
MAX_VARIANT_COUNT = 16
MIN_DEVIANCE_GAIN = 9.0  # three standard deviations, beyond the cost of choosing among the variants
MIN_NMSE = 1e-20  # a proposal with a smaller error is exact


def list_revisions(proposals: Sequence[Proposal], population: Population) -> list[Proposal]:
    """Return the best of `proposals` with the power of one input freed, where that fits significantly better.

    The rows and their weights are those of `population`. A revision costs what its proposal does, plus the choice.
    """
    sample, weights = population.scaled_problem.sample, (population.noise_scale.min() / population.noise_scale) ** 2

    def try_fit(template: Equation, proposal: Proposal, start: Mapping[str, float]) -> Iterator[Fit]:
        with suppress(InputError):
            yield fit_constants(template, sample, start=start, bounds=proposal.bounds, weights=weights)

    fits = {
        proposal: fit
        for proposal in proposals
        if proposal.copied_fraction < 1
        for fit in try_fit(proposal.template, proposal, proposal.start)
    }
    if any(fit.nmse < MIN_NMSE for fit in fits.values()):
        return []
    revisions = []
    for proposal in sorted(fits, key=lambda proposal: fits[proposal].loss)[:REVISED_PROPOSAL_COUNT]:
        exponent = next(generate_unused_names(sample.variables + proposal.template.constants, "n"))
        start = {**fits[proposal].values, exponent: 1.0}
        variants = dict(_generate_variants(proposal.template, exponent))
        variant_fits = [(template, fit) for template in variants for fit in try_fit(template, proposal, start)]
        if not variant_fits:
            continue
        template, fit = min(variant_fits, key=lambda pair: _estimate_length(pair[1], exponent, sample.rows))
        change_cost = 2 * math.log(2 * len(variants))
        if fit.loss < fits[proposal].loss * math.exp(-(MIN_DEVIANCE_GAIN + change_cost) / sample.rows):
            text, cost = variants[template], proposal.prior_cost + change_cost
            revised = replace(proposal, template=template, text=text, prior_cost=cost, start=fit.values)
            revisions.append(replace(revised, law_name=None, law_notes=None))
    return revisions


def _estimate_length(fit: Fit, exponent: str, row_count: int) -> float:
    """Of variants that fit equally well, one whose `exponent` is very near 1 is the most finely tuned."""
    change = min(max(abs(fit.values.get(exponent, 1.0) - 1), MIN_NMSE), 1.0)
    return row_count * math.log(fit.loss + sys.float_info.min) - 2 * math.log(change)


def _generate_variants(template: Equation, exponent: str) -> Iterator[tuple[Equation, str]]:
    """Yield `template` and its text, with each occurrence of an input in turn raised to the constant `exponent`."""
    tree = template.syntax_tree
    nodes = enumerate(ast.walk(tree))
    indices = [index for index, node in nodes if isinstance(node, ast.Name) and node.id in template.variables]
    for index in indices[:MAX_VARIANT_COUNT]:
        variant = copy.deepcopy(tree)
        name = list(ast.walk(variant))[index]
        assert isinstance(name, ast.Name)
        name.id = f"({name.id}**{exponent})"
        text = format_expression(variant)
        with suppress(InputError):  # the variant exceeds the size limit
            yield parse(text, template.variables), text
