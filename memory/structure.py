"""Structures (RESTART, section 4.3), and their extraction from the difference between two equations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lawsmith.memory.embeddings import canonicalize_snippet, rename_variables
from lawsmith.tools.equation import Equation, Term, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.solvers import Scored

MAX_SNIPPETS_PER_IMPROVEMENT = 2  # further ones usually repeat the same change inside larger terms
MAX_SNIPPET_COMPLEXITY = 16  # a larger subexpression is too specific to reuse
MIN_VALIDATED_TERM_COMPLEXITY = 4  # the search finds simpler terms without help
VALIDATED_SCORE = 100.0  # for a term of a final law; an improvement's score is always lower

# A fitted number is printed with a decimal point or an exponent. The lookahead excludes fixed powers such as **1.5.
_FITTED_NUMBER = re.compile(r"(?<![\w.])(?!(?<=\*\*)\d+\.5(?!\d))\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+)")


@dataclass(frozen=True)
class Structure:
    """A named set of snippets that produced a large improvement in loss."""

    name: str
    description: str
    snippets: tuple[Equation, ...]
    score: float  # the paper's s_fit of that improvement, from 0 to 100


@dataclass(frozen=True)
class StructureCandidate:
    """A structure that is not stored yet, with the improvement from `parent` to `child` that produced it."""

    parent: Scored
    child: Scored
    structure: Structure


@dataclass(frozen=True)
class LibrarySnapshot:
    """The contents of a run's library. Each mapping is keyed by structure name."""

    inherited: dict[str, Structure] | None  # read from the shared library; None reads it again
    own: dict[str, Structure]  # added or extended by this run, and not evicted
    learned: dict[str, Structure]  # everything this run added, including evicted structures


def extract_structure(parent: Scored, child: Scored, score: float) -> StructureCandidate | None:
    """Return the simplest subexpressions that `child` has and `parent` lacks, with `score`; None if there are none."""
    parent_hashes = {part.structure_hash for part in parent.equation.list_subexpressions()}
    child_parts = {part.structure_hash: part for part in child.equation.list_subexpressions()}
    new_parts = [part for key, part in child_parts.items() if key not in parent_hashes and is_snippet(part)]
    snippets = tuple(sorted(new_parts, key=lambda part: part.complexity)[:MAX_SNIPPETS_PER_IMPROVEMENT])
    if not snippets:
        return None
    description = (
        f"Cut the loss from {parent.loss:.2g} to {child.loss:.2g} "
        f"when {parent.equation.text(3)} became {child.equation.text(3)}."
    )
    name = canonicalize_snippet(snippets[0]).text()
    return StructureCandidate(parent, child, Structure(name, description, snippets, score))


def extract_validated_terms(law: Equation) -> list[Structure]:
    """Return one structure per term of a final `law`. Related laws share terms more often than search steps."""
    terms = (Equation.from_terms((Term(1.0, term.factors, True),), law.variables) for term in law.terms)
    description = f"A term of the law {law.text(3)}."
    return [
        Structure(canonicalize_snippet(term).text(), description, (term,), VALIDATED_SCORE)
        for term in terms
        if term.complexity >= MIN_VALIDATED_TERM_COMPLEXITY
    ]


def merge_structure(structures: dict[str, Structure], new: Structure) -> Structure:
    """Merge `new` into `structures` by name, as the paper does: all snippets, best score, earliest description."""
    old = structures.get(new.name, new)
    # Of two snippets that differ only in their constants, keep the later: it was fitted inside a better equation.
    snippets = {get_snippet_key(snippet): snippet for snippet in old.snippets + new.snippets}
    structures[new.name] = Structure(new.name, old.description, tuple(snippets.values()), max(old.score, new.score))
    return structures[new.name]


def sort_by_score(structures: Iterable[Structure]) -> list[Structure]:
    """Sort `structures` by descending score, and then by name."""
    return sorted(structures, key=lambda structure: (-structure.score, structure.name))


def is_snippet(subexpression: Equation) -> bool:
    """Return True if `subexpression` is worth storing. A power of one variable is not: the search tries them all."""
    factors = [factor for term in subexpression.terms for factor in term.factors]
    is_compound = len(factors) > 1 or any(factor.argument for factor in factors)
    return is_compound and bool(subexpression.used_variables) and subexpression.complexity <= MAX_SNIPPET_COMPLEXITY


def get_snippet_key(snippet: Equation) -> str:
    """Return a key that identifies `snippet` regardless of its fitted constants."""
    return snippet.to_template().text()


def parse_snippet(text: str, variables: tuple[str, ...]) -> Equation:
    """Parse stored `text` over `variables`, keeping its fitted numbers free so that they can be refitted."""
    values: dict[str, float] = {}
    unused_names = generate_unused_names(variables)

    def replace_number(match: re.Match[str]) -> str:
        values[name := next(unused_names)] = float(match[0])
        return name

    return 1.0 * parse(_FITTED_NUMBER.sub(replace_number, text), variables).substitute(values)


def bind_snippet(snippet: Equation, variables: tuple[str, ...], rng: np.random.Generator) -> Equation | None:
    """Rewrite `snippet` over `variables`, matched by name or else drawn from `rng`; None if there are too few."""
    if snippet.variables == variables:
        return snippet
    unmatched = [name for name in snippet.used_variables if name not in variables]
    available = [name for name in variables if name not in snippet.used_variables]
    if len(unmatched) > len(available):
        return None
    replacements = dict(zip(unmatched, (available[index] for index in rng.permutation(len(available))), strict=False))
    return rename_variables(snippet, replacements, variables)
