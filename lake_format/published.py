"""The published zone: where each thing lies, and which version a name means."""

import hashlib
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from lake_format.certificates import read_certificates, vouched_for
from lake_format.envelope import Envelope, PublicKey, SignatureError
from lake_format.errors import (
    REPAIR,
    DamagedError,
    MissingObjectError,
    UnknownVersionError,
    WithdrawnError,
    check_format,
)
from lake_format.manifest import Manifest
from lake_format.names import Ref, did_you_mean, is_name
from lake_format.storage import Store

T = TypeVar("T")

LAKE_FORMAT, NOTICE_FORMAT = 1, 2
LAKE_FILE = "lake.json"
_HOW_TO_PUBLISH = " Run `lake build` to publish one, and `lake approve` if it needs review."
SIGNATURE_TYPE = "application/vnd.training-data-lake.version+json"


def manifest_key(dataset: str, number: int) -> str:
    return f"{dataset}/manifests/{number:06d}.json"


def signature_key(dataset: str, number: int) -> str:
    return f"{dataset}/manifests/{number:06d}.sig"


def notice_key(dataset: str, number: int) -> str:
    return f"{dataset}/withdrawn/{number:06d}.json"


def shard_key(dataset: str, sha256: str) -> str:
    return f"{dataset}/shards/{sha256}.parquet"


def index_key(dataset: str, sha256: str) -> str:
    return f"{dataset}/indexes/{sha256}.index"


def passages_key(dataset: str, shard_sha256: str) -> str:
    return f"{dataset}/passages/{shard_sha256}.passages"


def labels_key(dataset: str, sha256: str) -> str:
    return f"{dataset}/labels/{sha256}.parquet"


def tokenizer_key(dataset: str, sha256: str) -> str:
    return f"{dataset}/tokenizers/{sha256}.json"


@dataclass(frozen=True, kw_only=True)
class LakeInfo:
    """lake.json: what a training job needs to know about the lake."""

    format: int = LAKE_FORMAT
    runs: str  # the runs zone: a URL, or a path that may be relative to the published zone
    require_run: bool = False  # whether reading outside a training run is an error
    kms_key: str | None = None  # that run reports are encrypted with

    def to_json(self) -> bytes:
        # Readers of format 1 refuse a key that they do not know.
        return orjson.dumps({name: value for name, value in vars(self).items() if value is not None})


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Says that a version was withdrawn."""

    format: int = NOTICE_FORMAT
    reason: str
    withdrawn: str  # ISO 8601, UTC
    replaced_by: str | None = None
    erasure: str | None = None  # the id of the erasure that withdrew it
    rolled_back_to: str | None = None  # what the dataset's name means in its place, until the next version


@dataclass(frozen=True)
class Published:
    store: Store
    public_key: PublicKey | None = None  # if given, a manifest that it has not signed is refused

    def info(self) -> LakeInfo:
        return self._parsed(LakeInfo, LAKE_FILE, f"The lake at {self.store.url()}")

    def datasets(self) -> list[str]:
        return sorted(filter(is_name, self.store.folders()))

    def numbers(self, dataset: str) -> list[int]:
        """Every version of the dataset, live or withdrawn, in ascending order."""
        return self._numbered(f"{dataset}/manifests")

    def withdrawn_numbers(self, dataset: str) -> list[int]:
        return self._numbered(f"{dataset}/withdrawn")

    def notice(self, dataset: str, number: int) -> Notice | None:
        try:
            return self._parsed(Notice, notice_key(dataset, number), f"The withdrawal of {dataset}@{number}")
        except MissingObjectError:
            return None

    def latest(self, dataset: str) -> Manifest | None:
        """What the dataset's name means. None if that version is withdrawn."""
        newest = self.newest(dataset)
        return newest if newest and not self.notice(dataset, newest.number) else None

    def manifest(self, ref: Ref | str) -> Manifest:
        """The manifest that `ref` means. A numbered one is returned even if it was withdrawn."""
        ref = Ref.parse(ref) if isinstance(ref, str) else ref
        if ref.number is None:
            numbers, newest = self.numbers(ref.dataset), self.newest(ref.dataset)
            if numbers:
                self._check_name_is_live(ref.dataset, newest.number if newest else numbers[-1])
            if newest:
                return newest
            raise self.unknown(ref)
        try:
            return self._read(ref.dataset, ref.number)
        except MissingObjectError:
            raise self.unknown(ref) from None

    def successor(self, ref: Ref) -> Ref:
        """What stands for a numbered version now, after any erasures."""
        while ref.number and (notice := self.notice(ref.dataset, ref.number)) and notice.replaced_by:
            ref = Ref.parse(notice.replaced_by)
        return ref

    def live_manifest(self, ref: Ref | str) -> Manifest:
        manifest = self.manifest(ref)
        self.check_live(manifest.dataset, manifest.number)
        return manifest

    def check_live(self, dataset: str, number: int) -> None:
        if notice := self.notice(dataset, number):
            last = notice.replaced_by and self.successor(Ref.parse(notice.replaced_by))
            fix = f"Use its successor, {last}." if last else "It has no successor."
            raise WithdrawnError(
                f"{dataset}@{number} was withdrawn on {notice.withdrawn[:10]}: {notice.reason.rstrip('.')}. {fix}"
            )

    def _check_name_is_live(self, dataset: str, number: int) -> None:
        try:
            self.check_live(dataset, number)
        except WithdrawnError as error:
            if len(self.numbers(dataset)) == len(self.withdrawn_numbers(dataset)):
                raise
            raise WithdrawnError(
                f"{error} `{dataset}` means no version until the next is published, since older ones may have the same "
                f"fault. Name one by its number, or run `lake withdraw {dataset}@{number} --roll-back`."
            ) from None

    def newest(self, dataset: str) -> Manifest | None:
        """The version with the highest position, live or not. A name means older data only if a person said so."""
        withdrawn = set(self.withdrawn_numbers(dataset))
        best, succeeded = None, set[int]()
        for number in reversed(self.numbers(dataset)):
            # No version's position is above its number, so the rest cannot do better.
            if best is not None and number <= best.position:
                break
            if number in succeeded:
                continue
            notice = self.notice(dataset, number) if number in withdrawn else None
            if notice and (notice.replaced_by or (notice.format == 1 and not notice.erasure)):
                continue  # under format 1, every withdrawal by hand rolled back
            manifest = self._read(dataset, number)
            succeeded.update(manifest.predecessors)
            if best is None or manifest.position > best.position:
                best = manifest
        while best and best.number in withdrawn:
            notice = self.notice(dataset, best.number)
            if not notice or not notice.rolled_back_to:
                break
            best = self.manifest(self.successor(Ref.parse(notice.rolled_back_to)))
        return best

    def statement(self, dataset: str, number: int) -> dict[str, Any] | None:
        """What the version's signature says, if it has one: with `public_key`, one by a key that it vouches for."""
        try:
            envelope = Envelope.parse(self.store.read(signature_key(dataset, number)))
            if self.public_key and not envelope.is_signed_by(self.public_key):
                writers = vouched_for([self.public_key], read_certificates(self.store))
                if not any(map(envelope.is_signed_by, writers)):
                    return None
            return orjson.loads(envelope.payload) if envelope.payload_type == SIGNATURE_TYPE else None
        except (MissingObjectError, SignatureError, orjson.JSONDecodeError):
            return None

    def _read(self, dataset: str, number: int) -> Manifest:
        key, name = manifest_key(dataset, number), f"{dataset}@{number}"
        data = self.store.read(key)
        if self.public_key:
            said = self.statement(dataset, number)
            if said is None or (said["version"], said["manifest"]) != (name, hashlib.sha256(data).hexdigest()):
                cause = "has changed since it was signed" if said else f"is not signed by the key {self.public_key.id}"
                raise SignatureError(
                    f"{name} {cause}. Check the key, and have the lake's owner run `lake verify {name}`."
                )
        manifest = Manifest.from_json(data, self.store.url(key), self.store.read)
        if manifest.name != name:
            raise DamagedError(f"{self.store.url(key)} is not the manifest of {name}. {REPAIR}")
        return manifest

    def _parsed(self, kind: type[T], key: str, what: str) -> T:
        try:
            values = orjson.loads(self.store.read(key))
            check_format(what, values.get("format"), NOTICE_FORMAT if kind is Notice else LAKE_FORMAT)
            return kind(**values)
        except (orjson.JSONDecodeError, AttributeError, TypeError):
            raise DamagedError(f"{self.store.url(key)} is damaged. {REPAIR}") from None

    def _numbered(self, folder: str) -> list[int]:
        stems = (name[:-5] for name in self.store.names(folder) if name.endswith(".json"))
        return sorted(int(stem) for stem in stems if stem.isascii() and stem.isdigit())

    def unknown(self, ref: Ref) -> UnknownVersionError:
        if numbers := self.numbers(ref.dataset):
            return UnknownVersionError(f"There is no version {ref}. The last one is {ref.dataset}@{numbers[-1]}.")
        hint = did_you_mean(ref.dataset, set(self.datasets()) - {ref.dataset}) or _HOW_TO_PUBLISH
        return UnknownVersionError(f"No version of `{ref.dataset}` is published in {self.store.url()}.{hint}")
