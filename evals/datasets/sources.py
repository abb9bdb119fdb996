"""Where a case's rows come from: ranges, trajectories or files. Each class is one kind of catalogue entry."""

import random
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.tools.array_types import Array
from lawsmith.tools.errors import InputError

MAX_DUMMY_INPUTS = 3
MAX_DUMMY_DECADE = 32


class Splits(NamedTuple):
    """Matrices with the target in column 0 and the inputs after it."""

    train: Array
    test: Array
    ood: Array | None = None


class StrictModel(BaseModel):
    """The field names are keys of suite.toml."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class SignedRange(StrictModel):
    """A range of magnitudes."""

    sign: Literal["positive", "negative", "both"] = "positive"

    def apply_sign(self, magnitudes: Array, rng: np.random.Generator) -> Array:
        if self.sign == "both":
            return np.where(rng.random(len(magnitudes)) < 0.5, -magnitudes, magnitudes)
        return -magnitudes if self.sign == "negative" else magnitudes


class LogRange(SignedRange):
    log: tuple[PositiveFloat, PositiveFloat]  # low, high


class IntegerRange(SignedRange):
    integers: tuple[int, int]  # first, last


class GridRange(StrictModel):
    grid: tuple[float, float, PositiveInt]  # first, last, points


Range = tuple[float, float] | LogRange | IntegerRange | GridRange  # a plain pair is uniform


def draw_inputs(ranges: Mapping[str, Range], row_count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draw `row_count` values of each input from its range. If all `ranges` are grids, return every combination."""
    grids = [np.linspace(*bounds.grid) for bounds in ranges.values() if isinstance(bounds, GridRange)]
    if len(grids) == len(ranges):
        order = rng.permutation(np.prod([len(grid) for grid in grids]))
        return {name: axis.ravel()[order] for name, axis in zip(ranges, np.meshgrid(*grids), strict=True)}

    def draw_column(bounds: Range) -> Array:
        if isinstance(bounds, GridRange):
            return rng.choice(np.linspace(*bounds.grid), row_count)
        if isinstance(bounds, LogRange):
            return bounds.apply_sign(np.exp(rng.uniform(np.log(bounds.log[0]), np.log(bounds.log[1]), row_count)), rng)
        if isinstance(bounds, IntegerRange):
            return bounds.apply_sign(rng.integers(*bounds.integers, size=row_count, endpoint=True).astype(float), rng)
        return rng.uniform(bounds[0], bounds[1], row_count)

    return {name: draw_column(bounds) for name, bounds in ranges.items()}


def apply_law(law: str, columns: Mapping[str, Array], magnitude: tuple[float, float] | None = None) -> Array:
    """Return a matrix of the values of `law` and of `columns`, where `law` is defined and within `magnitude`."""
    matrix = np.column_stack([parse_formula(law, list(columns))(columns), *columns.values()])
    (low, high), sizes = magnitude or (0, np.inf), np.abs(matrix[:, 0])
    defined: Array = matrix[np.isfinite(sizes) & (low <= sizes) & (sizes <= high)]
    if not len(defined):
        raise InputError(f"The law {law!r} has no value anywhere in its ranges.")
    return defined


class CatalogueEntry(StrictModel):
    group: str = ""
    about: str = ""  # what was measured, without naming the law
    target: str = "y"
    units: dict[str, str] = {}  # of the target and the inputs


class SampledSource(CatalogueEntry):
    """A law on inputs drawn from ranges."""

    law: str
    inputs: dict[str, Range]
    test: dict[str, Range] | None = None  # where it differs from `inputs`
    ood: dict[str, Range] | None = None
    rows: PositiveInt = 10_000
    test_rows: PositiveInt = 2_000
    magnitude: tuple[float, float] | None = None  # rows whose |target| is outside this range are dropped

    @model_validator(mode="after")
    def _check_same_inputs(self) -> Self:
        if any(list(ranges) != list(self.inputs) for ranges in (self.test, self.ood) if ranges):
            raise ValueError("test and ood must list the same inputs, in the same order")
        return self

    def draw_splits(self, rng: np.random.Generator) -> Splits:
        return Splits(
            apply_law(self.law, draw_inputs(self.inputs, self.rows, rng), self.magnitude),
            apply_law(self.law, draw_inputs(self.test or self.inputs, self.test_rows, rng), self.magnitude),
            apply_law(self.law, draw_inputs(self.ood, self.test_rows, rng), self.magnitude) if self.ood else None,
        )

    def with_dummy_inputs(self, rng: np.random.Generator) -> Self:
        """Return a copy with irrelevant inputs, whose number, scales, signs and positions are drawn from `rng`."""
        names, dummies = list(self.inputs), {}
        for index in range(rng.integers(1, MAX_DUMMY_INPUTS + 1)):
            scale = 10.0 ** int(rng.integers(-MAX_DUMMY_DECADE, MAX_DUMMY_DECADE + 1))
            dummies[f"dummy{index}"] = LogRange(log=(scale / 10, scale * 10), sign=rng.choice(["positive", "both"]))
            names.insert(rng.integers(len(names) + 1), f"dummy{index}")
        splits = {"inputs": self.inputs, "test": self.test, "ood": self.ood}
        update = {key: {name: (ranges | dummies)[name] for name in names} for key, ranges in splits.items() if ranges}
        return self.model_copy(update=update)


class SimulatedSource(CatalogueEntry):
    """A law on the states that a system of differential equations passes through. The time is `t`."""

    law: str
    inputs: list[str]
    rates: dict[str, str]  # state -> its derivative, in which the target's name stands for the law
    starts: list[list[float]]  # one trajectory each
    times: tuple[float, float, PositiveInt]  # first, last, points
    test_rows: PositiveInt = 500
    ood_rows: NonNegativeInt = 0  # taken from the end
    shuffle: NonNegativeInt = 0  # the index, in a fixed sequence of shuffles, of the one that splits the rest

    @model_validator(mode="after")
    def _check_states(self) -> Self:
        if not set(self.inputs) <= {"t", *self.rates} or any(len(start) != len(self.rates) for start in self.starts):
            raise ValueError("each input must be t or have a rate, and each start needs one value for each rate")
        return self

    def draw_splits(self, rng: np.random.Generator) -> Splits:
        matrix = self.states
        in_distribution_count = len(matrix) - self.ood_rows
        shuffler = random.Random(42)  # reproduces the split of LLM-SRBench's release
        for _ in range(self.shuffle + 1):
            order = list(range(in_distribution_count))
            shuffler.shuffle(order)
        train = rng.permutation(matrix[order[self.test_rows :]])
        return Splits(train, matrix[order[: self.test_rows]], matrix[in_distribution_count:] if self.ood_rows else None)

    @cached_property
    def states(self) -> Array:
        """Cached, because every seed and the equivalence check use the same trajectories."""
        return np.vstack([self._integrate_trajectory(start) for start in self.starts])

    def _integrate_trajectory(self, start: list[float]) -> Array:
        from scipy.integrate import solve_ivp

        law = parse_formula(self.law, self.inputs)
        rates = [parse_formula(rate, ["t", self.target, *self.rates]) for rate in self.rates.values()]

        def compute_derivative(t: float, state: Array) -> list[Array]:
            values = {"t": np.float64(t), **dict(zip(self.rates, state, strict=True))}
            values[self.target] = law(values)
            return [rate(values) for rate in rates]

        solution = solve_ivp(compute_derivative, self.times[:2], start, t_eval=np.linspace(*self.times))
        if not solution.success:
            raise InputError(f"The trajectory from {start} could not be integrated: {solution.message}")
        states = {"t": solution.t, **dict(zip(self.rates, solution.y, strict=True))}
        return apply_law(self.law, {name: states[name] for name in self.inputs})


class CsvSource(CatalogueEntry):
    """Rows in CSV files. With no law, everything but exact recovery is still scored."""

    law: str | None = None
    inputs: list[str]
    train: Path
    test: Path
    ood: Path | None = None

    def draw_splits(self, rng: np.random.Generator) -> Splits:
        ood = self._read_matrix(self.ood) if self.ood else None
        return Splits(rng.permutation(self._read_matrix(self.train)), self._read_matrix(self.test), ood)

    def _read_matrix(self, path: Path) -> Array:
        import pandas as pd

        columns = [self.target, *self.inputs]
        try:
            matrix = pd.read_csv(path)[columns].to_numpy(np.float64)
        except (OSError, KeyError, ValueError) as error:
            raise InputError(f"Cannot read the columns {', '.join(columns)} from {path}: {error}") from error
        if not len(matrix) or not np.isfinite(matrix).all():
            raise InputError(f"{path} needs a finite number in every cell of {', '.join(columns)}.")
        return matrix


class Hdf5Source(CatalogueEntry):
    """One problem's rows in LLM-SRBench's own HDF5 file."""

    law: str | None
    inputs: list[str]
    file: Path
    key: str

    def draw_splits(self, rng: np.random.Generator) -> Splits:
        import h5py

        with h5py.File(self.file) as file:
            stored = {name: np.asarray(rows, np.float64) for name, rows in file[self.key].items()}
        return Splits(rng.permutation(stored["train"]), stored["test"], stored.get("ood_test"))


Source = SampledSource | SimulatedSource | CsvSource | Hdf5Source
