from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("erase")
@click.option("--id", multiple=True, help="A document's id.")
@click.option("--url", multiple=True, help="A page's address.")
@click.option("--domain", multiple=True, help="A domain, with its subdomains.")
@click.option("--source", multiple=True, help="A whole source. Other sources keep their own copies.")
@click.option("--containing", multiple=True, metavar="TEXT", help="Text anywhere in a raw record, in any case.")
@click.option(
    "--from-file",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Selectors, one a line, as in: url https://example.org/page",
)
@click.option("--reason", default="", help="Why. Readers of the lake see it.")
@click.option("--yes", is_flag=True, help="Erase. This cannot be undone.")
@click.option("--receipt", metavar="ID", help="Show the receipt of an earlier erasure instead.")
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake",
    files: tuple[Path, ...],
    reason: str,
    yes: bool,
    receipt: str | None,
    workers: int | None,
    as_json: bool,
    **given: tuple[str, ...],
) -> None:
    """Show what an erasure would reach; with --yes, erase it from every zone. Each selector may be repeated."""
    from lake_app.bars import Bars
    from lake_app.eraser import erase, print_account, show_impact
    from lake_core.engine.choice import make_engine
    from lake_core.erasure.receipts import read_receipt
    from lake_core.erasure.selectors import Selector, read_selectors

    selectors = [Selector.of(kind, text) for kind, texts in given.items() for text in texts]
    selectors += [selector for file in files for selector in read_selectors(file)]
    if receipt is not None and (selectors or yes):
        raise click.UsageError("--receipt only shows an earlier erasure. Leave it out to erase.")
    if receipt is not None:
        account = read_receipt(lake.history, receipt)
    else:
        with make_engine(lake.settings, workers, Bars()) as engine:
            account = (erase if yes else show_impact)(lake, engine, selectors, reason)
    if as_json:
        terminal.print_json(account)
    else:
        print_account(lake, account)
