from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake

_KEYS = ("source", "drop", "record", "source_id", "url", "id", "reason", "screened", "as_landed", "snippet")


@click.command("find")
@click.argument("text")
@click.argument("ref", required=False)
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True, help="The most documents to show.")
@json_option
@with_lake
def command(lake: "Lake", text: str, ref: str | None, limit: int, as_json: bool) -> None:
    """Find kept and removed documents that hold TEXT, in any case. Default: each dataset's latest version."""
    from itertools import islice

    from lake_core.publishing.mixes import data_manifests
    from lake_core.review.find import find, records_of
    from lake_core.review.records import CURATED

    if not text.strip() or text != text.encode(errors="replace").decode():
        raise click.UsageError("Give the words to find, in UTF-8.")
    if ref:
        versions = list(data_manifests(lake.published, lake.published.manifest(ref)))
    else:
        versions = [one for one in map(lake.published.latest, lake.published.datasets()) if one and not one.parts]
    if not versions:
        raise click.UsageError("The lake has no live version to search. Make one with `lake build`.")
    terminal.note(CURATED)
    every = (
        {"version": version.name, "outcome": "dropped" if one["reason"] else "kept"} | {key: one[key] for key in _KEYS}
        for version in versions
        for records in records_of(lake, version).values()
        for one in find(records, text)
    )
    found = list(islice(every, limit + 1))
    if as_json:
        terminal.print_json(found[:limit])
    for one in () if as_json else found[:limit]:
        fate = f"dropped as {one['reason']}" if one["reason"] else f"kept as {one['id']}"
        terminal.say(f"{one['version']}, {one['source']}, {one['url'] or one['source_id'] or one['drop']}: {fate}")
        terminal.say(
            f"  {one['snippet']}" + "\n  (It had the words before a stage edited it.)" * bool(one["as_landed"])
        )
    if not found:
        terminal.note(f"No document of {', '.join(version.name for version in versions)} has those words.")
    if len(found) > limit:
        terminal.note(f"There are more than these {limit}. --limit takes more.")
