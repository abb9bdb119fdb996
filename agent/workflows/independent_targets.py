"""The workflows that make one search for each target."""

from collections.abc import Sequence

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import load_target_dataset
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.study_summary import StudyOutcome
from lawsmith.agent.workflows.workflow_context import Workflow, WorkflowContext
from lawsmith.tools.data.table import Table


def load_single_target_workflow(table: Table, config: RunConfig, target: str) -> Workflow:
    """Load the column `target` of `table` as `config` says, and return the workflow that searches for its law."""
    dataset = load_target_dataset(table, config, target)
    return lambda context: context.search_dataset(dataset)


def load_multi_target_workflow(table: Table, config: RunConfig, targets: Sequence[str]) -> Workflow:
    """Load each of `targets` from `table` as `config` says, and return the workflow that searches for their laws.

    No target is an input for another. They share the run's time.
    """
    datasets = [load_target_dataset(table, config, target, ignore=targets) for target in targets]

    def search_targets(context: WorkflowContext) -> RunResult:
        outcome = StudyOutcome()
        for index, dataset in enumerate(datasets):
            outcome.add_search(context.search_dataset(dataset, 1 / (len(datasets) - index)))
        return context.summarise_study(outcome)

    return search_targets
