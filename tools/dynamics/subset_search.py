"""Best-subset regression over candidate terms, for one target's rate, linearized about a trajectory fit."""

from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import combinations
from math import comb, log
from typing import TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.dynamics.system_prior import compute_term_cost
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics import thresholds

MAX_TERMS = 8
MAX_ADDED_TERMS = 3
BEAM_WIDTH = 10
PROPOSAL_COUNT = 5  # including the current subset, if it is among the best
MAX_CURRENT_SUBSETS = 100  # of one size

_Subset: TypeAlias = tuple[int, ...]


def estimate_overdispersion(fit: TrajectoryFit, target: int) -> float:
    """Return the factor by which `fit` overstates deviance differences for one `target`.

    The likelihood treats defects as independent. Those of a wrong equation are smooth, and only sign changes count.
    """
    defects = fit.get_standardized_defects(target)
    independent_count = np.count_nonzero(defects[1:] * defects[:-1] < 0) + thresholds.MIN_INDEPENDENT_DEFECTS
    return max(1.0, float(defects @ defects) / independent_count)


class SubsetSearch:
    def __init__(
        self,
        fit: TrajectoryFit,
        target: int,
        current_terms: Sequence[Equation],
        candidate_terms: Sequence[Equation],
        repeated_hashes: Container[int],
    ) -> None:
        """Project every term onto the residual.

        Args:
            fit: about which to linearize.
            target: the index of the equation.
            current_terms: of that equation.
            candidate_terms: that may be added.
            repeated_hashes: the structure hashes of the other equations' terms, which cost less.
        """
        self._current, self._overdispersion = tuple(range(len(current_terms))), estimate_overdispersion(fit, target)
        self._has_large_defects = np.square(fit.get_standardized_defects(target)).sum() > 2
        self._terms, rate_changes, blocks = [], [fit.defects.rates[:, target]], []
        seen_values: set[bytes] = set()  # abs(x) is not a new term where x is positive
        for index, term in enumerate([*current_terms, *candidate_terms]):
            block = _evaluate_term(term, fit.defects.columns)
            is_usable = np.isfinite(np.square(block)).all() and block[0].tobytes() not in seen_values
            if is_usable or index < len(current_terms):
                seen_values.add(block[0].tobytes())
                blocks.append(range(len(rate_changes), len(rate_changes) + len(block)))
                self._terms.append(term)
                rate_changes += list(np.nan_to_num(block))
        effects = fit.eliminate_states(fit.defects.propagate_rate_changes(target, np.column_stack(rate_changes)))[1]
        effects[0] = effects[0] - fit.residual  # what the target's whole rate must explain

        # The other equations' constants adjust, so only the part orthogonal to their Jacobian counts.
        own_constants = fit.model.templates[target].constants
        nuisance = fit.jacobian[[index for index, name in enumerate(fit.model.values) if name not in own_constants]]
        triangle = np.asarray(np.linalg.qr(np.vstack([nuisance, effects]).T, mode="r"))
        regressors = triangle[len(nuisance) :, len(nuisance) :].T
        self._response, self._norms = regressors[0], np.append(np.linalg.norm(regressors, axis=1) + 1e-300, 1.0)
        self._regressors = np.vstack([regressors, 0 * self._response]) / self._norms[:, None]  # the last is padding
        self._gram, self._correlations = self._regressors @ self._regressors.T, self._regressors @ self._response
        width, measurement_count = max(map(len, blocks)), fit.grid.trajectories.measurements.size
        self._blocks = np.array([[*block, *[-1] * (width - len(block))] for block in blocks])
        is_repeated = np.array([term.structure_hash in repeated_hashes for term in self._terms])
        form_costs = np.array(list(map(compute_term_cost, self._terms)))
        self._costs = form_costs * (1 - thresholds.REPEATED_TERM_DISCOUNT * is_repeated)
        self._costs += [len(block) * log(measurement_count) for block in blocks]  # BIC estimates the constants' cost

    def propose_equations(self, common_hashes: Container[int]) -> list[Equation]:
        """Return the best other sums, by a beam search over their size that also starts from the current terms.

        Sums of terms in `common_hashes` have their own beam: each explains little alone, and would be crowded out.
        """
        current, is_common = self._current, np.array([term.structure_hash in common_hashes for term in self._terms])
        lengths: dict[_Subset, float] = {(): self._response @ self._response / self._overdispersion}
        beam: list[_Subset] = [()]
        best_by_size, indices = [], range(len(self._terms))
        for size in range(1, min(len(current) + MAX_ADDED_TERMS, MAX_TERMS, len(self._terms)) + 1):
            extended = {tuple(sorted((*subset, index))) for subset in beam for index in indices if index not in subset}
            reduced = list(combinations(current, size)) if comb(len(current), size) <= MAX_CURRENT_SUBSETS else []
            subsets = np.array(sorted(extended.union(reduced)))
            squares = self._solve_subsets(self._blocks[subsets].reshape(len(subsets), -1))[1]
            scores = squares / self._overdispersion + self._costs[subsets].sum(axis=1)
            lengths |= zip(map(tuple, subsets.tolist()), scores.tolist(), strict=True)
            ranked = subsets[scores.argsort()]
            ranked_common = ranked[is_common[ranked].all(axis=1)]
            beam = list(map(tuple, [*ranked[:BEAM_WIDTH].tolist(), *ranked_common[:BEAM_WIDTH].tolist()]))
            best_by_size.append(beam[0])
            beam += sorted(reduced, key=lengths.__getitem__)[:BEAM_WIDTH]
        max_length = lengths.get(current, np.inf) + 2 * thresholds.CLOSE_DESCRIPTION_LENGTH
        best = [
            subset
            for subset in sorted(lengths, key=lengths.__getitem__)[:PROPOSAL_COUNT]
            if lengths[subset] < max_length
        ]
        if self._has_large_defects:  # process noise hides most of what a better sum would gain
            best += best_by_size[max(len(current) - 1, 0) : len(current) + 2]
        return list(filter(None, (self._build_sum(subset) for subset in dict.fromkeys(best) if subset != current)))

    def _solve_subsets(self, indices: Indices) -> tuple[Array, Array]:
        """Return the coefficients and the residual sum of squares for each row of regressor `indices`."""
        gram = self._gram[indices[:, :, None], indices[:, None, :]] + 1e-12 * np.eye(indices.shape[1])
        coefficients = np.linalg.solve(gram, self._correlations[indices, None])[:, :, 0]
        dense = np.zeros((len(indices), len(self._regressors)))
        np.put_along_axis(dense, indices, coefficients, axis=1)
        return coefficients / self._norms[indices], np.square(dense @ self._regressors - self._response).sum(axis=1)

    def _build_sum(self, subset: _Subset) -> Equation | None:
        values = self._solve_subsets(self._blocks[None, subset, 0])[0][0].tolist() if subset else []
        pairs = zip(subset, values, strict=True)
        terms = tuple(self._terms[index].terms[0]._replace(coefficient=value) for index, value in pairs)
        try:
            return Equation.from_terms(terms, self._terms[0].variables)
        except EquationError:
            return None


def _evaluate_term(term: Equation, columns: dict[str, Array]) -> Array:
    """Return the values of `term`, stacked on their derivatives by its inner constants."""
    model = _extract_inner_constants(term)
    values, jacobian = evaluate_with_jacobian(
        model.templates[0], columns | model.get_group_values(0), list(model.values)
    )
    return np.vstack([values, jacobian])


@lru_cache(maxsize=1024)
def _extract_inner_constants(term: Equation) -> ParametricModel:
    return ParametricModel.from_equations([Equation.from_terms((term.terms[0]._replace(free=False),), term.variables)])
