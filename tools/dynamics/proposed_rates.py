"""Give a selected rate the spelling of the proposal that it equals, and report the fate of each proposal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.dynamics.system_prior import ProposedRate, have_same_terms
from lawsmith.tools.dynamics.term_selection import TermSelection
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.selection.alternatives import compute_odds
from lawsmith.tools.selection.proposal import Proposal, ProposalOutcome
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics import thresholds

RateProposals: TypeAlias = Mapping[Proposal, ProposedRate]  # of one target


def adopt_proposals(
    fit: TrajectoryFit, proposals: Sequence[RateProposals]
) -> tuple[TrajectoryFit, dict[int, Proposal]]:
    """Return `fit` with the templates of those `proposals` that it equals, and by target the proposals it adopted.

    Constants are shared by name, so a proposal whose names another equation has taken is not adopted.
    """
    adopted = {}
    for target, equation in enumerate([] if fit.model.per_group_names else fit.model.get_equations()):
        for proposal, rate in sorted(proposals[target].items(), key=lambda pair: pair[1].prior_cost):
            is_match = have_same_terms(rate.equation, equation) and not fit.model.values.keys() & {
                *proposal.template.constants
            }
            if is_match and (trial := _refit_as_proposal(fit, target, proposal)):
                fit, adopted[target] = trial, proposal
                break
    return fit, adopted


def list_proposal_outcomes(
    selection: TermSelection, target: int, proposals: RateProposals, result: ModelSelection
) -> list[ProposalOutcome]:
    """Return the fate of each of one `target`'s `proposals` in `selection`, whose final model is `result`."""
    outcomes, selected, probability = [], selection.fit.model.get_equations()[target], result.form_probability or 0.0
    for proposal, rate in proposals.items():
        is_equivalent = have_same_terms(rate.equation, selected)
        matches = (pair for pair in selection.runners_up[target].values() if have_same_terms(rate.equation, pair[1]))
        excess, equation = (0.0, selected) if is_equivalent else next(matches, (np.inf, rate.equation))
        outcome = ProposalOutcome.from_comparison(
            proposal,
            equation,
            probability * compute_odds(excess),
            is_refuted=excess > thresholds.MAX_EXCESS_LENGTH,
            is_selected=proposal is result.proposal,
            is_equivalent=is_equivalent,
            is_alternative=any(have_same_terms(other.equation, equation) for other in result.alternatives),
        )
        outcomes.append(outcome)
    return outcomes


def _refit_as_proposal(fit: TrajectoryFit, target: int, proposal: Proposal) -> TrajectoryFit | None:
    """Return None if the proposal's signs, or a constant that it repeats, make the fit significantly worse."""
    model, columns = fit.model, fit.defects.columns
    inputs = {name: columns[name] for name in model.templates[target].variables}
    try:
        template = proposal.template.substitute({}, tuple(inputs))
        problem = Problem(inputs, fit.defects.rates[:, target], "rate")
        values = fit_constants(template, problem, start=proposal.start, bounds=proposal.bounds).values
    except InputError:
        return None
    model = replace(
        model,
        values={**model.values, **{name: np.array([value]) for name, value in values.items()}},
        user_constants=model.user_constants | set(values),
    )
    trial = fit.refit_model(
        model.replace_templates([*model.templates[:target], template, *model.templates[target + 1 :]])
    )
    return trial if trial and trial.deviance < fit.deviance + thresholds.REFUTATION_MARGIN else None
