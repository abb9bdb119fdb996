"""Random columns for training problems: inputs of many ranges and spacings, and noise on the target."""

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.solvers.neural.numbers import POINT_COUNT
from lawsmith.tools.solvers.neural.tokens import Integers

SHARED_RANGE_PROBABILITY = 0.6  # that all inputs of a problem have the same kind of range
TRAJECTORY_PROBABILITY = 0.1
MAX_TRAJECTORIES = 5
GRID_PROBABILITY = 0.15  # that a problem's inputs are evenly spaced
DISCRETE_PROBABILITY = 0.05  # that an input of any other problem has a few evenly spaced levels
NORMAL_PROBABILITY = 0.06
NOISE_PROBABILITY = 0.36
NOISE_RANGE = (3e-4, 0.12)  # relative to each value, or to the target's standard deviation

# A uniform variate selects the kind of an input's range by these upper limits. Above the last it has mixed signs.
LOG_SPACED_LIMIT = 0.07
POSITIVE_LIMIT = 0.40
FROM_ZERO_LIMIT = 0.62
SYMMETRIC_LIMIT = 0.9


def draw_inputs(problems: Integers, is_positive: Mask, row_counts: Integers, rng: np.random.Generator) -> Array:
    """Draw normalised input columns, as columns x POINT_COUNT.

    Args:
        problems: for each column, the index of its problem, in ascending order.
        is_positive: for each column, whether it must not be negative.
        row_counts: for each problem, how many of its first rows will be kept.
        rng: the random generator.
    """
    shares_range = (rng.random(len(row_counts)) < SHARED_RANGE_PROBABILITY)[problems, None]
    variates = np.where(shares_range, rng.random((len(row_counts), 2))[problems], rng.random((len(problems), 2)))
    range_kind, extent = variates.T[:, :, None]
    range_kind = np.where(is_positive[:, None], FROM_ZERO_LIMIT * range_kind, range_kind)
    high_to_low_ratio = 1.3 * 12**extent
    offset = np.select(
        [range_kind < POSITIVE_LIMIT, range_kind < FROM_ZERO_LIMIT, range_kind < SYMMETRIC_LIMIT],
        [1 / (high_to_low_ratio - 1), 0.04 * np.maximum(extent - 0.5, 0), -0.5],
        -extent,
    )
    positions = _draw_unit_positions(problems, row_counts, rng)
    columns: Array = positions + offset
    log_spaced = np.flatnonzero(range_kind < LOG_SPACED_LIMIT)
    columns[log_spaced] = 10 ** (positions[log_spaced] * (1 + 3 * extent[log_spaced]))
    columns /= np.abs(compute_scales(columns))
    return columns


def _draw_unit_positions(problems: Integers, row_counts: Integers, rng: np.random.Generator) -> Array:
    """Draw values in [0, 1] that are uniform, normal, evenly spaced or along trajectories."""
    positions = rng.random((len(problems), POINT_COUNT))
    design, spacing = rng.random(len(row_counts))[problems], rng.random(len(problems))
    on_trajectory, on_grid = np.flatnonzero(design < TRAJECTORY_PROBABILITY), design > 1 - GRID_PROBABILITY
    positions[on_trajectory] = _draw_trajectories(problems[on_trajectory], rng)

    discrete = np.flatnonzero(on_grid | (spacing < DISCRETE_PROBABILITY))
    level_counts = draw_log_uniform(rng, 3, 60, (len(discrete), 1)).round()
    positions[discrete] = np.floor(positions[discrete] * level_counts * 0.999) / (level_counts - 1)

    # A grid's first input is a sweep, with a different value in each row that is kept.
    swept = np.flatnonzero(on_grid & (np.diff(problems, prepend=-1) > 0))
    step_counts = row_counts[problems[swept], None]
    sort_keys = rng.random((len(swept), POINT_COUNT)) + (np.arange(POINT_COUNT) >= step_counts)
    positions[swept] = np.argsort(sort_keys, axis=1) % step_counts / (step_counts - 1)

    normal = np.flatnonzero(~on_grid & (spacing > 1 - NORMAL_PROBABILITY))
    positions[normal] = 0.5 + 0.2 * rng.standard_normal((len(normal), POINT_COUNT)).clip(-2.5, 2.5)
    return positions


def _draw_trajectories(problems: Integers, rng: np.random.Generator) -> Array:
    """Draw damped sinusoids in [0, 1]. The columns of one problem share their times, and so are correlated."""
    distinct, index = np.unique(problems, return_inverse=True)
    times = rng.random((len(distinct), POINT_COUNT))[index]
    trajectory = (np.arange(POINT_COUNT) % rng.integers(1, MAX_TRAJECTORIES + 1, (len(distinct), 1)))[index]
    phases = np.take_along_axis(rng.uniform(0, 2 * np.pi, (len(index), MAX_TRAJECTORIES)), trajectory, axis=1)
    frequency, decay_rate = draw_log_uniform(rng, 1, 30, (len(index), 1)), 8 * rng.random((len(index), 1)) ** 1.5
    values = np.exp(-decay_rate * times) * np.sin(frequency * times + phases)
    scaled: Array = (values - values.min(axis=1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True)
    return scaled


def add_noise(targets: Array, rng: np.random.Generator) -> None:
    """Add proportional or constant Gaussian noise from `rng` to some rows of `targets`, in place."""
    noisy = np.flatnonzero(rng.random(len(targets)) < NOISE_PROBABILITY)
    clean, shape = np.nan_to_num(targets[noisy]), (len(noisy), 1)
    scale = np.where(rng.random(shape) < 0.5, np.abs(clean), clean.std(axis=1, keepdims=True))
    targets[noisy] += draw_log_uniform(rng, *NOISE_RANGE, shape) * scale * rng.standard_normal(clean.shape)


def compute_scales(columns: Array) -> Array:
    """Return the signed median magnitude of each of `columns`, by which the solver also normalises a table."""
    # From half of the rows, since a network sees only a sample of the table that was normalised.
    medians = np.sort(np.abs(columns[:, : POINT_COUNT // 2]), axis=1)[:, [POINT_COUNT // 4]]
    scales: Array = np.where(medians > 0, medians, 1) * np.where((columns > 0).any(axis=1, keepdims=True), 1, -1)
    return scales


def draw_log_uniform(rng: np.random.Generator, low: float, high: float, shape: int | tuple[int, int]) -> Array:
    """Draw from `rng` an array of `shape` whose logarithms are uniform between those of `low` and `high`."""
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))
