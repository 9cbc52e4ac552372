from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("overlap")
@click.argument("ref")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option(
    "--field",
    "fields",
    multiple=True,
    metavar="NAME",
    help="A field of the eval items to look for. May be repeated. Default: every field that holds text.",
)
@click.option("--paraphrases", is_flag=True, help="Also find items that are reworded. Needs the `embeddings` extra.")
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake", ref: str, file: str, fields: tuple[str, ...], paraphrases: bool, workers: int | None, as_json: bool
) -> int:
    """Find the documents of a version that contain eval items.

    FILE is the eval set. Use it to check a published version for contamination before you report a score. The exit
    status is 1 if any document contains an item.
    """
    from pathlib import Path

    from lake_app.bars import Bars
    from lake_core.audit.overlap import find_overlap
    from lake_core.engine.choice import make_engine

    manifest = lake.published.live_manifest(ref)
    with make_engine(lake.settings, workers, Bars()) as engine:
        found = find_overlap(lake, engine, manifest, Path(file), fields, paraphrases)
    if as_json:
        terminal.print_json(found)
        return int(found["documents"] > 0)
    terminal.say(
        f"{found['documents']:,} of the {manifest.documents:,} documents of {manifest.name} hold an item of {file}: "
        f"{found['items_found']:,} of the {found['items_looked_for']:,} items looked for, "
        f"of {found['items']:,} in the file."
    )
    if found["matches"]:
        columns = ("id", "source", "split", "item", "url")
        terminal.print_table(columns, ([match[name] for name in columns] for match in found["matches"][:50]), widest=80)
        whose = "each part's dataset" if manifest.parts else "the dataset"
        terminal.say(f"Add the file to `decontaminate` of {whose} to publish a version without them.")
    return int(found["documents"] > 0)
