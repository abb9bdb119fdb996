"""A problem whose rows are divided into groups, with its current noise estimate."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.categories import factorize_labels
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import Labels
from lawsmith.tools.errors import InputError
from lawsmith.tools.statistics.evidence import Observations
from lawsmith.tools.statistics.noise_model import CONSTANT_NOISE, NoiseModel

MAX_GROUPS = 200
MIN_MEAN_GROUP_SIZE = 2.5


@dataclass(frozen=True, eq=False)
class GroupedData:
    """The rows are sorted by group."""

    problem: Problem
    group_indices: Indices  # of each row
    labels: tuple[str, ...]
    noise_models: tuple[NoiseModel, ...]  # of each group, up to a common factor; unused if the problem has a sigma
    noise_scale: Array  # of each row, up to the same factor
    inlier_mask: Mask

    @staticmethod
    def from_problem(problem: Problem, labels: tuple[str, ...], group_indices: Indices) -> "GroupedData":
        """Divide `problem` by `group_indices` into `labels`. Each group's noise starts in proportion to its values."""
        order = group_indices.argsort(kind="stable")
        problem, group_indices = problem.select_rows(order), group_indices[order]
        magnitudes = np.bincount(group_indices, np.abs(problem.y)) / np.bincount(group_indices)
        magnitudes = np.where(magnitudes > 0, magnitudes, magnitudes.max())
        noise_models = tuple(map(CONSTANT_NOISE.rescale, magnitudes.tolist()))
        noise_scale = magnitudes[group_indices] if problem.sigma is None else problem.sigma
        return GroupedData(problem, group_indices, labels, noise_models, noise_scale, np.ones(problem.rows, bool))

    @staticmethod
    def from_labels(problem: Problem, row_labels: Labels, column: str) -> "GroupedData":
        """Divide `problem` by `row_labels`, which are from the group `column`, or raise InputError."""
        labels, group_indices = factorize_labels(row_labels)
        if len(labels) < 2:
            raise InputError(
                f"Every row has the same {column}, {labels[0]!r}, so there are no groups. Leave out --group."
            )
        if len(labels) > min(MAX_GROUPS, problem.rows / MIN_MEAN_GROUP_SIZE):
            raise InputError(
                f"{column} makes {len(labels):,} groups of {problem.rows:,} rows. The limit is {MAX_GROUPS}, "
                "of about three rows or more. A column that is measured anew in each row is an input, not a group."
            )
        return GroupedData.from_problem(problem, labels, group_indices)

    def find_rows_in(self, problem: Problem) -> Indices:
        """Return the index of each row in the `problem` that this was divided from."""
        order = problem.source_rows.argsort()
        return order[np.searchsorted(problem.source_rows, self.problem.source_rows, sorter=order)]

    @property
    def group_count(self) -> int:
        return len(self.labels)

    @cached_property
    def edges(self) -> Indices:
        """The rows of group k are edges[k]:edges[k + 1]."""
        return np.searchsorted(self.group_indices, np.arange(self.group_count + 1))

    @cached_property
    def successive_rows(self) -> tuple[Indices, Indices]:
        """The earlier and the later row of each pair that is adjacent in time within a group. Empty without a time."""
        name = Observations(self.problem).time_input
        times = np.zeros(self.problem.rows) if name is None else self.problem.inputs[name]
        order = np.lexsort((times, self.group_indices))
        is_pair = (np.diff(self.group_indices[order]) == 0) & (np.diff(times[order]) > 0)
        return order[:-1][is_pair], order[1:][is_pair]

    @cached_property
    def group_problems(self) -> list[Problem]:
        return [self.problem.select_rows(np.arange(start, end)) for start, end in pairwise(self.edges)]

    @cached_property
    def sqrt_weights(self) -> Array:
        """Residual multipliers that give the target a sum of squares of 1."""
        relative = self.inlier_mask * self.noise_scale.min() / self.noise_scale / np.abs(self.problem.y).max()
        normalized: Array = relative / np.linalg.norm(relative * self.problem.y)
        return normalized

    def sample_groups(self, group_count: int, row_count: int, seed: int) -> "GroupedData":
        """Return the `group_count` largest groups, with at most `row_count` rows of each, drawn from `seed`."""
        rng, sizes = np.random.default_rng(seed), np.diff(self.edges)
        groups = np.sort(np.lexsort((rng.random(len(sizes)), -np.minimum(sizes, row_count)))[:group_count])
        rows = np.concatenate([self.edges[k] + np.sort(rng.permutation(sizes[k])[:row_count]) for k in groups])
        return GroupedData(
            problem=self.problem.select_rows(rows),
            group_indices=np.searchsorted(groups, self.group_indices[rows]),
            labels=tuple(self.labels[group] for group in groups),
            noise_models=tuple(self.noise_models[group] for group in groups),
            noise_scale=self.noise_scale[rows],
            inlier_mask=self.inlier_mask[rows],
        )
