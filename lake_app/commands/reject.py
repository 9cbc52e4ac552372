from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("reject")
@click.argument("ref")
@click.option("--reason", default="", help="Why you reject it. Required. The history records this.")
@json_option
@with_lake
def command(lake: "Lake", ref: str, reason: str, as_json: bool) -> None:
    """Turn down a version that is waiting for review.

    Run it when `lake review` shows that the candidate should not be published. REF is a candidate such as web@4, or a
    dataset's name for its newest candidate.
    """
    from lake_core.team.decisions import reject

    candidate = reject(lake, ref, reason)
    if as_json:
        terminal.print_json({"rejected": candidate.name})
    else:
        terminal.say(f"Rejected {candidate.name}. The next candidate comes when its drops or settings change.")
        terminal.say("It will hold the same data, unless you leave that out with `lake set-aside` or a setting.")
