"""Train a network on generated problems, on a CPU or with CUDA. The same command resumes an interrupted run."""

import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from lawsmith.tools.errors import InputError
from lawsmith.tools.solvers.neural.generator import Batch, generate_batches
from lawsmith.tools.solvers.neural.layers import WIDTHS, Block
from lawsmith.tools.solvers.neural.optimisers import KEY_SEPARATOR, Optimisers
from lawsmith.tools.solvers.neural.weights import (
    NETWORK_CLASSES,
    get_weights_path,
    load_network,
    read_weights,
    write_weights,
)

DEFAULT_SIZE = "small"  # trains on one CPU core in about an hour
CONTRASTIVE_FRACTION = 0.05  # of MOD-SR's steps
PRETRAINED_RATE_FACTOR = 0.01  # for MOD-SR's numeric encoder, which must not forget what it learned in E2E
REPORT_INTERVAL_SECONDS = 10
CHECKPOINT_INTERVAL_SECONDS = 120


@dataclass(frozen=True)
class TrainingConfig:
    """Its fields are keys of a weight file's metadata."""

    solver: str
    steps: int
    batch: int  # problems in a step
    size: str | None = None  # a key of WIDTHS; by default the checkpoint's, the starting E2E's or DEFAULT_SIZE
    seed: int = 0
    alignment: bool = True


class Stage(NamedTuple):
    name: str
    steps: range
    compute_losses: Callable[..., dict[str, Tensor]]  # takes the fields of a batch
    rate_factors: dict[str, float]  # see `Optimisers`


class TrainingState(NamedTuple):
    network: Any
    optimiser_state: dict[str, Tensor]
    metadata: dict[str, Any]


class _ProblemStream(IterableDataset):
    def __init__(self, batch_size: int, *seeds: int) -> None:
        self.batch_size, self.seeds = batch_size, seeds

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        return generate_batches(self.batch_size, *self.seeds, worker.id if worker else 0)


def train_network(config: TrainingConfig, directory: Path, worker_count: int, report: Callable[[str], None]) -> Path:
    """Train a network, and return the path of its weights.

    Args:
        config: what to train.
        directory: for the weights and the checkpoint. MOD-SR's numeric encoder starts from the E2E in it, or else
            from the shipped E2E.
        worker_count: processes that generate problems; 0 generates them in this process.
        report: called with each line of progress.
    """
    path = get_weights_path(config.solver, directory)
    checkpoint_path = get_weights_path(f"{config.solver}.checkpoint", directory)
    if path.exists():
        raise InputError(f"{path} exists and would be overwritten. Give another directory with --out.")
    directory.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(config.seed)
    network, optimiser_state, metadata = (
        _load_checkpoint(config, checkpoint_path) if checkpoint_path.exists() else _create_state(config, directory)
    )
    device = _prepare_device(network)
    metadata["hardware"] = torch.cuda.get_device_name() if device.type == "cuda" else f"CPU, {platform.machine()}"
    dtype = _select_dtype(device)

    problems = _ProblemStream(config.batch, config.seed, metadata["step"], len(config.solver))
    next(iter(problems))  # compile the generator's kernels once, before the workers start
    batches = iter(DataLoader(problems, None, num_workers=worker_count, pin_memory=device.type == "cuda"))
    checkpoint_time = report_time = time.monotonic()
    start_time, report_step = checkpoint_time - metadata["seconds"], metadata["step"]
    for stage in _plan_stages(config, network):
        optimisers = Optimisers(network, stage.rate_factors, dtype)
        if stage.steps.start < metadata["step"] < stage.steps.stop:
            optimisers.restore_state(optimiser_state)
        for step in range(max(stage.steps.start, metadata["step"]), stage.steps.stop):
            batch = [field.to(device, non_blocking=True) for field in next(batches)]
            with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                losses = stage.compute_losses(*batch)
            network.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            optimisers.apply_gradients((step - stage.steps.start + 0.5) / len(stage.steps))

            now = time.monotonic()
            metadata |= {"step": step + 1, "seconds": round(now - start_time)}
            if now > report_time + REPORT_INTERVAL_SECONDS or step + 1 == stage.steps.stop:
                metadata["losses"] = {name: round(loss.item(), 4) for name, loss in losses.items()}
                report(_format_progress(stage.name, metadata, (step + 1 - report_step) / (now - report_time)))
                report_time, report_step = now, step + 1
            if now > checkpoint_time + CHECKPOINT_INTERVAL_SECONDS:
                write_weights(checkpoint_path, network.state_dict() | optimisers.export_state(), metadata)
                checkpoint_time = now
    write_weights(path, {name: tensor.half() for name, tensor in network.state_dict().items()}, metadata)
    checkpoint_path.unlink(missing_ok=True)
    return path


def _create_state(config: TrainingConfig, directory: Path) -> TrainingState:
    if config.solver == "e2e":
        size = config.size or DEFAULT_SIZE
        network = NETWORK_CLASSES[config.solver](WIDTHS[size])
    else:
        e2e_path = (
            local_path if (local_path := get_weights_path("e2e", directory)).exists() else get_weights_path("e2e")
        )
        size = read_weights(e2e_path)[1]["size"]
        if config.size not in (None, size):
            raise InputError(
                f"MOD-SR starts from the encoder of {e2e_path}, whose size is {size}. "
                f"First run: lawsmith train e2e --size {config.size} --out {directory}"
            )
        network = NETWORK_CLASSES[config.solver](WIDTHS[size])
        network.encoder.load_state_dict(load_network(e2e_path).encoder.state_dict())
    return TrainingState(network, {}, asdict(config) | {"size": size, "step": 0, "seconds": 0})


def _load_checkpoint(config: TrainingConfig, path: Path) -> TrainingState:
    """Only the number of steps may differ from the interrupted run."""
    tensors, metadata = read_weights(path)
    for name, value in asdict(config).items():
        if name != "steps" and value not in (None, metadata[name]):
            raise InputError(
                f"{path} was trained with {name} = {metadata[name]}, not {value}. "
                "Use that value, or give another directory with --out."
            )
    network = NETWORK_CLASSES[config.solver](WIDTHS[metadata["size"]])
    network.load_state_dict({name: tensor for name, tensor in tensors.items() if KEY_SEPARATOR not in name})
    optimiser_state = {name: tensor for name, tensor in tensors.items() if KEY_SEPARATOR in name}
    return TrainingState(network, optimiser_state, metadata | {"steps": config.steps})


def _plan_stages(config: TrainingConfig, network: Any) -> list[Stage]:
    all_modules = {name.split(".")[0]: 1.0 for name, _ in network.named_parameters()}
    if config.solver == "e2e":
        return [Stage("decoding", range(config.steps), lambda *batch: network.compute_losses(*batch[:3]), all_modules)]
    boundary = max(int(CONTRASTIVE_FRACTION * config.steps), 1)
    encoders = {"encoder": PRETRAINED_RATE_FACTOR, "symbolic": 1.0, "numeric_summary": 1.0}
    other_modules = {name: factor for name, factor in all_modules.items() if name not in encoders}
    compute_diffusion_losses = partial(network.compute_diffusion_losses, alignment=config.alignment)
    return [
        Stage("contrast", range(boundary), lambda *batch: network.compute_contrastive_losses(*batch[:3]), encoders),
        Stage("diffusion", range(boundary, config.steps), compute_diffusion_losses, other_modules),
    ]


def _prepare_device(network: nn.Module) -> torch.device:
    """Move `network` to the fastest device, and select the fastest kernels there."""
    if not torch.cuda.is_available():
        # Unfused attention in bfloat16 makes a step a third faster. Despite their names, these flags apply to the CPU.
        torch.backends.cuda.enable_flash_sdp(False)
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
        return torch.device("cpu")
    network.cuda()
    torch._dynamo.config.recompile_limit = 64
    for module in network.modules():
        if isinstance(module, Block):  # blocks of one shape share their compiled code
            module.compile(dynamic=False)
    return torch.device("cuda")


def _select_dtype(device: torch.device) -> torch.dtype:
    """A CPU without native bfloat16 is twenty times slower in it than in float32."""
    return torch.bfloat16 if device.type == "cuda" or torch.cpu._is_avx512_bf16_supported() else torch.float32


def _format_progress(stage_name: str, metadata: dict[str, Any], steps_per_second: float) -> str:
    step, step_count = metadata["step"], metadata["steps"]
    return (
        f"{stage_name} {step}/{step_count}, {steps_per_second * metadata['batch']:.0f} problems/s, "
        f"{(step_count - step) / steps_per_second / 60:.1f} min left: {metadata['losses']}"
    )
