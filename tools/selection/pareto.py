"""The Pareto front of complexity against loss, around a selected equation."""

import math
from collections.abc import Iterable, Sequence

from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.statistics import thresholds


def build_pareto_front(
    selected: Scored, others: Sequence[Scored], workflow: thresholds.Workflow, reference_loss: float | None = None
) -> list[Scored]:
    """Return the selected equation and the non-dominated others, shortest first.

    Args:
        selected: always on the front, and alone at its complexity.
        others: in any order.
        workflow: selects the least improvement that counts.
        reference_loss: what a longer equation must improve on; by default, the least loss up to `selected`.
    """
    loss_ratio = thresholds.BY_WORKFLOW[workflow].pareto_loss_ratio
    shorter = (other for other in others if other.complexity < selected.complexity)
    longer = (other for other in others if other.complexity > selected.complexity)
    front = [*_filter_non_dominated(shorter, math.inf, loss_ratio), selected]
    max_loss = min(member.loss for member in front) if reference_loss is None else reference_loss
    return front + _filter_non_dominated(longer, max_loss, loss_ratio)


def _filter_non_dominated(candidates: Iterable[Scored], max_loss: float, loss_ratio: float) -> list[Scored]:
    front: list[Scored] = []
    for candidate in sorted(candidates, key=lambda candidate: (candidate.complexity, candidate.loss)):
        if candidate.loss < loss_ratio * (front[-1].loss if front else max_loss):
            front.append(candidate)
    return front
