"""The default proposer, which needs no LLM: it applies corrections and structures to the exemplars."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.tools.equation import EquationError

INITIAL_FACTOR_AMPLITUDE = 0.1  # the largest |c*phi| in f*(1 + c*phi); small, so that the fit starts near f


class BuiltinProposer:
    def propose(self, context: ProposalContext) -> list[Hypothesis]:
        """Combine the exemplars of `context` with their corrections and with its structures."""
        hypotheses: list[Hypothesis] = []
        for generate_hypotheses in (_apply_corrections, _apply_structures):
            with suppress(EquationError):  # the result would exceed the size limit
                hypotheses.extend(generate_hypotheses(context))
        return hypotheses


def _apply_corrections(context: ProposalContext) -> Iterator[Hypothesis]:
    """Yield g(f(x), x) for each exemplar f. An exemplar without a correction uses the first that exists."""
    corrections = [exemplar.correction for exemplar in context.exemplars if exemplar.correction]
    for exemplar in context.exemplars if corrections else ():
        correction = exemplar.correction or corrections[0]
        equation = correction.g.substitute({correction.symbol: exemplar.scored.equation}, context.problem.variables)
        yield Hypothesis(equation, exemplar.scored)


def _apply_structures(context: ProposalContext) -> Iterator[Hypothesis]:
    """Yield f + c*phi, f*phi and f*(1 + c*phi), for a random snippet phi of each structure and a random exemplar f."""
    rng = np.random.default_rng(context.seed)
    for structure in context.structures:
        parent = context.exemplars[int(rng.integers(len(context.exemplars)))].scored
        f, phi = parent.equation, structure.snippets[int(rng.integers(len(structure.snippets)))]
        amplitude = float(np.abs(phi(context.problem.inputs)).max())
        if 0 < amplitude < np.inf:
            for equation in (f + phi, f * phi, f * (1.0 + INITIAL_FACTOR_AMPLITUDE / amplitude * phi)):
                yield Hypothesis(equation, parent, structure)
