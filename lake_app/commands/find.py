from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake
    from lake_format.manifest import Manifest

_KEYS = ("source", "drop", "record", "source_id", "url", "id", "reason", "screened", "as_landed", "snippet")


@click.command("find")
@click.argument("text", required=False)
@click.argument("ref", required=False)
@click.option(
    "--like",
    metavar="TEXT",
    help="Search by meaning, in place of TEXT: list the closest kept documents. The dataset needs `embeddings`.",
)
@click.option(
    "--kept",
    is_flag=True,
    help="Leave out removed documents. A search for 14 words or more is then answered from the index.",
)
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True, help="The most documents to show.")
@json_option
@with_lake
def command(
    lake: "Lake", text: str | None, ref: str | None, like: str | None, kept: bool, limit: int, as_json: bool
) -> None:
    """Find documents by their words, URL, id or meaning.

    Use it to learn whether a text is in a version, or why it was removed: both kept and removed documents are listed.
    Without REF, it searches each dataset's latest version.
    """
    from lake_core.publishing.mixes import data_manifests
    from lake_core.review.records import CURATED

    if like is not None and ref:
        raise click.UsageError("Give either TEXT or --like, and put quotes round several words.")
    text, ref = (text or "", ref) if like is None else (like, text)
    if not text.strip() or text != text.encode(errors="replace").decode():
        raise click.UsageError("Give the words to find, in UTF-8.")
    if ref:
        versions = list(data_manifests(lake.published, lake.published.manifest(ref)))
    else:
        versions = [one for one in map(lake.published.latest, lake.published.datasets()) if one and not one.parts]
    if not versions:
        raise click.UsageError("The lake has no live version to search. Make one with `lake build`.")
    if like is None:
        terminal.note(CURATED)
    found = (
        _by_words(lake, versions, text, limit + 1, kept) if like is None else _by_meaning(lake, versions, text, limit)
    )
    if as_json:
        terminal.print_json(found[:limit])
    for one in () if as_json else found[:limit]:
        fate = f"dropped as {one['reason']}" if one["reason"] else f"kept as {one['id']}"
        fate += f", similarity {one['similarity']:.3f}" if "similarity" in one else ""
        terminal.say(f"{one['version']}, {one['source']}, {one['url'] or one['source_id'] or one['drop']}: {fate}")
        terminal.say(
            f"  {one['snippet']}" + ("\n  (It had the words before a stage edited it.)" if one["as_landed"] else "")
        )
    if not found:
        terminal.note(f"No document of {', '.join(version.name for version in versions)} has those words.")
        if any(version.modality == "image" for version in versions):
            terminal.note("Writing inside pictures is not searched here. `lake erase --containing` previews that.")
    if len(found) > limit:
        terminal.note(f"There are more than these {limit}. --limit takes more.")


def _listed(version: "Manifest", document: Mapping[str, Any]) -> dict[str, Any]:
    outcome = "dropped" if document["reason"] else "kept"
    return {"version": version.name, "outcome": outcome} | {key: document[key] for key in _KEYS}


def _by_words(lake: "Lake", versions: list["Manifest"], text: str, most: int, kept: bool) -> list[dict[str, Any]]:
    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.review.find import find

    with make_engine(lake.settings, None, Bars()) as engine:
        every = (_listed(one, found) for one in versions for found in find(lake, engine, one, text, most, kept=kept))
        return list(islice(every, most))


def _by_meaning(lake: "Lake", versions: list["Manifest"], text: str, most: int) -> list[dict[str, Any]]:
    from lake_core.review.like import find_like, has_embeddings

    usable = [one for one in versions if has_embeddings(one)] or versions
    if others := [one.name for one in versions if one not in usable]:
        terminal.note(f"{', '.join(others)} cannot be searched, for want of `embeddings`.")
    every = (
        _listed(one, found) | {"similarity": found["similarity"]}
        for one in usable
        for found in find_like(lake, one, text, most)
    )
    return sorted(every, key=lambda one: -one["similarity"])[:most]
