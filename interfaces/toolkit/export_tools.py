"""The tool that writes a result or a table to a file. The LLM reads its docstring."""

from typing import Annotated

from pydantic import Field

from lawsmith.report.exports import encode_csv, export_result
from lawsmith.report.output_files import write_new_file
from lawsmith.toolkit.tool_call import Call, Reply, ResultHandle
from lawsmith.tools.errors import InputError


def export_file(
    call: Call,
    path: Annotated[str, Field(description="A new file under the working directory.")],
    result: ResultHandle = None,
    table: Annotated[str | None, Field(description="Or a table's handle, to write that table as .csv.")] = None,
) -> Reply:
    """Write a result as .py, .c, .tex, .csv (rows with predictions), .json, or a figure as .svg, .pdf or .png."""
    file = call.workspace.paths.resolve_writable(path)
    if table is None:
        stored = call.workspace.result(result)
        contents = export_result(stored.result, call.workspace.table(stored.table), file.suffix.lower())
    elif file.suffix.lower() == ".csv" and result is None:
        contents = encode_csv(call.workspace.table(table).cells)
    else:
        raise InputError("Give a result or a table, but not both. A table's file ends in .csv.")
    write_new_file(file, contents)
    return Reply(f"Wrote {path}.", {"path": str(file)})
