from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("repair")
@click.option("--yes", is_flag=True, help="Rebuild what can be rebuilt, after waiting for running builds to finish.")
@click.option(
    "--accept-losses",
    is_flag=True,
    help="With --yes: record what is beyond repair as lost for good, so that the lake can go on without it.",
)
@workers_option
@json_option
@with_lake
def command(lake: "Lake", yes: bool, accept_losses: bool, workers: int | None, as_json: bool) -> int:
    """Find lost or damaged files, and rebuild them.

    Run it when another command reports damage, or after you restore a backup. Without --yes, it only says what is
    wrong. The exit status is 1 if anything is beyond repair.
    """
    from lake_app.bars import Bars
    from lake_app.output.faults import faults_as_json, print_faults
    from lake_core.audit.repair.scrub import scrub_lake
    from lake_core.engine.choice import make_engine

    if accept_losses and not yes:
        raise click.UsageError("--accept-losses changes the lake, so it needs --yes.")
    with make_engine(lake.settings, workers, Bars()) as engine:
        scrub = scrub_lake(lake, engine, mend=yes, accept_losses=accept_losses)
    lost = any(fault.state == "lost" for fault in scrub.faults)
    if as_json:
        terminal.print_json({"repaired": yes, "beyond_repair": lost, **faults_as_json(scrub)})
    else:
        print_faults(scrub)
    return int(lost)
