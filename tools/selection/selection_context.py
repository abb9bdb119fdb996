"""What the grouped and ODE selections need from a run, and how their equations become models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.constraints.template_fit import express_in_template
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.fitting.gauss_newton import StopCondition, is_never_stopped
from lawsmith.tools.fitting.parameters import ParametricModel

ModelFactory: TypeAlias = Callable[[Sequence[Equation]], ParametricModel | None]  # None for a form that is ruled out


@dataclass(frozen=True)
class SelectionContext:
    """It is not part of a selection's stored state, and is passed again on resuming."""

    build_model: ModelFactory = ParametricModel.from_equations
    allows_equation: Callable[[Equation], bool] = lambda equation: True  # by its operators and complexity
    should_stop: StopCondition = is_never_stopped
    is_constrained: bool = False  # by a template or by units, which only the search's own equations are known to meet
    seed: int = 0
    fixed_offsets: Mapping[str, float] = field(default_factory=dict)  # by input, of its conversion to kelvin
    shapes: Sequence[Constraints] = ()  # for each target, if a sign or a monotonicity is required

    def allows_model(self, model: ParametricModel) -> bool:
        """Return whether every group's equations in the fitted `model` have the required shapes."""
        group_count = max(map(len, model.values.values()), default=1) if self.shapes else 0
        return all(
            shape.is_satisfied_by(equation)
            for group in range(group_count)
            for shape, equation in zip(self.shapes, model.get_equations(group), strict=True)
        )

    def list_violation_remarks(self, model: ParametricModel, target: int = 0) -> list[str]:
        """Return a remark if the final `model` of the `target` at that index has lost the required shape."""
        is_allowed = replace(self, shapes=self.shapes[target : target + 1]).allows_model(model)
        return [] if is_allowed else ["The final fit violates the required sign or monotonicity."]


def build_template_model(problems: Mapping[str, Problem], equations: Sequence[Equation]) -> ParametricModel | None:
    """Return a model with the names, bounds, fixed numbers and repeated constants of the user's template.

    Args:
        problems: by target, each with the template. With several targets, the constant a is a_x for the target x.
        equations: one for each target. The result is None if one does not match the template.
    """
    fits, user_names, bounds = [], {}, {}
    for (target, problem), equation in zip(problems.items(), equations, strict=True):
        template = problem.constraints.template if problem.constraints else None
        if template is None or (template_fit := express_in_template(equation, problem)) is None:
            return None
        fits.append(template_fit.fit)
        for name in template.constants:
            new_name = f"{name}_{target}" if len(problems) > 1 else name
            if new_name in problem.variables:
                new_name = next(generate_unused_names(problem.variables, new_name))
            user_names[target, name] = new_name
            if name in template.bounds:
                low, high = template.bounds[name]
                bounds[new_name] = (-np.inf if low is None else low, np.inf if high is None else high)
    unused_names, templates = generate_unused_names((*equations[0].variables, *user_names.values())), []
    values: dict[str, Array] = {}
    for target, fit in zip(problems, fits, strict=True):
        names = {name: user_names.get((target, name)) or next(unused_names) for name in fit.template.constants}
        templates.append(replace(fit.template, constants=tuple(names.values())))
        values |= {new_name: np.array([fit.values[name]]) for name, new_name in names.items()}
    return ParametricModel(tuple(templates), values, frozenset(user_names.values()), bounds)
