"""The problem that is searched, with the translation of equations and results between it and the user's columns."""

from dataclasses import dataclass, replace

import numpy as np

from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.fitting.metrics import DISPLAY_DIGITS_ROW_COUNT, count_display_digits
from lawsmith.tools.preparation.bounds import clip_intervals_to_bounds
from lawsmith.tools.preparation.known_constants import factor_out_known_constants
from lawsmith.tools.preparation.statement import Statement, compose_statement
from lawsmith.tools.selection.messages import format_measurement_message
from lawsmith.tools.statistics.assessment import Alternative, Assessment, Outlier, SuggestedMeasurement, Uncertainty

# Significant digits of a suggested input value. A change of scale turns a round number into a long one.
SHIFTED_INPUT_DIGITS = 12
RESCALED_INPUT_DIGITS = 4


@dataclass(frozen=True, eq=False)
class PreparedProblem:
    problem: Problem  # over the searched columns
    transform: ColumnTransform
    symbols: SymbolTable
    template_text: str | None  # as the user wrote it

    @property
    def notes(self) -> list[str]:
        return self.symbols.notes

    def parse_equation(self, text: str) -> Equation:
        """Return the hint or initial equation `text` over the searched columns, or raise InputError."""
        return self.symbols.translate_for_search(self.symbols.namespace.parse_equation(text))

    def restore_assessment(self, assessment: Assessment) -> Assessment:
        """Return `assessment` in the user's columns, except for its uncertainty, which stays in the searched ones."""
        if self.problem.constraints and self.problem.constraints.template:
            assessment = clip_intervals_to_bounds(assessment, self.problem.constraints.template.bounds)
        uncertainty = factor_out_known_constants(assessment.uncertainty, self.problem, self.symbols)
        assessment = replace(assessment, uncertainty=uncertainty)
        if self.transform == ColumnTransform():
            return assessment
        measurement, remarks = assessment.next_measurement, list(assessment.remarks)
        if measurement:
            remark_index = remarks.index(format_measurement_message(measurement))
            measurement = self._restore_measurement(measurement)
            remarks[remark_index] = format_measurement_message(measurement)
        return replace(
            assessment,
            rivals=list(map(self._restore_alternative, assessment.rivals)),
            outliers=[
                Outlier(outlier.row, *self._restore_targets(outlier.value, outlier.predicted))
                for outlier in assessment.outliers
            ],
            next_measurement=measurement,
            remarks=remarks,
        )

    def build_statement(self, equation: Equation, uncertainty: Uncertainty | None) -> Statement | None:
        """Return the searched `equation` and its `uncertainty` in the user's terms; None if that would add nothing."""
        if not (self.symbols.units or self.symbols.definitions or self.template_text):
            return None
        return compose_statement(equation, uncertainty, self.problem, self.symbols, self.transform, self.template_text)

    def _restore_alternative(self, alternative: Alternative) -> Alternative:
        equation = self.transform.restore_equation(parse(alternative.equation, self.problem.variables))
        digits = count_display_digits(equation, self.symbols.problem.sample_rows(DISPLAY_DIGITS_ROW_COUNT, 0))
        return replace(alternative, equation=equation.text(), rounded=equation.text(digits))

    def _restore_measurement(self, measurement: SuggestedMeasurement) -> SuggestedMeasurement:
        inputs = dict(measurement.inputs)
        for conversion in self.symbols.conversions:
            if conversion.name in inputs:
                value = (inputs.pop(conversion.name) - conversion.offset) / conversion.scale
                digits = SHIFTED_INPUT_DIGITS if conversion.scale == 1 else RESCALED_INPUT_DIGITS
                inputs.setdefault(conversion.source, float(f"{value:.{digits}g}"))
        return replace(measurement, inputs=inputs, predicted=self._restore_targets(*measurement.predicted))

    def _restore_targets(self, *values: float) -> list[float]:
        return [float(value) for value in self.transform.restore_target(np.array(values))]
