"""Merge the forms that are one law: equivalent forms of one curve, and neighboring exponents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.operators import TERM
from lawsmith.tools.selection.forms import Form
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.description_length import combine_lengths

EXACT_RELATIVE_TOLERANCE = 1e-6


@dataclass(eq=False)
class FormClass:
    representative: Form  # the most probable member, or a proposal with the same curve
    members: list[Form] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)  # each source adds its probability, an equivalent form none

    @property
    def length(self) -> float:
        return combine_lengths(self.lengths)


def merge_equivalent_forms(forms: Sequence[Form], probes: Mapping[str, Array]) -> list[FormClass]:
    """Return the classes of `forms`, both most probable first. Curves are compared at the inputs `probes`."""
    predictions = {form: form.equation(probes) for form in forms}
    classes: list[FormClass] = []
    for form in forms:
        for form_class in classes:
            head = form_class.representative
            equivalents = [member for member in form_class.members if _are_one_curve(form, member, predictions)]
            if equivalents or _have_neighboring_exponents(form.equation, head.equation):
                has_source = form.proposal is not None and form.proposal.copied_fraction < 1 and not form.is_refuted
                if has_source and not head.proposal and head in equivalents:
                    form_class.representative = form
                if has_source or all(member.proposal for member in equivalents):
                    form_class.lengths.append(form.length)
                form_class.members.append(form)
                break
        else:
            classes.append(FormClass(form, [form], [form.length]))
    return sorted(classes, key=lambda form_class: form_class.length)


def _are_one_curve(first: Form, second: Form, predictions: Mapping[Form, Array]) -> bool:
    is_defined = np.isfinite(predictions[first]) & np.isfinite(predictions[second])
    values, other_values = predictions[first][is_defined], predictions[second][is_defined]
    if not len(values) or (first.constant_count != second.constant_count and not second.is_exact):
        return False
    tolerance = EXACT_RELATIVE_TOLERANCE * (np.abs(values) + np.median(np.abs(values)))
    if second.evidences:
        fit, dispersion = second.evidences[0].fit, second.evidences[0].dispersion
        noise = np.median(fit.likelihood.compute_scale(fit.predicted)) * np.sqrt(dispersion)
        relative_noise = noise / (np.median(np.abs(fit.predicted)) + noise)
        tolerance = tolerance + thresholds.SAME_CURVE_Z_SCORE * np.hypot(noise, relative_noise * values)
    return bool(np.mean(np.abs(values - other_values) <= tolerance) > 0.95)


def _have_neighboring_exponents(first: Equation, second: Equation) -> bool:
    tape, other = first.tape, second.tape
    if len(tape) != len(other) or any((tape[name] != other[name]).any() for name in ("kind", "index", "end")):
        return False
    ratios = (tape["value"] / other["value"])[tape["kind"] != TERM]
    return bool((np.abs(np.log(np.maximum(ratios, 1e-9))) <= np.log(thresholds.NEIGHBORING_EXPONENT_RATIO)).all())
