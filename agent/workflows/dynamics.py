"""A system of ODEs: search the rates of the smoothed data, and select terms by the system's solution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import build_constraint_spec, get_column_name, get_column_units
from lawsmith.agent.result.inference import add_inference
from lawsmith.agent.result.law import Law
from lawsmith.agent.result.run_result import IntegrationStart, RunResult
from lawsmith.agent.result.study_summary import StudyOutcome
from lawsmith.agent.workflows.parameter_units import add_parameter_units
from lawsmith.agent.workflows.study_steps import SHORT_SEARCH_ROUNDS, create_selection_context, extend_deadline
from lawsmith.agent.workflows.trajectory_loading import load_trajectories
from lawsmith.agent.workflows.workflow_context import Workflow, WorkflowContext
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.table import Table
from lawsmith.tools.dynamics import search_problems
from lawsmith.tools.dynamics.collocation import CollocationGrid
from lawsmith.tools.dynamics.final_model import finalize_system
from lawsmith.tools.dynamics.ode_system import name_velocity
from lawsmith.tools.dynamics.smoothing import add_velocities
from lawsmith.tools.dynamics.system_prior import ProposedRate
from lawsmith.tools.dynamics.system_units import add_velocity_units, format_rate_unit
from lawsmith.tools.dynamics.term_selection import TermSelection
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.selection.selection_context import SelectionContext
from lawsmith.tools.statistics.thresholds import SOURCE_COSTS

LONG_SEARCH_ROUNDS = 40
NAMED_RATE_COUNT = 2  # for each target; each costs a fit of the whole system


def load_dynamics_workflow(table: Table, config: RunConfig, targets: Sequence[str]) -> Workflow:
    """Load `table` as `config` says, and return the workflow for the rates of `targets` (if empty, of every column)."""
    assert config.ode is not None
    time, group = get_column_name(table, config.ode), config.group and get_column_name(table, config.group)
    dataset, trajectories, is_time_an_input = load_trajectories(table, config, targets, time, group)
    if config.order == 2:
        trajectories = add_velocities(trajectories, [name_velocity(table, name, time) for name in trajectories.targets])
    input_names = tuple(name for name in trajectories.columns if is_time_an_input or name != time)

    def find_system(context: WorkflowContext) -> RunResult:
        context.reserve_final_fit_time()
        with np.errstate(all="ignore"):  # a candidate that overflows is merely rejected
            grid = CollocationGrid.from_trajectories(trajectories)
            search = _SystemSearch(context, dataset, grid, input_names)
            selection = search.select_system()
            final_selection = replace(selection, context=extend_deadline(selection.context, context))
            system = finalize_system(final_selection, group, search.proposals)
        outcome, velocities = StudyOutcome(remarks=system.remarks, notes=list(dataset.notes)), trajectories.velocities
        units = add_velocity_units(get_column_units(table, config), velocities, time)
        for index, (state, result) in enumerate(zip(trajectories.targets, system.selections, strict=True)):
            outcome.remarks += selection.context.list_violation_remarks(result.model.parameters, index)
            outcome.add_selection(result)
            law = replace(outcome.laws[-1], velocity=velocities.get(result.model.target))
            law = add_parameter_units(law, result.model.template, units, format_rate_unit(units, state, time))
            outcome.laws[-1], errors = add_inference(
                law, result.model, dataset, config.quantities, functions=config.functions, is_rate=True
            )
            outcome.notes += [f"{law.target}: {error}" for error in errors]
        outcome.starts = [
            IntegrationStart(
                run=trajectories.labels[trajectories.run_indices[first_row]],
                time=trajectories.times[first_row],
                until=trajectories.times[last_row],
                state=dict(zip(trajectories.solved_names, initial_state, strict=True)),
            )
            for first_row, last_row, initial_state in system.segments
        ]
        return context.summarise_study(outcome)

    return find_system


@dataclass(frozen=True, eq=False)
class _SystemSearch:
    context: WorkflowContext
    dataset: Dataset
    grid: CollocationGrid
    input_names: tuple[str, ...]
    proposals: list[dict[Proposal, ProposedRate]] = field(default_factory=list)  # of each target's first search

    def select_system(self) -> TermSelection:
        """Select a system whose runs share all constants, then try constants per run, or search further."""
        selection = self.search_all_targets()
        has_labelled_runs = self.context.config.group is not None and len(self.grid.trajectories.labels) > 1
        if has_labelled_runs and not self.context.should_stop() and selection.fit.unexplained_targets:
            single_run = replace(self, grid=search_problems.build_longest_run_grid(self.grid)).search_all_targets()
            selection = self.run_step("per-run constants", partial(selection.try_per_run_constants, single_run))
        return selection if selection.fit.model.per_group_names else self.search_uncertain_targets(selection)

    def search_all_targets(self) -> TermSelection:
        """Search each target's smoothed rate, in half of the remaining time, and select a first system."""
        count = len(self.grid.trajectories.targets)
        laws = []
        for target in range(count):
            laws.append(self._search_rate(target, 1 / (2 * count - target), SHORT_SEARCH_ROUNDS))
            if len(self.proposals) < count:
                self.proposals.append(self._convert_proposals())
        fronts = ([Scored(entry.equation, entry.nmse, entry.complexity) for entry in law.front] for law in laws)
        initial_equations = self._convert_to_rates(list(map(search_problems.select_initial_equation, fronts)))
        equations = [self._convert_to_rates(law.list_candidates()) for law in laws]
        rates = [list(proposals.values()) for proposals in self.proposals]
        arguments = self.grid, equations, rates, initial_equations, self.input_names, self._selection_context
        return self.run_step("first system", partial(TermSelection.from_searches, *arguments))

    def search_uncertain_targets(self, selection: TermSelection) -> TermSelection:
        """Search again along the fitted states, and then for longer, with the time as an input if that is allowed."""
        if self.context.allows_search(1) and (targets := selection.list_uncertain_targets()):
            selection = self._search_targets(selection, targets, SHORT_SEARCH_ROUNDS, selection.fit)
        if self.context.allows_search(SHORT_SEARCH_ROUNDS + 1) and selection.fit.unexplained_targets:
            search = self._with_all_inputs() if self.context.config.inputs is None else self
            selection = search._search_targets(selection, sorted(selection.fit.unexplained_targets), LONG_SEARCH_ROUNDS)
        return selection

    def run_step(self, name: str, compute: Callable[[], TermSelection]) -> TermSelection:
        """Return the result of `compute`, or restore it from the checkpoint of the step `name`."""
        restore = partial(TermSelection.from_dict, grid=self.grid, context=self._selection_context)
        return self.context.run_step(name, compute, TermSelection.to_dict, restore)

    @cached_property
    def _selection_context(self) -> SelectionContext:
        search, targets = self._with_all_inputs(), enumerate(self.grid.trajectories.measured_targets)
        return create_selection_context(self.context, {name: search._build_dataset(index) for index, name in targets})

    def _with_all_inputs(self) -> "_SystemSearch":
        return replace(self, input_names=tuple(self.grid.trajectories.columns))

    def _search_targets(
        self, selection: TermSelection, targets: Sequence[int], rounds: int, fit: TrajectoryFit | None = None
    ) -> TermSelection:
        equations = {}
        for position, target in enumerate(targets):
            if not self.context.should_stop():
                law = self._search_rate(target, 1 / (len(targets) + 1 - position), rounds, fit)
                equations[target] = self._convert_to_rates(law.list_candidates())
        return self.run_step("terms", partial(selection.add_equations, equations))

    def _search_rate(self, target: int, time_share: float, rounds: int, fit: TrajectoryFit | None = None) -> Law:
        return self.context.search_dataset(self._build_dataset(target, fit), time_share, rounds).law

    def _build_dataset(self, target: int, fit: TrajectoryFit | None = None) -> Dataset:
        problem = search_problems.build_rate_problem(self.dataset.problem, self.grid, target, self.input_names, fit)
        config, trajectories = self.context.config, self.grid.trajectories
        units = {**self.dataset.units, **build_constraint_spec(self.context.table, config).units}
        units = add_velocity_units(units, trajectories.velocities, trajectories.time)
        rate_unit = format_rate_unit(units, trajectories.targets[target], trajectories.time)
        if config.dimensionless_constants and rate_unit:
            units[problem.target] = rate_unit
        return replace(self.dataset, problem=problem, units=units)

    def _convert_proposals(self) -> dict[Proposal, ProposedRate]:
        """Return the last search's hints and likeliest laws. Smoothed rates are biased, so their fates count little."""
        columns, outcomes = self.grid.trajectories.columns, self.context.proposal_outcomes
        named = [outcome for outcome in outcomes if outcome.proposal.source == "named_law"]
        likeliest = sorted(named, key=lambda outcome: outcome.proposal.prior_cost)[:NAMED_RATE_COUNT]
        rates = {}
        for outcome in (*(item for item in outcomes if item not in named and item.is_plausible), *likeliest):
            proposal, equation = outcome.proposal, outcome.equation
            if equation and proposal.copied_fraction < 1 and columns.keys() >= set(equation.used_variables):
                (rate,) = self._convert_to_rates([equation])
                if rate.tape["free"].sum() >= len(proposal.template.constants):  # otherwise a term vanished at a bound
                    rates[proposal] = ProposedRate(rate, proposal.prior_cost + SOURCE_COSTS[proposal.source])
        return rates

    def _convert_to_rates(self, equations: Sequence[Equation]) -> list[Equation]:
        return [search_problems.convert_to_rate(equation, self.grid, self._selection_context) for equation in equations]
