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
@click.option(
    "--from",
    "other",
    metavar="DIR_OR_URL",
    help="Make a sandbox that reads versions of the lake at this folder or URL.",
)
@click.option(
    "--dataset",
    "datasets",
    metavar="REF",
    multiple=True,
    help="A dataset or version for the sandbox to read. May be repeated.",
)
@click.option("--storage", metavar="URL", help="Where the sandbox keeps its data. Default: in DIR.")
@click.option("--region", metavar="NAME", help="The sandbox's region. Needed if the data must stay in a region.")
@json_option
def command(
    folder: str | None,
    other: str | None,
    datasets: tuple[str, ...],
    storage: str | None,
    region: str | None,
    as_json: bool,
) -> None:
    """Make a new lake, with a commented lake.yaml.

    With --from and --dataset it makes a sandbox: a lake of your own that reads another lake's versions.

    The first run after an install also compiles the stages for this machine, so that no build has to wait for that.
    """
    from lake_core.deployment.creation import create_lake, sandbox_settings

    if bool(other) != bool(datasets) or ((storage or region) and not other):
        raise click.UsageError("A sandbox needs both --from and --dataset. For any other lake, edit lake.yaml.")
    settings = sandbox_settings(other, datasets, storage, region) if other else None
    lake = create_lake(Path(chosen_folder(folder)), settings)
    if not any(Path(lake_core.__file__).parent.glob("stages/**/*.nbi")):  # Numba's cache
        _compile(lake)
    if as_json:
        terminal.print_json({"lake": str(lake.folder)})
        return
    terminal.say(f"Made a lake in {lake.folder}. Next:")
    terminal.say(f"  cd {shlex.quote(str(lake.folder))}")
    terminal.say("  lake build" if other else "  lake ingest SOURCE PATH...\n  lake build")


def _compile(lake: "Lake") -> None:
    from lake_core.engine.pool import ProcessPool
    from lake_core.pipeline.warm_up import compile_kernels
    from lake_core.stages.registry import source_stages

    terminal.note("Compiling the stages for this machine, which takes about half a minute, once.")
    with ProcessPool() as engine:
        compile_kernels(engine, source_stages("", lake.settings.source(""), lake.artifacts()).stages)
