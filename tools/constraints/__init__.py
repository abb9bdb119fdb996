"""Constraints on a law: units, operators, templates and shape."""
