from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("withdraw")
@click.argument("ref")
@click.option("--reason", required=True, help="Why. Readers of the lake see it.")
@json_option
@with_lake
def command(lake: "Lake", ref: str, reason: str, as_json: bool) -> None:
    """Stop all reading of a version, and of the mixes that hold it. This cannot be undone."""
    from lake_core.erasure.impact import users
    from lake_core.events.delivery import deliver
    from lake_core.publishing.withdrawal import withdraw

    version = lake.published.manifest(ref)
    withdrawn = withdraw(lake, version.name, reason)
    deliver(lake)
    reached, latest = users(lake, [version.name, *withdrawn]), lake.published.latest(version.dataset)
    if as_json:
        terminal.print_json({"withdrawn": withdrawn, "latest": latest and latest.name} | reached)
        return
    terminal.say(f"Withdrew {', '.join(withdrawn)}." if withdrawn else f"{version.name} was withdrawn before.")
    terminal.say(f"`{version.dataset}` means {latest.name}." if latest else f"`{version.dataset}` has no live version.")
    terminal.say(f"Models trained on it: {', '.join(reached['models']) or 'none'}")
    for export in reached["exports"]:
        terminal.say(f"Exported to {export['location']}")
