"""Recovery with units and dimensionless constants, and whether any reported equation is dimensionally inconsistent."""

import statistics
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping

import numpy as np

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, add_trial_arguments, list_trials, run_search
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.data.units import parse_unit
from lawsmith.tools.errors import InputError

TOLERANCE = 1e-9
CHECKED_ROW_COUNT = 50
UNIT_RATIO = 256.0  # a power of 2, so that a change of units causes no rounding


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser, "feynman")
    parser.add_argument("loose", nargs="?", choices=["loose"], help="let the constants have units")
    add_shared_options(parser.add_argument, "rows", "noise")
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    seconds, misses, inconsistencies, equation_count = [], [], [], 0
    for case, seed in list_trials(args):
        problem, units = case.tables(args.rows, args.noise, seed).train, _get_case_units(case)
        record = run_search(problem, args, seed, units=units, dimensionless_constants=not args.loose).record
        seconds.append(record.seconds)
        if not is_exact(record.equation, case):
            misses.append(f"Missed {case.name}, {case.law}, with {record.rounded}")
        alternatives = record.assessment.rivals if record.assessment else []
        texts = [entry.equation for entries in (record.front, alternatives, record.history) for entry in entries]
        inconsistencies += [
            f"Inconsistent in {case.name}: {text}" for text in texts if not _is_consistent(text, case, units)
        ]
        equation_count += len(texts)
    row = {
        "cases": str(len(seconds)),
        "exact": str(len(seconds) - len(misses)),
        "median s": f"{statistics.median(seconds):.2f}",
        "longest s": f"{max(seconds):.1f}",
        "equations reported": str(equation_count),
        "inconsistent": str(len(inconsistencies)),
    }
    return "\n".join([format_table([row]), "", *misses, *(() if args.loose else inconsistencies)])


def _is_consistent(text: str, case: Case, units: Mapping[str, str]) -> bool:
    """Return whether the equation `text`, with the same constants, holds after a change of each base unit.

    This is the definition of dimensional consistency, and shares no code with the search's own check.
    """
    dimensions = {name: unit.dimension for name, unit_text in units.items() if (unit := parse_unit(unit_text))}
    points = case.reference_points.select_rows(np.arange(CHECKED_ROW_COUNT))
    formula = parse_formula(text, case.variables)
    expected = formula(points.inputs)
    for base in {base for dimension in dimensions.values() for base in dimension}:
        scales = {name: UNIT_RATIO ** dimension.get(base, 0) for name, dimension in dimensions.items()}
        actual = formula({name: scales[name] * x for name, x in points.inputs.items()}) / scales[points.target]
        if not np.allclose(actual, expected, TOLERANCE, TOLERANCE * np.nanmedian(np.abs(expected)), equal_nan=True):
            return False
    return True


def _get_case_units(case: Case) -> dict[str, str]:
    """Return the units by the column names that a method sees."""
    source = case.source
    if source.units.keys() != {source.target, *source.inputs}:
        raise InputError(f"The case {case.name} needs `units` for its target and for each input.")
    visible_names = dict(zip((source.target, *source.inputs), (case.target, *case.variables), strict=True))
    return {visible_names[name]: unit for name, unit in source.units.items()}
