"""How often a grouped run finds both the form and which of its constants differ, with 4 to 100 groups."""

import itertools
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, format_outcomes, log_progress, run_study
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.sources import SampledSource
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table
from lawsmith.result import Study
from lawsmith.tools.equation import parse

GROUP_COUNTS = (4, 8, 20, 50, 100)
ROWS_PER_GROUP = (8, 12, 20)
NOISE_LEVELS = (0.01, 0.02, 0.05)


class GroupedLaw(NamedTuple):
    template: str  # in x
    x_range: tuple[float, float]
    shared: dict[str, float]
    varying: dict[str, tuple[float, float]]  # each group's value is uniform in this range


LAWS = {
    "tuning": (
        GroupedLaw("a*x/(b + x)", (0.1, 10), {"a": 3.1}, {"b": (0.4, 3.5)}),
        GroupedLaw("a*x/(b + x)", (0.1, 10), {}, {"a": (1, 5), "b": (0.4, 3.5)}),
        GroupedLaw("a*exp(-b*x)", (0, 5), {"b": 0.63}, {"a": (2, 9)}),
        GroupedLaw("a + b*x", (0, 10), {"b": 1.7}, {"a": (1, 12)}),
        GroupedLaw("a*x**b", (0.5, 20), {"b": 0.72}, {"a": (1, 6)}),
        GroupedLaw("a*(1 - exp(-b*x))", (0.2, 8), {"a": 12.4}, {"b": (0.25, 1.2)}),
        GroupedLaw("a*exp(-b/x)", (280, 400), {"b": 2150.0}, {"a": (500, 3000)}),
        GroupedLaw("a*x + b*x**2", (1, 30), {"a": 0.83}, {"b": (0.02, 0.09)}),
    ),
    "reporting": (
        GroupedLaw("a*x/(b + x)", (0.5, 40), {"b": 6.3}, {"a": (20, 90)}),
        GroupedLaw("a*exp(-b*x)", (0, 12), {"a": 47.0}, {"b": (0.1, 0.5)}),
        GroupedLaw("a + b*exp(-c*x)", (0, 30), {"a": 21.5, "b": 58.0}, {"c": (0.06, 0.25)}),
        GroupedLaw("a + b*x", (1, 9), {}, {"a": (2, 10), "b": (0.5, 3)}),
        GroupedLaw("a/(1 + b*x)", (0, 8), {"a": 7.6}, {"b": (0.3, 2)}),
        GroupedLaw("a + b*log(x)", (1, 60), {"b": 2.6}, {"a": (3, 12)}),
        GroupedLaw("a*x*exp(-b*x)", (0.2, 10), {"b": 0.42}, {"a": (2, 10)}),
        GroupedLaw("a/(1 + b*exp(-c*x))", (0, 14), {"b": 23.0, "c": 0.61}, {"a": (40, 160)}),
    ),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "half", "every", "seeds")
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    outcomes: dict[str, list[tuple[bool, bool, bool]]] = defaultdict(list)
    trials = itertools.product(range(args.seeds), GROUP_COUNTS, LAWS[args.half])
    for index, (_, group_count, law) in list(enumerate(trials))[:: args.every]:
        study = run_study(_draw_table(law, group_count, index), args, index, target="y", group="group")
        has_form = _has_form(study, law)
        is_right = has_form and _has_sharing(study, law)
        outcome = "right" if is_right else "wrong sharing" if has_form else "wrong form"
        log_progress(f"{index}: {law.template} with {list(law.varying)} in {group_count} groups: {outcome}, {study!r}")
        for label in (str(group_count), "all"):
            outcomes[label].append((has_form, is_right, not has_form and study.verdict == "supported"))
    columns = ("right form", "right form and sharing", "wrong form, `supported`")
    return format_table(
        [
            {"groups": label}
            | dict(zip(columns, map(format_outcomes, zip(*outcomes[label], strict=True)), strict=True))
            for label in (*map(str, GROUP_COUNTS), "all")
            if outcomes[label]
        ]
    )


def _draw_table(law: GroupedLaw, group_count: int, index: int) -> dict[str, Any]:
    """Even trials have proportional noise on a common design, and odd ones constant noise at random x."""
    rng = np.random.default_rng([index, group_count])
    row_count, level, is_even = rng.choice(ROWS_PER_GROUP), rng.choice(NOISE_LEVELS), (index + index // 8) % 2 == 0
    groups = np.repeat(np.arange(group_count), row_count)
    design = np.tile(np.linspace(*law.x_range, row_count), group_count)
    x = design if is_even else rng.uniform(*law.x_range, len(groups))
    columns = {"x": x, **law.shared} | {
        name: rng.uniform(*bounds, group_count)[groups] for name, bounds in law.varying.items()
    }
    y = parse_formula(law.template, list(columns))(columns)
    y = y + level * (np.abs(y) if is_even else y.std()) * rng.standard_normal(len(y))
    return {"group": [f"g{group}" for group in groups], "x": x, "y": y}


def _has_form(study: Study, law: GroupedLaw) -> bool:
    """Return whether the first group's equation refits to the law, and has no more constants than it."""
    values = law.shared | {name: (low + high) / 2 for name, (low, high) in law.varying.items()}
    source = SampledSource(law=parse(law.template, ["x"]).substitute(values).text(), inputs={"x": law.x_range})
    names = {parameter.name for parameter in study.law.parameters}
    return len(names) <= len(values) and is_exact(study.law.equation.text(), Case("groups", "law", source, names=True))


def _has_sharing(study: Study, law: GroupedLaw) -> bool:
    """Constants can be reparametrised, so only the number that differ by group is compared."""
    return len({parameter.name for parameter in study.law.parameters if parameter.group is not None}) == len(
        law.varying
    )
