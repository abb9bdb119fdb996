"""Methods, which turn a problem into an answer: lawsmith, a peer, or a user's own callable."""

import importlib
import json
import os
import pkgutil
import sys
from typing import Any, Protocol

import lawsmith
from lawsmith.evals.cli import JSON_OPTIONS
from lawsmith.evals.datasets.case import to_table
from lawsmith.evals.harness.peers import PEERS, Peer
from lawsmith.evals.harness.records import Answer, Setup
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError


class Method(Protocol):
    def __call__(self, problem: Problem, *, time: float | None, seed: int) -> Answer | str: ...


def load_method(setup: Setup, peer_python: str | None = None) -> Method:
    """Return the method of `setup`. `peer_python` is the command that starts a peer's interpreter."""
    if setup.method == "lawsmith":
        return _create_lawsmith_method(setup)
    if setup.options or setup.rounds is not None:
        raise InputError(f"--rounds, --model and the engine's switches are for lawsmith, not for {setup.method}.")
    if setup.method in PEERS:
        return Peer(setup.method, peer_python)
    if ":" not in setup.method:
        raise InputError(f"No method {setup.method!r}. Use lawsmith, {', '.join(PEERS)} or module:object.")
    method: Method = _load_object(setup.method)
    return method


def _load_object(reference: str) -> Any:
    """Import `reference`, which is `module:object`. As with `python -m`, the module may be in the working directory."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot load {reference!r} as module:object: {error}") from error


def _create_lawsmith_method(setup: Setup) -> Method:
    from lawsmith.agent.option_parsing import parse_model_options
    from lawsmith.tools.runtime.kernel_loading import load_kernels

    load_kernels()
    importlib.import_module("chromadb")  # otherwise this import would be timed as name of a search
    options: dict[str, Any] = dict(setup.options)
    for name in ("solver", "proposer"):
        if ":" in options.get(name, ""):
            options[name] = _load_object(options[name])
    options |= {name: json.loads(options[name]) for name in JSON_OPTIONS if name in options}
    options["model_options"] = parse_model_options(options.pop("model_option", ()))
    options["without"] = options["without"].split(",") if "without" in options else ()
    is_described = options.pop("describe", False)

    def discover(problem: Problem, *, time: float | None, seed: int) -> Answer:
        options["about"] = problem.about if is_described else ""
        return to_answer(
            lawsmith.discover(
                to_table(problem), problem.target, time=time, rounds=setup.rounds, seed=seed, jobs=1, **options
            )
        )

    return discover


def to_answer(result: "lawsmith.Result") -> Answer:
    """Convert the discovery `result` to an answer."""
    fields = result.to_dict()
    return Answer.model_validate(fields | {"front": [entry["equation"] for entry in fields["front"]]})
