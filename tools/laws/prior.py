"""The prior over named laws and assignments of columns, given the headers, units and description of a problem."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.units import Unit, parse_unit
from lawsmith.tools.laws import hyperparameters as hp
from lawsmith.tools.laws.catalogue import has_any_word, list_keywords, load_quantities, split_words
from lawsmith.tools.laws.named_law import LawVariable, NamedLaw

CELSIUS_ZERO = 273.15
MAX_CELSIUS_MINIMUM = 150.0  # a temperature column without a unit whose minimum is lower may be in °C
UNINFORMATIVE_NAME = re.compile(r"(?i)(x|y|col|column)_?\d*|target")
UNINFORMATIVE_WORDS = {"law", "laws", "model", "equation", "formula", "with", "and", "of", "the", "to", "in", "a", "s"}


class Column(NamedTuple):
    """A column of the problem as the value of a law's variable."""

    name: str
    offset: float = 0.0  # added to it, to give kelvin

    @property
    def expression(self) -> str:
        return f"({self.name} + {self.offset})" if self.offset else self.name


class Assignment(NamedTuple):
    law: NamedLaw
    columns: tuple[Column, ...]  # for `law.inputs`
    prior: float
    context_factor: float  # the likelihood ratio of the headers, units and description


class LawPrior:
    """Computes the prior of laws for `problem`, whose columns have `units`.

    Args:
        problem: supplies the headers, their descriptions and `about`.
        units: by variable name, for those columns that have one.
        input_variants: for each of the user's inputs, its variables in `problem`: itself, then any in kelvin.
    """

    def __init__(
        self, problem: Problem, units: Mapping[str, Unit], input_variants: Mapping[str, Sequence[str]]
    ) -> None:
        self._problem, self._units, self._state = problem, units, problem.rate_of
        self._input_variants = input_variants
        self._words = {
            name: split_words(f"{problem.headers.get(name, name)} {problem.descriptions.get(name, '')}")
            for name in (*input_variants, problem.target)
        }
        self._about_words = split_words(problem.about) - UNINFORMATIVE_WORDS
        self._quantities = {
            name: {
                key
                for key, quantity in load_quantities().items()
                if has_any_word(quantity.keywords, words) or name.partition("_")[0] in quantity.symbols
            }
            for name, words in self._words.items()
        }
        self._unit_factors: dict[tuple[str | None, str], float] = {}

    def list_assignments(self, laws: Sequence[NamedLaw], inputs: Sequence[str]) -> list[Assignment]:
        """Return each of `laws` under each assignment of `inputs`, likeliest first. The priors sum to 1 at most."""
        weighted = [item for law in laws for item in self._iter_weighted_assignments(law, inputs)]
        generic, specific = ([item for item in weighted if item.law.is_generic == value] for value in (True, False))
        context_free_total = sum(item.prior / item.context_factor for item in specific)
        mean_factor = sum(item.prior for item in specific) / context_free_total if specific else 1.0
        generic_share = max(hp.GENERIC_SHARE / math.sqrt(max(mean_factor, 1.0)), hp.MIN_GENERIC_SHARE)
        assignments = []
        for share, family in ((generic_share, generic), (1 - generic_share, specific)):
            total = sum(assignment.prior for assignment in family)
            assignments += [
                Assignment(law, columns, share * weight / total, factor) for law, columns, weight, factor in family
            ]
        return sorted(assignments, key=lambda assignment: -assignment.prior)

    def _iter_weighted_assignments(self, law: NamedLaw, inputs: Sequence[str]) -> Iterator[Assignment]:
        weight = hp.USAGE_WEIGHTS[law.usage] * hp.UNUSED_INPUT_FACTOR ** (len(inputs) - len(law.inputs))
        if (law.state is None) != (self._state is None):
            weight *= hp.RATE_LAW_FACTOR
        law_factor = self._compute_topic_factor(law)
        if law.state is None:
            law_factor *= self._compute_column_factor(law.target, law.variables[law.target], self._problem.target)
        column_factors = {
            (key, name): self._compute_column_factor(key, law.variables[key], name)
            for key in law.inputs
            for name in inputs
        }
        for names in itertools.permutations(inputs, len(law.inputs)):
            names_by_symbol = dict(zip(law.inputs, names, strict=True))
            if law.state and self._state and names_by_symbol[law.state] != self._state:
                continue
            factor = law_factor * math.prod(column_factors[pair] for pair in names_by_symbol.items())
            column_choices = (self._list_columns(law.variables[key], name) for key, name in names_by_symbol.items())
            for columns in itertools.product(*column_choices):
                yield Assignment(law, columns, weight * factor / math.perm(len(inputs), len(names)), factor)

    def _list_columns(self, variable: LawVariable, name: str) -> list[Column]:
        if variable.quantity != "absolute_temperature":
            return [Column(self._input_variants[name][0])]
        searched_name = self._input_variants[name][-1]
        may_be_celsius = (
            searched_name not in self._units
            and "temperature" in self._quantities[name]
            and self._problem.inputs[searched_name].min() < MAX_CELSIUS_MINIMUM
        )
        return [*([Column(searched_name, CELSIUS_ZERO)] if may_be_celsius else []), Column(searched_name)]

    def _compute_topic_factor(self, law: NamedLaw) -> float:
        if not self._about_words:
            return 1.0
        names = [split_words(name) - UNINFORMATIVE_WORDS for name in (law.name, *law.aliases)]
        if any(words and words <= self._about_words for words in names):
            return hp.LAW_NAME_FACTOR
        topics = (split_words(law.field).union(*names), list_keywords(law))
        return float(hp.TOPIC_FACTOR ** sum(has_any_word(keywords, self._about_words) for keywords in topics))

    def _compute_column_factor(self, symbol: str, variable: LawVariable, name: str) -> float:
        has_keyword = has_any_word(variable.keywords, self._words[name])
        factor = hp.KEYWORD_FACTOR if has_keyword else 1.0
        has_symbol = symbol == name.partition("_")[0] and not UNINFORMATIVE_NAME.fullmatch(symbol)
        if variable.quantity in self._quantities[name]:
            factor *= hp.QUANTITY_FACTOR
        elif variable.quantity and not (has_keyword or has_symbol or UNINFORMATIVE_NAME.fullmatch(name)):
            factor *= hp.OTHER_QUANTITY_FACTOR if self._quantities[name] else 1.0
            factor *= hp.MISSING_NAME_FACTOR if load_quantities()[variable.quantity].is_usually_named else 1.0
        if has_symbol:
            factor *= hp.SYMBOL_FACTOR
        if (key := (variable.quantity, name)) not in self._unit_factors:
            self._unit_factors[key] = self._compute_unit_factor(*key)
        return factor * self._unit_factors[key]

    def _compute_unit_factor(self, quantity: str | None, name: str) -> float:
        if quantity is None or name not in self._units or not load_quantities()[quantity].units:
            return 1.0
        dimensions = [unit.dimension for unit in map(parse_unit, load_quantities()[quantity].units) if unit]
        return hp.UNIT_FACTOR if self._units[name].dimension in dimensions else hp.OTHER_UNIT_FACTOR
