from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake

_MOST_ROWS = 200


@click.command("search")
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option(
    "--modality",
    type=click.Choice(["text", "image", "table"], case_sensitive=False),
    help="Only versions with this kind of data.",
)
@click.option("--language", metavar="CODE", help="Only versions with documents in this language, such as en.")
@click.option("--license", metavar="NAME", help="Only versions with documents under this licence.")
@click.option("--owner", metavar="NAME", help="Only versions with a source that has this owner.")
@click.option("--min-size", metavar="SIZE", help="Only versions of at least this published size, such as 500MB.")
@click.option("--max-size", metavar="SIZE", help="Only versions of at most this published size, such as 2GB.")
@click.option("--all", "all_versions", is_flag=True, help="Also list older and withdrawn versions.")
@json_option
@with_lake
def command(lake: "Lake", words: tuple[str, ...], as_json: bool, **conditions: Any) -> None:
    """Find datasets by name, description or other properties.

    Each WORD must match part of a name, description, source, owner, language or licence. The command lists the latest
    live version of each dataset that matches. To search within documents, use `lake find`.
    """
    from lake_core.lineage.search import search

    found = search(lake, words, **conditions)
    if as_json:
        terminal.print_json(found)
    elif not found:
        terminal.note("No published version matches.")
    else:
        header = (
            "version",
            "modality",
            "documents",
            "tokens",
            "size",
            "languages",
            "licences",
            "owners",
            "description",
        )
        terminal.print_table(header, map(_row, found[:_MOST_ROWS]), widest=48)
        if len(found) > _MOST_ROWS:
            terminal.note(f"These are {_MOST_ROWS} of {len(found):,}. Narrow the search, or add --json for all.")


def _row(one: Mapping[str, Any]) -> tuple[object, ...]:
    name = one["version"] if one["status"] == "live" else f"{one['version']} ({one['status']})"
    common = [
        ", ".join(sorted(one[key], key=one[key].get, reverse=True)) for key in ("languages", "licenses", "owners")
    ]
    return (
        name,
        one["modality"],
        one["documents"],
        one["tokens"],
        terminal.size(one["bytes"]),
        *common,
        one["description"],
    )
