from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, public_key_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.base.tasks import Engine
    from lake_core.lake import Lake
    from lake_format.envelope import PublicKey


@click.command("verify")
@click.argument("ref", required=False)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Check every file of the lake, raw files included, in place of one version.",
)
@public_key_option
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake", ref: str | None, everything: bool, key: "PublicKey | None", workers: int | None, as_json: bool
) -> int:
    """Check that a version, or the whole lake, is intact.

    It checks the version's bytes, manifest, ledger, Iceberg tag and catalog row against the signed history. Run it for
    an audit, or when you suspect damage. It repairs nothing, and the exit status is 1 if it finds a fault.
    """
    from lake_app.bars import Bars
    from lake_core.audit.verify import verify
    from lake_core.engine.choice import make_engine

    if everything == (ref is not None):
        raise click.UsageError("Name a version, such as web@3, or give --all.")
    with make_engine(lake.settings, workers, Bars()) as engine:
        if ref is None:
            return _verify_all(lake, engine, key, as_json)
        name, problems = verify(lake, engine, ref, key)
    if as_json:
        terminal.print_json({"version": name, "ok": not problems, "problems": problems})
    elif problems:
        terminal.say("\n  ".join([f"{name} is damaged:", *problems]))
        terminal.say("`lake repair` says what can be mended.")
    else:
        terminal.say(f"{name} is intact: its shards, indexes, manifest, Iceberg tag, catalog and ledger agree.")
        if lake.history.head() is None:
            terminal.say("It is not signed: this lake gets its history at its next write.")
        elif key is None and not lake.history.can_sign():
            terminal.say("It is signed, but with no key at hand, nothing shows by whom. Give --public-key.")
    return int(bool(problems))


def _verify_all(lake: "Lake", engine: "Engine", key: "PublicKey | None", as_json: bool) -> int:
    from lake_app.output.faults import faults_as_json, print_faults
    from lake_core.audit.repair.scrub import verify_all

    scrub = verify_all(lake, engine, key)
    if as_json:
        problems = [fault.problem for fault in scrub.faults]
        terminal.print_json({"ok": not problems, "problems": problems, **faults_as_json(scrub)})
    else:
        print_faults(scrub)
    return int(bool(scrub.faults))
