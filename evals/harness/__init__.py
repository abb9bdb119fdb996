"""Runs methods on suites, and scores and reports their answers."""
