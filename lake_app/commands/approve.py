from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("approve")
@click.argument("ref")
@click.option("--reason", default="", help="Why. The history keeps it.")
@workers_option
@json_option
@with_lake
def command(lake: "Lake", ref: str, reason: str, workers: int | None, as_json: bool) -> None:
    """Publish a candidate. A dataset's name means its newest."""
    from lake_app.bars import Bars
    from lake_app.output.versions import headline
    from lake_core.audit.summary import summarize_version
    from lake_core.engine.choice import make_engine
    from lake_core.events.delivery import deliver
    from lake_core.team.decisions import approve

    with make_engine(lake.settings, workers, Bars()) as engine:
        manifest = approve(lake, engine, ref, reason)
    deliver(lake)
    if as_json:
        terminal.print_json(summarize_version(lake, manifest))
    else:
        terminal.say(f"Published {manifest.name}: {headline(manifest)}.")
