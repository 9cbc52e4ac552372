from typing import TYPE_CHECKING

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake


@click.command("export")
@click.argument("ref")
@click.argument("folder", metavar="DIR")
@click.option(
    "--format",
    "format_",
    required=True,
    metavar="F",
    help="The format to write: parquet, jsonl, tfrecord, webdataset, mds or megatron.",
)
@click.option("--split", help="The split to export. Default: train, or every split for parquet.")
@click.option("--all-splits", is_flag=True, help="Export every split.")
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake",
    ref: str,
    folder: str,
    format_: str,
    split: str | None,
    all_splits: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Copy a version to a folder or bucket in another format.

    Use it for a tool that cannot read the lake itself. An erasure cannot reach the copy, so the history records every
    export.
    """
    import socket
    from dataclasses import asdict

    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.engine.pool import ProcessPool
    from lake_core.exports import export_version, format_named
    from lake_core.exports.record import recorded_export
    from lake_core.publishing.signed import signed
    from lake_format.names import TRAIN_SPLIT
    from lake_format.storage import open_store
    from lake_reader.version import open_published

    usual = None if format_named(format_).every_split else TRAIN_SPLIT
    split = None if all_splits else usual if split is None else split
    destination = open_store(folder)
    local = destination.local_path()
    place = f"{socket.gethostname()}:{local}" if local else destination.url()
    lake.prepare()
    # A cluster's workers would each write to a disk of their own.
    with (
        lake.in_use(),
        ProcessPool(workers, Bars()) if local else make_engine(lake.settings, workers, Bars()) as engine,
    ):
        version = open_published(lake.published, ref)._on_record()
        signed(lake.history, version.manifest)
        with recorded_export(lake.history, version.manifest, format_, place):
            export = export_version(version, destination, format_, split, engine)
    for warning in export.warnings:
        terminal.note(warning)
    if as_json:
        terminal.print_json(asdict(export))
    else:
        held = f"{plural(export.documents, 'document')}, {terminal.size(export.bytes)}"
        if left := version.manifest.documents - export.documents:
            held += f" of the split {split}; --all-splits adds the other {left:,}"
        terminal.say(f"Exported {export.version} to {export.folder}: {held}. An erasure cannot reach this copy.")
