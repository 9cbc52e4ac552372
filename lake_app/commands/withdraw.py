from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("withdraw")
@click.argument("ref")
@click.option("--reason", default="", help="Why you withdraw it. Required. Everyone who can read the lake sees this.")
@click.option(
    "--roll-back",
    is_flag=True,
    help="Point the dataset's name at the previous version. This also works after the withdrawal.",
)
@json_option
@with_lake
def command(lake: "Lake", ref: str, reason: str, roll_back: bool, as_json: bool) -> None:
    """Stop all reading of a version. This cannot be undone.

    Use it when a published version turns out to be bad. The versions that were made from it and the mixes that hold it
    are withdrawn too. If it is the latest version, the dataset's name alone opens no version until the next is
    published, unless you give --roll-back.
    """
    from lake_core.erasure.report.reach import users
    from lake_core.events.delivery import deliver
    from lake_core.publishing import withdrawal
    from lake_core.publishing.inventory import is_live

    version = lake.published.newest(ref) if "@" not in ref and roll_back else None
    version, withdrawn = version or lake.published.manifest(ref), []
    if roll_back and not is_live(lake.published, version):
        withdrawal.roll_back(lake, version.name)
    else:
        withdrawn = withdrawal.withdraw(lake, version.name, reason, roll_back=roll_back)
    deliver(lake)
    reached, latest = users(lake, [version.name, *withdrawn]), lake.published.latest(version.dataset)
    if as_json:
        terminal.print_json({"withdrawn": withdrawn, "latest": latest and latest.name} | reached)
        return
    terminal.say(f"Withdrew {', '.join(withdrawn)}." if withdrawn else f"{version.name} was withdrawn before.")
    if latest:
        terminal.say(f"`{version.dataset}` means {latest.name}.")
    elif lake.published.numbers(version.dataset) == lake.published.withdrawn_numbers(version.dataset):
        terminal.say(f"`{version.dataset}` has no live version.")
    else:
        terminal.say(
            f"`{version.dataset}` means no version until the next is published. Older ones can be read by number, and "
            f"may have the same fault. To go back to one: lake withdraw {version.name} --roll-back"
        )
    terminal.say(f"Models trained on it: {', '.join(reached['models']) or 'none'}")
    for other in reached["lakes"]:
        terminal.say(f"Read by the lake at {other}")
    for export in reached["exports"]:
        terminal.say(f"Exported to {export['location']}")
