"""Real tables with no known law: test R² and equation size, beside ridge regression, gradient boosting and Operon.

A table with a test file has that fixed split. Any other is split 75/25 at random for each seed. A table's score is its
median over the seeds, and size counts the nodes of SymPy's tree.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lawsmith.evals.arguments import add_shared_options, get_time_limit
from lawsmith.evals.benchmarks.helpers import format_fraction, log_progress, run_search
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.real_tables import RealTable, add_table_arguments, list_real_tables
from lawsmith.evals.harness.peers import Peer
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import require_extra

TRAINING_FRACTION = 0.75
METHODS = ("lawsmith", "ridge", "boosting", "operon")


class Score(NamedTuple):
    r2: float
    node_count: float  # NaN for a model that is not an equation


Method = Callable[[Problem, Problem, int, int | None], Score]  # (train, test, seed, maximum nodes)


def add_arguments(parser: ArgumentParser) -> None:
    add_table_arguments(parser)
    add_shared_options(parser.add_argument, "seeds", "time", "rounds", "cache", "peer_python")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:3], help="(default: all but operon)")
    parser.add_argument(
        "--published-size",
        action="store_true",
        help="limit lawsmith to a table's published `max_size`: score the longest equation of its front within it",
    )
    parser.add_argument("--no-named-laws", dest="named_laws", action="store_false", help="search without the library")


def run(args: Namespace) -> str:
    methods, tables = {name: _create_method(name, args) for name in args.methods}, list_real_tables(args)
    scores: dict[str, list[Score]] = {name: [] for name in methods}
    for table in tables:
        splits = [_split_table(table, args, seed) for seed in range(args.seeds)]
        for name, method in methods.items():
            max_size = table.published.get("max_size") if args.published_size else None
            trials = [method(train, test, seed, max_size) for seed, (train, test) in enumerate(splits)]
            scores[name].append(Score(*np.median(trials, axis=0)))
        results = ", ".join(
            f"{name} {table_scores[-1].r2:.3f} ({table_scores[-1].node_count:g})"
            for name, table_scores in scores.items()
        )
        log_progress(f"{table.name}: {results}; best published {_get_best_published(table):.3f}")
    report = format_table([_summarise_scores(name, table_scores, tables) for name, table_scores in scores.items()])
    return f"Part: {args.part}. Named laws: {'on' if args.named_laws else 'off'}.\n\n{report}"


def _split_table(table: RealTable, args: Namespace, seed: int) -> tuple[Problem, Problem]:
    problem = table.load_problem(args.directory)
    if table.test_file:
        return problem, table.load_problem(args.directory, is_test=True)
    order, count = np.random.default_rng(seed).permutation(problem.rows), round(TRAINING_FRACTION * problem.rows)
    return problem.select_rows(np.sort(order[:count])), problem.select_rows(np.sort(order[count:]))


def _create_method(name: str, args: Namespace) -> Method:
    if name in ("ridge", "boosting"):
        require_extra("sklearn", "sklearn")
        return lambda train, test, seed, _: _score_regressor(_create_regressor(name, seed), train, test)
    if name == "operon":
        peer = Peer(name, args.peer_python)
        return lambda train, test, seed, _: _score_equation(
            peer(train, time=get_time_limit(args), seed=seed).equation, test
        )
    options = {} if args.named_laws else {"named_laws": False}

    def run_lawsmith(train: Problem, test: Problem, seed: int, max_size: int | None) -> Score:
        result = run_search(train, args, seed, inputs=train.variables, max_complexity=max_size, **options)
        shorter = [equation for equation in result.front if equation.complexity < result.equation.complexity]
        scores = (_score_equation(equation.text(), test) for equation in (result.equation, *reversed(shorter)))
        return next(score for score in scores if max_size is None or score.node_count <= max_size)

    return run_lawsmith


def _create_regressor(name: str, seed: int) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if name == "ridge":
        return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))
    return HistGradientBoostingRegressor(random_state=seed)  # LightGBM's algorithm and defaults


def _score_regressor(regressor: Any, train: Problem, test: Problem) -> Score:
    train_matrix, test_matrix = (np.column_stack(list(problem.inputs.values())) for problem in (train, test))
    return Score(_compute_r2(regressor.fit(train_matrix, train.y).predict(test_matrix), test.y), np.nan)


def _score_equation(text: str, test: Problem) -> Score:
    formula = parse_formula(text, test.variables)
    return Score(_compute_r2(formula(test.inputs), test.y), formula.count_nodes())


def _compute_r2(predicted: Array, y: Array) -> float:
    """Return -inf if a prediction is not finite."""
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(1 - np.mean((predicted - y) ** 2) / y.var(), nan=-np.inf, neginf=-np.inf))


def _get_best_published(table: RealTable) -> float:
    entries = table.published.get("median_over_runs", table.published).values()
    return max((float(entry.get("r2", entry.get("r2_test"))) for entry in entries), default=np.nan)


def _summarise_scores(method: str, scores: list[Score], tables: list[RealTable]) -> dict[str, str]:
    r2, node_counts = np.array(scores).T
    win_count = sum(score.r2 > _get_best_published(table) for score, table in zip(scores, tables, strict=True))
    return {
        "method": method,
        "median R²": f"{np.median(r2):.3f}",
        "mean R², at least 0": f"{np.maximum(r2, 0).mean():.3f}",
        "R² under 0": str((r2 < 0).sum()),
        "median nodes": "" if np.isnan(node_counts).all() else f"{np.median(node_counts):g}",
        "above the best published": format_fraction(win_count, len(tables)),
    }
