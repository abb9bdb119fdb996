"""Serves the page until Ctrl-C."""

import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from lawsmith.chat import Chat
from lawsmith.ui.routes import Page


def serve_page(chat: Chat, listener: socket.socket, model_name: str | None, time: float, browser: bool) -> None:
    """Serve the page until Ctrl-C.

    Args:
        chat: Holds the tables, the results and the conversation.
        listener: A socket that is bound to loopback.
        model_name: Of the LLM, if there is one.
        time: The longest search that is allowed, in seconds.
        browser: Whether to open the page in the user's browser.
    """
    host, port = listener.getsockname()
    page, base_url = Page(chat, model_name, time), f"http://{host}:{port}/"

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            page.close()
            await super().shutdown(sockets)

    app = page.create_app(port)
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
    with suppress(KeyboardInterrupt):
        print(f"lawsmith is at {base_url}{app.token}/ (Ctrl-C ends it)", flush=True)
        if browser:  # in a thread, since a text browser blocks until it is closed
            threading.Thread(target=webbrowser.open, args=[base_url + app.ticket], daemon=True).start()
        Server(config).run([listener])
    if chat.thread.folder is not None:
        print(f"\nTo go on with this thread later, add: --resume {chat.thread.folder}")
