"""The entry point for a search or a fit: which named laws explain a problem."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.units import Unit
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.laws import hyperparameters as hp
from lawsmith.tools.laws.law_fit import LawFitter, LawMatch
from lawsmith.tools.laws.matching import LawForm, fit_best_scaling, group_by_form, match_forms
from lawsmith.tools.laws.named_law import NamedLaw, list_symbols
from lawsmith.tools.laws.prior import LawPrior
from lawsmith.tools.laws.unknown_terms import match_extended_forms
from lawsmith.tools.selection.proposal import LawNotes, Proposal
from lawsmith.tools.statistics.thresholds import NAMED_LAW_PRIOR_EXPONENT

# Equivalent forms of a law use functions from the same families.
_FUNCTION_FAMILIES = ({"exp", "cosh", "sinh", "tanh"}, {"log", "log10"}, {"sin", "cos", "tan"}, {"min", "max", "abs"})


@dataclass(frozen=True, eq=False)
class LawMatcher:
    """Matches `laws` to samples of one problem.

    Attributes:
        laws: the catalogue.
        units: of the problem's columns, by variable name.
        input_variants: for each of the user's inputs, its variables in the problem: itself, then any in kelvin.
        topic: the user's description of the experiment, and any law that they named.
        seed: for the fits.
    """

    laws: Sequence[NamedLaw]
    units: Mapping[str, Unit]
    input_variants: Mapping[str, Sequence[str]]
    topic: str = ""
    seed: int = 0

    def match_laws(
        self, sample: Problem, noise_scale: Array, equations: Sequence[Equation], is_noise_floor: bool
    ) -> list[LawMatch]:
        """Return the laws that fit `sample` best, best first.

        Args:
            sample: the rows to fit.
            noise_scale: for each row, up to a common factor.
            equations: the search's best, best first.
            is_noise_floor: whether the first of them leaves only noise.
        """
        is_univariate = len(self._list_used_inputs(equations[:1])) <= 1
        forms = self._list_forms(sample, equations)[
            : hp.MAX_SCREENED_FORMS if is_univariate else hp.MAX_MULTIVARIATE_FORMS
        ]
        return match_forms(forms, self._create_fitter(sample, noise_scale), equations[0], is_noise_floor)

    def recognize_equation(self, sample: Problem, noise_scale: Array, equation: Equation) -> list[LawMatch]:
        """Return the laws that may be equivalent to the exact `equation`. Few need fitting, so this is quick.

        `sample` and `noise_scale` are as for `match_laws`.
        """
        constant_count, families = len(equation.to_template().constants), _list_function_families(equation.text())
        inputs = self._list_used_inputs([equation])
        laws = [
            law
            for law in self.laws
            if len(law.inputs) == len(inputs)
            and len(law.parameters) <= constant_count
            and _list_function_families(law.expression) == families
        ]
        forms = group_by_form(self._create_prior(sample).list_assignments(laws, inputs))
        return match_forms(forms, self._create_fitter(sample, noise_scale), equation, is_noise_floor=True)

    def extend_laws(
        self, sample: Problem, noise_scale: Array, equations: Sequence[Equation], matches: Sequence[LawMatch]
    ) -> list[LawMatch]:
        """Return the best sums of a law and one term of `equations`, unless one of `matches` fits as well as those.

        `sample` and `noise_scale` are as for `match_laws`.
        """
        fitter = self._create_fitter(sample, noise_scale)
        law_deviance = min((fitter.compute_equation_deviance(match.equation) for match in matches), default=math.inf)
        if law_deviance < fitter.compute_equation_deviance(equations[0]) + hp.MIN_UNEXPLAINED_DEVIANCE:
            return []
        return match_extended_forms(self._list_forms(sample, equations), equations, fitter)

    def create_proposal(self, match: LawMatch) -> Proposal:
        """Return `match` as a candidate for model selection."""
        instance = match.instance
        meanings = {name: parameter.meaning for name, parameter in instance.parameters.items() if parameter.meaning}
        notes = LawNotes(meanings, instance.compute_parameter_units(self.units), instance.derived, match.is_expected)
        return Proposal(
            match.template,
            instance.expression,
            "named_law",
            NAMED_LAW_PRIOR_EXPONENT * instance.prior_cost,
            start=match.values,
            bounds=instance.bounds,
            law_name=instance.title,
            law_notes=notes,
        )

    def fit_named_law(self, law: NamedLaw, problem: Problem) -> LawMatch:
        """Return `law` fitted to `problem`, under the assignment of inputs that its headers and its fit favour.

        Raises:
            InputError: if `law` has too many inputs, or cannot be fitted.
        """
        if not len(law.inputs) <= len(self.input_variants) <= hp.MAX_NAMED_FIT_INPUTS:
            raise InputError(
                f"{law.name} is {law.formula}, with {len(law.inputs)} input(s), and the table has "
                f"{len(self.input_variants)}. Name the columns with --inputs, or write the formula in their names."
            )
        sample = problem.sample_rows(hp.NAMED_FIT_ROWS, self.seed)
        fitter = LawFitter(sample, np.ones(sample.rows) if sample.sigma is None else sample.sigma, self.seed, True)
        forms = group_by_form(self._create_prior(sample).list_assignments([law], list(self.input_variants)))
        matches = [match for form in forms[: hp.MAX_REFINED_FORMS] if (match := fit_best_scaling(form, fitter))]
        if not matches:
            raise InputError(
                f"{law.name}, {law.formula}, cannot be fitted to these {problem.rows} rows with parameters of the "
                "right signs. Write its formula in your columns' names to fit it with any signs."
            )
        return fitter.normalize_parameters(min(matches, key=lambda match: match.score))

    def _create_prior(self, sample: Problem) -> LawPrior:
        return LawPrior(replace(sample, about=self.topic), self.units, self.input_variants)

    def _list_forms(self, sample: Problem, equations: Sequence[Equation]) -> list[LawForm]:
        # Inputs that the best equations use come first, since a wide table has too many assignments.
        inputs = list(dict.fromkeys([*self._list_used_inputs(equations), *self.input_variants]))[: hp.MAX_INPUT_COUNT]
        return group_by_form(self._create_prior(sample).list_assignments(self.laws, inputs))

    def _list_used_inputs(self, equations: Sequence[Equation]) -> list[str]:
        sources = {
            searched: name for name, searched_names in self.input_variants.items() for searched in searched_names
        }
        used = (name for equation in equations for name in equation.used_variables)
        return list(dict.fromkeys(sources[name] for name in used if name in sources))

    def _create_fitter(self, sample: Problem, noise_scale: Array) -> LawFitter:
        rows = np.sort(np.random.default_rng(self.seed).permutation(sample.rows)[: hp.SCREENING_ROWS])
        return LawFitter(sample.select_rows(rows), noise_scale[rows], self.seed)


def _list_function_families(expression: str) -> list[bool]:
    symbols = list_symbols(expression)
    return [not family.isdisjoint(symbols) for family in _FUNCTION_FAMILIES]
