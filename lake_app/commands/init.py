import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

import lake_core
from lake_app import terminal
from lake_app.options import chosen_folder, json_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("init")
@click.argument("folder", metavar="DIR", required=False)
@json_option
def command(folder: str | None, as_json: bool) -> None:
    """Make a lake with a commented lake.yaml.

    The first time after an install, it also compiles the stages for this machine, so that no build waits for that.
    """
    from lake_core.deployment.creation import create_lake

    lake = create_lake(Path(chosen_folder(folder) or os.environ.get("LAKE_HOME") or "."))
    if not any(Path(lake_core.__file__).parent.glob("stages/**/*.nbi")):  # Numba's cache
        _compile(lake)
    if as_json:
        terminal.print_json({"lake": str(lake.folder)})
        return
    terminal.say(f"Made a lake in {lake.folder}. Next:")
    terminal.say(f"  cd {shlex.quote(str(lake.folder))}\n  lake ingest SOURCE PATH...\n  lake build")


def _compile(lake: "Lake") -> None:
    from lake_core.engine.pool import ProcessPool
    from lake_core.pipeline.warm_up import compile_kernels
    from lake_core.stages.registry import source_stages

    terminal.note("Compiling the stages for this machine, which takes about half a minute, once.")
    with ProcessPool() as engine:
        compile_kernels(engine, source_stages("", lake.settings.source(""), lake.artifacts()).stages)
