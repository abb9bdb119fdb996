"""Weight files: safetensors, with metadata on how the network was trained."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import check_format, write_atomically
from lawsmith.tools.solvers.neural.e2e import E2E
from lawsmith.tools.solvers.neural.layers import WIDTHS
from lawsmith.tools.solvers.neural.mod_sr.network import ModSR

FORMAT = 1
METADATA_KEY = "card"
NETWORK_CLASSES: dict[str, Any] = {"e2e": E2E, "mod-sr": ModSR}
SHIPPED_DIRECTORY = Path(__file__).parent / "trained"


def get_weights_path(solver: str, directory: Path = SHIPPED_DIRECTORY) -> Path:
    """Return the path of the weights of `solver` in `directory`."""
    return directory / f"{solver}.safetensors"


def write_weights(path: Path, tensors: dict[str, Tensor], metadata: dict[str, Any]) -> None:
    """Write `tensors` and the JSON-serialisable `metadata` to `path`, atomically."""
    cpu_tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(cpu_tensors, {METADATA_KEY: json.dumps({"format": FORMAT} | metadata)}))


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the metadata in `path`."""
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[METADATA_KEY])
            check_format(metadata["format"], FORMAT, path)
            return {name: file.get_tensor(name) for name in file.keys()}, metadata  # noqa: SIM118  # not a mapping
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is missing or damaged, or was not written by lawsmith train: {error}") from error


@cache
def load_network(path: Path) -> Any:
    """Return the network in `path`, ready for inference."""
    tensors, metadata = read_weights(path)
    try:
        network: nn.Module = NETWORK_CLASSES[metadata["solver"]](WIDTHS[metadata["size"]])
        network.load_state_dict(tensors)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: its tensors do not match a known network.") from error
    return network.eval().requires_grad_(False)
