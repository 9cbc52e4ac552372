"""The signature beside each manifest, which a reader can check with no right to the history."""

from contextlib import suppress
from dataclasses import replace

import orjson

from lake_core.history.entries import Entry, Fact
from lake_core.history.keys import Signer
from lake_format.envelope import Envelope, SignatureError
from lake_format.errors import MissingObjectError
from lake_format.names import Ref
from lake_format.published import SIGNATURE_TYPE, manifest_key, signature_key
from lake_format.storage import Store


def version_of(fact: Fact) -> tuple[str, int]:
    ref = Ref.parse(fact.subject)
    assert ref.number is not None
    return ref.dataset, ref.number


def statement_of(entry: Entry, fact: Fact) -> Envelope:
    values = {
        "version": fact.subject,
        "manifest": fact.files[f"published/{manifest_key(*version_of(fact))}"],
        "history": {"number": entry.number, "sha256": entry.sha256},
    }
    return Envelope(SIGNATURE_TYPE, orjson.dumps(values))


def stored_signature(published: Store, entry: Entry, fact: Fact) -> Envelope:
    """The version's statement, with those signatures that are stored for it."""
    statement = statement_of(entry, fact)
    with suppress(MissingObjectError, SignatureError):
        found = Envelope.parse(published.read(signature_key(*version_of(fact))))
        if replace(found, signatures=()) == statement:
            return found
    return statement


def sign_versions(published: Store, signer: Signer, entry: Entry) -> None:
    """Those that the entry published, or found."""
    for fact in entry.facts():
        if fact.action == "publish":
            signed = signer.sign(stored_signature(published, entry, fact))
            published.write(signature_key(*version_of(fact)), signed.to_json())
