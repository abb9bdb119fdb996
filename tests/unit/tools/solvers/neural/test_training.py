import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import lawsmith
from lawsmith.cli import main
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers.neural import training
from lawsmith.tools.solvers.neural.e2e import E2E
from lawsmith.tools.solvers.neural.mod_sr.layout import compute_tree_layout
from lawsmith.tools.solvers.neural.optimisers import Optimisers
from lawsmith.tools.solvers.neural.tokens import encode_template, pad_tokens
from lawsmith.tools.solvers.neural.weights import get_weights_path, load_network, read_weights
from lawsmith.tools.solvers.registry import NEURAL_SOLVERS

X = np.linspace(1, 4, 50)
TABLE = {"x": X, "y": 2.5 * np.sin(X)}


@pytest.fixture(autouse=True, scope="module")
def _use_one_thread():
    torch.set_num_threads(1)  # the other cores run other tests


def test_training_resumes_and_its_weights_work_as_a_solver(tmp_path, monkeypatch, capsys):
    def run_training(solver, *options):
        return main(["train", solver, "--steps", "4", "--batch", "4", "--out", str(tmp_path), *options])

    def interrupt_third_step(line):
        if "3/4" in line:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(training, "REPORT_INTERVAL_SECONDS", 0)
    assert run_training("mod-sr", "--size", "large") == 2
    assert "lawsmith train e2e --size large" in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt):
        training.train_network(training.TrainingConfig("e2e", 4, 4), tmp_path, 0, interrupt_third_step)
    assert run_training("e2e", "--seed", "1") == 2
    assert "seed = 0, not 1" in capsys.readouterr().err
    assert run_training("e2e") == 0
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == ["3/4,", "4/4,"]
    assert run_training("e2e") == 2  # it would overwrite the weights
    assert run_training("mod-sr") == 0
    result = lawsmith.discover(TABLE, "y", solver=str(tmp_path / "mod-sr.safetensors"), rounds=0, named_laws=False)
    assert result.to_dict()["settings"]["solver"].endswith("mod-sr.safetensors")


def test_mod_sr_defaults_to_the_size_of_the_shipped_e2e(tmp_path):
    assert main(["train", "mod-sr", "--steps", "2", "--batch", "2", "--out", str(tmp_path)]) == 0
    assert read_weights(tmp_path / "mod-sr.safetensors")[1]["size"] == read_weights(get_weights_path("e2e"))[1]["size"]


def test_non_finite_gradient_leaves_the_weights_finite():
    network = E2E(32)
    for parameter in network.parameters():
        parameter.grad = torch.ones_like(parameter)
    network.places.grad[0, 0, 0] = torch.nan
    Optimisers(network, {"decoder": 1.0, "places": 1.0}, torch.float32).apply_gradients(0.5)
    assert all(parameter.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("solver", NEURAL_SOLVERS)
def test_shipped_weights_are_small_and_have_metadata(solver):
    path = get_weights_path(solver)
    assert path.stat().st_size < 12e6
    assert read_weights(path)[1].keys() >= {"format", "steps", "batch", "seed", "hardware"}


@pytest.mark.parametrize("solver", NEURAL_SOLVERS)
def test_format_1_weights_load_and_compute_what_version_0_2_did(tmp_path, solver):
    # The sample holds 0.2.0's tensor names and shapes, and its losses on the seeded weights and problems below.
    sample = json.loads(Path(__file__).with_name("weights-1.json").read_text())[solver]
    rng, path = np.random.default_rng(0), tmp_path / "own.safetensors"
    tensors = {name: torch.tensor(rng.normal(0, 0.1, shape)).half() for name, shape in sample["shapes"].items()}
    save_file(tensors, path, {"card": json.dumps({"format": 1, "solver": solver, "size": "small"})})
    laws = [
        encode_template(parse(law, ["a", "b"]).terms) for law in ("a*sin(b)/(1.5 + a**2)", "exp(a)*log(b) + a**0.5")
    ]
    tables = np.zeros((2, 11, 128), np.float32)
    tables[:, [0, 1, -1]] = rng.uniform(-1, 3, (2, 3, 128))
    batch = (
        torch.tensor(tables),
        torch.tensor(list(map(pad_tokens, laws))),
        torch.tensor(rng.normal(size=(2, 32))).float(),
    )

    network = load_network(path)
    if solver == "e2e":
        losses = network.compute_losses(*batch)
    else:
        torch.manual_seed(0)
        losses = network.compute_diffusion_losses(*batch, torch.tensor(list(map(compute_tree_layout, laws))), True)
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(sample["losses"], rel=1e-4)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({"format": 2}, "has format 2"), ({"format": 1, "solver": "e2e", "size": "small"}, "damaged"), (None, "damaged")],
)
def test_newer_or_damaged_weights_are_rejected(tmp_path, metadata, message):
    save_file({"a": torch.zeros(1)}, path := tmp_path / "own.safetensors", {"card": json.dumps(metadata)})
    with pytest.raises(lawsmith.InputError, match=message):
        lawsmith.discover(TABLE, "y", solver=str(path))
