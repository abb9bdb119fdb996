"""`lawsmith train`: train a neural solver."""

import argparse
import sys
from pathlib import Path

from lawsmith.tools.errors import InputError, require_extra

# The defaults suit one CPU core. docs/neural.md has the commands that made the shipped weights.
DEFAULT_STEPS = {"e2e": 8000, "mod-sr": 4200}
DEFAULT_BATCH_SIZE = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `lawsmith train` on `parser`."""
    add = parser.add_argument
    add("solver", choices=list(DEFAULT_STEPS))
    add(
        "--out",
        type=Path,
        default=Path("weights"),
        metavar="DIR",
        help="the output directory; an interrupted run resumes from it",
    )
    add(
        "--size",
        choices=["small", "medium", "large"],
        help="default: small for e2e, and for mod-sr that of the E2E it starts from",
    )
    add("--steps", type=int, metavar="N", help="optimiser steps (default: 8000 for e2e, 4200 for mod-sr)")
    add("--batch", type=int, default=DEFAULT_BATCH_SIZE, metavar="N", help="problems in a step; on a GPU, try 2048")
    add("--seed", type=int, default=0, metavar="N")
    add("--jobs", type=int, default=0, metavar="N", help="processes that generate problems, to keep a GPU busy")
    add("--no-alignment", action="store_true", help="train MOD-SR without representation alignment")


def run(args: argparse.Namespace) -> None:
    """Train the network that `args` describes, and print the path of its weights."""
    require_extra("neural", "torch", "safetensors")
    from lawsmith.tools.solvers.neural.training import TrainingConfig, train_network

    steps = DEFAULT_STEPS[args.solver] if args.steps is None else args.steps
    if min(steps, args.batch) < 2 or min(args.seed, args.jobs) < 0:
        raise InputError("--steps and --batch must be at least 2, and --seed and --jobs at least 0.")
    config = TrainingConfig(args.solver, steps, args.batch, args.size, args.seed, not args.no_alignment)
    print(train_network(config, args.out, args.jobs, lambda line: print(line, file=sys.stderr, flush=True)))
