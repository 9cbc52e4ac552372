from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("ingest")
@click.argument("source")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--drop", metavar="NAME", help="Drops sort by name. Default: the UTC time.")
@click.option("--in-place", is_flag=True, help="Register the files where they lie, and copy nothing.")
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake",
    source: str,
    paths: tuple[str, ...],
    drop: str | None,
    in_place: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Land files, folders or S3 URLs as a drop. The originals are left alone."""
    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.landing.ingest import ingest

    with make_engine(lake.settings, workers, Bars()) as engine:
        landed = ingest(lake, source, paths, drop, engine, in_place=in_place)
    files, size = (landed.files, landed.bytes) if landed else (0, 0)
    if as_json:
        terminal.print_json({"source": source, "drop": landed.name if landed else drop, "files": files, "bytes": size})
    elif landed:
        verb = "Registered" if in_place else "Landed"
        terminal.say(f"{verb} drop {landed.name} of {source}: {terminal.plural(files, 'file')}, {terminal.size(size)}.")
    else:
        terminal.say(f"Drop {drop} of {source} already lists these files. Any that raw had lost are back.")
