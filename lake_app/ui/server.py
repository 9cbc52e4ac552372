"""Dagster's web server, in this process, so that no request reaches it but through the token's check."""

import socket
import subprocess
import threading
from pathlib import Path

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from lake_app.ui.staleness import Webserver
from lake_core.base.access_token import REFUSAL, AccessToken


def serve(listener: socket.socket, token: AccessToken, workspace: Path, *children: "subprocess.Popen[bytes]") -> None:
    """Until a signal comes, or one of the children ends."""
    target = WorkspaceFileTarget([str(workspace)])
    with (
        dg.DagsterInstance.get() as instance,
        WorkspaceProcessContext(instance, target, version=dg.__version__) as context,
    ):
        app = _RequireToken(Webserver(context).create_asgi_app(), token)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))

        def end_with(child: "subprocess.Popen[bytes]") -> None:
            child.wait()
            server.should_exit = True

        for child in children:
            threading.Thread(target=end_with, args=[child], daemon=True).start()
        server.run([listener])


class _RequireToken:
    def __init__(self, app: ASGIApp, token: AccessToken) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        query = scope["query_string"].decode("latin-1")
        if not self._token.admits(headers, query):
            refusal = PlainTextResponse(REFUSAL, 401) if scope["type"] == "http" else WebSocketClose(1008)
            await refusal(scope, receive, send)
            return

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                more = self._token.response_headers(query).items()
                message["headers"] = [*message["headers"], *((name.encode(), value.encode()) for name, value in more)]
            await send(message)

        await self._app(scope, receive, send_with_cookie)
