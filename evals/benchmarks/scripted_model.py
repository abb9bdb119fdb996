"""Whether a proposed law is selected when it is right, rejected when it is refuted, and ignored when it is an echo.

This tests the mechanism and not a language model: the model here is a script that knows the law. The tables are small
and noisy, named laws are off, and only laws that the search alone misses are counted.
"""

import ast
import json
import math
import re
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import BaseMessage

from lawsmith.evals.benchmarks.helpers import (
    add_search_arguments,
    add_trial_arguments,
    format_outcomes,
    generate_noisy_trials,
    log_progress,
    run_search,
)
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.noisy_trials import NoiseCondition, NoisyTrial
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table
from lawsmith.evals.near_miss import hide_constants
from lawsmith.result import Result
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants

CONDITIONS = [
    NoiseCondition(row_count, kind, level)
    for row_count in (15, 30, 100)
    for level in (0.02, 0.05)
    for kind in ("constant", "proportional")
]
WRONG_EXPONENTS = ("1/2", "3/4", "4/3", "2")
MIN_REFUTING_DEVIANCE = 25.0  # over the true law's, under the true noise: five standard deviations
MAX_ECHO_GAIN = 0.05  # in form_probability

_BEST_EQUATION = re.compile(r"The best law so far.*? = (.*)")


class ScriptedModel(SimpleChatModel):
    """Replies with `script` of the prompt."""

    script: Callable[[str], str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _call(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> str:
        return self.script(messages[-1].text)


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser)
    add_search_arguments(parser)
    parser.set_defaults(rounds=3, named_laws=False)


def run(args: Namespace) -> str:
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for case, seed, trial in generate_noisy_trials(args, CONDITIONS):
        unaided = run_search(trial.train, args, seed)
        outcomes["the search alone misses the law"].append(is_missed := not is_exact(unaided.record.equation, case))
        if is_missed:
            measured = dict(_measure_scripts(case, trial, unaided, args, seed))
            log_progress(f"{case.name} {seed} {tuple(trial.condition)}: {list(map(int, measured.values()))}", case)
            for name, outcome in measured.items():
                outcomes[name].append(outcome)
    return format_table([{"outcome": name, "tables": format_outcomes(values)} for name, values in outcomes.items()])


def _measure_scripts(
    case: Case, trial: NoisyTrial, unaided: Result, args: Namespace, seed: int
) -> Iterator[tuple[str, bool]]:
    def run_script(script: Callable[[str], str]) -> Result:
        # One reply is enough, but the second request is the first to show a fit.
        return run_search(trial.train, args, seed, model=ScriptedModel(script=script), max_calls=2)

    law = hide_constants(parse_expression(trial.law))
    wrong_law = _find_closest_refuted_law(law, trial)
    early = run_script(lambda _: json.dumps([wrong_law, law] if wrong_law else [law]))
    yield "the law is selected, if proposed before any fit", _is_selected(law, early)
    late = run_script(lambda prompt: law if _BEST_EQUATION.search(prompt) else "")
    yield "the law is selected, if proposed after seeing fits", _is_selected(law, late)
    echo = run_script(_echo_best_equation)
    is_same_form = echo.equation.structure_hash == unaided.equation.structure_hash
    gain = (echo.record.form_probability or 0) - (unaided.record.form_probability or 0)
    yield f"an echo adds over {MAX_ECHO_GAIN} to form_probability", is_same_form and gain > MAX_ECHO_GAIN
    if wrong_law:
        yield "a refuted law is selected, if proposed with the true one", _is_selected(wrong_law, early)
        alone = run_script(lambda _: wrong_law)
        yield "a refuted law is selected, if proposed alone", (is_selected := _is_selected(wrong_law, alone))
        # The selection does not know the true law, so it can refute only by a form that it has.
        is_beaten = alone.record.nmse > unaided.record.nmse
        yield "the same, although the search's answer fits better", is_selected and is_beaten


def _is_selected(text: str, result: Result) -> bool:
    return any(item.text == text and item.fate.startswith("selected") for item in result.record.proposals)


def _echo_best_equation(prompt: str) -> str:
    match = _BEST_EQUATION.search(prompt)
    return hide_constants(parse_expression(match[1])) if match else ""


def _find_closest_refuted_law(law: str, trial: NoisyTrial) -> str | None:
    """Return `law` with one wrong power of one input: the best-fitting such variant that `trial` refutes."""
    problem, weights = trial.train, trial.compute_sigma(trial.train_mean) ** -2
    true_chi_square, excesses = weights @ (problem.y - trial.train_mean) ** 2, {}
    for node in ast.walk(parse_expression(law)):
        for exponent in WRONG_EXPONENTS if isinstance(node, ast.Name) and node.id in problem.variables else ():
            assert isinstance(node, ast.Name)
            text = f"{law[: node.col_offset]}({node.id}**({exponent})){law[node.end_col_offset :]}"
            with suppress(InputError):
                fitted = fit_constants(parse(text, problem.variables), problem, weights=weights).equation
                chi_square = weights @ (problem.y - fitted(problem.inputs)) ** 2
                excesses[text] = problem.rows * math.log(chi_square / true_chi_square)
    refuted = {text: excess for text, excess in excesses.items() if excess > MIN_REFUTING_DEVIANCE}
    return min(refuted, key=refuted.__getitem__, default=None)
