"""Feature screening: which of many inputs affect some values, alone or only in combination.

Each test is a forward selection of the input, or the pair, that best explains the residual of those already selected.
Arrays of inputs have the shape (input, row).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.ranks import compute_centered_ranks

SAMPLE_ROW_COUNT = 512
BASIS_SIZE = 6  # cosines of an input's rank, which approximate any smooth function of it
PAIR_BASIS_SIZES = (1, 2, 4, BASIS_SIZE)  # a small basis detects a simple effect best, a large one an oscillation
MAX_FULLY_PAIRED_INPUTS = 100  # with more inputs, pairs are tested with a smaller basis
OSCILLATION_ROW_COUNT = 256  # that test sorts the rows once for each pair
NEGLIGIBLE_VARIANCE = 1e-20  # a smaller unexplained fraction is rounding


def screen_inputs(inputs: Array, y: Array) -> tuple[int, ...]:
    """Return the indices of the `inputs` to search for `y`: all, if there are few or none has a detectable effect."""
    relevant = find_relevant_inputs(inputs, y) if len(inputs) > thresholds.MAX_UNSCREENED_INPUTS else []
    return tuple(sorted(relevant) or range(len(inputs)))


def rescreen_inputs(inputs: Array, screened: tuple[int, ...], used: list[int], residual: Array) -> tuple[int, ...]:
    """Add to the `screened` indices the `inputs` that an equation has `used`, and those that affect its `residual`."""
    if not np.isfinite(residual).all():
        return screened
    return tuple(sorted({*screened, *find_relevant_inputs(inputs, residual, used, thresholds.RESCREENING_LOG_ODDS)}))


def keep_strongest_inputs(problem: Problem, max_count: int) -> Problem:
    """Return `problem` with at most `max_count` inputs: the relevant ones, then the most correlated others."""
    if len(problem.inputs) <= max_count:
        return problem
    sample = problem.sample_rows(SAMPLE_ROW_COUNT, seed=0)
    inputs = np.array(list(sample.inputs.values()))
    strengths = np.square(_build_cosine_basis(inputs) @ compute_centered_ranks(sample.y)).sum(axis=1)
    ranking = dict.fromkeys([*find_relevant_inputs(inputs, sample.y), *np.argsort(-strengths).tolist()])
    names = [problem.variables[index] for index in sorted(list(ranking)[:max_count])]
    return replace(problem, inputs={name: problem.inputs[name] for name in names})


def find_relevant_inputs(
    inputs: Array, values: Array, known: Sequence[int] = (), log_odds: float = thresholds.SCREENING_LOG_ODDS
) -> list[int]:
    """Return the indices of the `inputs` that affect `values`: the `known` ones, then the most significant first.

    The evidence for an input must exceed the multiple-testing threshold by `log_odds`.
    """
    basis, ranks = _build_cosine_basis(inputs), compute_centered_ranks(values)
    relevant, unexplained = _select_forward(basis, ranks, known, log_odds, with_pairs=True)
    if unexplained > 0.5:
        relevant += _find_oscillating_inputs(inputs[:, :OSCILLATION_ROW_COUNT], ranks[:OSCILLATION_ROW_COUNT], log_odds)
    # The magnitude of a product shows each factor, whatever their number and signs.
    magnitude_ranks = compute_centered_ranks(np.abs(ranks))
    relevant += _select_forward(basis, magnitude_ranks, list(dict.fromkeys(relevant)), log_odds)[0]
    # A power law and a linear model need few rows, and show weak inputs too.
    for features, target in (_compute_log_magnitude(inputs), _compute_log_magnitude(values)), (inputs, values):
        relevant += _select_forward(_make_orthonormal(features[:, None]), target, known, log_odds)[0]
    is_proxy = np.abs(basis[:, 0] @ basis[relevant, 0].T) > thresholds.PROXY_RANK_CORRELATION * len(values)
    return list(dict.fromkeys([*relevant, *np.flatnonzero(is_proxy.any(axis=1)).tolist()]))


def _select_forward(
    basis: Array, values: Array, known: Sequence[int], log_odds: float, with_pairs: bool = False
) -> tuple[list[int], float]:
    """Return the selected inputs and the unexplained fraction of variance. `basis` is (input, function, row)."""
    input_count, function_count, row_count = basis.shape
    selected, values = list(known), _make_orthonormal(values[None])[0]
    while True:
        design = _build_design_matrix(basis[selected], with_pairs)
        span = np.linalg.qr(design.T)[0]
        residual = values - span @ (span.T @ values)
        unexplained, degrees_of_freedom = float(residual @ residual) / row_count, row_count - len(design)
        if unexplained < NEGLIGIBLE_VARIANCE or degrees_of_freedom < max(4, row_count // 3):
            return selected, unexplained
        residual /= np.sqrt(unexplained)
        explained = np.square(basis @ residual).cumsum(axis=1) / (row_count * degrees_of_freedom)
        chi_squares = -degrees_of_freedom * np.log1p(-np.minimum(explained, 1 - 1e-9))
        evidence = _compute_evidence(chi_squares, np.arange(1, function_count + 1)).max(axis=1)
        evidence[selected] = 0
        if evidence.max() > np.log(input_count) + log_odds:
            selected.append(int(evidence.argmax()))
            continue
        if not with_pairs:
            return selected, unexplained
        pair_evidence = _compute_pair_evidence(basis, residual)
        pair_evidence[np.ix_(selected, selected)] = 0
        if pair_evidence.max() <= np.log(input_count**2) + log_odds:
            return selected, unexplained
        selected += [int(index) for index in divmod(pair_evidence.argmax(), input_count) if index not in selected]


def _build_design_matrix(basis: Array, with_pairs: bool) -> Array:
    """Return a constant, each input's functions and their first-order products, as far as the rows allow."""
    input_count, _, row_count = basis.shape
    columns = [np.ones(row_count), *basis[:, : max(1, row_count // (8 * input_count + 1))].reshape(-1, row_count)]
    if with_pairs and input_count**2 < row_count // 4:
        columns += [basis[first, 0] * basis[second, 0] for first in range(input_count) for second in range(first)]
    return np.array(columns)


def _compute_pair_evidence(basis: Array, residual: Array) -> Array:
    """Return, for each pair of inputs, the evidence that products of their functions explain `residual`."""
    input_count, function_count = len(basis), BASIS_SIZE if len(basis) <= MAX_FULLY_PAIRED_INPUTS else 2
    flat = basis[:, :function_count].transpose(1, 0, 2).reshape(function_count * input_count, -1).astype(np.float32)
    weighted = flat * residual.astype(np.float32)
    scores = np.square(weighted @ flat.T) / (np.square(weighted) @ np.square(flat).T + 1e-9)
    blocks = scores.reshape(function_count, input_count, function_count, input_count)
    sizes = (size for size in PAIR_BASIS_SIZES if size <= function_count)
    by_size = [_compute_evidence(blocks[:size, :, :size].sum(axis=(0, 2)), size * size) for size in sizes]
    evidence: Array = np.max(by_size, axis=0)
    np.fill_diagonal(evidence, 0)
    return evidence


def _find_oscillating_inputs(inputs: Array, ranks: Array, log_odds: float) -> list[int]:
    """Return the input, or the two of a product or ratio, along which `ranks` are significantly autocorrelated."""
    input_count, row_count = inputs.shape
    first, second = np.triu_indices(input_count if input_count <= MAX_FULLY_PAIRED_INPUTS else 0, 1)
    scaled = (inputs / (np.abs(inputs).max(axis=1, keepdims=True) + 1e-300)).astype(np.float32)
    with np.errstate(all="ignore"):
        quantities = np.concatenate([scaled, scaled[first] * scaled[second], scaled[first] / scaled[second]])
    ordered = _make_orthonormal(ranks[None])[0].astype(np.float32)[quantities.argsort(axis=1)]
    z_scores = (ordered[:, 1:] * ordered[:, :-1]).sum(axis=1) / np.sqrt(row_count)
    best = int(z_scores.argmax())
    if z_scores[best] ** 2 / 2 <= np.log(len(z_scores)) + log_odds:
        return []
    return [best] if best < input_count else [int(side[(best - input_count) % len(first)]) for side in (first, second)]


def _compute_evidence(chi_square: Array, degrees_of_freedom: Array | int) -> Array:
    """Return Chernoff's lower bound on the negative log p-value of `chi_square`."""
    ratio = np.maximum(chi_square / degrees_of_freedom, 1)
    evidence: Array = degrees_of_freedom * (ratio - 1 - np.log(ratio)) / 2
    return evidence


def _build_cosine_basis(inputs: Array) -> Array:
    angles = np.pi * (np.array([compute_centered_ranks(column) for column in inputs]) + 1) / 2
    harmonics = np.arange(1, BASIS_SIZE + 1, dtype=np.float32)[:, None]
    return _make_orthonormal(np.cos(angles[:, None].astype(np.float32) * harmonics))


def _make_orthonormal(functions: Array) -> Array:
    """Apply Gram-Schmidt along the last two axes, to mean 0 and variance 1. A dependent function becomes zero."""
    result: Array = functions / (np.abs(functions).max(axis=-1, keepdims=True).astype(float) + 1e-300)
    result -= result.mean(axis=-1, keepdims=True)
    for index in range(result.shape[-2]):
        current, earlier = result[..., index : index + 1, :], result[..., :index, :]
        original_std = current.std(axis=-1, keepdims=True)
        current -= (current @ earlier.swapaxes(-1, -2)) @ earlier / result.shape[-1]
        std = current.std(axis=-1, keepdims=True)
        current /= np.where(std > 1e-4 * original_std, std, np.inf)
    return result


def _compute_log_magnitude(values: Array) -> Array:
    """Return log|values|, with zeros raised to the smallest positive magnitude."""
    magnitudes = np.abs(values)
    smallest = np.where(magnitudes > 0, magnitudes, magnitudes.max() + 1).min(axis=-1, keepdims=True)
    return np.asarray(np.log(np.maximum(magnitudes, smallest)))
