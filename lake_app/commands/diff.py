from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("diff")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@json_option
@with_lake
def command(lake: "Lake", before: str, after: str, as_json: bool) -> None:
    """Show what changed from version A to version B.

    It counts the documents that were added and removed, by source and reason, and lists the settings that differ. Use
    it to see what new data or a changed setting did.
    """
    from lake_core.audit.diff import compare_versions

    found = compare_versions(
        lake.published, lake.zones.curated, lake.published.manifest(before), lake.published.manifest(after)
    )
    if as_json:
        terminal.print_json(found)
        return
    terminal.say(
        "From {from} to {to}: {added:,} added, {removed:,} removed, {unchanged:,} unchanged.".format_map(found)
    )
    if found["other_source"]:
        terminal.say(f"{found['other_source']:,} of the unchanged have the same text and come from another source.")
    if found["changed"]:
        terminal.say(f"{found['changed']:,} of each are the same raw records, with other content.")
    if rows := [(change, *row.values()) for change in ("added", "removed") for row in found[f"{change}_by"]]:
        terminal.print_table(("", "source", "why the other lacks them", "documents"), rows)
    for one in found["examples"]:
        why = "" if one["change"] == "changed" else f" ({one['reason']})"
        terminal.say(f"{one['change']}{why}: {one['source']}, {one['url'] or one['id']}")
        for label, text in {"was: ": one["was"], "now: " if one["was"] else "": one["text"]}.items():
            if text:
                terminal.say(f"  {label}{text[:160]}")
    if found["settings"]:
        changes = [(one["name"], str(one["from"]), str(one["to"])) for one in found["settings"]]
        terminal.print_table(("setting", found["from"], found["to"]), changes, widest=60)
    shared = f"{plural(found['shared_shards'], 'shard')} ({terminal.size(found['shared_bytes'])})"
    terminal.say(f"They share {shared}, and {found['to']} adds {terminal.size(found['new_bytes'])}.")
