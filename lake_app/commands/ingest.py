from typing import TYPE_CHECKING, Any

import click

from lake_app import terminal
from lake_app.options import json_option, with_lake, workers_option
from lake_core.base.words import plural

if TYPE_CHECKING:
    from lake_core.lake import Lake
    from lake_core.landing.ingest import Found


@click.command("ingest")
@click.argument("source")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--drop", metavar="NAME", help="Drops sort by name. Default: the UTC time.")
@click.option("--in-place", is_flag=True, help="Register the files where they lie, and copy nothing.")
@click.option("--include", metavar="PATTERN", multiple=True, help="Only the files that match one, as in .gitignore.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Not the files that match one.")
@click.option("--no-gitignore", is_flag=True, help="Also the files that a checkout's .gitignore names.")
@click.option("--split", metavar="NAME", help="The split of all the files. Default: what the dataset or the names say.")
@click.option("--dry-run", is_flag=True, help="Land nothing, and show how each kind of file would be read.")
@workers_option
@json_option
@with_lake
def command(
    lake: "Lake",
    source: str,
    paths: tuple[str, ...],
    drop: str | None,
    in_place: bool,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    no_gitignore: bool,
    split: str | None,
    dry_run: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Land files, folders, bucket URLs or hf://datasets/OWNER/NAME as a drop. The originals are left alone."""
    from lake_app.bars import Bars
    from lake_core.engine.choice import make_engine
    from lake_core.landing.ingest import find
    from lake_core.landing.patterns import Patterns
    from lake_core.team.applying import check_source_applied

    check_source_applied(lake, source)
    patterns = Patterns(include, exclude, gitignore=not no_gitignore)
    found = find(lake, source, paths, drop, in_place=in_place, patterns=patterns, split=split)
    if dry_run:
        _show(lake, found, as_json)
        return
    with make_engine(lake.settings, workers, Bars()) as engine:
        landed = found.land(lake, engine)
    files, size = (landed.files, landed.bytes) if landed else (0, 0)
    if as_json:
        terminal.print_json(_values(found) | {"drop": landed.name if landed else drop, "files": files, "bytes": size})
    elif landed:
        verb = "Registered" if in_place else "Landed"
        terminal.say(f"{verb} drop {landed.name} of {source}: {plural(files, 'file')}, {terminal.size(size)}.")
    else:
        terminal.say(f"Drop {drop} of {source} already lists these files. Any that raw had lost are back.")


def _show(lake: "Lake", found: "Found", as_json: bool) -> None:
    from lake_app.output.landings import print_kinds
    from lake_core.landing.dry_run import kinds_of

    values, kinds = _values(found), list(kinds_of(found.files, found.source, lake.settings.source(found.source)))
    if as_json:
        terminal.print_json(values | {"kinds": kinds})
        return
    print_kinds(kinds)
    files, size = plural(values["files"], "file"), terminal.size(values["bytes"])
    terminal.say(f"Nothing has landed. Without --dry-run, {found.source} gets {files}, {size}.")


def _values(found: "Found") -> dict[str, Any]:
    from lake_core.landing.given import licenses_of, splits_of

    folders = {cause: sum(path.endswith("/") for path in paths) for cause, paths in found.left_out.items()}
    return {
        "source": found.source,
        "drop": found.drop,
        "files": len(found.files),
        "bytes": sum(file.size for file in found.files),
        "splits": splits_of(found.files),
        "licenses": licenses_of(found.files),
        "left_out": {cause: {"files": len(found.left_out[cause]) - n, "folders": n} for cause, n in folders.items()},
    }
