from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("preview")
@click.argument("dataset")
@click.option(
    "--records",
    type=click.IntRange(1, 100_000),
    default=5000,
    show_default=True,
    help="About how many records to sample from each source.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The sample's seed. Change it to draw another sample.",
)
@json_option
@with_lake
def command(lake: "Lake", dataset: str, records: int, seed: int, as_json: bool) -> None:
    """Try your settings on a sample of a dataset's sources.

    Use it to see what an edit to lake.yaml would keep and remove, before you run a full build. Nothing is published.
    """
    from lake_app.output.previews import print_preview
    from lake_core.base.tasks import InlineEngine
    from lake_core.engine.choice import make_engine
    from lake_core.pipeline.specs import Specs
    from lake_core.review.preview import preview
    from lake_core.review.records import CURATED

    # Starting workers would take longer than the work, unless a stage needs their GPUs.
    chains = () if dataset in lake.settings.mixes else Specs(lake).outline(dataset).chains.values()
    gpus = any(stage.needs.gpus for chain in chains for stage in chain.stages)
    with make_engine(lake.settings) if gpus else InlineEngine() as engine:
        found = preview(lake, engine, dataset, records, seed)
    terminal.note(CURATED.replace("the curated zone", "the raw zone"))
    if as_json:
        terminal.print_json(found)
    else:
        print_preview(found)
