"""The details of a law that is only an approximation: the effects of its inputs, and its gap to a flexible model."""

from dataclasses import replace

from lawsmith.agent.result.law import Law
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.statistics.input_effects import compute_input_effects, estimate_accuracy_gap


def add_predictor_details(law: Law, problem: Problem) -> Law:
    """Return `law` with its input effects and accuracy gap on `problem`, which is in the user's columns."""
    problem = replace(problem, holdout_mask=None)
    effects = compute_input_effects(law.equation, problem)
    details = {"input_effects": effects, "accuracy_gap": estimate_accuracy_gap(law.equation, problem, effects)}
    return replace(law, details=law.details.model_copy(update=details))
