"""The drops and raw files that versions were built from. It names files, so it is for the terminal only."""

from collections.abc import Collection
from typing import Any

from lake_core.base.drop_names import drop_folder, drop_order
from lake_core.base.listing import read_listing
from lake_core.base.progress import log
from lake_core.catalog.versions import sources_in
from lake_core.lake import Lake
from lake_format.errors import AccessDeniedError, MissingObjectError, UnknownVersionError
from lake_format.manifest import DropInfo


def origins_of(lake: Lake, versions: Collection[str], most_files: int | None) -> dict[str, list[dict[str, Any]]]:
    """Every drop, and the first `most_files` of their files."""
    found: dict[tuple[str, str], DropInfo] = {}
    for name in versions:
        try:
            sources = sources_in(lake.published.manifest(name))
        except UnknownVersionError:
            log.warning("A run reported %s, which is not published in this lake.", name)
        else:
            found |= {(source.origin, drop.name): drop for source, _ in sources for drop in source.drops}
    drops: list[dict[str, Any]] = []
    files: list[dict[str, Any]] = []
    for source, name in sorted(found, key=lambda key: (key[0], drop_order(key[1]))):
        drop, place = found[source, name], {"source": source, "drop": name}
        drops.append(place | {"digest": drop.digest, "files": drop.files, "bytes": drop.bytes})
        room = drop.files if most_files is None else most_files - len(files)
        try:
            listing = read_listing(lake.zones.curated, drop_folder(source, name))[:room] if room else []
        except (AccessDeniedError, MissingObjectError) as error:
            log.warning("The files of a drop are left out. %s", error)
            continue
        files += [
            place
            | {"number": n, "name": f.name, "sha256": f.sha256, "bytes": f.bytes}
            | {"path": f.outside or lake.zones.raw.url(f.key)}
            for n, f in enumerate(listing)
        ]
    return {"drops": drops, "files": files}
