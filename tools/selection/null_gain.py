"""Compare all laws together with the hypothesis that the target depends on no input."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.equation import EquationError, parse
from lawsmith.tools.selection.forms import Form
from lawsmith.tools.selection.ranking import MAX_SCORING_ITERATIONS, SCORING_TOLERANCE, FormRanking
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.description_length import combine_lengths
from lawsmith.tools.statistics.evidence import Observations
from lawsmith.tools.statistics.likelihood import Likelihood, maximize_likelihood
from lawsmith.tools.statistics.noise_model import CONSTANT_NOISE


def compute_null_gain(ranking: FormRanking) -> float:
    """Return by how much all laws of `ranking` together beat the constant, in deviance.

    Under Gaussian noise that grows with the value, any curve through the large values of skewed noise gains. So a
    positive target is also compared under log-normal noise.
    """
    if not ranking.laws:
        return -math.inf
    problem, forms = ranking.fitter.problem, [ranking.null, *ranking.laws]
    prior_costs = [max(law.prior_cost, 0) + thresholds.PROPOSAL_NULL_COST * bool(law.proposal) for law in ranking.laws]
    prior_costs.insert(0, ranking.null.prior_cost)
    lengths = np.array([form.evidence_length for form in forms]) + prior_costs
    if problem.noise == "auto" and problem.sigma is None and 0 < problem.y.min() < problem.y.max():
        logarithms = Observations(replace(problem, y=np.log(problem.y)))
        lengths[0] = min(lengths[0], _compute_log_normal_length(ranking.null, logarithms) + prior_costs[0])
        if lengths[0] < combine_lengths(lengths[1:].tolist()):
            log_normal_lengths = [_compute_log_normal_length(form, logarithms) for form in forms]
            lengths = np.minimum(lengths, np.add(log_normal_lengths, prior_costs))
    return float(lengths[0] - combine_lengths(lengths[1:].tolist()))


def _compute_log_normal_length(form: Form, logarithms: Observations) -> float:
    """Return the evidence length of `form` for the target whose `logarithms` are given."""
    problem = logarithms.problem
    if form.template is not None:
        with suppress(EquationError):
            template = parse("log(_form)", problem.variables).substitute({"_form": form.template})
            likelihood = Likelihood(problem.y, CONSTANT_NOISE)
            fit = maximize_likelihood(
                template,
                problem,
                likelihood,
                form.values,
                tolerance=SCORING_TOLERANCE,
                max_iterations=MAX_SCORING_ITERATIONS,
            )
            return logarithms.compute_evidence(fit).length + 2 * float(problem.y.sum()) + thresholds.LOG_NORMAL_COST
    return math.inf
