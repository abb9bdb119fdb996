"""Exact recovery of a named law plus one term that the catalogue lacks, from 40 rows with 3% noise and hidden names.

The laws are those of one input that the catalogue calls common or universal, at their example values. The term is in
a second input, or for every third law in the same one, and varies by a third as much as the law does.
"""

from argparse import ArgumentParser, Namespace

import numpy as np

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, format_outcomes, log_progress, run_search
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.sources import SampledSource
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.tools.equation import parse
from lawsmith.tools.laws.catalogue import load_laws
from lawsmith.tools.laws.named_law import NamedLaw, replace_symbols

ROW_COUNT = 40
NOISE = 0.03
TERM_FRACTION = 1 / 3
TERMS = ("{0}**2", "{0}", "sqrt({0})", "1/{0}", "log({0})", "exp(-0.6*{0})", "sin(1.3*{0})")
SAME_INPUT_TERM = "{0}**2"
SECOND_INPUT_RANGE = (0.5, 6.0)


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "every", seeds=1)
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    laws = [law for law in load_laws() if law.usage in ("universal", "common") and len(law.inputs) == 1]
    outcomes = []
    for index, law in list(enumerate(law for law in laws if not law.is_generic and not law.state))[:: args.every]:
        for seed in range(args.seeds):
            case = _build_case(law, index + seed)
            result = run_search(case.tables(ROW_COUNT, NOISE, seed).train, args, seed)
            outcomes.append(is_exact(result.equation.text(), case))
            log_progress(f"{case.law}: {'exact' if outcomes[-1] else 'missed'}, {result.record.rounded}")
    return f"Named laws {'on' if args.named_laws else 'off'}: {format_outcomes(outcomes)} exact."


def _build_case(law: NamedLaw, index: int) -> Case:
    (name,) = law.inputs
    example_range = law.variables[name].example
    assert example_range is not None  # every shipped law has examples
    values = {key: f"({parameter.example!r})" for key, parameter in law.parameters.items()}
    expression = replace_symbols(law.expression, values | {name: "x"}).replace("^", "**")
    is_same_input = index % 3 == 0
    ranges = {"x": example_range} | ({} if is_same_input else {"z": SECOND_INPUT_RANGE})
    term = SAME_INPUT_TERM.format("x") if is_same_input else TERMS[index % len(TERMS)].format("z")
    columns = {key: np.linspace(low, high, ROW_COUNT) for key, (low, high) in ranges.items()}
    law_std, term_std = (parse(text, list(ranges))(columns).std() for text in (expression, term))
    text = f"{expression} + {TERM_FRACTION * law_std / term_std:.3e}*{term}"
    return Case("extended-laws", law.name, SampledSource(target="y", law=text, inputs=dict(ranges)))
