from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("verify")
@click.argument("ref")
@workers_option
@json_option
@with_lake
def command(lake: "Lake", ref: str, workers: int | None, as_json: bool) -> int:
    """Check a version's stored bytes, manifest, Iceberg tag, catalog row and ledger against each other."""
    from lake_app.bars import Bars
    from lake_core.audit.verify import verify
    from lake_core.engine.choice import make_engine

    with make_engine(lake.settings, workers, Bars()) as engine:
        manifest, problems = verify(lake, engine, ref)
    if as_json:
        terminal.print_json({"version": manifest.name, "ok": not problems, "problems": problems})
    elif problems:
        terminal.say("\n  ".join([f"{manifest.name} is damaged:", *problems]))
    else:
        terminal.say(
            f"{manifest.name} is intact: its shards, indexes, manifest, Iceberg tag, catalog and ledger agree."
        )
    return int(bool(problems))
