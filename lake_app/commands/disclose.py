from pathlib import Path
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("disclose")
@click.argument("subject", metavar="MODEL_OR_REF")
@click.option(
    "--format",
    "form",
    type=click.Choice(["eu", "ab2013", "croissant"]),
    required=True,
    help="The EU AI Act's summary of training content, California's AB 2013 disclosure, or Croissant metadata.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Default: standard output.",
)
@click.option(
    "--run", metavar="NAME", help="The run that logged the model, if several runs logged a model of this name."
)
@workers_option
@with_lake
def command(lake: "Lake", subject: str, form: str, output: Path | None, run: str | None, workers: int | None) -> None:
    """Draft a disclosure of a model's or a version's training data.

    Use it when you have to publish what a model was trained on. The draft draws on the lake's records and on each
    source's `about` settings, and marks what a person must fill in.
    """
    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.reports.disclosure.california import california_disclosure
    from lake_core.reports.disclosure.croissant import croissant_metadata
    from lake_core.reports.disclosure.eu import eu_summary
    from lake_core.reports.disclosure.facts import gather, top_domains

    with make_engine(lake.settings, workers, Bars()) as engine:
        facts = gather(lake, engine, subject, run)
        if form == "eu":
            crawled = [source for source in facts.sources if source.about.obtained == "own_crawl"]
            text = eu_summary(facts, *top_domains(lake, engine, crawled))
        else:
            text = california_disclosure(facts) if form == "ab2013" else croissant_metadata(lake.published, facts)
    if output:
        output.write_text(text, "utf-8")
        terminal.note(f"Wrote {output}.")
    else:
        terminal.say(text.rstrip())
