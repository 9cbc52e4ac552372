from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("show")
@click.argument("ref")
@click.option("--by-worker", is_flag=True, help="Also show each worker's statistics for each stage.")
@json_option
@with_lake
def command(lake: "Lake", ref: str, by_worker: bool, as_json: bool) -> None:
    """Describe one version.

    Use it to see what a version holds, and how many records each stage of its build took in and kept.
    """
    from lake_app.output.versions import print_version
    from lake_core.audit.summary import summarize_version

    manifest = lake.published.manifest(ref)
    summary = summarize_version(lake, manifest)
    if as_json:
        terminal.print_json(summary)
    else:
        print_version(manifest, summary, by_worker)
