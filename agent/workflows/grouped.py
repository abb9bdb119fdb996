"""One form for many groups: search a few groups alone, then all rows with the per-group constants as inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import get_column_name, get_column_units, load_target_dataset
from lawsmith.agent.result.inference import add_selection_inference
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.study_summary import StudyOutcome
from lawsmith.agent.workflows.parameter_units import add_parameter_units
from lawsmith.agent.workflows.study_steps import SHORT_SEARCH_ROUNDS, create_selection_context, extend_deadline
from lawsmith.agent.workflows.workflow_context import Workflow, WorkflowContext
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.grouped import search_problems
from lawsmith.tools.grouped.final_model import diagnose_grouped_fit, finalize_form
from lawsmith.tools.grouped.form_selection import FormSelection
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.inference.censored_fit import add_censored_rows_to_selection
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.selection.verdict import assign_verdict

# A short search for each new best form, then long ones if no form is supported.
POOLED_SEARCH_ROUNDS = (SHORT_SEARCH_ROUNDS, SHORT_SEARCH_ROUNDS, SHORT_SEARCH_ROUNDS, 30, 100)
MAX_EXTRA_COMPLEXITY = 8  # over a search's selection: all groups together may support more than one does


def load_grouped_workflow(table: Table, config: RunConfig, targets: Sequence[str]) -> Workflow:
    """Load each of `targets` from `table` by the groups of `config`, and return the workflow that finds their forms."""
    assert config.group is not None
    group = get_column_name(table, config.group)
    datasets = [
        load_target_dataset(table, config, target, labels=[group], ignore=[*targets, group]) for target in targets
    ]
    grouped_data = [
        GroupedData.from_labels(dataset.problem, dataset.label_columns[group], group) for dataset in datasets
    ]

    def find_forms(context: WorkflowContext) -> RunResult:
        context.reserve_final_fit_time()
        outcome, units = StudyOutcome(), get_column_units(table, config)
        for index, (dataset, data) in enumerate(zip(datasets, grouped_data, strict=True)):
            with np.errstate(all="ignore"):  # a candidate that overflows is merely rejected
                selection, proposals = _select_form(context, dataset, data, 1 / (len(datasets) - index))
                result = finalize_form(
                    data, replace(selection, context=extend_deadline(selection.context, context)), group, proposals
                )
            result = add_censored_rows_to_selection(result, dataset.censored_rows, config.bound_pairs)
            outcome.add_selection(result)
            target = result.model.target
            law = add_parameter_units(outcome.laws[-1], result.model.template, units, units.get(target))
            outcome.laws[-1], errors = add_selection_inference(law, result, dataset, config)
            outcome.remarks += [f"{target}: {remark}" for remark in (*result.remarks, *outcome.laws[-1].remarks)]
            outcome.remarks += selection.context.list_violation_remarks(result.model.parameters)
            outcome.notes += [*dataset.notes, *errors]
        return context.summarise_study(outcome)

    return find_forms


def _select_form(
    context: WorkflowContext, dataset: Dataset, data: GroupedData, time_share: float
) -> tuple[FormSelection, list[Proposal]]:
    """Return one target's forms and the proposals among them, found in `time_share` of the run's remaining time."""
    problem = data.problem
    selection_context = create_selection_context(context, {problem.target: dataset})
    restore_selection = partial(FormSelection.from_dict, data=data, context=selection_context)

    proposals: dict[str, Proposal] = {}  # by text

    def search_problem(searched: Problem, fraction: float, rounds: int) -> list[Equation]:
        law = context.search_dataset(replace(dataset, problem=searched), time_share * fraction, rounds).law
        plausible = (outcome.proposal for outcome in context.proposal_outcomes if outcome.is_plausible)
        for proposal in sorted(plausible, key=lambda proposal: proposal.prior_cost):
            if set(proposal.template.used_variables) <= set(problem.variables):
                proposals.setdefault(proposal.text, proposal)
        return [item for item in law.list_candidates() if item.complexity <= law.complexity + MAX_EXTRA_COMPLEXITY]

    def add_equations(selection: FormSelection, equations: list[Equation]) -> FormSelection:
        step = partial(selection.add_equations, equations, list(proposals.values()))
        return context.run_step("forms", step, FormSelection.to_dict, restore_selection)

    constant = float(np.abs(problem.y).mean()) * parse("1", problem.variables)
    equations = [] if selection_context.is_constrained else [constant]
    for group_problem in search_problems.select_single_group_problems(data):
        equations += search_problem(group_problem, 1 / 6, SHORT_SEARCH_ROUNDS)
    equations = equations or search_problem(dataset.problem, 1 / 6, SHORT_SEARCH_ROUNDS)
    selection = add_equations(FormSelection.from_data(data, selection_context), equations)

    searched_templates = None
    for rounds in POOLED_SEARCH_ROUNDS:
        best, is_short = selection.ranked_fits[0], rounds == SHORT_SEARCH_ROUNDS
        if searched_templates is not None and context.should_stop():
            break
        is_already_searched = best.model.templates == searched_templates
        if is_already_searched if is_short else not context.allows_search(SHORT_SEARCH_ROUNDS + 1):
            continue
        verdict = assign_verdict(diagnose_grouped_fit(best)[1])[0]
        if verdict == "exact" or (verdict == "supported" and not is_short):
            break
        searched_templates = best.model.templates
        pooled, values = search_problems.build_pooled_problem(selection, tuple(context.table.names.values()))
        equations = search_problem(pooled, 1 / 2, rounds)
        selection = add_equations(
            selection, search_problems.substitute_constant_inputs(equations, values, problem.variables)
        )
    return selection, list(proposals.values())
