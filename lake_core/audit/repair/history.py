"""Mending the history: each zone's copy of it, and the first entry of a lake of format 1."""

from functools import partial

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lake_core.audit.repair.findings import Scrub
from lake_core.base import clock
from lake_core.catalog import tables
from lake_core.history.chain import Chain, describe
from lake_core.history.entries import Entry, Fact, entry_key, replicas
from lake_core.history.first_format import Findings, is_catalog_whole
from lake_core.history.keys import MissingKeyError, Signer
from lake_core.history.log import History
from lake_format.envelope import SignatureError
from lake_format.errors import REPAIR, DamagedError

_NOT_HELD = (
    "The files of a lake of format 1 do not hold its exports, nor, for drops that no version was built from, what was "
    "set aside and how far Kafka was read. Exports made before now will be on no erasure's receipt. Set such files "
    "aside again, and expect such messages to land twice."
)


def read_chain(history: History, *, with_catalog: bool) -> Chain:
    spare = {}
    if with_catalog:
        with history.catalog.read() as connection:
            spare = {row.number: str(row.envelope).encode() for row in connection.execute(sa.select(tables.history))}
    chain = Chain.read(history.zones, spare)
    keys = history.own_keys(chain)
    head = history.head() if with_catalog else None
    # A key file that is merely the wrong one must not stand in the way, so the catalog may vouch as well.
    vouched = head and chain.head and head.public_key == chain.people.public_key.raw.hex()
    if keys and not vouched and (problem := chain.distrust(keys)):
        raise SignatureError(
            f"{problem} Nothing is rebuilt from a history that may be forged. Put the lake's key at "
            f"{history.key_file.path}; or, if that key is lost and you trust the storage, move this file away."
        )
    return chain


def mend_copies(scrub: Scrub) -> None:
    chain, zones = scrub.chain, scrub.lake.zones
    for store, number, how in chain.faulty:
        if number in chain.entries:
            write = partial(store.write, entry_key(number), chain.entries[number].envelope.to_json())
            scrub.found("history", f"{store.url(entry_key(number))} {how}.", write)

    def forget(gap: range) -> None:
        for store in replicas(zones):
            for number in gap:
                store.delete(entry_key(number))

    for gap in chain.gaps():
        problem = f"No zone has a true copy of {describe(gap)} of the history, so what it recorded is unknown."
        path = f"curated/{entry_key(gap.start)}"
        scrub.beyond_repair("history", path, problem, "Restore it from a backup.", give_up=partial(forget, gap))


def check_key(scrub: Scrub) -> None:
    history = scrub.lake.history
    if scrub.chain.head and (head := history.head()) and not history.read_only:
        try:
            history.signer(head)
        except MissingKeyError as error:
            scrub.beyond_repair("key", "key", "The signing key is not at hand.", str(error))


def first_entry(scrub: Scrub, history: History) -> Chain:
    """For a lake that has no history. Unless it is mending, the entry is kept nowhere, and signed by no lasting key."""
    try:
        findings = Findings(history.zones, history.catalog)
        if not is_catalog_whole(history.zones, history.catalog):
            count = len(findings.pieced_together)
            scrub.found("catalog", f"The catalog at {history.catalog} lacks {count:,} of the drops that storage has.")
            scrub.notes.append(_NOT_HELD)
        if scrub.mending:
            with history.lock():
                with history.catalog.write() as connection:
                    for table in (tables.history, tables.history_head, tables.hashes, tables.erasures, tables.erased):
                        connection.execute(table.delete())
                return Chain({1: history.begin(findings)}, 1, [])
        signer, fact = (
            Signer(Ed25519PrivateKey.generate()),
            Fact("begin", details={"found": [*map(vars, findings.facts())]}),
        )
    except DamagedError as error:
        problem = str(error).removesuffix(REPAIR).rstrip()
        raise DamagedError(
            f"{problem} A lake of format 1 has no copies until its first write, so use a backup."
        ) from None
    return Chain(
        {1: Entry.parse(signer.sign(Entry.unsigned(1, "", clock.now(), "", signer.public, fact)).to_json())}, 0, []
    )
