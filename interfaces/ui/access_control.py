"""Restricts the server to its own page. Any web site, and any other local user, can send requests to loopback."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # a later server on this port has other tables
}


class AccessControlMiddleware:
    """Requires every path to start with `token`. A cookie would not do: browsers send it to a host's other ports.

    Other users can read a browser's command line, so the browser is started with `ticket`, which is valid once.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.token, self.ticket = secrets.token_urlsafe(), secrets.token_urlsafe()
        self._app = app
        self._allowed_hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        root_path = f"/{self.token}"
        credential, slash, subpath = scope["path"].removeprefix("/").partition("/")
        is_same_origin = self._is_same_origin(Headers(scope=scope), is_index_page=not subpath)
        handler: ASGIApp = PlainTextResponse("This server answers only at the whole address that it printed.", 403)
        if is_same_origin and secrets.compare_digest(credential.encode(), self.token.encode()):
            handler = self._app if slash else RedirectResponse(f"{root_path}/")
        elif is_same_origin and secrets.compare_digest(credential.encode(), self.ticket.encode()):
            handler, self.ticket = RedirectResponse(f"{root_path}/"), secrets.token_urlsafe()
        await handler({**scope, "root_path": root_path}, receive, send_with_headers)

    def _is_same_origin(self, headers: Headers, is_index_page: bool) -> bool:
        host = headers.get("host")  # any other host means DNS rebinding
        # A cross-site GET has no Origin header. A link to the index page is harmless.
        is_allowed_site = is_index_page or headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        origin = f"http://{host}"
        return host in self._allowed_hosts and headers.get("origin", origin) == origin and is_allowed_site
