"""The posterior over forms: how probable the selected one is, and which others the data cannot rule out."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.statistics import thresholds


class AlternativeModel(NamedTuple):
    equation: Equation  # for groups, with the constants of the first
    complexity: int
    odds: float  # relative to the selected model
    probability: float  # of its form
    proposal: Proposal | None = None


class RunnerUp(NamedTuple):
    """A form that was not selected."""

    equation: Equation
    complexity: int
    predict: Callable[[], Array | None]  # at the points where models are compared; None keeps it off the list
    excess_length: float  # of its description, over that of the selected form
    proposal: Proposal | None = None


def compute_odds(excess_length: float) -> float:
    """Return the odds of a form whose description is longer than the selected one's by `excess_length`."""
    return math.exp(-max(excess_length, 0) / (2 * thresholds.POSTERIOR_TEMPERATURE))


def compute_form_probability(
    runners_up: Sequence[RunnerUp], prior_cost: float, precision: float, has_lack_of_fit: bool, misfit: float = 0.0
) -> float:
    """Return the posterior probability of the selected form, with some mass reserved for forms that were not seen.

    Args:
        runners_up: all other forms that were seen.
        prior_cost: of the selected form. It is negative if a source puts it ahead of any form that was not seen.
        precision: what the evidence charges each of its constants, on average. Infinite for an exact law.
        has_lack_of_fit: whether its residual is more than noise.
        misfit: its AIC, over the least of any form.
    """
    logit = thresholds.UNSEEN_INTERCEPT + thresholds.UNSEEN_PRECISION_WEIGHT * precision
    logit += thresholds.UNSEEN_MISFIT_WEIGHT * min(misfit, thresholds.MAX_UNSEEN_MISFIT)
    unseen_odds = thresholds.MAX_UNSEEN_ODDS * (1 + math.tanh(logit / 2)) / 2 * compute_odds(-prior_cost)
    unseen_odds += thresholds.MIN_UNSEEN_ODDS + thresholds.LACK_OF_FIT_ODDS * has_lack_of_fit
    seen_odds = sum(compute_odds(runner_up.excess_length) for runner_up in runners_up)
    return 1 / (1 + seen_odds + unseen_odds)


def select_alternatives(
    runners_up: Sequence[RunnerUp],
    form_probability: float,
    selected_predictions: Array,
    are_distinct: Callable[[Array, Array], bool],
) -> list[AlternativeModel]:
    """Return the most probable runners-up. One that the search made must predict differently from those before it.

    Args:
        runners_up: the most probable first.
        form_probability: of the selected form.
        selected_predictions: at the points where models are compared.
        are_distinct: whether a runner-up's predictions differ from those of a model that is already listed.
    """
    listed_predictions = [selected_predictions]
    alternatives: list[AlternativeModel] = []
    for equation, complexity, predict, excess_length, proposal in runners_up:
        max_excess = thresholds.MAX_PROPOSAL_EXCESS_LENGTH if proposal else thresholds.MAX_EXCESS_LENGTH
        if len(alternatives) < thresholds.MAX_ALTERNATIVES and excess_length < max_excess:
            predictions, odds = predict(), compute_odds(excess_length)
            if predictions is not None and (
                proposal or all(are_distinct(predictions, other) for other in listed_predictions)
            ):
                listed_predictions.append(predictions)
                alternatives.append(AlternativeModel(equation, complexity, odds, odds * form_probability, proposal))
    return alternatives
