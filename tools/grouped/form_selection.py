"""Select one form for all groups, from equations that searches found on some of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation.operators import INPUT
from lawsmith.tools.equation.rewriting import rewrite_for_display
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import fit_constants, validate_values_and_bounds
from lawsmith.tools.fitting.gauss_newton import is_never_stopped
from lawsmith.tools.fitting.parameters import ParametricModel, free_constants
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.grouped.grouped_fit import GroupedFit, fit_groups, fit_unshared
from lawsmith.tools.selection.parameter_tying import tie_parameters
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.selection.selection_context import SelectionContext
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.noise_model import NoiseModel

COMPARED_GROUP_COUNT = 12  # forms are compared on this many groups, or on more if they are small
COMPARED_ROW_COUNT = 200  # of each group
MAX_CONSTANTS = 8
VARIED_FORM_COUNT = 3  # the best forms, whose neighbors are tried too
TIED_FORM_COUNT = 5  # tying takes many fits, so only the most promising forms get it
REFITTED_FORM_COUNT = 12  # after a change of the noise estimate
MIN_NOISE_CHANGE = 0.1  # in the standard deviation of the log noise scale: a smaller change is ignored


@dataclass
class FormSelection:
    """The forms that have been tried on a sample of the groups, by structure hash."""

    data: GroupedData  # the sample
    context: SelectionContext
    unshared_fits: dict[int, GroupedFit | None] = field(default_factory=dict)  # None for a form that cannot be fitted
    tied_fits: dict[int, GroupedFit] = field(default_factory=dict)

    @staticmethod
    def from_data(data: GroupedData, context: SelectionContext) -> "FormSelection":
        """Return an empty selection on a sample of `data`, under `context`."""
        group_count = max(COMPARED_GROUP_COUNT, COMPARED_ROW_COUNT * data.group_count // data.problem.rows)
        return FormSelection(data.sample_groups(group_count, COMPARED_ROW_COUNT, context.seed), context)

    @staticmethod
    def from_dict(fields: Mapping[str, Any], data: GroupedData, context: SelectionContext) -> "FormSelection":
        """Restore a selection from the `fields` of `to_dict`, with the `data` and `context` of `from_data`."""
        sample = replace(
            FormSelection.from_data(data, context).data,
            noise_models=tuple(NoiseModel(**model) for model in fields["noise_models"]),
            noise_scale=np.array(fields["noise_scale"], dtype=float),
            inlier_mask=np.array(fields["inlier_mask"], dtype=bool),
        )
        unshared, tied = (
            {key: model and GroupedFit(sample, ParametricModel.from_dict(model)) for key, model in fields[name]}
            for name in ("unshared_models", "tied_models")
        )
        return FormSelection(sample, context, unshared, tied)

    def to_dict(self) -> dict[str, Any]:
        """Return the state exactly, as JSON values."""
        return {
            "noise_models": list(map(asdict, self.data.noise_models)),
            "noise_scale": self.data.noise_scale.tolist(),
            "inlier_mask": self.data.inlier_mask.tolist(),
            "unshared_models": [[key, fit and fit.model.to_dict()] for key, fit in self.unshared_fits.items()],
            "tied_models": [[key, fit.model.to_dict()] for key, fit in self.tied_fits.items()],
        }

    @property
    def ranked_fits(self) -> list[GroupedFit]:
        """The tied fits, shortest description first. A proposal leads the other spellings of its curve."""
        ranked = sorted(self.tied_fits.values(), key=lambda fit: fit.description_length)
        for fit in ranked:
            is_same_curve = (
                abs(fit.deviance - ranked[0].deviance) < 0.2 and fit.degrees_of_freedom == ranked[0].degrees_of_freedom
            )
            if is_same_curve and fit.model.proposal_text is not None:
                return [fit, *(other for other in ranked if other is not fit)]
        return ranked

    def add_equations(self, equations: Iterable[Equation], proposals: Sequence[Proposal] = ()) -> "FormSelection":
        """Fit `proposals`, `equations` and the neighbors of the best forms, update the noise, and return self.

        Once the context says to stop, only as much is fitted as is needed to have a best form.

        Raises:
            InputError: if no form so far meets the constraints and is defined in every group.
        """
        self._fit_proposals(proposals)
        self._fit_equations(equations)
        if not self.tied_fits:
            raise InputError("Found no equation that meets the constraints and can be fitted to every group.")
        self._update_noise()
        previous_best = None
        while not (self.context.is_constrained or self.context.should_stop() or previous_best is self.ranked_fits[0]):
            previous_best, best_fits = self.ranked_fits[0], self.ranked_fits[:VARIED_FORM_COUNT]
            self._fit_equations(other for fit in best_fits for other in self._generate_neighbors(fit.model))
        if not self.context.should_stop():
            self._update_noise()
        return self

    def _fit_proposals(self, proposals: Sequence[Proposal]) -> None:
        context, data = self.context, self.data
        for proposal in [] if context.is_constrained else proposals:
            key, template = proposal.template.structure_hash, proposal.template
            if key in self.unshared_fits or len(template.constants) > MAX_CONSTANTS or context.should_stop():
                continue
            self.unshared_fits[key] = None
            with suppress(InputError):  # undefined on these rows
                template = template.substitute({}, data.problem.variables)
                pooled = fit_constants(template, data.problem, start=proposal.start, bounds=proposal.bounds)
                model = replace(
                    ParametricModel.from_values(template, {**pooled.values, **proposal.start}),
                    user_constants=frozenset(template.constants),
                    bounds=validate_values_and_bounds(template.constants, {}, proposal.bounds),
                    proposal_text=proposal.text,
                    proposal_cost=proposal.prior_cost + thresholds.SOURCE_COSTS[proposal.source],
                )
                if context.allows_equation(pooled.equation):
                    self.unshared_fits[key] = self._fit_within_shape(model)

    def _fit_equations(self, equations: Iterable[Equation]) -> None:
        context = self.context
        for equation in (
            free_constants(rewrite_for_display(equation), context.fixed_offsets) for equation in equations
        ):
            if self.tied_fits and context.should_stop():
                break
            if equation.structure_hash in self.unshared_fits or not context.allows_equation(equation):
                continue
            model, fit = context.build_model([equation]), None
            if model and len(model.values) <= MAX_CONSTANTS:
                fit = self._fit_within_shape(model)
            self.unshared_fits[equation.structure_hash] = fit
            if not self.tied_fits:
                self._tie_promising_fits()
        self._tie_promising_fits()

    def _fit_within_shape(self, model: ParametricModel) -> GroupedFit | None:
        fit = fit_unshared(self.data, model, self.context.seed, self.context.should_stop)
        return fit if fit and self.context.allows_model(fit.model) else None

    def _list_promising_fits(self) -> list[tuple[int, GroupedFit]]:
        fits = ((key, fit) for key, fit in self.unshared_fits.items() if fit)
        return sorted(fits, key=lambda pair: pair[1].estimated_tied_length)

    def _tie_promising_fits(self) -> None:
        margin = thresholds.CLOSE_DESCRIPTION_LENGTH
        for rank, (key, fit) in enumerate(self._list_promising_fits()[:TIED_FORM_COUNT]):
            should_stop = self.context.should_stop if rank else is_never_stopped  # the answer needs the best one
            max_length = self.ranked_fits[0].description_length + margin if self.tied_fits else None
            is_promising = max_length is None or fit.estimated_tied_length < max_length
            if is_promising and key not in self.tied_fits and not should_stop():
                tied = tie_parameters(fit, should_stop, fit.variance_inflation)
                is_kept = self.context.allows_model(tied.model) and not self._has_conventional_form(tied.model)
                self.tied_fits[key] = tied if is_kept else fit

    def _has_conventional_form(self, model: ParametricModel) -> bool:
        """Return True if `model` respells a known form, as 1/(1 + k/x**n) does x/(x + k) once n is snapped to 1."""
        equation = model.get_equations()[0]
        own_hash, conventional_hash = (
            free_constants(form, self.context.fixed_offsets).structure_hash
            for form in (equation, rewrite_for_display(equation))
        )
        return (
            not model.user_constants
            and own_hash != conventional_hash
            and bool(self.unshared_fits.get(conventional_hash))
        )

    def _update_noise(self) -> None:
        """Adopt the noise and outliers of the best fit, or of a simple form that is better without its outliers."""
        should_stop, promising = self.context.should_stop, self._list_promising_fits()
        simplest = sorted((fit for _, fit in promising), key=lambda fit: fit.model_cost)[:REFITTED_FORM_COUNT]
        trimmed_fits = [trimmed for fit in simplest if (trimmed := fit.trim_outliers(should_stop)) is not fit]
        data = min([self.ranked_fits[0], *trimmed_fits], key=lambda fit: fit.estimated_robust_length).reestimate_noise()
        has_same_scale = np.std(np.log(data.noise_scale / self.data.noise_scale)) < MIN_NOISE_CHANGE
        if (
            has_same_scale
            and data.noise_models[0].is_gaussian == self.data.noise_models[0].is_gaussian
            and (data.inlier_mask == self.data.inlier_mask).all()
        ):
            return
        for rank, (key, fit) in enumerate(promising):
            is_refitted = rank < REFITTED_FORM_COUNT or fit in simplest
            refitted = fit_groups(data, fit.model, should_stop) if is_refitted else GroupedFit(data, fit.model)
            self.unshared_fits[key] = refitted
        self.data, self.tied_fits = data, {}
        self._tie_promising_fits()

    def _generate_neighbors(self, model: ParametricModel) -> Iterator[Equation]:
        """Yield what one group's rows would not show: an offset or a free exponent that differs, or one term fewer."""
        equation = model.get_equations()[0]
        terms = equation.terms
        yield equation + 1e-3 * float(np.abs(self.data.problem.y).mean())
        shorter = [terms[:index] + terms[index + 1 :] for index in range(len(terms)) if len(terms) > 1]
        for neighbor in (*shorter, *self._free_each_exponent(terms)):
            try:
                yield Equation.from_terms(neighbor, equation.variables)
            except EquationError:
                continue

    def _free_each_exponent(self, terms: Terms) -> Iterator[Terms]:
        columns = list(self.data.problem.inputs.values())
        for term_index, term in enumerate(terms):
            for index, factor in enumerate(term.factors):
                variants = [factor._replace(argument=inner) for inner in self._free_each_exponent(factor.argument)]
                if factor.kind == INPUT and not factor.free and columns[factor.index].min() >= 0:
                    variants.append(factor._replace(exponent=1.001 * factor.exponent, free=True))
                for variant in variants:
                    new_term = term._replace(factors=(*term.factors[:index], variant, *term.factors[index + 1 :]))
                    yield (*terms[:term_index], new_term, *terms[term_index + 1 :])
