"""What an LLM is told, and the prior of its hypotheses."""

import json

import numpy as np
import pytest
from scripted import ScriptedModel

import lawsmith
from lawsmith.agent.proposers.llm_hypotheses import compute_copied_fraction
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse

LAW = "U*(a - b)/log(a/b)"
INITIAL_REPLY = [{"template": LAW, "start": {"U": 2}, "bounds": {"U": [0, None]}, "reason": "A log mean."}, "U*a*b"]
EXPLANATION = "It is a logarithmic mean. U is really 77.31. Nothing else matters."


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The record of one search of a noisy file with a row of units and replicates, and its prompts in order."""
    rng, prompts = np.random.default_rng(0), []
    a, b = np.repeat(rng.uniform([30, 5], [60, 25], (12, 2)), 3, axis=0).T.round(1)
    q = 2 * (a - b) / np.log(a / b) * (1 + 0.03 * rng.normal(size=36))
    path = tmp_path_factory.mktemp("hypotheses") / "exchanger.csv"
    np.savetxt(path, np.transpose([a, b, q]), "%.5g", ",", header="a,b,q\nK,K,W", comments="")

    def create_reply(messages):
        prompts.append(prompt := "\n".join(message.text for message in messages))
        if "Nothing has been fitted" in prompt:
            return f"Two ideas.\n```json\n{json.dumps(INITIAL_REPLY)}\n```"
        return EXPLANATION if "Explain this result" in prompt else "No idea."

    model = ScriptedModel(script=create_reply)
    record = lawsmith.discover(
        path, "q", rounds=2, model=model, max_calls=6, about="A heat exchanger.", named_laws=False
    ).record
    return record, sorted(prompts, key=lambda prompt: "Nothing has been fitted" not in prompt)


def test_the_first_request_describes_the_data_and_shows_no_fit(run):
    first = run[1][0]
    expected = ["A heat exchanger.", "q: in W", "a: in K", "replicates at 12 points", "Binned means of q", "which laws"]
    assert all(text in first for text in expected)
    assert "with loss" not in first and "best law so far" not in first


def test_a_hypothesis_that_fits_is_selected_with_its_names_and_a_wrong_one_is_refuted(run):
    record = run[0]
    fates = {proposal.text: proposal.fate.split()[0] for proposal in record.proposals}
    assert (fates[LAW], fates["U*a*b"]) == ("selected", "refuted")
    assert list(record.assessment.uncertainty.constants) == ["U"] and record.model.gains
    assert any(f"- {LAW}" in line and line.endswith(": selected") for line in run[1][-2].splitlines())


def test_every_call_that_the_budget_allows_is_used(run):
    assert run[0].model.calls == len(run[1]) == 6


def test_later_prompts_give_the_evidence_and_ask_for_no_repair_of_noise(run):
    later = run[1][-2]
    expected = ["Its verdict is supported", "Its scatter is", "Binned means of the residual", f"- {LAW}"]
    assert all(text in later for text in expected)
    supported = [prompt for prompt in run[1] if "Its verdict is supported" in prompt]
    assert not any(word in prompt for prompt in supported for word in ("Repair", "correction"))


def test_the_explanation_is_shown_without_numbers_of_its_own(run):
    record = run[0]
    assert record.model.explanation == "It is a logarithmic mean. Nothing else matters."
    assert record.model.explanation in record.notes[-1]
    assert record.model.reasons == {LAW: "A log mean."}


@pytest.mark.parametrize(
    ("template", "fraction"),
    [
        ("V*x/(K + x)", 1),
        ("V/(1 + K/x)", 1),
        ("V*x/(K + x) + c", 1),
        ("V*x**n/(K + x**n)", 1),
        ("a*x*exp(-k*x)", 1 / 2),
        ("a*tanh(k*x)", 0),
    ],
)
def test_the_copied_fraction_does_not_depend_on_how_a_template_is_written(template, fraction):
    x = np.linspace(0.5, 9, 30)
    shown = [parse("3.1*x/(1.7 + x)", ("x",))]
    copied = compute_copied_fraction(parse(template, ("x",)), shown, Problem({"x": x}, x))
    assert copied == fraction
