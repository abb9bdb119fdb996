import textwrap
from dataclasses import replace

import numpy as np
import pytest

from lawsmith.memory.exemplar_sampling import Exemplar
from lawsmith.memory.structure import Structure
from lawsmith.prompts.parse_reply import ProposedLaw, parse_laws_reply, parse_naming_reply, parse_template_reply
from lawsmith.prompts.render import PromptContext, render_hypothesis_prompt, render_task_prompt, sample_shared_rows
from lawsmith.tools.constraints.allowed_operators import compute_forbidden_operators
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers import Correction, Scored

PROBLEM = Problem({"T_K": np.array([273.15, 301.23456, 400.0])}, np.array([1.0, 2.0, 4.0]), "p", {"T_K": "T (K)"})


@pytest.fixture
def context():
    line, wave = parse("2*T_K", ("T_K",)), parse("sin(T_K)", ("T_K",))
    correction = Correction(g=parse("f**2", ("T_K", "f")), symbol="f", applied=line * line, loss=0.001)
    return PromptContext(
        problem=replace(PROBLEM, constraints=Constraints(compute_forbidden_operators(["pow", "exp"]))),
        selected=Scored(line, 0.25, 3),
        verdict="approximate",
        evidence="A pattern is left.",
        exemplars=[Exemplar(Scored(line, 0.25, 3), correction), Exemplar(Scored(wave, 0.9, 6))],
        structures=[Structure("wave", "It repeats.", (wave,), 95.0)],
        recent_proposals=[("a/T_K", 0.7, "less_probable")],
    )


ADVICE = """\
These structures are worth using:
- wave (score 95 of 100). It repeats.
    sin(T_K)

The best law so far, with loss 0.25, is p = 2*T_K
Its verdict is approximate. A pattern is left.
These were proposed already, so do not repeat them:
- a/T_K, with loss 0.7: less probable
Repair the best law, guided by its residual and by the corrections.
"""
OPERATORS = "Use only + - * / ** and the functions exp, sqrt."


def test_the_task_gives_what_is_known_and_a_profile_but_no_rows():
    T = np.linspace(273.15, 400, 50)
    problem = replace(PROBLEM, inputs={"T_K": T}, y=T**4, about="A hot plate.", descriptions={"p": "power, in W"})
    assert render_task_prompt(problem) == (
        "You are a scientist looking for the law behind a table of 50 rows.\n\nA hot plate.\n\n"
        "Predict p: power, in W, from 5.57e+09 to 2.56e+10\n"
        "The inputs are:\n- T_K (the column 'T (K)'), from 273 to 400\n\n"
        "Plotted against one input at a time, p:\n- rises as T_K grows (100% of its variation)\n"
        "Binned means of p, as input: mean\n- against T_K, 281: 6.24e+09, 298: 7.87e+09, 313: 9.64e+09, "
        "329: 1.17e+10, 346: 1.43e+10, 362: 1.73e+10, 378: 2.04e+10, 394: 2.4e+10\n"
        "A power law explains 100.0% of the variance of log|p|, with the exponents T_K: 4.00.\n\n"
        "A loss of 1 is no better than a constant, and 0 is a perfect fit. "
        "The best law is the most plausible one that fits to the noise."
    )


def test_rows_are_shown_only_as_far_as_they_are_shared():
    assert "Some rows:\nT_K, p\n273.15, 1\n301.235, 2\n400, 4\n" in render_task_prompt(PROBLEM, PROBLEM)
    assert (
        render_task_prompt(PROBLEM, sample_shared_rows(PROBLEM, 1)).count("\n")
        == render_task_prompt(PROBLEM, PROBLEM).count("\n") - 2
    )


def test_the_prompt_holds_exemplars_with_their_corrections_then_structures_and_the_residual(context):
    assert render_hypothesis_prompt(context, 1, 4) == (
        "These equations have been tried, the best last. A correction g is the best repair that a solver found "
        "for an equation: it shows what the equation is missing.\n\n"
        "Equation 1, with loss 0.9:\n    p = sin(T_K)\n\n"
        "Equation 2, with loss 0.25:\n    f = 2*T_K\nIts correction, with loss 0.001:\n    g = f**2\n\n"
        f"{ADVICE}\n"
        "Propose up to 3 better templates for p. Restating an equation above gains nothing.\n"
        "You may call the tools up to 4 times in a row to try ideas before you answer.\n"
        f"{OPERATORS} Give each constant its conventional name: they are fitted for you.\n"
        'End your reply with a JSON list in a code block, the most likely law first. Only "template" is required:\n'
        '```json\n[{"template": "a*T_K**n", "start": {"n": 1}, "bounds": {"a": [0, null]}, '
        '"reason": "one sentence"}]\n```'
    )


def test_without_tools_the_prompt_is_a_function_to_complete(context):
    assert render_hypothesis_prompt(context, 1, 0) == (
        "Complete the last function below, as a better law for p. "
        "Write its constants as params[0], params[1] and so on: they are fitted for you.\n"
        f"{OPERATORS} Reply with that one function in a code block.\n\n```python\n"
        'def equation_v0(T_K, params):\n    """\n    This equation has loss 0.9.\n    """\n    return sin(T_K)\n\n'
        'def equation_v1(T_K, params):\n    """\n    This equation has loss 0.25.\n'
        "    With f for it, the best correction that a solver found has loss 0.001:\n        g = f**2\n"
        '    """\n    return 2*T_K\n\n'
        'def equation_v2(T_K, params):\n    """\n    Improved version of equation_v1.\n'
        f'{textwrap.indent(ADVICE, "    ")}    """\n```'
    )


@pytest.mark.parametrize(
    "reply",
    ["a*x", "```a*x```", "Not ```\nb\n``` but\n```python\na*x\n```\nDone.", "<think>```\nb\n```</think>\na*x"],
)
def test_a_template_is_the_last_code_block(reply):
    assert parse_template_reply(reply) == "a*x"


@pytest.mark.parametrize(
    ("reply", "template"), [("a*x + b", ""), ("<think>```\nb*x\n``` or", ""), ("```\na*x\n```\nIt says th", "a*x")]
)
def test_only_a_complete_code_block_of_a_truncated_reply_is_used(reply, template):
    assert parse_template_reply(reply, is_truncated=True) == template


def test_a_structure_needs_a_name_and_a_description():
    assert parse_naming_reply("**Name:** Damped Wave\n**Description:** It fades.") == ("damped wave", "It fades.")
    assert parse_naming_reply("Name: wave") is None


def test_a_reply_may_list_laws_and_an_invalid_detail_loses_only_the_details():
    reply = '[{"template": "a*x", "start": {"a": 2}}, {"template": "b/x", "start": "high"}, "c*x**2", 3, {}]'
    expected = [
        ProposedLaw(template="a*x", start={"a": 2}),
        ProposedLaw(template="b/x"),
        ProposedLaw(template="c*x**2"),
    ]
    assert parse_laws_reply(f"```json\n{reply}\n```") == expected
