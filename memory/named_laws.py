"""Named laws as structures: those that match a problem join its library, and all can be searched by shape."""

from collections.abc import Sequence
from contextlib import closing, suppress

from lawsmith.memory.improvement_score import MIN_IMPROVEMENT_SCORE
from lawsmith.memory.library import Library
from lawsmith.memory.structure import Structure, is_snippet
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.laws.catalogue import may_be_law_name, search_laws_by_words
from lawsmith.tools.laws.law_fit import LawMatch
from lawsmith.tools.laws.named_law import NamedLaw
from lawsmith.tools.runtime.kernel_loading import ensure_kernels

MAX_SNIPPET_COUNT = 3
SEARCH_RESULT_COUNT = 10
PLACEHOLDER_VALUE = 1.3  # for a parameter whose value is unknown; embeddings ignore it


def convert_match_to_structure(match: LawMatch) -> Structure:
    """Return a structure whose snippets are the largest subexpressions of the fitted law `match`."""
    parts = sorted(filter(is_snippet, match.equation.list_subexpressions()), key=lambda part: -part.complexity)
    description = f"A named law that fits this table: {match.instance.expression}."
    return Structure(match.instance.title, description, tuple(parts[:MAX_SNIPPET_COUNT]), MIN_IMPROVEMENT_SCORE)


def search_laws(query: str, laws: Sequence[NamedLaw]) -> list[NamedLaw]:
    """Return those `laws` that best match `query`: by shape if it is an expression, and otherwise by words."""
    found = search_laws_by_words(query, laws) if may_be_law_name(query) else _search_laws_by_shape(query, laws)
    return found[:SEARCH_RESULT_COUNT]


def _search_laws_by_shape(expression: str, laws: Sequence[NamedLaw]) -> list[NamedLaw]:
    ensure_kernels()
    query = _fill_constants(parse(expression, _guess_variables(parse(expression, ()).constants, laws)))
    with closing(Library(capacity=len(laws))) as library:
        for law in laws:
            with suppress(InputError):  # undefined at the placeholder
                examples = {name: item.example for name, item in law.parameters.items() if item.example is not None}
                snippet = _fill_constants(parse(law.expression, law.inputs).substitute(examples))
                library.add_structure(Structure(law.name, law.formula, (snippet,), MIN_IMPROVEMENT_SCORE))
        nearest = library.find_nearest_to_snippets([query], SEARCH_RESULT_COUNT)
    if library.notes:
        raise InputError(library.notes[0])
    by_name = {law.name: law for law in laws}
    return [by_name[structure.name] for structure in nearest]


def _guess_variables(names: Sequence[str], laws: Sequence[NamedLaw]) -> list[str]:
    """Return those `names` that `laws` use as inputs more than as parameters, or else the nearest to that."""
    excess = {name: sum((name in law.inputs) - (name in law.parameters) for law in laws) for name in names}
    if not excess:
        raise InputError("The expression has no variable.")
    return [name for name in names if excess[name] > 0] or [max(names, key=excess.__getitem__)]


def _fill_constants(template: Equation) -> Equation:
    # Distinct values, so that no difference of two constants cancels.
    values = {name: PLACEHOLDER_VALUE ** (index + 1) for index, name in enumerate(template.constants)}
    return 1.0 * template.substitute(values)
