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
@click.option(
    "--drop", metavar="NAME", help="The drop's name. A source's drops are ordered by name. Default: the time in UTC."
)
@click.option(
    "--in-place",
    is_flag=True,
    help="Register the files where they are, without copying them. They must stay there unchanged.",
)
@click.option(
    "--include",
    metavar="PATTERN",
    multiple=True,
    help="Take only the files that match this pattern, written as in .gitignore. May be repeated.",
)
@click.option(
    "--exclude", metavar="PATTERN", multiple=True, help="Leave out the files that match this pattern. May be repeated."
)
@click.option("--no-gitignore", is_flag=True, help="Also take the files that a git checkout's .gitignore leaves out.")
@click.option(
    "--split",
    metavar="NAME",
    help="Put all the files in this split. Default: the split that their dataset card or their names give.",
)
@click.option("--dry-run", is_flag=True, help="Show how each kind of file would be read, and add nothing.")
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
    """Add files to a source.

    Each PATH is a file, a folder, a bucket URL or hf://datasets/OWNER/NAME. The files are copied into the lake as one
    batch, called a drop, and the originals are left alone. Run `lake build` afterwards to process them.
    """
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
