import re
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("seen")
@click.argument("name", metavar="MODEL_OR_RUN")
@click.option(
    "--step",
    "--steps",
    required=True,
    metavar="N|FIRST-LAST",
    help="One step, or a range that includes LAST. Steps count from 0.",
)
@click.option(
    "--split", metavar="NAME", help="The split whose batches to list, such as validation. Default: the training split."
)
@click.option(
    "--previews",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    help="How many of the documents are shown with the start of their text.",
)
@json_option
@with_lake
def command(lake: "Lake", name: str, step: str, split: str | None, previews: int, as_json: bool) -> None:
    """List the documents that a run read at a training step.

    It lists every document in the global batch of one step, or of a range of steps. Use it to look into a loss spike,
    for example.
    """
    from lake_core.lineage.batches import seen
    from lake_core.lineage.run_reports import announcing_reports

    if not (steps := re.fullmatch(r"([0-9]{1,18})(?:(?:-|\.\.)([0-9]{1,18}))?", step)):
        raise click.BadParameter("give a step such as 1200, or a range such as 1200-1210.", param_hint="--step")
    with announcing_reports(lake):
        answer = seen(lake, name, int(steps[1]), int(steps[2] or steps[1]), split=split, previews=previews)
        if as_json:
            terminal.print_json(answer)
            return
        terminal.note(f"{plural(len(answer['ids']), 'document')} in step {step} of the run {answer['run']}:")
        gone = "(no longer readable)"
        rows = [
            (
                one["id"],
                one["source"],
                one["version"],
                gone if one["preview"] is None and at < previews else one["preview"],
            )
            for at, one in enumerate(answer["documents"])
        ]
        terminal.print_table(("id", "source", "version", "preview"), rows, widest=80)
