"""Dagster's web server, in this process, so that no request reaches it but through the token's check."""

import socket
import subprocess
import threading
from pathlib import Path

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget

from lake_app.ui.staleness import Webserver
from lake_core.base.access_token import AccessToken
from lake_core.base.token_check import RequireToken


def serve(listener: socket.socket, token: AccessToken, workspace: Path, *children: "subprocess.Popen[bytes]") -> None:
    """Until a signal comes, or one of the children ends."""
    target = WorkspaceFileTarget([str(workspace)])
    with (
        dg.DagsterInstance.get() as instance,
        WorkspaceProcessContext(instance, target, version=dg.__version__) as context,
    ):
        app = RequireToken(Webserver(context).create_asgi_app(), token)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))

        def end_with(child: "subprocess.Popen[bytes]") -> None:
            child.wait()
            server.should_exit = True

        for child in children:
            threading.Thread(target=end_with, args=[child], daemon=True).start()
        server.run([listener])
