"""Mending the small files that the history names: listings, manifests, recipes, notices, erasures and run reports."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import orjson

from lake_core.audit.repair.findings import Scrub, condition
from lake_core.base.keys import sha256_of
from lake_core.base.listing import RegisteredFile, decode_listing, encode_listing, listing_path
from lake_core.base.zones import OWN
from lake_core.erasure import journal
from lake_core.history.entries import Entry as HistoryEntry
from lake_core.history.entries import Fact
from lake_core.history.log import History, is_metadata_file
from lake_core.history.signatures import sign_versions, stored_signature, version_of
from lake_core.landing.aside import set_aside_fact
from lake_core.publishing.card import card_key, is_current, write_card
from lake_core.publishing.inventory import all_manifests
from lake_core.runtime.hashed import hash_files
from lake_format.errors import DamagedError, LakeError, MissingObjectError
from lake_format.published import Notice, manifest_key, notice_key, signature_key
from lake_format.storage import Entry, Store

QUARANTINE = f"{OWN}/quarantine"
_LOSSES = {
    "files.listing": "Without it the drop's files cannot be told apart, so it has to be set aside and landed again.",
    "/manifests/": "Its number is never used again. `lake build` publishes the present rows under a new one.",
    "/recipes/": "The version can be read, but not verified, explained or reproduced.",
    "/pages/": "The versions that list it cannot be read, and have to be withdrawn.",
    "request.json": "Its records stay erased, but its tombstones are gone: erase again if that content lands again.",
    "receipt.json": "The erasure is done, but has no receipt.",
    "/settings/": "If they are the newest, have an admin run `lake settings apply` in a checkout that is up to date.",
    "/run-reports/": "The runs and models that it reported are on no trace and no receipt.",
}


def mend_metadata(scrub: Scrub) -> None:
    zones, due = scrub.lake.zones, {p: sha256 for p, sha256 in scrub.chain.hashes().items() if is_metadata_file(p)}
    own = {
        f"{zone}/{key}": sha256
        for zone in ("curated", "published")
        for key, sha256 in _hashes(
            scrub, getattr(zones, zone), [p.partition("/")[2] for p in due if p.startswith(zone)]
        )
    }
    copies = dict(_hashes(scrub, zones.copies, list(due))) if scrub.chain.last else own
    for path, sha256 in due.items():
        if own[path] == sha256 and copies[path] != sha256:
            scrub.found(
                "copy",
                f"{zones.copies.url(path)} {condition(copies[path])}.",
                partial(_put, scrub, path, zones.at(path)),
            )
        elif own[path] != sha256:
            problem = f"{zones.url(path)} {condition(own[path])}."
            _note_registered_files(scrub, path)
            if copies[path] == sha256:
                scrub.found("record", problem, partial(_put, scrub, path, (zones.copies, path)))
            elif data := _made_again(scrub, path, sha256):
                scrub.found("record", problem, partial(_put, scrub, path, data))
                scrub.hashes |= {path: sha256_of(data)} if sha256_of(data) != sha256 else {}
            else:
                _lost(scrub, path, f"{problem} So is its copy.")
    _remove_unrecorded(scrub, set(due))


def mend_signatures_and_cards(scrub: Scrub) -> None:
    history, published = scrub.lake.history, scrub.lake.published
    if scrub.chain.head and scrub.chain.last and (history.can_sign() or history.read_only):
        writers = scrub.chain.people.keys
        for entry, fact in scrub.chain.facts("publish"):
            if not any(map(stored_signature(published.store, entry, fact).is_signed_by, writers)):
                sign = partial(_sign, history, entry)
                scrub.found(
                    "signature", f"{published.store.url(signature_key(*version_of(fact)))} is missing or damaged.", sign
                )
    with scrub.despite_damage():
        for manifest in all_manifests(published):
            notice = published.notice(manifest.dataset, manifest.number)
            key = card_key(manifest.dataset, manifest.number)
            if not is_current(_read(published.store, key), manifest, notice):
                write = partial(write_card, published.store, manifest, notice)
                scrub.found("card", f"{published.store.url(key)} is missing or out of date.", write)


def _sign(history: History, entry: HistoryEntry) -> None:
    head = history.head()
    assert head
    sign_versions(history.zones.published, history.signer(head), entry)


def _hashes(scrub: Scrub, store: Store, keys: list[str]) -> Iterator[tuple[str, str | None]]:
    yield from hash_files(scrub.engine, "checking records", store, [Entry(key, 0, 0) for key in keys]).items()


def _read(store: Store, key: str) -> bytes | None:
    try:
        return store.read(key)
    except MissingObjectError:
        return None


def _put(scrub: Scrub, path: str, source: bytes | tuple[Store, str]) -> None:
    data = source if isinstance(source, bytes) else source[0].read(source[1])
    for store, key in ((scrub.lake.zones.copies, path), scrub.lake.zones.at(path)):
        if _read(store, key) != data:
            store.write(key, data)
            store.forget_history(key)  # an older listing can have names that were erased


def _made_again(scrub: Scrub, path: str, sha256: str) -> bytes | None:
    for entry, fact in reversed(list(scrub.chain.facts("withdraw"))):
        if path in fact.files:  # a withdrawal stands, even if its reason is lost
            erasure = fact.details["erasure"]
            reason = f"Erasure {erasure}" if erasure else "The notice with the reason was lost"
            notice = Notice(reason=reason, withdrawn=entry.time, **fact.details)
            return orjson.dumps(notice if "rolled_back_to" in fact.details else replace(notice, format=1))
    empty = [orjson.dumps({"format": number}) for number in range(1, journal.FORMAT + 1)]
    candidates = [*empty, *_edited_listings(scrub, path)]
    return next((data for data in candidates if sha256_of(data) == sha256), None)


def _note_registered_files(scrub: Scrub, path: str) -> None:
    if path.endswith(".listing") and (data := _read(*scrub.lake.zones.at(path))):
        with suppress(LakeError):
            files = decode_listing(data, path)
            scrub.registered |= {file.sha256: file for file in files if isinstance(file, RegisteredFile)}


def _edited_listings(scrub: Scrub, path: str) -> Iterator[bytes]:
    """Whatever is stored, with the erasures carried out on it: it may be from a backup that is older than they are."""
    asked = {
        (fact.subject, drop["folder"], file["number"]): journal.FileErasure(**file)
        for _, fact in scrub.chain.facts("erase")
        for drop in fact.details["drops"]
        for file in drop["files"]
    }
    for data in filter(None, (_read(*scrub.lake.zones.at(path)), _read(scrub.lake.zones.copies, path))):
        with suppress(LakeError, LookupError):
            files = decode_listing(data, path)
            for _, fact in scrub.chain.facts("rewrite"):
                for edit in (edit for edit in fact.details["raw"] if listing_path(edit["folder"]) == path):
                    number = edit["number"]
                    files[number] = asked[fact.subject, edit["folder"], number].applied_to(files[number], edit["after"])
            yield encode_listing(files)


def _lost(scrub: Scrub, path: str, problem: str) -> None:
    zones, history = scrub.lake.zones, scrub.lake.history
    versions = [fact.subject for _, fact in scrub.chain.facts("publish") if path in fact.files]
    meaning = next((text for part, text in _LOSSES.items() if part in path), "")

    def give_up() -> None:
        store, key = zones.at(path)
        store.delete(key)
        zones.copies.delete(path)
        for drop in (drop for own in history.drops().values() for drop in own if listing_path(drop.folder) == path):
            scrub.facts.append(set_aside_fact(drop, list(range(drop.files))))

    scrub.beyond_repair("record", path, problem, f"Restore it from a backup. {meaning}", versions, give_up)


def _remove_unrecorded(scrub: Scrub, recorded: set[str]) -> None:
    """Nobody signed these. A manifest is taken away and its number retired; a withdrawal is the safer reading."""
    zones, published = scrub.lake.zones, scrub.lake.published

    def quarantine(key: str) -> None:
        zones.curated.write(f"{QUARANTINE}/{key}", published.store.read(key))
        published.store.delete(key)
        scrub.hashes[f"published/{key}"] = ""
        scrub.given_up.append(f"published/{key}")

    def adopt(dataset: str, number: int) -> None:
        key = notice_key(dataset, number)
        try:
            notice = published.notice(dataset, number)
        except DamagedError:
            quarantine(key)
            return
        assert notice
        details = {"replaced_by": notice.replaced_by, "erasure": notice.erasure}
        data = published.store.read(key)
        zones.copies.write(f"published/{key}", data)
        scrub.facts.append(Fact("withdraw", f"{dataset}@{number}", details, {f"published/{key}": sha256_of(data)}))

    for dataset in published.datasets():
        for key in (manifest_key(dataset, number) for number in published.numbers(dataset)):
            if f"published/{key}" not in recorded - scrub.chain.excused() and published.store.exists(key):
                place = zones.curated.url(f"{QUARANTINE}/{key}")
                problem = f"{published.store.url(key)} is not in the history. Its place is {place}."
                scrub.found("record", problem, partial(quarantine, key))
        for number in published.withdrawn_numbers(dataset):
            if f"published/{notice_key(dataset, number)}" not in recorded:
                problem = f"The withdrawal of {dataset}@{number} is not in the history."
                scrub.found("record", problem, partial(adopt, dataset, number))
