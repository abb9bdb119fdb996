"""Constant fitting: compiled evaluation and derivatives, least squares and starting values."""

from lawsmith.tools.fitting.fit import Fit, fit_constants

__all__ = ["Fit", "fit_constants"]
