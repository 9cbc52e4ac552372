from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("gc")
@click.option("--yes", is_flag=True, help="Delete the files, after waiting for running builds to finish.")
@json_option
@with_lake
def command(lake: "Lake", yes: bool, as_json: bool) -> None:
    """Free the storage that the lake does not need.

    It finds the files that no live version or current build needs. Without --yes, it only shows how much would be
    freed. If `retention` is set, --yes first withdraws the old versions that it covers.
    """
    from lake_core.audit.garbage import collect_garbage
    from lake_core.settings.load import settings_of

    garbage, spared, retired = collect_garbage(lake, delete=yes)
    if lake.record and lake.settings.retention != settings_of(lake.own_document).retention:
        terminal.note("warning: `retention` is that of the settings of record, and not this checkout's.")
    kinds = [(one.kind, len(one.entries), sum(entry.size for entry in one.entries)) for one in garbage if one.entries]
    files, size = sum(kind[1] for kind in kinds), sum(kind[2] for kind in kinds)
    if as_json:
        by_kind = {kind: {"files": count, "bytes": own} for kind, count, own in kinds}
        counted = {"deleted": yes, "files": files, "bytes": size, "kinds": by_kind}
        terminal.print_json(counted | {"spared": spared, "withdrawn": retired})
        return
    if retired:
        terminal.say(
            f"Under `retention`, {'these are now withdrawn' if yes else '--yes withdraws'}: {', '.join(retired)}."
        )
    if kinds:
        terminal.print_table(("kind", "files", "size"), [(kind, n, terminal.size(own)) for kind, n, own in kinds])
        terminal.say(f"Freed {terminal.size(size)}." if yes else f"Add --yes to free {terminal.size(size)}.")
    else:
        terminal.say("There is nothing to free.")
    if spared:
        terminal.say(f"Stage outputs are kept until these are built: {', '.join(spared)}.")
