from typing import TYPE_CHECKING, Any

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("trace")
@click.option("--model", metavar="NAME", help="Back to versions, sources, drops and raw files.")
@click.option(
    "--run", metavar="NAME", help="The same for a run, by its id or name. With --model, it picks one of that name."
)
@click.option("--source", metavar="NAME", help="Forward to versions and models.")
@click.option("--version", metavar="REF", help="Both ways.")
@click.option("--id", metavar="ID", help="A document: forward, and whether each run read it.")
@click.option("--all-files", is_flag=True, help="List every raw file. Default: 10, or 1,000 with --json.")
@json_option
@with_lake
def command(lake: "Lake", all_files: bool, as_json: bool, **subject: Any) -> None:
    """Follow lineage between sources, versions and models."""
    from lake_app.output.traces import print_trace
    from lake_core.lineage.run_reports import announcing_reports
    from lake_core.lineage.trace import trace

    with announcing_reports(lake):
        answer = trace(lake, **subject, most_files=None if all_files else 1000 if as_json else 10)
        if as_json:
            terminal.print_json(answer)
        else:
            print_trace(answer)
