"""The tool that runs a discovery, and the one that queries the structure library. The LLM reads their docstrings."""

from contextlib import closing, suppress
from typing import Annotated, Any

from pydantic import Field

from lawsmith.agent.config import RunConfig
from lawsmith.agent.option_parsing import parse_targets, split_at_commas
from lawsmith.agent.progress import Progress
from lawsmith.agent.storage.run_store import NullRunStore
from lawsmith.api import run_discovery
from lawsmith.memory.library import Library
from lawsmith.memory.structure import Structure
from lawsmith.toolkit.argument_schema import ConfigArguments
from lawsmith.toolkit.result_replies import store_result
from lawsmith.toolkit.tool_call import Call, Reply, SolverName, TableHandle
from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.operations import DISPLAY_DIGITS
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.solvers import Scored

MAX_START_EQUATIONS = 64  # they are fitted before the time limit is first checked
NEAREST_STRUCTURE_COUNT = 5
LISTED_SNIPPET_COUNT = 2  # per structure


def discover_equation(
    call: Call,
    table: TableHandle,
    target: Annotated[
        str | list[str] | None, Field(description="The column to explain, or several separated by commas.")
    ] = None,
    time: Annotated[float | None, Field(gt=0, description="The time limit in seconds. By default, the host's.")] = None,
    solver: SolverName = None,  # unlike the option, this cannot name a file
    **options: Annotated[Any, ConfigArguments("discover")],
) -> Reply:
    """Find the shortest equation for a column that the table supports.

    The verdict is exact, supported (only noise is left), approximate (a pattern is left) or none. Only table
    and target are needed: give another option only if the user has stated it.
    """
    if len(options.get("start_from", ())) > MAX_START_EQUATIONS:
        raise InputError(f"start_from takes at most {MAX_START_EQUATIONS} equations.")
    host_limit = call.options["time"]
    time_limit = min(time or host_limit, host_limit)

    def report_progress(progress: Progress) -> None:
        call.on_progress(
            {
                "table": table,
                "target": progress.target,
                "seconds": progress.seconds,
                "limit": time_limit,
                "rounds": progress.rounds,
                "pick": _summarise_candidate(progress.pick),
                "front": list(map(_summarise_candidate, progress.front)),
                "exchanges": [transcript.model_dump() for transcript in progress.exchanges],
            }
        )

    source = call.workspace.table(table)
    options |= {**call.options, "time": time_limit} | ({"solver": solver} if solver else {})
    config = RunConfig.from_options("discover", options | {"target": _resolve_targets(target, source)})
    result = run_discovery(source, config, call.run_store or NullRunStore(), report_progress, call.stop)
    call.raise_if_cancelled()  # a cancellation between two rounds ends the search as an interruption does
    text, artifact = store_result(call.workspace, result, table)
    return Reply(
        f"{text}\nThe host allows {host_limit:.3g} s at most." if time and time > host_limit else text, artifact
    )


def search_library(
    call: Call,
    expression: Annotated[str, Field(description="An equation or a fragment, such as S/(K + S).")],
    variables: Annotated[list[str], Field(min_length=1, description="Its names that are not constants.")],
) -> Reply:
    """Find structures like a part of an expression: forms that brought large gains in earlier discoveries.

    Their snippets, in your own columns, make good hints for discover_equation.
    """
    ensure_kernels()
    template = parse(expression, tuple(dict.fromkeys(variables)))
    shared_directory = call.options["library"]
    with closing(Library(shared_directory)) as library:
        if shared_directory is None:  # a shared library holds them already
            for structure in _list_workspace_structures(call.workspace):
                library.add_structure(structure)
        nearest = library.find_nearest(template, NEAREST_STRUCTURE_COUNT)
    entries, lines = [], []
    for structure in nearest:
        snippets = [snippet.text(3) for snippet in structure.snippets]
        entries.append({"name": structure.name, "description": structure.description, "snippets": snippets})
        lines.append(f"{structure.name}, as in {' or '.join(snippets[:LISTED_SNIPPET_COUNT])}. {structure.description}")
    return Reply("\n".join([*lines, *library.notes]) or "There are no such structures yet.", {"structures": entries})


def _resolve_targets(target: str | list[str] | None, table: Table) -> str | list[str] | None:
    if isinstance(target, str):
        with suppress(InputError):
            table.find_header(target)  # a header may contain commas
            return target
        target = split_at_commas(target)
    return parse_targets(target) if target else None


def _summarise_candidate(candidate: Scored) -> dict[str, Any]:
    equation = candidate.equation.text(DISPLAY_DIGITS)
    return {"equation": equation, "complexity": candidate.complexity, "loss": candidate.loss}


def _list_workspace_structures(workspace: Workspace) -> list[Structure]:
    structures = []
    for search in (search for stored in workspace.results.values() for search in stored.result.all_searches):
        for record in search.statistics.structures if search.statistics else ():
            snippets = tuple(parse(text, tuple(search.variables)) for text in record.snippets)
            structures.append(Structure(record.name, record.description, snippets, record.score))
    return structures
