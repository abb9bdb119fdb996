"""What the grouped and ODE workflows share."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from lawsmith.agent.problem_builder import build_constraint_spec
from lawsmith.agent.run_library import LIBRARY_DELAY_ROUNDS
from lawsmith.agent.workflows.workflow_context import WorkflowContext
from lawsmith.tools.constraints.allowed_operators import compute_forbidden_operators
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.constraints.conversions import compute_fixed_offsets
from lawsmith.tools.constraints.shape import build_column_shape
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.preparation import build_column_template
from lawsmith.tools.selection.selection_context import SelectionContext, build_template_model

SHORT_SEARCH_ROUNDS = LIBRARY_DELAY_ROUNDS - 1  # such a search ends before it opens the library


def create_selection_context(context: WorkflowContext, datasets: Mapping[str, Dataset]) -> SelectionContext:
    """Return the constraints and the deadline of `context`, for the targets whose `datasets` are given by name."""
    spec = build_constraint_spec(context.table, context.config)
    shapes = (build_column_shape(spec, dataset.problem) for dataset in datasets.values())
    selection_context = SelectionContext(
        shapes=[Constraints(shape=shape) for shape in shapes if shape],
        allows_equation=Constraints(compute_forbidden_operators(spec.operators), spec.max_complexity).is_satisfied_by,
        should_stop=context.should_stop,
        is_constrained=bool(context.config.template or context.config.dimensionless_constants),
        seed=context.config.seed,
        fixed_offsets=compute_fixed_offsets({**context.table.get_units_by_name(), **spec.units}),
    )
    if not context.config.template:
        return selection_context
    problems = {}
    for target, dataset in datasets.items():
        template = build_column_template(dataset.problem, spec, dataset.units, context.table)
        problems[target] = replace(dataset.problem, constraints=Constraints(template=template))
    return replace(selection_context, build_model=partial(build_template_model, problems))


def extend_deadline(selection_context: SelectionContext, context: WorkflowContext) -> SelectionContext:
    """Return `selection_context` for the final fit, which may use the time that `context` has reserved for it."""
    return replace(selection_context, should_stop=context.clock.get_stop_reason)
