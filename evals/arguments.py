"""The command-line options that suites and benchmarks share, and their value types. Only argparse is imported."""

import argparse
import math
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

DEFAULT_TIME_SECONDS = 10.0  # of one search, if neither --time nor --rounds is given
HALVES = ("tuning", "reporting")


def make_number_type(convert: Callable[[str], float], minimum: float) -> Callable[[str], float]:
    """Return an argparse type that applies `convert` and requires a finite value of at least `minimum`."""

    def parse_number(text: str) -> float:
        try:
            value = convert(text)
        except ValueError:
            value = math.nan
        if not minimum <= value < math.inf:
            kind = "an integer" if convert is int else "a number"
            raise argparse.ArgumentTypeError(f"expected {kind} of at least {minimum}, got {text}")
        return value

    return parse_number


def make_choice_type(choices: Collection[str]) -> Callable[[str], str]:
    """Return an argparse type for one of `choices`. On Python 3.11, `choices=` rejects an empty `nargs="*"`."""

    def parse_choice(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"expected one of {', '.join(choices)}, got {text}")
        return text

    return parse_choice


POSITIVE_INTEGER = make_number_type(int, 1)
NON_NEGATIVE_INTEGER = make_number_type(int, 0)
SECONDS = make_number_type(float, 0.001)


def _parse_row_limit(text: str) -> float | None:
    return None if text == "all" else POSITIVE_INTEGER(text)


_SHARED_OPTIONS: dict[str, dict[str, Any]] = {
    "out": {"type": Path, "default": Path("runs/evals"), "metavar": "DIR", "help": "the directory of result files"},
    "rows": {"type": _parse_row_limit, "default": 500, "metavar": "N|all", "help": "the maximum of training rows"},
    "noise": {"type": make_number_type(float, 0), "default": 0.0, "metavar": "X", "help": "train on y*(1 + X*gauss)"},
    "seeds": {"type": POSITIVE_INTEGER, "default": 1, "metavar": "N", "help": "repeat with the seeds 0 to N-1"},
    "every": {"type": POSITIVE_INTEGER, "default": 1, "metavar": "N", "help": "take only every Nth case"},
    "method": {"default": "lawsmith", "help": "lawsmith, operon, pysr or module:object"},
    "time": {"type": SECONDS, "metavar": "S", "help": "the time limit of each search, in seconds"},
    "rounds": {"type": NON_NEGATIVE_INTEGER, "metavar": "N", "help": "rounds of each search, for repeatable results"},
    "cache": {"type": Path, "metavar": "DIR", "help": "keep finished searches here, and repeat only their selection"},
    "half": {"choices": HALVES, "default": HALVES[0], "help": "which half of the problems to run"},
    "no_named_laws": {"dest": "named_laws", "action": "store_false", "help": "do not try the named laws"},
    "jobs": {"type": POSITIVE_INTEGER, "default": 1, "metavar": "N", "help": "the number of cores to use"},
    "peer_python": {"metavar": "COMMAND", "help": "starts the Python in which the peer is installed"},
    "model": {"metavar": "PROVIDER:NAME", "help": "a chat model that proposes equations"},
    "base_url": {"metavar": "URL", "help": "where that model is served"},
    "api_key_env": {"metavar": "NAME", "help": "the environment variable that holds the key for --base-url"},
    "model_option": {"action": "append", "metavar": "NAME=VALUE", "help": "temperature, seed, or a request field"},
    "share_rows": {"type": POSITIVE_INTEGER, "metavar": "N", "help": "rows that the model may see"},
}


def add_shared_options(add_argument: Callable[..., Any], *names: str, **defaults: Any) -> None:
    """Declare shared options.

    Args:
        add_argument: the method of a parser or of an argument group.
        *names: options that keep their usual default.
        **defaults: further options, each with its own default.
    """
    for name in (*names, *defaults):
        option = _SHARED_OPTIONS[name] | ({"default": defaults[name]} if name in defaults else {})
        suffix = " (default: %(default)s)" if option.get("default") else ""
        add_argument(f"--{name.replace('_', '-')}", **option | {"help": option["help"] + suffix})


def get_time_limit(args: argparse.Namespace) -> float | None:
    """Return `args.time`, or the default if `args` limits neither the time nor the rounds."""
    return DEFAULT_TIME_SECONDS if args.time is None and args.rounds is None else args.time
