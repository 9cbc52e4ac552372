import os
import signal
import socket
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import with_lake
from lake_core.base.access_token import HOST, AccessToken
from lake_format.errors import LakeError

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("ui")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=3000,
    show_default=True,
    help="The port to listen on, at 127.0.0.1.",
)
@with_lake
def command(lake: "Lake", port: int) -> None:
    """Run Dagster's UI, and build automatically as data arrives.

    While it runs, Dagster's sensors take in the files that you copy to the inbox, and publish new versions.

    It listens on loopback only, and prints a link with an access token. Set LAKE_TOKEN to choose the token. Scripts
    send the token in the header `Authorization: Bearer TOKEN`.
    """
    import yaml

    from lake_app.ui import children
    from lake_resources.instance import dagster_home

    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise LakeError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
    with listener, suppress(KeyboardInterrupt), ExitStack() as started:
        lake.make_zones()
        home, token = dagster_home(lake), AccessToken(port)
        os.environ.update(LAKE_HOME=str(lake.folder), DAGSTER_HOME=str(home), DAGSTER_DISABLE_TELEMETRY="1")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        click.echo(token.link)  # it flushes
        terminal.note(
            "The UI will be at that link in a few seconds. Keep it to yourself. Ctrl-C stops it and the sensors."
        )
        terminal.note(f"Copy a folder to {lake.zones.inbox.url('SOURCE')}/ and it becomes a version.")

        code_server, address = children.start_code_server(home)
        started.callback(children.stop, code_server)
        location = {"socket": str(address), "location_name": children.LOCATION}
        workspace = home / "workspace.yaml"
        workspace.write_text(yaml.safe_dump({"load_from": [{"grpc_server": location}]}))

        import dagster as dg

        from lake_app.ui.server import serve

        dg.DagsterInstance.get().dispose()  # it makes its databases, which two processes must not do at once
        daemon = children.start_daemon(workspace)
        started.callback(children.stop, daemon)
        serve(listener, token, workspace, code_server, daemon)
        raise LakeError("Dagster's daemon or its code server has ended. Its own message is above.")
