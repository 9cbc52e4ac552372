from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("erase")
@click.option("--id", multiple=True, help="Select the document with this id.")
@click.option("--url", multiple=True, help="Select the records with this URL.")
@click.option("--domain", multiple=True, help="Select the records from this domain and its subdomains.")
@click.option(
    "--source", multiple=True, help="Select every record of this source. Other sources keep their own copies."
)
@click.option(
    "--containing",
    multiple=True,
    metavar="TEXT",
    help="Select the records that have these words, this email address or this phone number in any value.",
)
@click.option(
    "--image",
    "images",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Select this picture, and its resized, mirrored and lightly cropped copies.",
)
@click.option("--substring", is_flag=True, help="Let --containing also match within words, and in the names of fields.")
@click.option(
    "--with-copies/--no-copies",
    "copies",
    default=None,
    help="Whether exact and near copies of the selected records are erased too. Default: it depends on the selector "
    "and the length of the text.",
)
@click.option(
    "--suppress/--no-suppress",
    default=True,
    help="Whether records that arrive later and match --containing are held out of builds. Default: they are.",
)
@click.option(
    "--expect",
    type=click.IntRange(0),
    metavar="N",
    help="Erase only if the preview's count of records is N. Required for an erasure above `erasure.max_share`.",
)
@click.option(
    "--from-file",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read selectors from a file: one a line, as in `url https://example.org/page`, or a table with the columns "
    "ticket,kind,value.",
)
@click.option(
    "--reason",
    default="",
    help="Why the records are erased. Required with --yes. The receipt keeps it, so give a ticket number and no name.",
)
@click.option(
    "--ticket",
    metavar="NAME",
    help="The request that the selectors belong to. With --letter: the request to write the letter for.",
)
@click.option("--yes", is_flag=True, help="Carry out the erasure. This cannot be undone.")
@click.option("--receipt", metavar="ID", help="Show the receipt of this earlier erasure, and erase nothing.")
@click.option("--letter", is_flag=True, help="With --receipt: print the receipt as a letter to each person who asked.")
@click.option(
    "--lift",
    metavar="ID",
    help="Stop this earlier erasure from blocking data that arrives later. Nothing is restored. Needs --reason.",
)
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake",
    files: tuple[Path, ...],
    images: tuple[Path, ...],
    reason: str,
    ticket: str | None,
    yes: bool,
    receipt: str | None,
    letter: bool,
    lift: str | None,
    substring: bool,
    copies: bool | None,
    suppress: bool,
    expect: int | None,
    workers: int | None,
    as_json: bool,
    **given: tuple[str, ...],
) -> None:
    """Delete records from the whole lake, for a deletion request.

    Choose the records with selectors: --id, --url, --domain, --source, --containing, --image and --from-file. You can
    repeat and combine them. Without --yes, the command only shows the records, versions and models that the erasure
    would reach. With --yes, it erases the records from every zone and prints a receipt.
    """
    from lake_app.bars import Bars
    from lake_app.eraser import erase, show_impact
    from lake_app.output.letters import print_letters
    from lake_app.output.receipts import print_account
    from lake_core.engine.choice import make_engine
    from lake_core.erasure.decisions import lift_tombstones
    from lake_core.erasure.journal import read_receipt
    from lake_core.erasure.report.receipts import receipts_by_ticket
    from lake_core.erasure.selectors import Choices, Selector, read_selectors

    selectors = [Selector.of(kind, text, substring=substring) for kind, texts in given.items() for text in texts]
    selectors += map(Selector.of_image, images)
    selectors = [replace(selector, ticket=ticket or "") for selector in selectors]
    for number, file in enumerate(files, 1):
        of_file = f" of file {number}" if len(files) > 1 else ""
        selectors += read_selectors(file, substring=substring, ticket=ticket or "", of_file=of_file)
    if receipt is not None and (selectors or yes or lift):
        raise click.UsageError("--receipt only shows an earlier erasure. Leave it out to erase.")
    if (lift and selectors) or (letter and receipt is None):
        raise click.UsageError("--lift takes no selector, and --letter goes with --receipt.")
    if letter and not as_json:
        with make_engine(lake.settings, workers, Bars()) as engine:
            print_letters(receipts_by_ticket(lake, engine, receipt or "", ticket))
        return
    if lift:
        lift_tombstones(lake, lift, reason)
    if earlier := lift or receipt:
        account = read_receipt(lake.history, earlier)
    else:
        with make_engine(lake.settings, workers, Bars()) as engine:
            action = erase if yes else show_impact
            account = action(lake, engine, selectors, reason, Choices(copies, suppress, expect))
    if as_json:
        terminal.print_json(account)
    else:
        print_account(lake, account)
