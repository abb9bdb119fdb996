"""A peer as a server of JSON lines on stdin and stdout. It runs in the peer's environment, without lawsmith.

The budget is CPU time, so that a peer loses nothing to other work on its core.
"""

import json
import os
import re
import sys
import time
from functools import cache
from typing import Any

import numpy as np

MAX_NODES = 35


def run_operon(inputs: Any, y: Any, seconds: float, seed: int) -> dict[str, Any]:
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,exp,log,sqrt,sin,cos,tanh,pow,square",
        objectives=["r2", "length"],
        optimizer="lm",
        optimizer_iterations=5,  # constants are not fitted without this
        max_length=MAX_NODES,
        population_size=500,
        generations=10**9,
        max_evaluations=10**12,
        model_selection_criterion="bayesian_information_criterion",  # the default needs the noise level to be given
        n_threads=1,
        warm_start=True,
    )
    start = time.process_time()
    remaining_seconds = max(1, round(seconds))
    while remaining_seconds > 0:  # Operon counts whole seconds of wall time, so resume it until it has had its CPU time
        model.set_params(max_time=remaining_seconds, random_state=1000 * seed + remaining_seconds).fit(inputs, y)
        remaining_seconds = round(seconds - (time.process_time() - start))
    cpu_seconds = time.process_time() - start

    def format_tree(tree: Any) -> str:
        # It prints a fixed number of decimals: request many, then keep the nine significant digits of a float32.
        printed = model.get_model_string(tree, 45, [f"x{index}" for index in range(inputs.shape[1])])
        return re.sub(r"\d+\.\d+", lambda number: repr(float(f"{float(number[0]):.9g}")), printed)

    front = [format_tree(entry["tree"]) for entry in model.pareto_front_]
    return {"equation": format_tree(model.model_), "front": front, "seconds": cpu_seconds}


# PySR's own limit is wall time. This stops it by CPU time, counted from its first check so that set-up is free.
JULIA_CLOCK = """
const budget, start_time = Ref(0.0), Ref(NaN)
function should_stop(loss, complexity)
    now = ccall(:clock, Clong, ()) / 1e6
    isnan(start_time[]) && (start_time[] = now)
    return loss < 1e-24 || now - start_time[] > budget[]
end
"""


@cache
def start_julia() -> Any:
    from pysr.julia_helpers import init_julia

    julia = init_julia()
    julia.eval(JULIA_CLOCK)
    return julia


def run_pysr(inputs: Any, y: Any, seconds: float, seed: int) -> dict[str, Any]:
    from pysr import PySRRegressor

    julia = start_julia()
    julia.eval(f"budget[] = {float(seconds)}; start_time[] = NaN")
    functions = ["sqrt", "exp", "log", "sin", "cos", "tanh"]
    model = PySRRegressor(
        binary_operators=["+", "-", "*", "/", "^"],
        unary_operators=[*functions, "square"],
        constraints={"^": (-1, 1)},  # simple exponents, as its tuning guide advises
        maxsize=MAX_NODES,
        niterations=10**6,
        early_stop_condition="should_stop",
        precision=64,
        print_precision=17,
        procs=0,
        multithreading=False,
        deterministic=True,
        random_state=seed,
        update=False,
        temp_equation_file=True,
        progress=False,
        verbosity=0,
    ).fit(inputs, y)
    cpu_seconds = julia.eval("ccall(:clock, Clong, ()) / 1e6 - start_time[]")
    front = [str(equation).replace("Abs", "abs") for equation in model.equations_["sympy_format"]]
    return {"equation": front[model.get_best().name], "front": front, "seconds": cpu_seconds}


def main() -> None:
    run_peer = {"operon": run_operon, "pysr": run_pysr}[sys.argv[1]]
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    # PySR watches standard input for a key press, and both peers may print.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for line in requests:
        request = json.loads(line)
        reply = run_peer(np.array(request["inputs"]), np.array(request["y"]), request["time"], request["seed"])
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
