"""Each neural solver alone, as in the MOD-SR poster's Table 2, with controls and ablations."""

import multiprocessing
import time
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import Literal, NamedTuple

import numpy as np

from lawsmith.evals.arguments import NON_NEGATIVE_INTEGER, add_shared_options
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.suites import load_suite
from lawsmith.evals.harness.records import Answer, Score
from lawsmith.evals.harness.report import format_table
from lawsmith.evals.harness.scoring import score_answer
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, Factor, parse
from lawsmith.tools.equation.operators import INPUT
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.errors import InputError, require_extra
from lawsmith.tools.fitting.metrics import evaluate_nmse
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.solvers.guess_fitting import fit_guesses
from lawsmith.tools.solvers.neural import prior
from lawsmith.tools.solvers.neural.tokens import Tokens, decode_template, encode_template

SUITES = ("standard", "feynman", "strogatz")
MODIFIERS = ("swapped", "unguided", "length", "no-subtrees")

Sampler = Callable[[Problem, Problem, int], list[Equation]]  # takes the problem, a decoy problem and a seed


class Trial(NamedTuple):
    case: Case
    seed: int
    decoy: Case | None  # has the same variables and another law; `swapped` shows its table to the network


class Outcome(NamedTuple):
    sampled: Score  # of the best sample, with the network's own numbers
    fitted: Score
    sampling_seconds: float  # CPU time
    total_seconds: float


Outcomes = Sequence[tuple[Case, Outcome]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "contenders",
        nargs="*",
        default=["e2e", "mod-sr", "prior"],
        metavar="CONTENDER",
        help=f"`prior`, or a network's name or weight file with any of the suffixes ,{' ,'.join(MODIFIERS)}",
    )
    parser.add_argument(
        "--prior-draws",
        type=NON_NEGATIVE_INTEGER,
        default=300_000,
        metavar="N",
        help="a law counts as seen if its template is among N draws from the prior (default: %(default)s)",
    )
    add_shared_options(parser.add_argument, "rows", "noise", "seeds", "every", "jobs")


def run(args: Namespace) -> str:
    require_extra("neural", "torch", "safetensors")
    for contender in args.contenders:
        _create_sampler(contender)  # reject a bad one before any work
    cases = [case for suite in SUITES for case in load_suite(suite)[:: args.every]]
    trials = list(_generate_trials(cases, args.seeds))
    suite_rows, total_rows = [], []
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        is_seen = pool.submit(_flag_seen_cases, cases, args.prior_draws)
        pending = {name: pool.map(partial(_run_trial, name, args.rows, args.noise), trials) for name in args.contenders}
        seen_cases = {case for case, seen in zip(cases, is_seen.result(), strict=True) if seen}
        for contender, results in pending.items():
            outcomes = [(trial.case, outcome) for trial, outcome in zip(trials, results, strict=True)]
            suite_rows += [{"contender": contender} | row for row in _summarise_suites(outcomes)]
            total_rows.append({"contender": contender} | _summarise_totals(outcomes, seen_cases))
    return f"{format_table(suite_rows)}\n\n{format_table(total_rows)}"


def _generate_trials(cases: Sequence[Case], seed_count: int) -> Iterator[Trial]:
    for seed in range(seed_count):
        rng = np.random.default_rng(seed)
        for case in cases:
            decoys = [other for other in cases if other.variables == case.variables and other.law != case.law]
            yield Trial(case, seed, decoys[rng.integers(len(decoys))] if decoys else None)


@cache
def _create_sampler(contender: str) -> Sampler:
    from lawsmith.tools.solvers.neural.mod_sr.sampling import Guidance
    from lawsmith.tools.solvers.neural.solver import SAMPLE_COUNT, NeuralSolver
    from lawsmith.tools.solvers.neural.weights import NETWORK_CLASSES, get_weights_path

    ensure_kernels()
    if contender == "prior":
        return lambda problem, _, seed: _sample_prior(problem, SAMPLE_COUNT, seed)
    network, *modifiers = contender.split(",")
    if unknown := set(modifiers) - set(MODIFIERS):
        raise InputError(f"{unknown.pop()!r} in {contender!r} is not one of: {', '.join(MODIFIERS)}.")
    objective: Literal["fit", "length"] = "length" if "length" in modifiers else "fit"
    guidance = Guidance(None if "unguided" in modifiers else objective, "no-subtrees" not in modifiers)
    solver = NeuralSolver(get_weights_path(network) if network in NETWORK_CLASSES else Path(network), guidance)
    return lambda problem, decoy, seed: solver.sample_equations(decoy if "swapped" in modifiers else problem, seed)


def _sample_prior(problem: Problem, count: int, seed: int) -> list[Equation]:
    rng = Random(f"{seed} {problem.y[0]}")
    laws = (prior.draw_law(rng, len(problem.inputs)) for _ in range(count))
    return [Equation.from_terms(decode_template(law, [0.7] * len(law)), problem.variables) for law in laws]


def _run_trial(contender: str, row_limit: int | None, noise: float, trial: Trial) -> Outcome:
    sampler, tables = _create_sampler(contender), trial.case.tables(row_limit, noise, trial.seed)
    train = tables.train
    if trial.decoy:
        decoy = trial.decoy.tables(row_limit, noise, trial.seed).train
    else:
        decoy = replace(train, y=np.random.default_rng(trial.seed).permutation(train.y))
    start = time.process_time()
    samples = sampler(train, decoy, trial.seed)
    best_sample = min(samples, key=lambda sample: evaluate_nmse(sample, train), default=None)
    sampling_seconds = time.process_time() - start
    best_fit = next((scored.equation for scored in fit_guesses(samples, train, trial.seed)), None)
    total_seconds = time.process_time() - start
    sampled, fitted = (
        score_answer(Answer(equation=equation.text() if equation else ""), trial.case, tables)
        for equation in (best_sample, best_fit)
    )
    return Outcome(sampled, fitted, sampling_seconds, total_seconds)


def _compute_mean_r2(outcomes: Outcomes, stage: str) -> float:
    """A negative R² counts as 0, as is usual for this table. `stage` is "sampled" or "fitted"."""
    return fmean(max(getattr(outcome, stage).test.r2, 0.0) for _, outcome in outcomes)


def _group_by_suite(outcomes: Outcomes) -> dict[str, Outcomes]:
    """Each group of the `standard` suite is a published suite of its own."""
    groups = defaultdict(list)
    for case, outcome in outcomes:
        groups[case.source.group if case.suite == "standard" else case.suite].append((case, outcome))
    return dict(groups)


def _summarise_suites(outcomes: Outcomes) -> Iterator[dict[str, str]]:
    for suite, group in _group_by_suite(outcomes).items():
        row = {"suite": suite}
        for stage, timing in (("sampled", "sampling_seconds"), ("fitted", "total_seconds")):
            size = fmean(getattr(outcome, stage).size or 0 for _, outcome in group)
            seconds = median(getattr(outcome, timing) for _, outcome in group)
            row[f"{stage}: R², size, s"] = f"{_compute_mean_r2(group, stage):.3f}, {size:.0f}, {seconds:.2f}"
        yield row | {"exact": _format_exact_count(group)}


def _summarise_totals(outcomes: Outcomes, seen_cases: set[Case]) -> dict[str, str]:
    standard_groups = _group_by_suite([pair for pair in outcomes if pair[0].suite == "standard"]).values()
    stages, seconds = ("sampled", "fitted"), [outcome.total_seconds for _, outcome in outcomes]
    return {
        **{
            f"eight suites, {stage}": f"{fmean(_compute_mean_r2(group, stage) for group in standard_groups):.3f}"
            for stage in stages
        },
        **{f"all, {stage}": f"{_compute_mean_r2(outcomes, stage):.3f}" for stage in stages},
        "exact": _format_exact_count(outcomes),
        "of seen": _format_exact_count([pair for pair in outcomes if pair[0] in seen_cases]),
        "of unseen": _format_exact_count([pair for pair in outcomes if pair[0] not in seen_cases]),
        "size": f"{fmean(outcome.fitted.size or 0 for _, outcome in outcomes):.1f}",
        "s, median and maximum": f"{median(seconds):.2f}, {max(seconds):.2f}",
    }


def _format_exact_count(outcomes: Outcomes) -> str:
    return f"{sum(bool(outcome.fitted.exact) for _, outcome in outcomes)}/{len(outcomes)}"


def _flag_seen_cases(cases: Sequence[Case], draw_count: int) -> list[bool]:
    """Return, for each case, whether the prior draws its template, up to a renaming of the inputs."""
    rng = Random(0)
    drawn_laws = {prior.draw_law(rng, prior.USED_INPUT_COUNT(rng)) for _ in range(draw_count)}
    signatures = set(map(_compute_signature, drawn_laws))
    laws = (encode_template(parse(case.law or "", case.variables).terms) for case in cases)
    return [law is not None and _compute_signature(law) in signatures for law in laws]


def _compute_signature(law: Tokens) -> tuple[Tokens | None, int]:
    """Return the template with all inputs merged, and their number. Signatures can collide, so "seen" errs high."""
    indices: set[int] = set()

    def merge_factor_inputs(factor: Factor) -> Factor:
        indices.update([factor.index] if factor.kind == INPUT else ())
        return factor._replace(index=0, argument=merge_inputs(factor.argument))

    def merge_inputs(terms: Terms) -> Terms:
        return tuple(term._replace(factors=tuple(map(merge_factor_inputs, term.factors))) for term in terms)

    return encode_template(merge_inputs(decode_template(law, [1.0] * len(law)))), len(indices)
