"""Learn the grammar of the prior from the named laws, and cross-validate its smoothing field by field."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from lawsmith.evals.harness.report import format_table
from lawsmith.tools.equation import parse
from lawsmith.tools.laws.catalogue import load_laws
from lawsmith.tools.laws.named_law import NamedLaw
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.statistics.prior import compute_choice_cost, list_grammar_choices

USAGE_COUNTS = {"universal": 4, "common": 4, "standard": 2, "specialist": 1}
PSEUDO_COUNTS = (0.25, 0.5, 1, 2, 4, 8, 1e6)  # the last makes all choices equally probable


class Derivation(NamedTuple):
    law: NamedLaw
    choices: list[tuple[str, str]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--counts", action="store_true", help="print the table for statistics/grammar_counts.py")


def run(args: Namespace) -> str:
    ensure_kernels()
    derivations = [Derivation(law, _derive_law(law)) for law in load_laws()]
    if args.counts:
        counts = _count_choices(derivations)
        return repr({context: dict(counts[context].most_common()) for context in sorted(counts)})
    costs: dict[float, list[float]] = defaultdict(list)
    for field in {item.law.field for item in derivations}:
        counts = _count_choices(item for item in derivations if item.law.field != field)
        for choices in (item.choices for item in derivations if item.law.field == field):
            for pseudo_count in PSEUDO_COUNTS:
                cost = sum(compute_choice_cost(counts[context], choice, pseudo_count) for context, choice in choices)
                costs[pseudo_count].append(cost)
    return format_table(
        [{"pseudo-count": f"{count:g}", "mean cost of a held-out law": f"{fmean(costs[count]):.2f}"} for count in costs]
    )


def _derive_law(law: NamedLaw) -> list[tuple[str, str]]:
    """Each parameter gets a generic value, so that it counts as fitted."""
    template = parse(law.expression, law.inputs)
    values = {name: 1.137 + 0.311 * index for index, name in enumerate(template.constants)}
    return list_grammar_choices(template.substitute(values))


def _count_choices(derivations: Iterable[Derivation]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for law, choices in derivations:
        for context, choice in choices:
            counts[context][choice] += USAGE_COUNTS[law.usage]
    return counts
