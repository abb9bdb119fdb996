"""Small noisy tables of a known law, with noise-free rows on which to check the answer."""

from typing import Literal, NamedTuple

import numpy as np

from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem

NoiseKind = Literal["constant", "proportional", "poisson"]

EXTRAPOLATION_FRACTION = 0.25  # of the training range
TEST_ROW_COUNT = 200


class NoiseCondition(NamedTuple):
    """`level` is a fraction of the target's standard deviation, a fraction of each value, or the mean count."""

    row_count: int
    kind: NoiseKind
    level: float


class NoisyTrial(NamedTuple):
    condition: NoiseCondition  # as applied: a target that is not positive gets constant noise instead of proportional
    law: str  # the case's, rescaled if the target is a count
    train: Problem  # with noise
    train_mean: Array  # the law's value on each training row
    test: Problem  # without noise, within the range of `train`
    beyond: Problem  # `test` with one input moved beyond that range by EXTRAPOLATION_FRACTION

    def compute_sigma(self, mean: Array) -> Array:
        """Return the standard deviation of the noise on rows where the law has the values `mean`."""
        _, kind, level = self.condition
        if kind == "poisson":
            return np.sqrt(mean)
        return level * (np.abs(mean) if kind == "proportional" else np.full(len(mean), self.train_mean.std()))

    def draw_measurements(self, mean: Array, rng: np.random.Generator) -> Array:
        """Draw a measurement from `rng` for each of the law's values `mean`."""
        if self.condition.kind == "poisson":
            return rng.poisson(mean).astype(float)
        return mean + self.compute_sigma(mean) * rng.standard_normal(len(mean))


def draw_noisy_trial(case: Case, condition: NoiseCondition, seed: int) -> NoisyTrial | None:
    """Draw a trial of `case` under `condition`, determined by `seed`. Return None if counts would be negative."""
    rng, pool = case.create_rng(seed, f"noise {condition}"), case.tables(None, seed=seed).train
    is_positive, law = pool.y.min() > 0, str(case.law)
    if condition.kind == "poisson" and not is_positive:
        return None
    if condition.kind == "proportional" and not (is_positive or pool.y.max() < 0):
        condition = condition._replace(kind="constant")

    # The top of one input's range is withheld, so that the extrapolation stays where the law is meant to hold.
    moved_name = case.variables[rng.integers(len(case.variables))]
    x = pool.inputs[moved_name]
    rows = np.flatnonzero(x <= x.min() + np.ptp(x) / (1 + EXTRAPOLATION_FRACTION))
    train, test = pool.select_rows(rows[: condition.row_count]), pool.select_rows(rows[condition.row_count :])
    if condition.kind == "poisson":
        law = f"{condition.level / float(train.y.mean())!r}*({law})"

    def evaluate_law(inputs: dict[str, Array]) -> Problem:
        y = parse_formula(law, case.variables)(inputs)
        return Problem(inputs, y, case.target).select_rows(np.isfinite(y) & ((y > 0) | (condition.kind != "poisson")))

    in_range = [(test.inputs[name] >= x.min()) & (test.inputs[name] <= x.max()) for name, x in train.inputs.items()]
    test_inputs = dict(test.select_rows(np.flatnonzero(np.all(in_range, axis=0))[:TEST_ROW_COUNT]).inputs)
    x = train.inputs[moved_name]
    moved = np.full_like(test_inputs[moved_name], x.max() + EXTRAPOLATION_FRACTION * np.ptp(x))
    train, test, beyond = map(evaluate_law, (dict(train.inputs), test_inputs, test_inputs | {moved_name: moved}))
    trial = NoisyTrial(condition, law, train, train.y, test, beyond)
    return trial._replace(train=Problem(train.inputs, trial.draw_measurements(train.y, rng), case.target))
