import os
import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import with_lake
from lake_format.errors import LakeError

if TYPE_CHECKING:
    from lake_core.lake import Lake

_HOST = "127.0.0.1"  # the UI has no login


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True, help="On 127.0.0.1.")
@with_lake
def command(lake: "Lake", port: int) -> None:
    """Run Dagster's UI and the sensors, on loopback."""
    from lake_resources.instance import dagster_home

    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise LakeError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
    lake.make_zones()
    home = dagster_home(lake)
    terminal.note(f"The UI will be at http://{_HOST}:{port} in a few seconds. Ctrl-C stops it and the sensors.")
    terminal.note(f"Copy a folder to {lake.zones.inbox.url('SOURCE')}/ and it becomes a version.")
    os.environ.update(LAKE_HOME=str(lake.folder), DAGSTER_HOME=str(home), DAGSTER_DISABLE_TELEMETRY="1")
    quiet = "-Wignore:Function `dev_command`"  # it advises a tool that needs a project layout of its own
    # A script's background job starts with SIGINT ignored, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    options = ["-w", str(_workspace(home)), "-h", _HOST, "-p", str(port), "--log-level", "warning"]
    os.execv(sys.executable, [sys.executable, "-P", quiet, "-m", "dagster", "dev", *options])


def _workspace(home: Path) -> Path:
    import yaml

    from lake_app.code_server import LOCATION, start_code_server

    server = {"socket": str(start_code_server(home)), "location_name": LOCATION}
    (home / "workspace.yaml").write_text(yaml.safe_dump({"load_from": [{"grpc_server": server}]}))
    return home / "workspace.yaml"
