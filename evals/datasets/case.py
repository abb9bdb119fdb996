"""A case: one entry of a suite, and the tables that are drawn from it."""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lawsmith.evals.datasets.sources import GridRange, Range, SampledSource, Source, apply_law, draw_inputs
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem

REFERENCE_POINT_COUNT = 500  # enough to sample a feature that covers 1% of a range
OVERSAMPLING_FACTOR = 40  # some laws are defined on only a small part of their ranges


class Tables(NamedTuple):
    train: Problem
    test: Problem  # in distribution
    ood: Problem | None  # out of distribution, if the suite has such rows


@dataclass(frozen=True, eq=False)
class Case:
    suite: str
    name: str
    source: Source
    names: bool = False  # whether methods see the real column names, or x0, x1, ... and y

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(name if self.names else f"x{index}" for index, name in enumerate(self.source.inputs))

    @property
    def target(self) -> str:
        return self.source.target if self.names else "y"

    @property
    def about(self) -> str:
        """The description of the case, or else its field. It refers to the real column names."""
        field = f"Measurements in {self.source.group}." if self.source.group else ""
        return (self.source.about or field) if self.names else ""

    @property
    def law(self) -> str | None:
        """The true equation, in `variables`."""
        if self.source.law is None:
            return None
        visible_names = dict(zip(self.source.inputs, self.variables, strict=True))
        return re.sub(r"\b\w+\b", lambda match: visible_names.get(match[0], match[0]), self.source.law)

    def tables(self, rows: int | None = 500, noise: float = 0.0, seed: int = 0, rms_noise: float = 0.0) -> Tables:
        """Draw the training and test tables.

        Args:
            rows: the maximum number of shuffled training rows, or None for all.
            noise: training targets become y*(1 + noise*gauss). Test rows have no noise.
            seed: determines the rows and the noise.
            rms_noise: adds constant noise, as a fraction of the training targets' root mean square, as SRBench does.
        """
        rng = self.create_rng(seed, "tables")
        splits = self.source.draw_splits(rng)
        train = splits.train[:rows].copy()
        rms = np.hypot.reduce(train[:, 0]) / np.sqrt(len(train))
        train[:, 0] *= 1 + noise * rng.standard_normal(len(train))
        train[:, 0] += rms_noise * rms * rng.standard_normal(len(train))
        ood = None if splits.ood is None else self._to_problem(splits.ood)
        return Tables(self._to_problem(train), self._to_problem(splits.test), ood)

    @cached_property
    def reference_points(self) -> Problem:
        """Noise-free points for the equivalence check, with each input drawn independently. No method sees them."""
        assert self.source.law is not None
        rng = self.create_rng(0, "judge")
        columns = draw_inputs(self._compute_ranges(rng), OVERSAMPLING_FACTOR * REFERENCE_POINT_COUNT, rng)
        magnitude = self.source.magnitude if isinstance(self.source, SampledSource) else None
        return self._to_problem(apply_law(self.source.law, columns, magnitude)[:REFERENCE_POINT_COUNT])

    def _compute_ranges(self, rng: np.random.Generator) -> dict[str, Range]:
        if isinstance(self.source, SampledSource):
            ranges = self.source.inputs.items()
            return {name: bounds.grid[:2] if isinstance(bounds, GridRange) else bounds for name, bounds in ranges}
        columns = zip(self.source.inputs, self.source.draw_splits(rng).train.T[1:], strict=True)
        return {name: (column.min(), column.max()) for name, column in columns}

    def create_rng(self, seed: int, stream: str) -> np.random.Generator:
        """Return a generator for this case and `seed`. The name `stream` is hashed too, so it affects the rows."""
        return np.random.default_rng([seed, zlib.crc32(f"{self.name} {stream}".encode())])

    def _to_problem(self, matrix: Array) -> Problem:
        y, *inputs = np.ascontiguousarray(matrix.T)
        return Problem(dict(zip(self.variables, inputs, strict=True)), y, self.target, about=self.about)


def to_table(problem: Problem) -> dict[str, Array]:
    """Return the inputs and the target of `problem` as columns for `lawsmith.discover`."""
    return {**problem.inputs, problem.target: problem.y}
