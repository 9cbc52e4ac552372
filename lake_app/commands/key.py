from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import chosen_folder, json_option, open_lake
from lake_format.envelope import PublicKey

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("key")
@click.option(
    "--new",
    is_flag=True,
    help="Make your own key, unless you have one, and print its public key for an admin to enrol.",
)
@click.option(
    "--enrol",
    "--enroll",
    "enrol",
    metavar="NAME",
    help="Let a person's key write to the lake, under this name. For admins only.",
)
@click.option(
    "--public-key",
    "pem",
    metavar="PEM",
    help="With --enrol: the file of that person's public key. Without it, your own key gets the name.",
)
@click.option(
    "--admin",
    is_flag=True,
    help="With --enrol: make that person an admin. With --replace: recover when every admin's key is lost.",
)
@click.option("--revoke", metavar="NAME_OR_ID", help="Stop this key from writing. For admins only.")
@click.option("--rotate", is_flag=True, help="Change your key for a new one. The old key signs the change.")
@click.option(
    "--replace",
    is_flag=True,
    help="Make a new key in place of a lost one. The history shows the break in the chain of keys.",
)
@click.option("--lake", "folder", metavar="DIR", help="The lake's folder. Default: LAKE_HOME, else the current folder.")
@json_option
def command(
    new: bool,
    enrol: str | None,
    pem: str | None,
    admin: bool,
    revoke: str | None,
    rotate: bool,
    replace: bool,
    folder: str | None,
    as_json: bool,
) -> None:
    """List or change the keys that may write to the lake.

    Each writer signs their changes with a key of their own. With no option, the command lists the writers and prints
    the lake's public key. Use the options when someone joins or leaves, or when a key is lost.
    """
    from lake_core.history import enrolment
    from lake_core.team.applying import apply_if_alone

    if sum((new, enrol is not None, revoke is not None, rotate, replace)) > 1:
        raise click.UsageError("Give only one of --new, --enrol, --revoke, --rotate and --replace.")
    if (pem and enrol is None) or (admin and enrol is None and not replace):
        raise click.UsageError("--public-key and --admin go with --enrol NAME.")
    if new:
        _make_key(folder, as_json)
        return
    lake = open_lake(folder)
    if enrol is None and revoke is None and not (rotate or replace):
        _show(lake.for_reading(), as_json)
        return
    lake.prepare(needs_key=not replace)
    before = lake.public_key()
    if enrol is not None:
        key = None if pem is None else PublicKey.load(pem)
        if key:
            apply_if_alone(lake)  # so that the first to build cannot decide what the settings are
        terminal.note(f"Enrolled the key {enrolment.enrol(lake.history, enrol, key, admin=admin).id} as {enrol}.")
    elif revoke is not None:
        enrolment.revoke(lake.history, revoke)
        terminal.note(f"Revoked {revoke}. Take away their credentials for the storage and the catalog too.")
    elif rotate:
        enrolment.rotate(lake.history)
        terminal.note(f"Your new key is in {lake.key_path}. Back that file up.")
    else:
        enrolment.replace_lost(lake.history, as_admin=admin)
        terminal.note(f"Your new key is in {lake.key_path}. Back that file up. The old key still works, in case")
        terminal.note(f"someone has it. If nobody should, run: lake key --revoke {before.id}")
    if lake.public_key() != before:
        terminal.note("Readers and auditors need the lake's new public key.")
    _show(lake, as_json)


def _make_key(folder: str | None, as_json: bool) -> None:
    """It needs no credentials."""
    from lake_core.history.keys import KeyFile
    from lake_core.lake import Lake

    path = Lake(chosen_folder(folder), contact=False).key_path
    key = KeyFile(path).first().public
    if as_json:
        terminal.print_json({"id": key.id, "pem": key.pem(), "file": str(path)})
        return
    terminal.say(key.pem().rstrip())
    terminal.note(f"Your key {key.id} is in {path}. Keep that file to yourself. What was printed is public.")


def _show(lake: "Lake", as_json: bool) -> None:
    key, head = lake.public_key(), lake.history.head()
    assert head
    own = {one.public for one in lake.history.key_file.present()}
    people = [
        {"name": person.name, "id": other.id, "admin": person.admin, "yours": other in own}
        for other, person in head.people.keys.items()
    ]
    at_hand = any(one["yours"] for one in people)
    if as_json:
        facts = {"id": key.id, "pem": key.pem(), "file": str(lake.key_path), "at_hand": at_hand}
        terminal.print_json(facts | {"people": people})
        return
    rows = [
        (one["name"] or "(no name)", one["id"], "admin" if one["admin"] else "writer", "yours" if one["yours"] else "")
        for one in people
    ]
    terminal.print_table(("name", "key", "role", ""), rows)
    if not at_hand:
        terminal.say(f"None of these is at {lake.key_path}.")
    terminal.say(f"Readers and auditors check the lake with the key {key.id}:")
    terminal.say(key.pem().rstrip())
