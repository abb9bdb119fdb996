"""Where a selected equation and its runners-up disagree, and which measurement would decide between them."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.poles import find_divisors
from lawsmith.tools.selection.alternatives import (
    AlternativeModel,
    RunnerUp,
    compute_form_probability,
    compute_odds,
    select_alternatives,
)
from lawsmith.tools.selection.diagnostics import Diagnostics
from lawsmith.tools.selection.form_classes import FormClass
from lawsmith.tools.selection.forms import Form
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.assessment import SuggestedMeasurement
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.intervals import compute_prediction_errors

PROBE_COUNT = 256  # points inside the data's range; as many more lie in a wider range
RELATIVE_TOLERANCE = 1e-6  # equivalent forms of one exact law differ by less


class ModelComparison:
    """Compares equations at probes: random points at which one could measure."""

    def __init__(
        self,
        model: FittedModel,
        inliers: Problem,
        classes: Sequence[FormClass],
        probes: Mapping[str, Array],
        diagnostics: Diagnostics,
    ) -> None:
        """`model`, with its `diagnostics`, is the fit to `inliers` of the first of `classes`. See `draw_probes`."""
        self._model, self._inliers, self._probes = model, inliers, probes
        self._inner_probes = {name: values[:PROBE_COUNT] for name, values in probes.items()}
        self._predicted, self._noise_std, self._total_std = self._predict_with_errors(probes)
        self._selected = selected = classes[0].representative
        self._runners_up = [
            RunnerUp(form.equation, form.complexity, partial(self._predict_listed, form), length, form.proposal)
            for form, length in ((other.representative, other.length - classes[0].length) for other in classes[1:])
        ]
        prior_cost = min(member.prior_cost for member in classes[0].members)
        has_lack_of_fit, precision, misfit = bool(diagnostics.lack_of_fit), math.inf, 0.0
        if selected.evidences:
            evidence, forms = selected.evidences[0], (form for other in classes for form in other.members)
            has_lack_of_fit |= bool(evidence.autocorrelation)
            misfit = selected.misfit - min(form.misfit for form in forms if form.evidences)
            # Without a constant, it is what a factor would cost.
            precision = math.log(inliers.rows / selected.loss)
            precision = evidence.constant_cost / selected.constant_count if selected.constant_count else precision
        has_lack_of_fit |= diagnostics.null_comparison.may_be_drift or not selected.equation.used_variables
        self.form_probability = compute_form_probability(
            self._runners_up, prior_cost, precision, has_lack_of_fit, misfit
        )
        odds = [1.0, *(compute_odds(runner_up.excess_length) for runner_up in self._runners_up)]
        self.probabilities = dict(zip(classes, (self.form_probability * value for value in odds), strict=True))

    def find_alternatives(self) -> list[AlternativeModel]:
        """Return the other probable forms that differ at some probe."""

        def are_distinct(first: Array, second: Array) -> bool:
            return bool(_compute_z_scores(first, second, self._noise_std).max() > thresholds.DISTINCT_Z_SCORE)

        return select_alternatives(self._runners_up, self.form_probability, self._predicted, are_distinct)

    def find_disagreement(self) -> dict[str, float] | None:
        """Return a point in the data's range at which enough probable equations are far from the selected one."""
        likely = [other for other in self._runners_up if compute_odds(other.excess_length) > thresholds.NEGLIGIBLE_ODDS]
        if not likely:
            return None
        odds = np.array([compute_odds(other.excess_length) for other in likely])
        y, predicted = self._inliers.y, self._predicted[:PROBE_COUNT]
        predictions = np.array([other.equation(self._inner_probes) for other in likely])
        z_scores = _compute_z_scores(predictions, predicted, self._total_std[:PROBE_COUNT])
        # Input values that never occur together can give predictions far from every measured value.
        z_scores *= np.abs(predicted - (y.max() + y.min()) / 2) < (0.5 + thresholds.EXTRAPOLATION_FRACTION) * np.ptp(y)
        z_scores *= z_scores > thresholds.DISAGREEMENT_Z_SCORE
        if (odds @ (z_scores > 0)).max() < thresholds.DISAGREEMENT_PROBABILITY * (1 + odds.sum()):
            return None
        worst = int((odds @ np.log1p(z_scores)).argmax())
        return {name: float(self._probes[name][worst]) for name in self._selected.equation.used_variables}

    def _predict_listed(self, form: Form) -> Array | None:
        """A form with a pole among the rows that the selected one lacks, or with a useless constant, is not listed."""
        if form.evidences and Covariance.from_jacobian(form.evidences[0].fit.jacobian).null_space.any():
            return None
        has_new_pole = find_crossed_divisors(form.equation, self._inner_probes) and not find_crossed_divisors(
            self._selected.equation, self._inner_probes
        )
        return None if has_new_pole else form.equation(self._probes)

    def suggest_measurement(self, alternatives: Sequence[AlternativeModel]) -> SuggestedMeasurement | None:
        """Return the probe that best separates the `alternatives`, inside the data's range if that is decisive."""
        if not alternatives:
            return None
        predictions = np.array([self._predicted, *(other.equation(self._probes) for other in alternatives)])
        # The constants would partly follow a new measurement, so their error adds to the noise.
        z_scores = _compute_z_scores(predictions[1:], self._predicted, self._total_std)
        information = np.log1p(np.minimum(z_scores, 10 * thresholds.DECISIVE_Z_SCORE) ** 2)
        utility = np.array([other.odds for other in alternatives]) ** 0.25 @ information
        utility[~np.isfinite(predictions).all(axis=0)] = -1
        if self._inliers.y.min() >= 0:  # a target that is never negative cannot be measured where it would be
            utility[self._predicted < 0] = -1
        best = int(utility[:PROBE_COUNT].argmax())
        if z_scores[0, best] <= thresholds.DECISIVE_Z_SCORE:
            best = int(utility.argmax())
        if not utility[best] > 0:
            return None
        equations = [self._selected.equation, *(other.equation for other in alternatives)]
        used = {name for equation in equations for name in equation.used_variables}
        columns, constraints = self._inliers.inputs, self._inliers.constraints
        for name, definition in (constraints.derived_inputs if constraints else {}).items():  # it is not set directly
            used = used - {name} | set(definition.used_variables) if name in used else used
        point = {name: float(self._probes[name][best]) for name in columns if name in used}
        is_outside = any(not columns[name].min() <= value <= columns[name].max() for name, value in point.items())
        return SuggestedMeasurement(point, predictions[:, best].tolist(), float(z_scores[:, best].max()), is_outside)

    def has_disagreement_between_levels(self, name: str, alternatives: Sequence[AlternativeModel]) -> bool:
        """Return True if one of the `alternatives` differs halfway between the levels of the input `name`."""
        columns = self._inliers.inputs
        levels = np.unique(columns[name])
        midpoints = {**columns, name: np.resize((levels[1:] + levels[:-1]) / 2, self._inliers.rows)}
        predicted, _, total_std = self._predict_with_errors(midpoints)
        z_scores = (_compute_z_scores(other.equation(midpoints), predicted, total_std) for other in alternatives)
        return any(scores.max() > 2 * thresholds.DISTINCT_Z_SCORE for scores in z_scores)

    def _predict_with_errors(self, columns: Mapping[str, Array]) -> tuple[Array, Array, Array]:
        """Return the predictions, the noise, and the noise together with the error of the constants."""
        model = self._model
        predicted, curve_std, noise_std = compute_prediction_errors(
            model.template, model.get_values(), model.covariance.factor, model.noise_models[0], columns
        )
        noise_std = np.hypot(noise_std, RELATIVE_TOLERANCE * predicted)
        return predicted, noise_std, np.hypot(noise_std, curve_std)


def find_crossed_divisors(equation: Equation, columns: Mapping[str, Array]) -> list[Equation]:
    """Return the divisors of `equation` that change sign over `columns`, where it therefore has a pole."""
    return [divisor for divisor in find_divisors(equation) if (values := divisor(columns)).min() < 0 < values.max()]


def _compute_z_scores(first: Array, second: Array, std: Array) -> Array:
    """Return the absolute differences in units of `std`, and 0 where either value is undefined."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(first - second) / std, nan=0.0, posinf=0.0)


def draw_probes(problem: Problem) -> dict[str, Array]:
    """Return round values, first inside the range of each input of `problem` and then around it.

    They could be set in an experiment: a sign, an integer, a switch, a fraction or a percentage stays one.
    """
    rng, probes, margin = np.random.default_rng(0), {}, thresholds.EXTRAPOLATION_FRACTION
    for name, column in problem.inputs.items():
        low, high = float(column.min()), float(column.max())
        inner, outer = rng.uniform(-0.1, 1.1, (2, PROBE_COUNT)).clip(0, 1)
        fractions = np.append(inner, (1 + 2 * margin) * outer - margin)
        if low > 0 or high < 0:
            values = (low * (high / low) ** fractions).clip(min(low / 4, 4 * low), max(high / 4, 4 * high))
        else:
            values = (low + (high - low) * fractions).clip(0 if low == 0 else None, 0 if high == 0 else math.inf)
        magnitudes = np.minimum(np.abs(values) + 1e-3 * (high - low) * (low <= 0), high - low)
        min_exponent = 0 if (column == np.rint(column)).all() else -300
        steps = 10.0 ** np.maximum(np.floor(np.log10(magnitudes + 1e-300)) - 2, min_exponent)
        probes[name] = np.rint(values / steps) * steps
        probes[name][:PROBE_COUNT] = probes[name][:PROBE_COUNT].clip(low, high)
        if np.isin(column, (0, 1)).all() or (low >= 0 and 0.5 < high <= 1):
            probes[name] = probes[name].clip(0, 1)
        elif "%" in problem.headers.get(name, "") and 0 <= low <= high <= 100:
            probes[name] = probes[name].clip(0, 100)
    return problem.add_derived_columns(probes)
