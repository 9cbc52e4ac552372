from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("approve")
@click.argument("ref")
@click.option("--reason", default="", help="Why you approve it. Required. The history records this.")
@workers_option
@json_option
@with_lake
def command(lake: "Lake", ref: str, reason: str, workers: int | None, as_json: bool) -> None:
    """Publish a version that is waiting for review.

    Run it once you have checked the candidate with `lake review`. REF is a candidate such as web@4, or a dataset's name
    for its newest candidate.
    """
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
