from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("export")
@click.argument("ref")
@click.argument("folder", metavar="DIR")
@click.option("--format", "format_", required=True, metavar="F", help="jsonl, webdataset, mds or megatron.")
@click.option("--split", default="train", show_default=True)
@click.option("--all-splits", is_flag=True)
@json_option
@with_lake
def command(lake: "Lake", ref: str, folder: str, format_: str, split: str, all_splits: bool, as_json: bool) -> None:
    """Copy a version into another tool's format. The history records it, because erasure cannot reach it."""
    import socket
    from dataclasses import asdict
    from pathlib import Path

    from lake_core.exports import export_version
    from lake_core.exports.record import recorded_export
    from lake_core.publishing.signed import signed
    from lake_reader.version import open_published

    lake.prepare()
    with lake.in_use():
        version = open_published(lake.published, ref)._on_record()
        place = f"{socket.gethostname()}:{Path(folder).expanduser().resolve()}"
        signed(lake.history, version.manifest)
        with recorded_export(lake.history, version.manifest, format_, place):
            export = export_version(version, folder, format_, None if all_splits else split)
    if as_json:
        terminal.print_json(asdict(export))
    else:
        held = f"{terminal.plural(export.documents, 'document')}, {terminal.size(export.bytes)}"
        if left := version.manifest.documents - export.documents:
            held += f" of the split {split}; --all-splits adds the other {left:,}"
        terminal.say(f"Exported {export.version} to {export.folder}: {held}. An erasure cannot reach this copy.")
