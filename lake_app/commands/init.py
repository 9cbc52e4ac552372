import os
import shlex
from pathlib import Path

import click

from lake_app import terminal
from lake_app.options import chosen_folder, json_option


@click.command("init")
@click.argument("folder", metavar="DIR", required=False)
@json_option
def command(folder: str | None, as_json: bool) -> None:
    """Make a lake with a commented lake.yaml."""
    from lake_core.deployment.creation import create_lake

    lake = create_lake(Path(chosen_folder(folder) or os.environ.get("LAKE_HOME") or "."))
    if as_json:
        terminal.print_json({"lake": str(lake.folder)})
        return
    terminal.say(f"Made a lake in {lake.folder}. Next:")
    terminal.say(f"  cd {shlex.quote(str(lake.folder))}\n  lake ingest SOURCE PATH...\n  lake build")
