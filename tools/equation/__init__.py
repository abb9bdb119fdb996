"""Equations: one tree, one operator table, one canonical form."""

from lawsmith.tools.equation.builder import EquationError
from lawsmith.tools.equation.equation import Equation
from lawsmith.tools.equation.parser import FUNCTION_NAMES, parse
from lawsmith.tools.equation.tape import Factor, Term

__all__ = ["FUNCTION_NAMES", "Equation", "EquationError", "Factor", "Term", "parse"]
