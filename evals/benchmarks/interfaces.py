"""How long each feature takes through each interface, on a small and a large table."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lawsmith
from lawsmith.agent.config import iter_options
from lawsmith.agent.option_parsing import parse_option_value
from lawsmith.evals.arguments import make_choice_type, make_number_type
from lawsmith.evals.harness.report import format_table
from lawsmith.toolkit import FUNCTIONS, Paths, Toolkit, Workspace
from lawsmith.tools.data.table import read_table

MIN_ROW_COUNT = 200
ROUND_COUNT = 2  # a fixed amount of search, so that only the interface differs
TEMPLATE = "a*S*sqrt(T)/(K + S)"
_OPTION_TYPES_AND_FLAGS = {
    field.name: (field.annotation, field.option.flag or field.name) for field in iter_options("discover", "knowledge")
}

Step = tuple[str, Callable[[], Any]]  # a feature's name, and the call that is timed


@dataclass(frozen=True)
class SearchScenario:
    table: str
    targets: list[str]
    option_texts: Mapping[str, str] = field(default_factory=dict)  # options, as on a command line

    @property
    def options(self) -> dict[str, Any]:
        return {
            name: parse_option_value([text], _OPTION_TYPES_AND_FLAGS[name][0])
            for name, text in self.option_texts.items()
        }

    @property
    def target(self) -> str | list[str]:
        return self.targets[0] if len(self.targets) == 1 else self.targets


SEARCHES = {
    "groups": SearchScenario("rates", ["u"], {"inputs": "S", "group": "site"}),
    "dynamics": SearchScenario("swing", ["x", "v"], {"ode": "t"}),
    "two targets": SearchScenario("rates", ["v", "w"], {"inputs": "S,T"}),
    "sigma": SearchScenario("rates", ["v"], {"inputs": "S,T", "sigma": "error"}),
    "units": SearchScenario("rates", ["v"], {"inputs": "S,T", "units": "S=mmol/L,T=K,v=mmol/L/s"}),
    "template": SearchScenario("rates", ["v"], {"inputs": "S,T", "template": "sqrt(T)*f(S)"}),
    "shape": SearchScenario("rates", ["v"], {"inputs": "S,T", "increasing": "S"}),
    "discover": SearchScenario("rates", ["v"], {"inputs": "S,T"}),  # last, since later steps use the latest result
}


def _draw_tables(row_count: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    S, T, site = rng.uniform(0.2, 8, row_count), rng.uniform(280, 380, row_count), rng.integers(0, 3, row_count)
    saturating = S / (1.5 + S)
    laws = {"v": 0.2 * saturating * np.sqrt(T), "w": S * T / 500, "u": (2 + site) * saturating}
    t = np.linspace(0, 20, row_count)
    swing = {"x": np.exp(-0.1 * t) * np.cos(t), "v": -np.exp(-0.1 * t) * (np.sin(t) + 0.1 * np.cos(t))}

    def add_noise(columns: Mapping[str, Any], sigma: Any) -> dict[str, Any]:
        return {name: values + rng.normal(0, sigma, row_count) for name, values in columns.items()}

    error = rng.uniform(0.02, 0.05, row_count)
    rates = {"S": S, "T": T, "site": np.array(["north", "east", "south"])[site], "error": error}
    return {
        "rates": pd.DataFrame(rates | add_noise(laws, error)),
        "swing": pd.DataFrame({"t": t} | add_noise(swing, 0.005)),
    }


def _generate_cli_steps(resources: ExitStack) -> Iterator[Step]:
    """Each command is a new process, which reads its file again."""

    def run_command(*arguments: str) -> None:
        subprocess.run([sys.executable, "-m", "lawsmith", *arguments], check=True, capture_output=True)

    for name, search in SEARCHES.items():
        flags = [f"--{_OPTION_TYPES_AND_FLAGS[option][1]}={text}" for option, text in search.option_texts.items()]
        flags += [*(f"--target={target}" for target in search.targets), f"--rounds={ROUND_COUNT}", "--jobs=1"]
        yield name, partial(run_command, "discover", f"{search.table}.csv", *flags, f"--out={name}")
    yield "fit", partial(run_command, "fit", "rates.csv", "--target=v", f"--equation={TEMPLATE}")
    yield "predict", partial(run_command, "predict", "discover", "rates.csv", "--intervals")
    yield "report", partial(run_command, "report", "discover")
    yield "resume", partial(run_command, "resume", "discover", "--rounds=1")


def _generate_python_steps(resources: ExitStack) -> Iterator[Step]:
    yield "read", partial(read_table, "rates.csv")
    cells = {name: read_table(f"{name}.csv") for name in ("rates", "swing")}
    results: dict[str, Any] = {}

    def discover(name: str, search: SearchScenario) -> None:
        fixed: dict[str, Any] = {"rounds": ROUND_COUNT, "jobs": 1, "out": name}
        results[name] = lawsmith.discover(cells[search.table], search.target, **fixed, **search.options)

    for name, search in SEARCHES.items():
        yield name, partial(discover, name, search)
        yield f"{name}/report", partial(lawsmith.write_report, results[name], cells[search.table], f"{name}.html")
    yield "fit", partial(lawsmith.fit, cells["rates"], "v", TEMPLATE)
    yield "predict", partial(results["discover"].intervals, cells["rates"])
    yield "report", partial(lawsmith.write_report, results["discover"], cells["rates"], "law.html")
    yield "resume", partial(lawsmith.resume, "discover", rounds=1, table=cells["rates"])


def _generate_toolkit_steps(resources: ExitStack) -> Iterator[Step]:
    toolkit = Toolkit(jobs=1, workspace=Workspace(paths=Paths(".", writes=True)))
    tools = {function.__name__: toolkit.tool(function) for function in FUNCTIONS}

    def call_tool(name: str, arguments: dict[str, Any]) -> None:
        reply = tools[name].invoke({"type": "tool_call", "name": name, "args": arguments, "id": "1"})
        assert reply.status == "success", reply.text

    return _generate_tool_steps(call_tool)


def _generate_mcp_steps(resources: ExitStack) -> Iterator[Step]:
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    arguments = ["-m", "lawsmith", "mcp", "--jobs=1"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    portal = resources.enter_context(start_blocking_portal())
    client = resources.enter_context(portal.wrap_async_context_manager(Client(server)))

    def call_tool(name: str, arguments: dict[str, Any]) -> None:
        reply = portal.call(client.call_tool, name, arguments)
        assert not reply.is_error, reply.content

    call_tool("search_library", {"expression": "x", "variables": ["x"]})  # waits until the server has loaded everything
    return _generate_tool_steps(call_tool)


def _generate_tool_steps(call_tool: Callable[[str, dict[str, Any]], None]) -> Iterator[Step]:
    yield "read", partial(call_tool, "load_table", {"path": "rates.csv"})
    call_tool("load_table", {"path": "swing.csv"})
    for name, search in SEARCHES.items():
        arguments = {"table": search.table, "target": search.target, "rounds": ROUND_COUNT, **search.options}
        yield name, partial(call_tool, "discover_equation", arguments)
    yield "predict", partial(call_tool, "predict_target", {"table": "rates"})
    yield "report", partial(call_tool, "report_result", {"path": "law.html"})
    yield "fit", partial(call_tool, "fit_constants", {"table": "rates", "target": "v", "template": TEMPLATE})


def _generate_estimator_steps(resources: ExitStack) -> Iterator[Step]:
    rates = pd.read_csv("rates.csv")
    X = rates[["S", "T"]]
    for name in ("sigma", "units", "template", "shape", "discover"):
        options = {key: value for key, value in SEARCHES[name].options.items() if key not in ("inputs", "sigma")}
        law = lawsmith.LawRegressor(rounds=ROUND_COUNT, options=options)
        yield name, partial(law.fit, X, rates.v, rates.error if name == "sigma" else None)
    yield "predict", partial(law.intervals, X)


def _generate_page_steps(resources: ExitStack) -> Iterator[Step]:
    """The page's HTTP requests, without the rendering. A fit and a prediction are commands of its chat."""
    from starlette.testclient import TestClient

    from lawsmith.chat import Chat, Thread
    from lawsmith.ui.routes import Page

    app = Page(Chat(None, Thread.new(), Toolkit(jobs=1)), None, 60).create_app(port=8000)
    client = TestClient(app, base_url=f"http://127.0.0.1:8000/{app.token}")
    handles = []

    def send_request(method: str, route: str, **parts: Any) -> Any:
        return client.request(method, f"/api/{route}", **parts).raise_for_status()

    def upload_table(name: str) -> None:
        send_request("POST", "upload", params={"name": f"{name}.csv"}, content=Path(f"{name}.csv").read_bytes())
        send_request("GET", "table", params={"table": name})

    def discover(search: SearchScenario) -> None:
        arguments = {"table": search.table, "target": search.target, "rounds": ROUND_COUNT, **search.options}
        handles.append(send_request("POST", "discover", json=arguments).json())
        send_request("GET", "result", params=handles[-1])
        send_request("POST", "plot", json=handles[-1])

    yield "read", partial(upload_table, "rates")
    upload_table("swing")
    for name, search in SEARCHES.items():
        yield name, partial(discover, search)
    yield "report", partial(send_request, "GET", "download", params=handles[-1] | {"format": ".html"})
    yield "predict", partial(send_request, "POST", "say", json={"text": "/predict table=rates"})
    yield "fit", partial(send_request, "POST", "say", json={"text": f"/fit v {TEMPLATE} table=rates"})


INTERFACES = {
    "cli": _generate_cli_steps,
    "python": _generate_python_steps,
    "tool": _generate_toolkit_steps,
    "mcp": _generate_mcp_steps,
    "estimator": _generate_estimator_steps,
    "page": _generate_page_steps,
}
FEATURES = ("read", *reversed(SEARCHES), "fit", "predict", "report", "resume")


def _time_interfaces(row_count: int, interfaces: Sequence[str]) -> dict[tuple[str, str], float]:
    """Return the seconds by feature and interface."""
    seconds = {}
    texts = {name: cells.to_csv(index=False, float_format="%.7g") for name, cells in _draw_tables(row_count).items()}
    for interface in interfaces:
        with tempfile.TemporaryDirectory() as directory, chdir(directory), ExitStack() as resources:
            for name, text in texts.items():
                Path(f"{name}.csv").write_text(text, encoding="utf-8")
            for step, action in INTERFACES[interface](resources):
                start = time.perf_counter()
                action()
                feature, _, column = step.partition("/")
                seconds[feature, column or interface] = time.perf_counter() - start
    return seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "interfaces",
        nargs="*",
        type=make_choice_type(INTERFACES),
        help=f"any of {', '.join(INTERFACES)} (default: all)",
    )
    add(
        "--sizes",
        nargs="+",
        type=make_number_type(int, MIN_ROW_COUNT),
        default=[MIN_ROW_COUNT, 100_000],
        metavar="N",
        help="the row counts of the tables (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> str:
    interfaces = args.interfaces or list(INTERFACES)
    _time_interfaces(MIN_ROW_COUNT, ["python"])  # warm up, so that only the command line's times include imports
    measured = [_time_interfaces(row_count, interfaces) for row_count in args.sizes]

    def format_cell(key: tuple[str, str]) -> str:
        return " / ".join(f"{seconds[key]:.2f}" for seconds in measured if key in seconds)

    columns = [*interfaces, *["report"] * ("python" in interfaces)]
    rows = [
        {"feature": feature} | {column: format_cell((feature, column)) for column in columns} for feature in FEATURES
    ]
    sizes = " / ".join(f"{size:,}" for size in args.sizes)
    return f"Seconds on {sizes} rows. A search is {ROUND_COUNT} rounds on one core.\n\n{format_table(rows)}"
