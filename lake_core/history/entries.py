"""An entry of the history, and where entries lie. docs/format.md describes each action's details."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import orjson

from lake_core.base.keys import sha256_of
from lake_core.base.zones import OWN, Zones
from lake_format.envelope import Envelope, PublicKey, SignatureError
from lake_format.errors import MissingObjectError, check_format
from lake_format.storage import Store

FORMAT = 1
PAYLOAD_TYPE = "application/vnd.training-data-lake.history+json"
FOLDER = f"{OWN}/history"

Action = Literal[
    "begin", "land", "set-aside", "store", "publish", "withdraw", "erase", "rewrite", "erased", "lift", "hold",
    "release", "train-filter", "export", "export-failed", "runs", "repair", "rotate-key", "accept-key", "replace-key",
    "reuse", "enrol", "revoke", "settings", "candidate", "reject", "discard",
]  # fmt: skip


@dataclass(frozen=True)
class Fact:
    """It holds no document's text, no landed file's name and no searched value."""

    action: Action
    subject: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # the SHA-256 that each has from now on, by path


@dataclass(frozen=True)
class Entry:
    envelope: Envelope
    number: int
    previous: str  # the hash of the entry before
    time: str
    by: str
    key: PublicKey  # that signed it
    fact: Fact

    @staticmethod
    def unsigned(number: int, previous: str, time: str, by: str, key: PublicKey, fact: Fact) -> Envelope:
        values = {"format": FORMAT, "number": number, "previous": previous, "time": time, "by": by}
        return Envelope(PAYLOAD_TYPE, orjson.dumps(values | {"key": key.raw.hex()} | vars(fact)))

    @classmethod
    def parse(cls, data: bytes) -> "Entry":
        """Raises a `SignatureError` unless the key that it names has signed it, and not a byte differs."""
        envelope = Envelope.parse(data)
        try:
            values = orjson.loads(envelope.payload)
            key = PublicKey(bytes.fromhex(values["key"]))
            signed = [id for id, _ in envelope.signatures] == [key.id] and envelope.is_signed_by(key)
        except (ValueError, TypeError, KeyError):
            signed = False
        if not signed or envelope.payload_type != PAYLOAD_TYPE or envelope.to_json() != data:
            raise SignatureError("it does not match its signature")
        check_format("An entry of the history", values["format"], FORMAT)
        fact = Fact(*(values[name] for name in ("action", "subject", "details", "files")))
        return cls(envelope, values["number"], values["previous"], values["time"], values["by"], key, fact)

    @cached_property
    def sha256(self) -> str:
        return sha256_of(self.envelope.payload)

    def facts(self) -> Iterator[Fact]:
        """Its own, then any that it found in a lake older than its history."""
        yield self.fact
        yield from (Fact(**found) for found in self.fact.details.get("found", ()))


def entry_key(number: int) -> str:
    return f"{FOLDER}/{number:010d}.json"


def replicas(zones: Zones) -> Sequence[Store]:
    """Each has the whole history, so any one zone shows what a backup of the others lacks."""
    return zones.curated, zones.raw, zones.published


def stored_entry(store: Store, number: int) -> bytes | None:
    try:
        return store.read(entry_key(number))
    except MissingObjectError:
        return None


def stored_numbers(store: Store) -> set[int]:
    return {int(found[1]) for one in store.list(FOLDER) if (found := re.search(r"/([0-9]{10})\.json$", one.key))}
