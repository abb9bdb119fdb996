"""Whether a nearly right hypothesis is refined into the exact law.

This tests the mechanism and not a language model: the model here is a script that knows the law. It proposes the law's
form with unknown constants and one wrong term, for laws that the search alone misses in the same number of rounds.
"""

import ast
import itertools
from argparse import ArgumentParser, Namespace
from collections import Counter

import numpy as np
from langchain_core.language_models import FakeListChatModel

from lawsmith.evals.arguments import NON_NEGATIVE_INTEGER, POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.evals.benchmarks.helpers import log_progress, run_search
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.suites import load_suite
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.tools.equation.syntax import parse_expression

SUITES = ("textbook", "lsr-synth", "lsr-transform", "feynman", "feynman-bonus")
WRONG_POWER_TERMS = ("w*{x}", "w*{x}**2")
WRONG_FUNCTION_TERMS = ("w*sin(v*{x})", "w*exp(v*{x})")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("suites", nargs="*", default=list(SUITES), metavar="SUITE")
    add("--laws", type=POSITIVE_INTEGER, default=10, metavar="N", help="missed laws to try (default: %(default)s)")
    add("--seed", type=NON_NEGATIVE_INTEGER, default=0, metavar="N", help="selects the laws, rows and wrong terms")
    add_shared_options(add, rounds=20)
    parser.set_defaults(time=None, cache=None, named_laws=False)


def run(args: Namespace) -> str:
    cases = [case for suite in args.suites for case in load_suite(suite) if case.law]
    counts: Counter[str] = Counter()
    for index in np.random.default_rng(args.seed).permutation(len(cases)).tolist():
        case, rng = cases[index], np.random.default_rng([args.seed, index])
        problem = case.tables(seed=args.seed).train
        unaided = run_search(problem, args, args.seed).record
        # If another form matches every row, the rows cannot identify the law, and the run terminates.
        is_ambiguous = unaided.verdict == "exact"
        outcome = "found" if is_exact(unaided.equation, case) else "ambiguous" if is_ambiguous else "missed"
        counts[outcome] += 1
        if outcome == "missed":
            log_progress(f"{case.suite} {case.name}: {case.law}")
            for name, perturb_law in (("added", _add_wrong_term), ("swapped", _swap_term)):
                proposal = perturb_law(case, rng)
                aided = run_search(problem, args, args.seed, model=FakeListChatModel(responses=[proposal])).record
                counts[name] += (exact := is_exact(aided.equation, case))
                log_progress(f"  {name:7} {'exact' if exact else 'miss':5} {proposal}")
        if counts["missed"] == args.laws:
            break
    return (
        f"Alone, the search found {counts['found']} laws and missed {counts['missed']}; "
        f"for {counts['ambiguous']} more, another form matched every row.\n"
        f"Of the missed, {counts['added']} became exact from a proposal with a term added, "
        f"and {counts['swapped']} from one with a term swapped."
    )


def _add_wrong_term(case: Case, rng: np.random.Generator) -> str:
    wrong_term = rng.choice(WRONG_POWER_TERMS + WRONG_FUNCTION_TERMS).format(x=rng.choice(case.variables))
    return f"{hide_constants(parse_expression(str(case.law)))} + {wrong_term}"


def _swap_term(case: Case, rng: np.random.Generator) -> str:
    """Replace a term that contains an input, at any depth. A law without a sum gets an added term instead."""
    law = parse_expression(str(case.law))
    operands = [
        (node, side)
        for node in ast.walk(law)
        for side in (("left", "right") if _is_sum(node) else ())
        if not _is_sum(getattr(node, side)) and _list_inputs(getattr(node, side), case)
    ]
    if not operands:
        return _add_wrong_term(case, rng)
    node, side = operands[rng.integers(len(operands))]
    term = getattr(node, side)
    # Use the other kind of term, or the replacement could equal the original.
    choices = WRONG_POWER_TERMS if any(isinstance(part, ast.Call) for part in ast.walk(term)) else WRONG_FUNCTION_TERMS
    setattr(node, side, parse_expression(rng.choice(choices).format(x=rng.choice(_list_inputs(term, case)))))
    return hide_constants(law)


def _is_sum(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _list_inputs(node: ast.AST, case: Case) -> list[str]:
    return sorted({part.id for part in ast.walk(node) if isinstance(part, ast.Name) and part.id in case.variables})


def hide_constants(law: ast.expr) -> str:
    """Replace each float by a named constant. Integers, as in x**2 and 1 - x, belong to the form."""
    indices = itertools.count()

    class FloatReplacer(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.AST:
            return ast.Name(f"c{next(indices)}") if isinstance(node.value, float) else node

    return ast.unparse(FloatReplacer().visit(law))


if __name__ == "__main__":
    run_benchmark("near-miss")
