import hashlib
from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("train-filter")
@click.option(
    "--good", required=True, metavar="SOURCE", help="A source with the kind of documents that you want more of."
)
@click.option(
    "--ordinary",
    required=True,
    metavar="SOURCE",
    help="A source with typical documents, to contrast with the good ones.",
)
@click.option("--out", "--output", "out", required=True, metavar="FILE", help="The file to write the model to.")
@workers_option
@json_option
@with_lake
def command(lake: "Lake", good: str, ordinary: str, out: str, workers: int | None, as_json: bool) -> None:
    """Train a fast quality classifier from two sources.

    The classifier learns to tell the good source's documents from the ordinary source's, and the command reports its
    AUC on held-out documents. To score or filter a source with it, name the file in that source's `classifier`.
    """
    from dataclasses import asdict
    from pathlib import Path

    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.lineage.filters import record_filter
    from lake_core.pipeline.examples import example_texts
    from lake_core.pipeline.specs import Specs
    from lake_core.stages.filters.trainer import MAX_DOCUMENTS, train_filter

    lake.prepare()
    with lake.in_use(), make_engine(lake.settings, workers, Bars()) as engine:
        workspace, specs = lake.workspace(engine), Specs(lake)
        examples = [example_texts(workspace, specs, source, MAX_DOCUMENTS) for source in (good, ordinary)]
        trained = train_filter(examples[0], examples[1], Path(out).expanduser().resolve())
        drops = [drop for source in (good, ordinary) for drop in specs.drops[lake.settings.origin(source)]]
        record_filter(lake.history, hashlib.sha256(trained.path.read_bytes()).hexdigest(), drops)
    if as_json:
        terminal.print_json(asdict(trained))
        return
    terminal.say(
        f"Trained on {trained.good:,} good and {trained.ordinary:,} ordinary documents. AUC {trained.auc:.3f} on "
        f"{trained.held_out_good:,} and {trained.held_out_ordinary:,} held out (0.5 is chance, 1 is perfect)."
    )
    terminal.say(f"Use it in a source's settings: classifier: {{model: {trained.path}}}")
