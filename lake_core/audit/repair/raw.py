"""Checking the raw zone, and erasing again what a backup has brought back into it."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from lake_core.audit.repair.findings import Scrub, condition
from lake_core.audit.repair.versions import Versions, is_being_rewritten
from lake_core.base.drop import Drop
from lake_core.base.keys import stored_sha256
from lake_core.base.listing import RawFile, RegisteredFile, decode_listing, listing_path, place_of, raw_key
from lake_core.erasure.find.files import StoredFile, raw_files
from lake_core.erasure.journal import FileErasure
from lake_core.erasure.rewrite.raw import RawEdit, rewrite_file
from lake_core.erasure.rewrite.rewriter import Rewriter
from lake_core.landing.aside import set_aside_fact
from lake_core.runtime.hashed import file_batches, hash_files
from lake_format.errors import DamagedError
from lake_format.storage import Store

Steps = Sequence[tuple[RawEdit, FileErasure]]  # what the erasures did to one file of one drop, in order


def mend_raw(scrub: Scrub, versions: Versions) -> None:
    raw, due, edits = scrub.lake.zones.raw, scrub.chain.hashes(), _edits(scrub)
    found = hash_files(scrub.engine, "checking raw files", raw, raw_files(scrub.lake.zones))
    listed: dict[str, list[tuple[Drop, int, RawFile]]] = defaultdict(list)
    outside: dict[str, list[tuple[Drop, int, RawFile]]] = defaultdict(list)
    drops = [drop for own in scrub.lake.history.drops().values() for drop in own]
    for drop in drops:
        for number, file in enumerate(_listing(scrub, drop)):
            (outside if file.outside else listed)[file.outside or file.key].append((drop, number, file))
    aside: dict[str, set[int]] = defaultdict(set)
    for key, places in listed.items():
        file, path = places[0][2], places[0][2].path
        if found.get(key) == due.get(path, file.sha256) or is_being_rewritten(scrub, raw, key):
            continue
        steps = max((edits[drop.folder, number] for drop, number, _ in places), key=len)
        if steps and (source := _true_source(scrub, file, steps, found)):
            problem = f"{raw.url(key)} is not as the last erasure left it."
            scrub.found("raw", problem, partial(_erase_again, scrub, file, source, steps))
        else:
            _lost(scrub, versions, places, condition(found.get(key)), aside)
    _check_outside(scrub, versions, [place for places in outside.values() for place in places], aside)
    scrub.facts += [set_aside_fact(d, sorted(aside[d.folder].union(d.set_aside))) for d in drops if aside[d.folder]]
    for key in sorted({raw_key(edit.before) for steps in edits.values() for edit, _ in steps} - listed.keys()):
        if key in found:
            scrub.found("erased", f"{raw.url(key)}, which an erasure deleted, is back.", partial(raw.delete, key))


def _check_outside(
    scrub: Scrub, versions: Versions, places: Sequence[tuple[Drop, int, RawFile]], aside: dict[str, set[int]]
) -> None:
    """Files that were registered in place. Their URLs are not given, since they hold names."""
    places = [(drop, number, file) for drop, number, file in places if number not in drop.set_aside]
    batches = file_batches((file for _, _, file in places), lambda file: file.bytes)
    hashes = scrub.engine.map("checking registered files", partial(_hash_registered, scrub.lake.zones.raw), batches)
    for (drop, number, file), sha256 in zip(places, chain.from_iterable(hashes), strict=True):
        if sha256 != file.sha256:
            scrub.beyond_repair(
                "raw",
                f"outside/{drop.folder}/{number}",
                f"File {number} of drop {drop.name} of `{drop.source}`, which was registered in place, "
                f"{'has changed' if sha256 else 'is missing'}.",
                "Put it back as it was, or set it aside. `lake trace --version REF --json` gives its URL.",
                versions.built_from(drop.folder),
                partial(aside[drop.folder].add, number),
            )


def _hash_registered(raw: Store, files: Sequence[RawFile]) -> list[str | None]:
    return [stored_sha256(*file.place(raw)) for file in files]


def _listing(scrub: Scrub, drop: Drop) -> list[RawFile]:
    path = listing_path(drop.folder)
    if path in scrub.lost:
        return []
    with suppress(DamagedError):
        return scrub.lake.history.listing(drop.folder)
    with suppress(DamagedError):  # it is not mended yet
        if scrub.lake.zones.copies.exists(path):
            return decode_listing(scrub.lake.zones.copies.read(path), path)
    return []


def _edits(scrub: Scrub) -> dict[tuple[str, int], list[tuple[RawEdit, FileErasure]]]:
    asked = {
        (fact.subject, drop["folder"], file["number"]): FileErasure(**file)
        for _, fact in scrub.chain.facts("erase")
        for drop in fact.details["drops"]
        for file in drop["files"]
    }
    steps = defaultdict(list)
    for _, fact in scrub.chain.facts("rewrite"):
        for edit in (RawEdit(**values) for values in fact.details["raw"]):
            if erasure := asked.get((fact.subject, edit.folder, edit.number)):
                steps[edit.folder, edit.number].append((edit, erasure))
    return steps


def _true_source(scrub: Scrub, file: RawFile, steps: Steps, found: Mapping[str, str | None]) -> StoredFile | None:
    """The file as it landed, or as any erasure left it. If nothing is left of it, none is needed."""
    held = StoredFile(file.name, file.key, file.bytes, edition=file.edition)
    if steps[-1][1].records is None:
        return held
    facts = [fact for _, fact in scrub.chain.facts("rewrite", "repair")]
    for sha256 in _names(steps):
        key = raw_key(sha256)
        if key in found and found[key] in {sha256, *(fact.files.get(f"raw/{key}") for fact in facts)}:
            return replace(held, key=key)
    landed = steps[0][0].before
    original = scrub.registered.get(landed) or (file if isinstance(file, RegisteredFile) else None)
    if original and stored_sha256(*place_of(original.url, scrub.lake.zones.raw, "")) == landed:
        return replace(held, name=original.name, outside=original.url)
    return None


def _names(steps: Steps) -> Iterator[str]:
    for edit, _ in reversed(steps):
        yield from (edit.after, edit.before)


def _erase_again(scrub: Scrub, file: RawFile, source: StoredFile, steps: Steps) -> None:
    last = steps[-1][1]
    records = None if last.records is None else sorted({n for _, one in steps for n in one.records or ()})
    with scrub.lake.workspace(scrub.engine).scratch() as notes:
        edit = replace(last, records=records)
        rewrite = partial(rewrite_file, scrub.lake.zones.raw, Rewriter(notes))
        [sha256] = scrub.engine.map("erasing again", rewrite, [edit], [source], [file.key])
    if sha256 != scrub.chain.hashes().get(file.path):
        scrub.hashes[file.path] = sha256


def _lost(
    scrub: Scrub, versions: Versions, places: Sequence[tuple[Drop, int, RawFile]], how: str, aside: dict[str, set[int]]
) -> None:
    def give_up() -> None:
        for one, at, _ in places:
            aside[one.folder].add(at)

    drop, number, file = places[0]
    again = f"land the same file again: lake ingest {drop.source} FILE --drop {shlex.quote(drop.name)}"
    if drop.made_from:
        again = "accept the loss, after which `lake build` makes the drop again from its parent and the stored answers"
    scrub.beyond_repair(
        "raw",
        file.path,
        f"File {number} of drop {drop.name} of `{drop.source}`, {scrub.lake.zones.url(file.path)}, {how}.",
        f"Restore it from a backup, or {again}. Published versions can be read, but not reproduced.",
        {name for one, _, _ in places for name in versions.built_from(one.folder)},
        give_up,
    )
