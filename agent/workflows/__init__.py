"""Workflows: which searches and fits a run makes, in which order. The numerics are in `tools`."""
