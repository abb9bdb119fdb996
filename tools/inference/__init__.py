"""Inference from a fitted model: profile likelihood, derived quantities, implicit equations and errors in inputs."""
