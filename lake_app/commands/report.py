from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("report")
@click.argument("ref")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Default: reports/REF.html in the lake's folder.",
)
@json_option
@with_lake
def command(lake: "Lake", ref: str, output: Path | None, as_json: bool) -> None:
    """Write an HTML report on a version, and print its path.

    The report is one self-contained page, so it opens in a browser without access to the lake.
    """
    from lake_core.lineage.run_reports import announcing_reports
    from lake_core.reports.page import report_page

    manifest = lake.published.manifest(ref)
    if manifest.number not in lake.published.numbers(manifest.dataset):
        raise click.UsageError(f"{manifest.name} is a candidate. `lake review {manifest.name}` writes its page.")
    path = (output or lake.folder / "reports" / f"{manifest.name}.html").resolve()
    with announcing_reports(lake):
        page = report_page(lake, manifest)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, "utf-8")
        if as_json:
            terminal.print_json({"version": manifest.name, "path": str(path)})
        else:
            terminal.say(str(path))
