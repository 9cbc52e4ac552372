"""Recording files as a drop."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from lake_core.base import clock
from lake_core.base.drop import Drop
from lake_core.base.drop_names import check_drop_name, drop_order, join_name, split_name
from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.listing import RawFile, encode_listing, listing_path
from lake_core.base.progress import log
from lake_core.base.tasks import Engine, InlineEngine
from lake_core.history.entries import Fact
from lake_core.history.log import History, NotAllowedError
from lake_core.lake import Lake
from lake_core.landing.copies import Incoming, bring_in
from lake_core.landing.erased_files import ErasedFiles
from lake_format.contact_details import without_contact_details
from lake_format.errors import UsageError
from lake_format.names import check_name


def land(
    lake: Lake,
    source: str,
    name: str,
    files: Sequence[Incoming],
    engine: Engine | None = None,
    offsets: Mapping[str, int] | None = None,
    *,
    in_place: bool = False,
) -> Drop | None:
    """Land the files that have not landed under this name before. Returns None if there are none."""
    check_target(lake, source, name)
    lake.prepare()
    with lake.in_use():
        erased = ErasedFiles.among(lake.history, _namesakes(lake.history.drops().get(source, []), name))
        landed = bring_in(lake.history, engine or InlineEngine(), f"landing {source}", files, erased, in_place=in_place)
        landed.sort(key=lambda file: file.name)
        _warn_if_erased(lake.history, landed)
        with lake.history.turn(f"the drops of {source}"):
            known = lake.history.drops().get(source, [])
            namesakes = _namesakes(known, name)
            already = {(f.name, f.sha256): f for drop in namesakes for f in lake.history.listing(drop.folder)}
            _warn_if_given_otherwise(already, landed, source, name)
            if not (new := [file for file in landed if (file.name, file.sha256) not in already]):
                return None
            size = sum(file.bytes for file in new)
            drop = Drop(
                source,
                join_name(name, len(namesakes)),
                cache_key([{"name": f.name, "sha256": f.sha256, "bytes": f.bytes} | f.given for f in new]),
                len(new),
                size,
                clock.now(),
            )
            drop = replace(drop, offsets=offsets or {})
            fact = Fact("land", f"{source}/{drop.name}", asdict(drop))
            lake.history.append(fact, {listing_path(drop.folder): encode_listing(new)})
    if known and drop_order(drop.name) < drop_order(known[-1].name):
        log.warning(
            "Drop %s of %s sorts before drop %s, so the next version may rewrite later shards. "
            "Names that sort in time avoid that.",
            *(drop.name, source, known[-1].name),
        )
    return drop


def check_target(lake: Lake, source: str, name: str) -> None:
    check_name(source, "source")
    check_drop_name(name)
    if without_contact_details(name) != name and not _namesakes(lake.history.drops().get(source, []), name):
        raise UsageError(
            "A drop's name stays in manifests and the history for good, so it cannot hold an email address or a phone "
            "number. Name it after its date or its ticket."
        )
    if version := lake.settings.source(source).from_dataset:
        raise UsageError(f"`{source}` is made from `{version.name}` and takes no files. Land them in another source.")
    if any(drop.made_from for drop in lake.history.drops().get(source, ())):
        raise UsageError(f"`{source}` was made from a version, and takes no files. Land them in another source.")
    if parent := lake.settings.source(source).derived_from:
        raise UsageError(f"`{source}` is derived from `{parent}` and has no drops of its own. Land them in `{parent}`.")
    if refusal := lake.settings.refusal_of(source):
        raise NotAllowedError(refusal)


def _namesakes(drops: Sequence[Drop], name: str) -> list[Drop]:
    return [drop for drop in drops if drop.name.startswith(name) and split_name(drop.name)[0] == name]


def _warn_if_given_otherwise(
    already: Mapping[tuple[str, str], RawFile], files: Sequence[RawFile], source: str, name: str
) -> None:
    if count := sum(already.get((file.name, file.sha256), file).given != file.given for file in files):
        log.warning(
            "Drop %s of %s has %d of these files with another split or licence, and a landed drop never changes. "
            "To replace it, run `lake set-aside %s %s` and land them under another name.",
            *(name, source, count, source, shlex.quote(name)),
        )


def _warn_if_erased(history: History, files: Sequence[RawFile]) -> None:
    due = history.hashes(file.path for file in files if not file.outside)
    if any(stored_sha256(*history.zones.at(path)) != sha256 for path, sha256 in due.items()):
        log.warning(
            "A file that was lost is back, with records that were erased. Run `lake repair --yes` to take them out."
        )
