"""Prepare a problem for the search from the user's constraints, and express the search's result in the user's terms."""

from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.constraints.spec import ConstraintSpec
from lawsmith.tools.constraints.unit_inference import format_constant_units
from lawsmith.tools.preparation.prepare import build_column_template, prepare_problem
from lawsmith.tools.preparation.prepared_problem import PreparedProblem
from lawsmith.tools.preparation.statement import Statement

__all__ = [
    "ColumnTransform",
    "ConstraintSpec",
    "PreparedProblem",
    "Statement",
    "build_column_template",
    "format_constant_units",
    "prepare_problem",
]
