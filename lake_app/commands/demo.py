import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from lake_app import terminal
from lake_app.demo import DEMO_FOLDER
from lake_app.options import json_option, named_folder


@click.command("demo")
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--storage", metavar="URL", help="Keep the zones below this unused prefix of a bucket, not in DIR.")
@json_option
def command(folder: str | None, storage: str | None, as_json: bool) -> None:
    """Tell the whole story on sample data, in DIR (default: demo-lake).

    It replaces an earlier demo there, unless you have added to it.
    """
    from lake_app.demo.story import run_demo
    from lake_core.audit.summary import summarize_version

    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        lake = run_demo(Path(named_folder(folder) or DEMO_FOLDER).expanduser(), storage)
    if as_json:
        terminal.print_json(summarize_version(lake, lake.published.manifest("web")))
