import json

import numpy as np
import pytest
from scripted import ScriptedModel

import lawsmith
from lawsmith.agent.config import RunConfig

X = np.linspace(0.5, 4, 60)
TABLE = {"x": X, "y": 1.5 * np.exp(-0.7 * X) * np.sin(2 * X) + 0.3 * X}


def format_function(body):
    return f"```python\ndef equation_v1(x, params):\n    return {body}\n```"


LAW = format_function("params[0]*np.exp(-params[1]*x)*np.sin(2*x) + params[2]*x")


def run_discovery(reply, **options):
    prompts = []

    def create_reply(messages):
        prompts.append(messages[-1].text)
        return "Name: damped wave\nDescription: It rings down." if "Name this structure" in prompts[-1] else reply

    return lawsmith.discover(TABLE, "y", model=ScriptedModel(script=create_reply), jobs=1, **options), prompts


def test_the_paper_s_loop_shows_corrections_and_named_structures():
    result, prompts = run_discovery(LAW, preset="paper", solver="polynomial", rounds=2)
    record = result.to_dict()
    assert record["nmse"] < 1e-12
    assert (record["rounds"], record["model"]["replies"], record["model"]["tools"]) == (2, 8, False)
    assert "boosting equation" in prompts[0]
    assert "damped wave" not in prompts[0]
    assert "damped wave" in [prompt for prompt in prompts if "equation_v0" in prompt][-1]
    assert any("Departs from the publication: E2E" in note for note in record["notes"])


def test_the_baseline_has_no_corrections_structures_or_island_search():
    result, prompts = run_discovery(format_function("params[0]*x**2 + params[1]"), preset="llm-sr", rounds=3)
    assert len(prompts) == 12
    assert not any("boosting" in prompt or "structure" in prompt for prompt in prompts)
    assert result.to_dict()["nmse"] > 0.05


def test_the_paper_s_fitter_accepts_at_most_ten_constants():
    result, _ = run_discovery(
        format_function(" + ".join(f"params[{k}]*x**{k}" for k in range(11))), preset="llm-sr", rounds=1
    )
    assert result.to_dict()["model"]["refused"] == {"no usable fit": 4}


def test_preset_defaults_apply_only_to_unset_options():
    assert RunConfig.from_options("discover", {"preset": "paper", "model": "any:name"}).to_options("discover") == {
        "preset": "paper",
        "model": "any:name",
        "time": None,
        "rounds": 250,
        "solver": "e2e",
        "max_calls": 2000,
        "max_tokens": 10_000_000,
    }
    result, prompts = run_discovery(LAW, preset="llm-sr", max_calls=6)
    assert len(prompts) == 6
    assert "The model reached its cap of 6 calls (--max-calls), and the run ended." in result.to_dict()["notes"]


def test_a_preset_s_run_resumes_with_its_islands(tmp_path):
    run_discovery(LAW, preset="llm-sr", rounds=1, out=tmp_path)
    model = ScriptedModel(script=lambda _: LAW)
    assert lawsmith.resume(tmp_path, rounds=1, table=TABLE, model=model).to_dict()["model"]["calls"] == 8


def test_the_model_as_a_solver_sees_only_the_shared_rows(tmp_path):
    result, prompts = run_discovery("a*exp(-b*x)*sin(2*x) + c*x", solver="model", share_rows=5, rounds=0, out=tmp_path)
    assert result.verdict == "exact"
    assert sum(f"\n{x:.6g}, " in "".join(prompts) for x in X) == 5
    assert json.loads((tmp_path / "exchanges.jsonl").read_text().splitlines()[0])["purpose"] == "subproblem"


def test_the_polynomial_solver_finds_a_polynomial():
    result = lawsmith.discover({"x": X, "y": 2 + 3 * X - X**3}, "y", solver="polynomial", rounds=0)
    assert result.verdict == "exact"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "paper"}, "Name one with --model"),
        ({"preset": "paper", "model": ScriptedModel(script=str), "hints": ["x"]}, "no hints"),
        ({"solver": "model", "model": ScriptedModel(script=str)}, "--share-rows"),
    ],
)
def test_a_missing_requirement_is_named(options, message):
    with pytest.raises(lawsmith.InputError, match=message):
        lawsmith.discover(TABLE, "y", **options)
