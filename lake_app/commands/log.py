from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, public_key_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake
    from lake_format.envelope import PublicKey

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("log")
@click.option(
    "--check", is_flag=True, help="Verify the history's hash chain, its signatures and each zone's copy of it."
)
@click.option(
    "--against",
    "--attestation",
    type=_FILE,
    help="Also check that the history still has the entry at which this attestation was signed.",
)
@public_key_option
@click.option("--last", type=click.IntRange(min=1), help="Show only this many of the newest entries. Default: all.")
@json_option
@with_lake
def command(
    lake: "Lake", check: bool, against: Path | None, key: "PublicKey | None", last: int | None, as_json: bool
) -> int:
    """Show or check the signed history of the lake.

    The history says who added, published, withdrew, erased, exported and repaired what. In an audit, use --check to
    confirm that it has not been altered.
    """
    from lake_app.output.history import entry_as_json, print_entries
    from lake_core.audit.attestation import missing_from
    from lake_core.audit.signatures import Proof

    proof = Proof(lake.history, key)
    problems, head = list(proof.of_history()), proof.chain.head
    if against and (
        problem := missing_from(proof.chain, against, [one.public for one in lake.history.key_file.present()])
    ):
        problems.append(problem)
    entries, checking = list(proof.chain.entries.values())[-(last or 0) :], bool(check or against or key)
    if as_json:
        ending = head and {"number": head.number, "sha256": head.sha256, "key": proof.chain.people.public_key.id}
        listed = [entry_as_json(entry) for entry in entries]
        terminal.print_json({"ok": not problems, "problems": problems, "head": ending, "entries": listed})
    elif not checking:
        print_entries(entries)
        for problem in problems:
            terminal.note(f"warning: {problem}")
    elif problems:
        terminal.say("\n  ".join(["The history fails its check:", *problems]))
    elif head:
        terminal.say(f"The history is whole, up to entry {head.number}, whose hash is {head.sha256}.")
        unchecked = "" if proof.keys else " No key was at hand to compare it with. Give --public-key."
        terminal.say(f"Its key is {proof.chain.people.public_key.id}.{unchecked}")
        if against:
            terminal.say(f"It still holds the entry at which {against} was signed, and all before it.")
        for entry, fact in proof.chain.facts("replace-key", "repair"):
            if fact.action == "replace-key" or fact.details["given_up"]:
                what = "a lost key was replaced" if fact.action == "replace-key" else "lost files were given up"
                terminal.say(f"At entry {entry.number}, {what}.")
    else:
        print_entries([])
    return int(checking and bool(problems))
