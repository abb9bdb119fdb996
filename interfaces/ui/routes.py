"""The page's routes. The server holds the state and pushes it, so that a reload or a second tab loses nothing."""

import asyncio
import json
import mimetypes
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lawsmith.agent.result.run_result import RunResult
from lawsmith.chat import Chat
from lawsmith.chat.markdown import render_markdown
from lawsmith.report.exports import export_result
from lawsmith.report.formatting import format_headline
from lawsmith.toolkit import Function
from lawsmith.toolkit.argument_schema import format_validation_error
from lawsmith.toolkit.equation_tools import fit_constants
from lawsmith.toolkit.search_tools import discover_equation
from lawsmith.tools.data.limits import MAX_FILE_MB
from lawsmith.tools.data.readers.workbook import Workbook
from lawsmith.tools.data.table import Table
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import write_atomically
from lawsmith.ui import result_views, search_form, table_views
from lawsmith.ui.access_control import AccessControlMiddleware

MIN_PUSH_INTERVAL_SECONDS = 0.1  # the state changes at every round and at every streamed word
FORM_FILE_NAME = "page.json"  # in the thread's directory


class SearchRequest(BaseModel, extra="allow"):
    """The arguments of `discover_equation`, and further options as they were typed. With `equation`, of a fit."""

    typed: dict[str, str] = {}


class UploadRequest(BaseModel):
    name: str = "table"  # of the file
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: int = 0


class MessageRequest(BaseModel):
    text: str
    table: str | None = None  # the one in view, as is `result`
    result: str | None = None


class RemoveRequest(BaseModel):
    table: str


class DownloadRequest(BaseModel):
    result: str
    format: str  # a file name's suffix
    entry: int | None = None  # of the front; by default the selected law


class FormState(BaseModel):
    """What the user has entered and is looking at, which a reload or `--resume` restores."""

    fields: dict[str, list[tuple[str, str]]] = {}  # by table: the name and value of each field
    draft: str = ""  # of a message
    table: str | None = None
    result: str | None = None


class Page:
    def __init__(self, chat: Chat, model_name: str | None, time: float) -> None:
        """Serve `chat`, whose LLM is called `model_name`, and allow searches of up to `time` seconds."""
        self._chat = chat
        self._workspace = chat.thread.workspace
        self._settings = {"model": model_name, "time": time}
        self._form = self._read_form_file()
        self._selection, self._selection_change_count = self._workspace.selection, 0
        self._is_searching = False
        self._is_closed = False
        self._changed = asyncio.Event()
        chat.on_change = self._notify_listeners

    def create_app(self, port: int) -> AccessControlMiddleware:
        """Return the ASGI application, which accepts only requests to `port` on loopback."""
        mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers refuse to run
        get_handlers = {
            "events": self._stream_state,
            "form": self._get_form,
            "table": self._get_table,
            "result": self._get_result,
            "download": self._download_result,
            "image": self._get_image,
        }
        post_handlers = {
            "form": self._save_form,
            "upload": self._upload_table,
            "example": self._add_example_table,
            "remove": self._remove_table,
            "discover": self._run_search,
            "stop": self._stop_search,
            "plot": self._plot_result,
            "equation": self._plot_live_equation,
            "front": self._plot_front,
            "say": self._send_message,
            "interrupt": self._interrupt_chat,
        }
        app = Starlette(
            routes=[
                *(Route(f"/api/{path}", handler) for path, handler in get_handlers.items()),
                *(Route(f"/api/{path}", handler, methods=["POST"]) for path, handler in post_handlers.items()),
                Mount("/", StaticFiles(packages=[("lawsmith.ui", "static")], html=True, follow_symlink=True)),
            ],
            exception_handlers=dict.fromkeys([InputError, ValidationError], _create_error_response),
        )
        return AccessControlMiddleware(app, port)

    def close(self) -> None:
        """End the requests that would block shutdown. A running search keeps its best equation so far."""
        self._is_closed = True
        self._chat.interrupt()
        self._workspace.stop()
        self._notify_listeners()

    async def _stream_state(self, request: Request) -> Response:
        async def generate_events() -> AsyncIterator[str]:
            while not self._is_closed:
                changed = self._changed
                yield f"data: {json.dumps(self._get_state())}\n\n"
                await asyncio.sleep(MIN_PUSH_INTERVAL_SECONDS)
                await changed.wait()

        return StreamingResponse(generate_events(), media_type="text/event-stream")

    def _get_form(self, request: Request) -> Response:
        return JSONResponse({"options": search_form.describe_fields(), "saved": self._form.model_dump()})

    async def _save_form(self, request: Request) -> Response:
        self._form = FormState.model_validate_json(await request.body())
        if self._chat.thread.folder is not None:
            with suppress(OSError):  # saving the thread reports a directory that cannot be written
                write_atomically(self._chat.thread.folder / FORM_FILE_NAME, self._form.model_dump_json().encode())
        return JSONResponse({})

    def _read_form_file(self) -> FormState:
        if self._chat.thread.folder is not None:
            with suppress(OSError, ValidationError):  # a thread of the terminal chat has no such file
                return FormState.model_validate_json((self._chat.thread.folder / FORM_FILE_NAME).read_bytes())
        return FormState()

    async def _upload_table(self, request: Request) -> Response:
        """Add the table in the request's body. For a workbook of several sheets, return their names to choose from."""
        upload = UploadRequest.model_validate({key: value for key, value in request.query_params.items() if value})
        name, sheet = PurePath(upload.name), upload.sheet
        size = request.headers.get("content-length")
        if size is None or int(size) > MAX_FILE_MB * 1e6:
            raise InputError(f"{name} is over the limit of {MAX_FILE_MB} MB. Give a sample of its rows.")
        contents = await request.body()
        if sheet is None and len(sheets := await run_in_threadpool(_list_sheets, contents)) > 1:
            return JSONResponse({"sheets": sheets})
        try:
            options = upload.model_dump(exclude={"name"})
            table = await run_in_threadpool(table_views.read_upload, contents, name.name, **options)
        except InputError as error:
            raise search_form.locate_error(error, {}) from None
        return self._add_table(name.stem if sheet is None else f"{name.stem}-{sheet}", table)

    async def _add_example_table(self, request: Request) -> Response:
        return self._add_table("pendulum", table_views.create_example_table())

    def _add_table(self, name: str, table: Table) -> Response:
        handle = self._workspace.add_table(name, table)
        self._chat.save_thread()
        return JSONResponse({"table": handle})

    async def _remove_table(self, request: Request) -> Response:
        if self._is_searching or self._chat.busy:
            raise InputError("A table cannot be removed while a search or an answer is under way.")
        self._workspace.remove_table(RemoveRequest.model_validate_json(await request.body()).table)
        self._chat.save_thread()
        return JSONResponse({})

    def _get_table(self, request: Request) -> Response:
        return JSONResponse(table_views.build_table_view(self._workspace.table(request.query_params.get("table", ""))))

    async def _run_search(self, request: Request) -> Response:
        search = SearchRequest.model_validate_json(await request.body())
        arguments = search.model_dump(exclude={"typed"}) | search_form.parse_fields(search.typed)
        tool: Function = discover_equation
        if "equation" in arguments:
            if arguments.get("target") is None:
                raise InputError("Choose a target to fit. For a system of rates, choose any measured state.")
            template, *others = [texts] if isinstance(texts := arguments.pop("equation"), str) else texts
            tool, arguments = fit_constants, arguments | {"template": template, "compare_with": others}
        if self._is_searching or self._chat.progress:
            raise InputError("A search is under way. Wait for it, or stop it.")
        self._is_searching = True
        self._notify_listeners()
        try:
            _, artifact = await self._chat.call_tool(tool, arguments)
            self._chat.save_thread()
        except InputError as error:
            raise search_form.locate_error(error, search.typed) from None
        finally:
            self._is_searching = False
            self._notify_listeners()
        return JSONResponse({"result": artifact["result"]})

    async def _stop_search(self, request: Request) -> Response:
        self._workspace.stop()
        return JSONResponse({})

    def _get_result(self, request: Request) -> Response:
        handle = request.query_params.get("result", "")
        view = result_views.build_result_view(*self._find_result(handle, None))
        return JSONResponse(view | {"table": self._workspace.result(handle).table})

    async def _plot_result(self, request: Request) -> Response:
        plot = result_views.ResultPlotRequest.model_validate_json(await request.body())
        result, table = self._find_result(plot.result, plot.entry)
        return JSONResponse(
            await run_in_threadpool(result_views.build_equation_view, result, table, plot.against, plot)
        )

    async def _plot_live_equation(self, request: Request) -> Response:
        plot = result_views.LivePlotRequest.model_validate_json(await request.body())
        table = self._workspace.table(plot.table)
        return JSONResponse(await run_in_threadpool(result_views.build_live_equation_view, table, plot))

    async def _plot_front(self, request: Request) -> Response:
        plot = result_views.FrontPlotRequest.model_validate_json(await request.body())
        return JSONResponse(await run_in_threadpool(result_views.build_front_view, plot))

    def _download_result(self, request: Request) -> Response:
        """Return a result as a file, which the page's link names."""
        download = DownloadRequest.model_validate(dict(request.query_params))
        contents = export_result(*self._find_result(download.result, download.entry), download.format)
        return Response(contents, media_type="application/octet-stream")

    def _find_result(self, handle: str, entry: int | None) -> tuple[RunResult, Table]:
        """Return the result `handle`, with the front's `entry` as its law if that is given, and its table."""
        stored = self._workspace.result(handle)
        result = stored.result if entry is None else stored.result.select_front_entry(entry)
        return result, self._workspace.table(stored.table)

    def _get_image(self, request: Request) -> Response:
        directory, name = self._chat.thread.folder, request.query_params.get("name", "")
        if directory is None or name not in {path.name for path in directory.glob("plot-*.png")}:
            raise InputError(f"There is no plot {name!r}.")
        return FileResponse(directory / name)

    async def _send_message(self, request: Request) -> Response:
        message = MessageRequest.model_validate_json(await request.body())
        self._workspace.select(message.table, message.result)
        self._selection = self._workspace.selection  # the page knows of this change
        await self._chat.say(message.text)
        return JSONResponse({})

    async def _interrupt_chat(self, request: Request) -> Response:
        self._chat.interrupt()
        return JSONResponse({})

    def _get_state(self) -> dict[str, Any]:
        chat = self._chat
        if self._workspace.selection is not self._selection:
            self._selection = self._workspace.selection
            self._selection_change_count += 1
        return self._settings | {
            "selection": asdict(self._selection) | {"change_count": self._selection_change_count},
            "tables": list(self._workspace.tables),
            "results": [[handle, format_headline(stored.result)] for handle, stored in self._workspace.results.items()],
            "searching": self._is_searching or chat.progress is not None,
            "progress": chat.progress,
            "busy": chat.busy,
            "entries": [
                entry.model_dump(exclude={"sketch"})
                | {"elements": render_markdown(entry.text) if entry.kind == "answer" else None}
                for entry in chat.thread.entries
            ],
        }

    def _notify_listeners(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def _list_sheets(contents: bytes) -> list[str]:
    """Return the visible sheets of the workbook `contents`, or none if it is another kind of file."""
    try:
        return Workbook(contents).visible_sheets
    except InputError:
        return []


def _create_error_response(request: Request, error: Exception) -> Response:
    message = format_validation_error(error) if isinstance(error, ValidationError) else str(error)
    field = error.field if isinstance(error, search_form.FieldError) else None
    return JSONResponse({"error": message, "field": field}, 400)
