from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("set-aside")
@click.argument("source")
@click.argument("drop")
@click.option(
    "--file",
    "files",
    multiple=True,
    metavar="NAME_OR_NUMBER",
    help="A file of the drop, by name or number. May be repeated. Default: every file of the drop.",
)
@click.option("--undo", is_flag=True, help="Let builds use the files again.")
@json_option
@with_lake
def command(lake: "Lake", source: str, drop: str, files: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Leave a bad file or a whole drop out of later builds.

    Use it when unreadable files make a source fail, or when the wrong files were added. The files stay in the raw zone,
    and the ledger lists them as set aside.
    """
    from lake_core.landing.aside import set_aside

    names = set_aside(lake, source, drop, files, undo)
    if as_json:
        terminal.print_json({"source": source, "drop": drop, "set_aside": names})
    else:
        terminal.say(f"Drop {drop} of {source} has {plural(len(names), 'file')} set aside. Run `lake build`.")
