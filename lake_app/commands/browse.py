import contextlib
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("browse")
@click.argument("ref")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=3001,
    show_default=True,
    help="The port to listen on. 0 takes any free port.",
)
@with_lake
def command(lake: "Lake", ref: str, port: int) -> None:
    """Read a version's kept and removed documents in a browser.

    Use it to see what the filters and dedup did to real documents. The server listens on loopback only, and prints a
    link with an access token. Set LAKE_TOKEN to choose the token.
    """
    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.review.browser.server import listen, serve
    from lake_core.review.browser.site import Site
    from lake_core.review.records import CURATED

    with make_engine(lake.settings, None, Bars()) as engine, contextlib.suppress(KeyboardInterrupt):
        site, (listener, token) = Site(lake, engine, ref), listen(port)
        click.echo(token.link)  # it flushes
        terminal.note(f"{CURATED} Keep the link to yourself. Ctrl-C stops it.")
        serve(site, listener, token)
