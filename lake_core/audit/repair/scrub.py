"""The order of a repair: each step relies on what the steps before it have mended."""

from collections import Counter
from dataclasses import replace
from functools import partial

from lake_core.audit.iceberg import check_tables
from lake_core.audit.rebuilt import with_own_catalog
from lake_core.audit.repair import catalog, history
from lake_core.audit.repair.answers import mend_answers
from lake_core.audit.repair.artifacts import mend_artifacts
from lake_core.audit.repair.attempts import restore_attempts
from lake_core.audit.repair.findings import Scrub
from lake_core.audit.repair.metadata import mend_metadata, mend_signatures_and_cards
from lake_core.audit.repair.outputs import mend_outputs
from lake_core.audit.repair.passages import mend_passages
from lake_core.audit.repair.raw import mend_raw
from lake_core.audit.repair.shards import mend_published, mend_row_facts
from lake_core.audit.repair.versions import Versions
from lake_core.base.keys import sha256_of, stored_sha256
from lake_core.base.tasks import Engine
from lake_core.catalog.tables import attempts
from lake_core.history.chain import Chain
from lake_core.history.entries import Fact
from lake_core.lake import REPAIRING, Lake
from lake_core.publishing.commit import dataset_lock
from lake_core.publishing.iceberg.names import moved_tables
from lake_core.runtime.totals import forget_totals
from lake_format.envelope import PublicKey
from lake_format.errors import LakeError
from lake_format.published import LAKE_FILE


def scrub_lake(lake: Lake, engine: Engine, *, mend: bool = False, accept_losses: bool = False) -> Scrub:
    """The records are compared while nothing else runs. Unless it mends, builds go on while the data is read."""
    if not lake.read_only:
        lake.catalog = lake.open_catalog(migrate=False)
    scrub = Scrub(lake, engine, Chain({}, 0, []), mend, mend and accept_losses)
    with lake.in_use(exclusive=True):
        if lake.zones.curated.exists(REPAIRING):
            scrub.found("repair", "A repair was cut short.")
        with lake.catalog.lock("the run reports"):
            usable = _mend_records(scrub, lake)
        if mend:
            _mend_data(scrub, lake, usable)
            _record(scrub, lake)
            if any(fault.kind == "catalog" for fault in scrub.faults):
                restore_attempts(lake)
            lake.zones.curated.delete(REPAIRING)
            return scrub
        if usable:
            _mend_tables(scrub, lake, Versions(scrub))
    with lake.in_use():
        # An erasure may have come between the two holds.
        if scrub.lake is lake and (head := lake.history.head()) and head.number != scrub.chain.last:
            scrub.chain = Chain.read(lake.zones, up_to=head.number)
        _mend_data(scrub, lake, usable=False)
    return scrub


def verify_all(lake: Lake, engine: Engine, key: PublicKey | None = None) -> Scrub:
    """Who only checks need not hold the private key, and can name the public one."""
    scrub = scrub_lake(lake, engine)
    keys = [key] if key else lake.history.own_keys(scrub.chain)
    scrub.faults = [fault for fault in scrub.faults if fault.kind != "key" or not key]
    if keys and scrub.chain.last and (problem := scrub.chain.distrust(keys)):
        scrub.beyond_repair("history", "key", problem, "Check the key. If it is right, the history is forged.")
    return scrub


def _mend_records(scrub: Scrub, lake: Lake) -> bool:
    """Returns whether the real catalog can be used."""
    _mend_zones(scrub, lake)
    damage = catalog.damage_of(lake.catalog)
    scrub.chain = history.read_chain(lake.history, with_catalog=not damage)
    if damage:
        # Until its first write, a lake of format 1 has facts that only its catalog holds.
        scrub.found("catalog", damage, partial(catalog.start_afresh, lake.catalog, keep=not scrub.chain.last))
    usable = scrub.mending or not damage
    if not scrub.chain.last:
        scrub.chain = history.first_entry(scrub, (lake if usable else with_own_catalog(lake, scrub.chain)).history)
    history.mend_copies(scrub)
    scrub.lake = rebuilt = with_own_catalog(lake, scrub.chain)
    if usable and scrub.chain.last and (catalog.mend_history_rows(scrub, lake) or scrub.mending):
        scrub.lake = lake
    if scrub.chain.last:
        history.check_key(scrub)
    mend_metadata(scrub)
    _record(scrub, lake, last=False)
    _mend_info(scrub, lake)
    with scrub.despite_damage():
        scrub.lake.follow_record()
    mend_signatures_and_cards(scrub)
    if usable:
        catalog.mend_derived_rows(scrub, rebuilt, lake)
    return usable


def _mend_info(scrub: Scrub, lake: Lake) -> None:
    """It says what the settings of record do, so it comes after those."""
    with scrub.despite_damage():
        due = lake.info(scrub.lake.settings_in_force()).to_json()
        if stored_sha256(lake.zones.published, LAKE_FILE) != sha256_of(due):
            write = partial(lake.zones.published.write, LAKE_FILE, due)
            scrub.found("record", f"{lake.zones.published.url(LAKE_FILE)} is missing, damaged or out of date.", write)


def _mend_zones(scrub: Scrub, lake: Lake) -> None:
    if scrub.mending:
        if not lake.zones.published.exists(LAKE_FILE):
            scrub.found("record", f"{lake.zones.published.url(LAKE_FILE)} is missing.")
        lake.make_zones()
        lake.zones.curated.write(REPAIRING, b"")
        forget_totals(lake.zones.curated)


def _mend_data(scrub: Scrub, lake: Lake, usable: bool) -> None:
    versions = Versions(scrub)
    mend_raw(scrub, versions)
    mend_answers(scrub)
    _record(scrub, lake, last=False)
    mend_artifacts(scrub, versions)
    _mend_outputs_and_shards(scrub, versions)
    mend_passages(scrub, versions)
    mend_row_facts(scrub)
    if usable:
        _mend_tables(scrub, lake, versions)


def _mend_outputs_and_shards(scrub: Scrub, versions: Versions) -> None:
    """A source's stage outputs can need its parent's shards, so it takes a round for each generation that is lost."""
    has_generations = any(one.manifest.parents for one in versions.all)
    while scrub.mending and has_generations:
        attempt = replace(scrub, giving_up=False, faults=[], lost=set(scrub.lost))
        mend_outputs(attempt, versions)
        mend_published(attempt, versions)
        mended = [fault for fault in attempt.faults if fault.state == "mended"]
        scrub.faults += mended
        if len(mended) == len(attempt.faults):
            scrub.lost = attempt.lost
            return
        if not any(fault.kind == "shard" for fault in mended):
            break
    mend_outputs(scrub, versions)
    mend_published(scrub, versions)


def _mend_tables(scrub: Scrub, lake: Lake, versions: Versions) -> None:
    from lake_core.publishing.iceberg.tables import rebuild_tables, stale_tags

    def rebuild(dataset: str) -> None:
        with dataset_lock(lake.catalog, dataset):
            rebuild_tables(lake, dataset)

    for dataset in sorted({one.manifest.dataset for one in versions.all if not one.manifest.parts}):
        if moved_tables(lake.catalog, lake.published, dataset):
            problems = [f"The Iceberg tables of {dataset} have the paths of another place."]
        else:
            live = [one.manifest for one in versions.all if one.live and one.manifest.dataset == dataset]
            problems = [
                p for one in live if not one.parts for p in check_tables(lake.catalog, lake.zones.published, one)
            ]
            problems += [] if problems else stale_tags(lake, dataset, {one.number for one in live})
        if problems:
            try:
                scrub.found("iceberg", problems[0], partial(rebuild, dataset))
            except LakeError as error:
                scrub.beyond_repair("iceberg", dataset, problems[0], f"It waits for another repair. {error}")


def _record(scrub: Scrub, lake: Lake, *, last: bool = True) -> None:
    """Later steps need the new hashes and the losses, so those are entered at once."""
    mended = Counter(fault.kind for fault in scrub.faults if fault.state == "mended")
    if not scrub.mending or not (scrub.hashes or scrub.given_up or scrub.facts or (last and mended)):
        return
    if not lake.history.can_sign():
        scrub.notes.append("Without the signing key this repair is not in the history. Run it again with the key.")
        return
    if scrub.given_up:  # what was built may be among it
        with lake.catalog.write() as connection:
            connection.execute(attempts.delete())
    details = {"mended": dict(mended) if last else {}, "given_up": scrub.given_up}
    entries = [lake.history.append(fact) for fact in (Fact("repair", "", details, scrub.hashes), *scrub.facts)]
    known = {**scrub.chain.entries, **{entry.number: entry for entry in entries}}
    scrub.chain, scrub.hashes, scrub.given_up, scrub.facts = Chain(known, max(known), []), {}, [], []
