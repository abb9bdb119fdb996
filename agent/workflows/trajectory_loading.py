"""Load a table as the runs of a dynamical system."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import get_column_name, load_target_dataset, split_column_list
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.table import Table
from lawsmith.tools.dynamics.thinning import thin_trajectories
from lawsmith.tools.dynamics.trajectories import MIN_RUN_LENGTH, Trajectories
from lawsmith.tools.errors import InputError
from lawsmith.tools.statistics.evidence import check_noise_option

MIN_ROWS = 8
MAX_COLUMNS = 12


def load_trajectories(
    table: Table, config: RunConfig, targets: Sequence[str], time: str, group: str | None
) -> tuple[Dataset, Trajectories, bool]:
    """Return the dataset, its runs, and whether the user named the time as an input.

    Args:
        table: the user's table.
        config: supplies the inputs, the ignored columns and sigma.
        targets: the headers of the columns whose rates are sought; if empty, every column that changes.
        time: the name of the time column.
        group: the name of the column that labels the runs.
    """
    label_names = [] if group is None else [group]
    if config.inputs is None:
        filtered = load_target_dataset(table, config, time, labels=label_names)
        inputs = list(filtered.problem.variables)
    else:
        filtered, inputs = None, [get_column_name(table, column) for column in split_column_list(table, config.inputs)]
    target_names = [get_column_name(table, target) for target in targets]
    names = [name for name in dict.fromkeys([*target_names, *inputs]) if name not in (time, group)]
    dataset = load_target_dataset(table, config.model_copy(update={"noise": None}), time, names, labels=label_names)
    problem, notes = dataset.problem, list((filtered or dataset).notes)
    if ignored := [name for name in target_names if name not in problem.inputs]:
        raise InputError(f"{ignored[0]} is a target, so it cannot be ignored.")
    if len(problem.inputs) > MAX_COLUMNS:
        raise InputError(f"A system may have {MAX_COLUMNS} columns, not {len(problem.inputs)}. Choose with --inputs.")

    columns, labels = {**problem.inputs, time: problem.y}, dataset.label_columns.get(group or "")
    runs = Trajectories.from_columns(time, (), columns, problem.source_rows, labels, problem.sigma)
    is_short = np.array([len(np.unique(runs.times[rows])) < MIN_RUN_LENGTH for rows in runs.slices])
    if (~is_short[runs.run_indices]).sum() < MIN_ROWS:
        raise InputError(f"Too few rows: a rate takes {MIN_ROWS}, in runs of {MIN_RUN_LENGTH} or more different times.")
    if is_short.any():
        counts = f"{is_short.sum()} of {len(is_short)}"
        notes.append(f"Left out {counts} runs: they have fewer than {MIN_RUN_LENGTH} different times.")
        runs = runs.select_rows(~is_short[runs.run_indices])

    changing = [name for name in problem.inputs if any(np.ptp(runs.columns[name][rows]) for rows in runs.slices)]
    constant = [name for name in target_names if name not in changing]
    if constant or not changing:
        raise InputError(
            f"{[*constant, *names, 'Every column'][0]} does not change with {time}, so it has no rate to find."
        )
    runs = replace(runs, targets=tuple(target_names or changing), noise=config.noise or "auto")
    for name in runs.targets:
        check_noise_option(replace(problem, y=problem.inputs[name], target=name, noise=runs.noise))
    thinned = thin_trajectories(runs)
    if len(thinned.times) < len(runs.times):
        counts = f"{len(thinned.times):,} of {len(runs.times):,}"
        notes.append(f"Used {counts} rows: evenly spaced ones, from the beginning of the runs.")
    excluded = (filtered or dataset).excluded_columns
    return replace(dataset, notes=tuple(dict.fromkeys(notes)), excluded_columns=excluded), thinned, time in inputs
