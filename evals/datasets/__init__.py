"""Suites of problems with known laws."""
