from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake

_SHOWN = ("source", "drop", "file", "record", "source_id", "outcome", "reason", "id", "duplicate_of", "detail")


@click.command("ledger")
@click.argument("ref")
@click.option(
    "--reason",
    metavar="PREFIX",
    help="List only the records whose reason for removal starts with this, such as heuristics or near_dedup.",
)
@json_option
@with_lake
def command(lake: "Lake", ref: str, reason: str | None, as_json: bool) -> None:
    """List what happened to every input record of a version.

    Each line says whether a record was kept or removed, and why. The output is tab-separated, or JSON Lines with
    --json, so that other tools can count or filter it.
    """
    import pyarrow.compute as pc

    from lake_core.audit.ledger import ledger_tables

    manifest = lake.published.manifest(ref)
    if not as_json:
        terminal.say("\t".join(_SHOWN))
    for table in ledger_tables(lake.published, lake.zones.curated, manifest):
        for row in (table.filter(pc.starts_with(table["reason"], reason)) if reason else table).to_pylist():
            if as_json:
                terminal.print_json(row, indent=False)
            else:
                terminal.say("\t".join("" if row[key] is None else " ".join(str(row[key]).split()) for key in _SHOWN))
