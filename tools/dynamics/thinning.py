"""Reduce long or many runs to the rows that an ODE fit can afford."""

import numpy as np

from lawsmith.tools.dynamics.collocation import MAX_PHASE_PER_STEP, estimate_characteristic_frequency
from lawsmith.tools.dynamics.smoothing import smooth_trajectories
from lawsmith.tools.dynamics.trajectories import Trajectories

MAX_ROWS = 3000
MAX_RUNS = 100


def thin_trajectories(trajectories: Trajectories) -> Trajectories:
    """Return `trajectories` within the limits: at the widest stride that resolves the motion, from each run's start."""
    if len(trajectories.times) <= MAX_ROWS and len(trajectories.labels) <= MAX_RUNS:
        return trajectories
    trajectories = trajectories.select_rows(trajectories.run_indices < MAX_RUNS)
    positions = np.arange(len(trajectories.times)) - trajectories.edges[trajectories.run_indices]
    rows_per_run = MAX_ROWS // len(trajectories.labels)
    strides = np.ceil(np.diff(trajectories.edges) / rows_per_run).astype(int)
    while True:
        row_strides = strides[trajectories.run_indices]
        thinned = trajectories.select_rows((positions % row_strides == 0) & (positions // row_strides < rows_per_run))
        if strides.max() == 1 or _is_resolved(thinned):
            return thinned
        strides = (strides + 3) // 4


def _is_resolved(trajectories: Trajectories) -> bool:
    targets = trajectories.measurements[:, : len(trajectories.targets)]
    if not (np.diff(targets, axis=0).std(axis=0) < targets.std(axis=0)).all():  # undersampled motion looks like noise
        return False
    steps = np.diff(trajectories.times)[np.diff(trajectories.run_indices) == 0]
    frequency = estimate_characteristic_frequency(trajectories, smooth_trajectories(trajectories))
    return bool(frequency * np.median(steps) < MAX_PHASE_PER_STEP)
