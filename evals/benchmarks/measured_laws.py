"""Measured tables with an accepted law: how often it is selected, and how well the selection extrapolates.

Groups are pooled, and the real headers are shown. Extrapolation holds out the top quarter of the range of the input
with the most distinct values, and divides the RMS error there by that of the accepted law, refitted to the same rows.
"""

from argparse import ArgumentParser, Namespace
from typing import Any, NamedTuple

import numpy as np

import lawsmith
from lawsmith.evals.arguments import add_shared_options, get_time_limit
from lawsmith.evals.benchmarks.helpers import format_fraction, log_progress
from lawsmith.evals.datasets.real_tables import RealTable, add_table_arguments, list_real_tables
from lawsmith.evals.harness.accepted_law import AcceptedLaw, draw_probes
from lawsmith.evals.harness.report import format_table
from lawsmith.result import Result
from lawsmith.tools.data.problem import Problem

ALTERNATIVE_COUNT = 5
TRAINING_RANGE_FRACTION = 0.75
BAD_ERROR_RATIO = 2.0
LIBRARY_PROBE_NOISE = 1e-4  # relative to the target's standard deviation


class TableScore(NamedTuple):
    is_in_library: bool
    is_selected: bool
    is_listed: bool  # selected, or among the alternatives
    error_ratio: float | None  # None if it was not measured


def add_arguments(parser: ArgumentParser) -> None:
    add_table_arguments(parser)
    add_shared_options(parser.add_argument, "time", "rounds")
    parser.add_argument("--no-named-laws", dest="named_laws", action="store_false", help="search without the library")
    parser.add_argument("--no-extrapolation", dest="extrapolation", action="store_false", help="halve the work")


def run(args: Namespace) -> str:
    scores = [_score_table(table, args) for table in list_real_tables(args)]
    groups = {
        "all": scores,
        "law in the library": [score for score in scores if score.is_in_library],
        "law not in the library": [score for score in scores if not score.is_in_library],
    }
    report = format_table([_summarise_scores(name, group) for name, group in groups.items() if group])
    return f"Part: {args.part}. Named laws: {'on' if args.named_laws else 'off'}.\n\n{report}"


def _score_table(table: RealTable, args: Namespace) -> TableScore:
    problem, law = table.load_problem(args.directory), AcceptedLaw.from_table(table)
    options = {"time": get_time_limit(args), "rounds": args.rounds} | ({} if args.named_laws else {"named_laws": False})
    answer = _search_problem(problem, **options).to_dict()
    alternatives = [alternative["equation"] for alternative in answer.get("alternatives", ())][:ALTERNATIVE_COUNT]
    is_selected = law.contains_equation(answer["equation"], problem)
    score = TableScore(
        is_in_library=_is_in_library(law, problem),
        is_selected=is_selected,
        is_listed=is_selected or any(law.contains_equation(text, problem) for text in alternatives),
        error_ratio=_measure_extrapolation(law, problem, options) if args.extrapolation else None,
    )
    outcome = "selected" if score.is_selected else "listed" if score.is_listed else "missed"
    ratio = "" if score.error_ratio is None else f", error ratio {score.error_ratio:.3g}"
    library = "in" if score.is_in_library else "not in"
    log_progress(
        f"{table.name} ({library} the library): {outcome}{ratio}; {answer.get('law_name') or ''} {answer['rounded']}"
    )
    return score


def _search_problem(problem: Problem, **options: Any) -> Result:
    columns = {**problem.inputs, problem.target: problem.y}
    if problem.sigma is not None:
        options["sigma"] = f"{problem.target}_err"
        columns[options["sigma"]] = problem.sigma
    result: Result = lawsmith.discover(columns, problem.target, inputs=problem.variables, jobs=1, **options)
    return result


def _is_in_library(law: AcceptedLaw, problem: Problem) -> bool:
    """Return True if a named law is selected on, and fits, a nearly noise-free table of `law`."""
    probes = draw_probes(problem)
    y = law.predict(probes)
    noise = LIBRARY_PROBE_NOISE * y.std() * np.random.default_rng(0).standard_normal(len(y))
    answer = _search_problem(Problem(probes, y + noise, problem.target), rounds=0).to_dict()
    return bool(answer.get("law_name") and answer["nmse"] < 1.5 * LIBRARY_PROBE_NOISE**2)


def _measure_extrapolation(law: AcceptedLaw, problem: Problem, options: dict[str, Any]) -> float | None:
    x = max(problem.inputs.values(), key=lambda column: len(np.unique(column)))
    is_training = x <= x.min() + TRAINING_RANGE_FRACTION * np.ptp(x)
    train, test = problem.select_rows(is_training), problem.select_rows(~is_training)
    if train.rows <= max(len(law.constants), 3):
        return None
    reference = law.predict(test.inputs, law.fit_constants(train, law.is_fitted_on_log)[0])
    predicted = _search_problem(train, **options).predict(dict(test.inputs))
    with np.errstate(all="ignore"):
        ratio = np.linalg.norm(predicted - test.y) / np.linalg.norm(reference - test.y)
    return float(ratio) if np.isfinite(ratio) else np.inf


def _summarise_scores(name: str, scores: list[TableScore]) -> dict[str, str]:
    ratios = [score.error_ratio for score in scores if score.error_ratio is not None]
    return {
        "tables": name,
        "selected": format_fraction(sum(score.is_selected for score in scores), len(scores)),
        "selected or listed": format_fraction(sum(score.is_listed for score in scores), len(scores)),
        "median error ratio": f"{np.median(ratios):.2f}" if ratios else "",
        f"ratio over {BAD_ERROR_RATIO:g}": format_fraction(sum(r > BAD_ERROR_RATIO for r in ratios), len(ratios)),
    }
