"""The selected equation's BIC against the certified model's, on NIST's observed data sets.

BIC is n*log(RSS/n) + k*log(n), with unweighted RSS. Our k counts the fitted constants, snapped ones included, and the
exponents that are not a multiple of 1/2 of magnitude up to 4.
"""

import math
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, log_progress, run_search
from lawsmith.evals.harness.report import format_table
from lawsmith.result import Result
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation.tape import walk_terms
from lawsmith.tools.errors import InputError

HEADER_LINE_COUNT = 60
BIC_TOLERANCE = 0.01  # a refit of the certified model differs by this much


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "directories", nargs="+", type=Path, metavar="DIR", help="holds the .dat files of NIST's nonlinear StRD"
    )
    add_shared_options(parser.add_argument, "every")
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    files = [file for directory in args.directories for file in sorted(directory.glob("*.dat"))]
    texts = {file: text for file in files if "Observed Data" in (text := file.read_text(encoding="ascii"))}
    if not texts:
        raise InputError(f"There is no NIST .dat file of observed data in {', '.join(map(str, args.directories))}.")
    rows, no_worse_count = [], 0
    for file, text in list(texts.items())[:: args.every]:
        y, *inputs = np.loadtxt(file, skiprows=HEADER_LINE_COUNT).T
        problem = Problem({f"x{index}": x for index, x in enumerate(inputs)}, np.log(y) if "log[y]" in text else y)
        certified_rss = float(re.findall(r"Residual Sum of Squares:\s+(\S+)", text)[0])
        certified_bic = _compute_bic(certified_rss, problem.rows, len(re.findall(r"^\s*b\d+ =", text, re.MULTILINE)))

        result = run_search(problem, args)
        rss = float(np.sum((result.predict(problem.inputs) - problem.y) ** 2))
        bic = _compute_bic(rss, problem.rows, _count_parameters(result))
        log_progress(f"{file.stem}: {bic - certified_bic:+.1f}, {result.verdict}, {result.record.rounded}")
        no_worse_count += bic <= certified_bic + BIC_TOLERANCE
        rows.append(
            {
                "set": file.stem,
                "rows": str(problem.rows),
                "our BIC": f"{bic:.1f}",
                "certified": f"{certified_bic:.1f}",
                "verdict": str(result.verdict),
            }
        )
    return f"{format_table(rows)}\n\nNo worse on {no_worse_count} of {len(rows)}."


def _count_parameters(result: Result) -> int:
    assert result.uncertainty is not None
    factors = [factor for term in walk_terms(result.equation.terms) for factor in term.factors if not factor.free]
    unusual_count = sum(abs(factor.exponent) > 4 or not (2 * factor.exponent).is_integer() for factor in factors)
    return len(result.uncertainty.constants) + unusual_count


def _compute_bic(rss: float, row_count: int, parameter_count: int) -> float:
    return row_count * math.log(rss / row_count) + parameter_count * math.log(row_count)
