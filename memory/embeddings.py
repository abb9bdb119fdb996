"""A snippet's embedding: its values at fixed points, concatenated with hashed operator paths. No model is needed."""

import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation, Term, parse
from lawsmith.tools.equation.operators import INPUT

# Stored vectors depend on all four values: changing one needs a new store format.
PROBE_COUNT = 32  # points at which a snippet is evaluated
PROBE_RANGE = (0.1, 4.0)  # positive for logarithms and roots, and wide enough for a sine to change direction
PROBE_CONSTANT = 1.5  # replaces every fitted constant, whose value depends on the units of one problem
HASH_BUCKET_COUNT = 64

OperatorPath = tuple[str, ...]


def embed_snippet(snippet: Equation) -> Array:
    """Return a unit vector for `snippet` that depends on neither its variable names nor its fitted constants."""
    template = canonicalize_snippet(snippet)
    return _normalise_vector(
        np.concatenate([_normalise_vector(_evaluate_at_probes(template)), _normalise_vector(_count_paths(template))])
    )


def canonicalize_snippet(snippet: Equation) -> Equation:
    """Return the template of `snippet` over x0, x1, ..., numbered by position in the tree and not by name."""
    paths = sorted(_iter_operator_paths(snippet, snippet.terms))
    ordered = sorted(snippet.used_variables, key=lambda name: [path for variable, path in paths if variable == name])
    new_names = {name: f"x{index}" for index, name in enumerate(ordered)}
    return rename_variables(snippet, new_names, tuple(new_names.values())).to_template()


def rename_variables(equation: Equation, new_names: Mapping[str, str], variables: tuple[str, ...]) -> Equation:
    """Return `equation` over `variables`, with each key of `new_names` replaced by its value."""
    return equation.substitute({old: parse(new, variables) for old, new in new_names.items()}, variables)


def _evaluate_at_probes(template: Equation) -> Array:
    # Constants are passed as arrays: substituting them could cancel a denominator, which `substitute` rejects.
    constants = dict.fromkeys(template.constants, np.full(PROBE_COUNT, PROBE_CONSTANT))
    # An irrational step gives a low-discrepancy sequence, and a different one for each variable.
    steps = np.arange(1, PROBE_COUNT + 1)
    low, high = PROBE_RANGE
    probes = {
        name: low + (high - low) * (steps * np.log(2 + index) % 1) for index, name in enumerate(template.variables)
    }
    with np.errstate(all="ignore"):
        compressed = np.arcsinh(template(probes | constants))  # limits the influence of poles
        values = np.nan_to_num(compressed, nan=0, posinf=0, neginf=0)
    return np.asarray(values - values.mean())


def _count_paths(template: Equation) -> Array:
    counts = np.zeros(HASH_BUCKET_COUNT)
    for _, path in _iter_operator_paths(template, template.terms):
        for start in range(len(path)):  # every suffix, so that a subexpression is similar to its parent
            counts[zlib.crc32("/".join(path[start:]).encode()) % HASH_BUCKET_COUNT] += 1
    return counts


def _iter_operator_paths(
    equation: Equation, terms: Sequence[Term], prefix: OperatorPath = ()
) -> Iterator[tuple[str, OperatorPath]]:
    """Yield, for each occurrence of a variable in `terms`, its name and the operators from the root down to it."""
    for term in terms:
        product = ("*",) if len(term.factors) > 1 else ()
        for factor in term.factors:
            path = (*prefix, *product, f"{factor.kind}^{'c' if factor.free else factor.exponent}")
            if factor.argument:
                yield from _iter_operator_paths(equation, factor.argument, path)
            elif factor.kind == INPUT:
                yield equation.variables[factor.index], path


def _normalise_vector(vector: Array) -> Array:
    return vector / (float(np.linalg.norm(vector)) or 1.0)
