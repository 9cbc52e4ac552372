from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("key")
@click.option("--rotate", is_flag=True, help="Make a new key, which the old one vouches for.")
@click.option("--replace", is_flag=True, help="Make a new key in place of a lost one. The history shows the break.")
@json_option
@with_lake
def command(lake: "Lake", rotate: bool, replace: bool, as_json: bool) -> None:
    """Show the key that signs the history, or change it."""
    from lake_core.history.rotation import change_key

    if rotate and replace:
        raise click.UsageError("Give --rotate or --replace, not both.")
    if rotate or replace:
        lake.prepare()
        change_key(lake.history, lost=replace)
    key, at_hand = lake.public_key(), lake.history.can_sign()
    if as_json:
        terminal.print_json({"id": key.id, "pem": key.pem(), "file": str(lake.key_path), "at_hand": at_hand})
        return
    terminal.say(
        f"The history is signed with the key {key.id}, which is {'' if at_hand else 'not '}at {lake.key_path}."
    )
    if rotate or replace:
        terminal.say("Back that file up, and give it to every writer. Readers and auditors need the new public key:")
    terminal.say(key.pem().rstrip())
