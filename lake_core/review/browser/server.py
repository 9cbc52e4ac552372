"""The server. It answers only this machine, only pages of its own, and only with its token."""

import os
import re
import socket
import threading
from http import HTTPStatus
from urllib.parse import parse_qsl

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from lake_core.base.access_token import HOST, AccessToken
from lake_core.base.token_check import RequireToken
from lake_core.review.browser.site import Site
from lake_format.errors import LakeError, UsageError

# Another site can point its own name at loopback, but its requests then carry that name. A tunnel may change the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'; form-action 'self'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # a browser's cache is beyond erasure
}
_LARGEST_FORM = 24 << 20


def listen(port: int) -> tuple[socket.socket, AccessToken]:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        problem = os.strerror(error.errno or 0)
        raise LakeError(f"Cannot listen on port {port}: {problem}. Choose another with --port.") from None
    return listener, AccessToken(listener.getsockname()[1])


def serve(site: Site, listener: socket.socket, token: AccessToken) -> None:
    """Until a signal comes. It logs no request, since an address can hold the words of a search."""
    turn = threading.Lock()

    def answer(path: str, query: dict[str, str]) -> Response:
        with turn:
            try:
                if path == "/picture":
                    return Response(site.picture(query), media_type="image/webp", headers=_HEADERS)
                status, page = HTTPStatus.OK, site.page(path, query)
            except LakeError as error:
                status = HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.NOT_FOUND
                page = site.problem(str(error))
        return HTMLResponse(page.encode(errors="replace"), status, _HEADERS)

    async def handle(request: Request) -> Response:
        if not _is_own(request):
            return PlainTextResponse("Paste the link that the command printed into the address bar.\n", 403)
        if int(request.headers.get("content-length", 0)) > _LARGEST_FORM:
            return PlainTextResponse("The text is too long. Split it.\n", 413)
        fields = [*request.query_params.items(), *parse_qsl((await request.body()).decode(errors="replace"))]
        query = {name: value for name, value in fields if name != "token" and value}
        return await run_in_threadpool(answer, request.url.path, query)

    app = RequireToken(Starlette(routes=[Route("/{page:path}", handle, methods=["GET", "POST"])]), token)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run([listener])


def _is_own(request: Request) -> bool:
    host, headers = request.headers.get("host", ""), request.headers
    is_from_here = headers.get("origin", f"http://{host}") == f"http://{host}"
    is_from_here &= headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return is_from_here and bool(_OWN_HOST.fullmatch(host))
