from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("held")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--erase", is_flag=True, help="Erase the records. This cannot be undone.")
@click.option("--release", is_flag=True, help="Release the records, so that the next build takes them.")
@click.option(
    "--reason",
    default="It was held, and a person decided to erase it.",
    help="With --erase: the reason to put on the receipt.",
)
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake", names: tuple[str, ...], erase: bool, release: bool, reason: str, workers: int | None, as_json: bool
) -> None:
    """List held records, and erase or release them.

    A record is held when it resembles something that was erased, and it stays out of builds until a person decides. Run
    this when `lake status` or an erasure's receipt reports held records.

    NAME is a name from the list, or the start of one, such as SOURCE/DROP. With no NAME, the command acts on every held
    record.
    """
    from lake_app.bars import Bars
    from lake_app.eraser import run_job
    from lake_app.output.receipts import print_account
    from lake_core.engine.choice import make_engine
    from lake_core.erasure import decisions
    from lake_core.erasure.journal import read_receipt

    if erase and release:
        raise click.UsageError("Choose one of --erase and --release.")
    if erase or release:
        lake.prepare()
    else:
        lake.history.check()
    records = decisions.chosen(lake.history, names)
    if not records:
        terminal.print_json({"held": []}) if as_json else terminal.say("Nothing is held.")
    elif release:
        decisions.release(lake, records)
        said = f"Released {plural(len(records), 'record')}, for the next build."
        terminal.print_json({"released": [one.name for one in records]}) if as_json else terminal.say(said)
    else:
        with make_engine(lake.settings, workers, Bars()) as engine:
            if erase:
                id = decisions.request_erasure(lake, engine, records, reason)
                run_job(lake, engine, id)
                receipt = read_receipt(lake.history, id)
                terminal.print_json(receipt) if as_json else print_account(lake, receipt)
            else:
                _print_held(decisions.described(lake, engine, records), as_json)


def _print_held(rows: list[dict[str, object]], as_json: bool) -> None:
    if as_json:
        terminal.print_json({"held": rows})
        return
    cells = [[row["name"], row["file_name"], row["cause"], row["matched"] or row["text"]] for row in rows]
    terminal.print_table(("name", "file", "cause", "text"), cells, widest=120)
    terminal.say("Decide with `lake held NAME --erase` or `lake held NAME --release`.")
