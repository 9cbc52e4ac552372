"""Writing the history, and checking that the catalog is in step with it.

An entry is the commit of a change. The metadata files that it names are first put among the copies, and
come to their own places afterwards. The catalog is last. So the next writer can finish whatever a dead one left.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from lake_core.base import clock
from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of
from lake_core.base.listing import RawFile, decode_listing, listing_path
from lake_core.base.people import current_user
from lake_core.base.zones import OWN, Zones
from lake_core.catalog.database import Catalog
from lake_core.catalog.drops import drops_by_source
from lake_core.catalog.tables import drops, exports, history, history_head, losses
from lake_core.history import index
from lake_core.history.chain import Chain
from lake_core.history.entries import Entry, Fact, entry_key, replicas, stored_entry, stored_numbers
from lake_core.history.first_format import Findings, is_catalog_whole
from lake_core.history.index import Head
from lake_core.history.keys import KeyFile, MissingKeyError, Signer
from lake_core.history.people import People, Person
from lake_core.history.signatures import sign_versions
from lake_format.envelope import Envelope, PublicKey, SignatureError
from lake_format.errors import REPAIR, DamagedError, LakeError, MissingObjectError

LOST = "0" * 64  # in place of the hash of a file whose listing is lost


class OutOfStepError(DamagedError):
    """The catalog and storage disagree, so nothing may be decided from the catalog."""


class NotAllowedError(LakeError):
    """The lake's policy, or this person's role, forbids it."""


def is_metadata_file(path: str) -> bool:
    return not path.startswith("raw/") and not path.endswith(".parquet")


class History:
    def __init__(self, zones: Zones, catalog: Catalog, key: Path) -> None:
        self.zones, self.catalog, self.key_file = zones, catalog, KeyFile(key)
        self.read_only = False  # an auditor's: nothing is signed
        self.is_snapshot = False  # whether the catalog is a copy, which writers leave behind

    def head(self) -> Head | None:
        with self.catalog.read() as connection:
            return index.read_head(connection)

    def check(self) -> None:
        """Raise unless the catalog ends where every zone's history does. It is a few requests, and no write."""
        if not self.is_snapshot and self._disagreement():
            with self.lock():  # a writer may have been between the two
                self._refuse_disagreement()

    def lock(self) -> AbstractContextManager[None]:
        return self.catalog.lock("the history")

    def ready(self) -> None:
        """Before any change: begin the history of a lake that has none, and finish an entry whose writer died."""
        with self.locked():
            pass

    @contextmanager
    def turn(self, lock: str, *, shared: bool = False) -> Iterator[None]:
        """A lock for deciding on a change. An entry within which its last holder died is finished first."""
        with self.catalog.lock(lock, shared=shared):
            if (head := self.head()) and head.writing:
                self.ready()
            yield

    @contextmanager
    def locked(self) -> Iterator[Head]:
        with self.lock():
            self._refuse_disagreement()
            head = self.head()
            if head is None:
                self.begin(Findings(self.zones, self.catalog))
            elif head.writing:
                self._finish_unfinished(head)
            head = self.head()
            assert head is not None
            yield head

    def append(self, fact: Fact, metadata: Mapping[str, bytes] | None = None, by: str | None = None) -> Entry:
        with self.locked() as head:
            return self.write(head, self.signer(head), fact, metadata or {}, by)

    def signer(self, head: Head) -> Signer:
        signer = None if self.read_only else self.key_file.among(head.people.keys)
        if signer is None:
            raise self._no_key(head.people)
        return signer

    def own_key(self) -> PublicKey:
        head = self.head()
        assert head
        return self.signer(head).public

    def person(self) -> Person:
        """Whose key is at hand. Whoever begins the history is an admin."""
        head = self.head()
        signer = head and self.key_file.among(head.people.keys)
        return head.people.keys[signer.public] if head and signer else Person(None, admin=head is None)

    def user(self) -> str:
        """A key that was never enrolled goes by the name of the system's user."""
        return self.person().name or current_user()

    def require_key(self) -> None:
        """Before a writer's work, so that it does not fail at the end."""
        own, first, url = self.own_key(), self._first_key(), self.zones.curated.url()
        known = self.key_file.first_key_of(url)
        if first and known != first.id:
            # Anyone can write another history that enrols this key, and its next entry would vouch for that.
            if known and own != first:
                raise SignatureError(
                    f"The history at {url} now begins with the key {first.id}, and began with {known} when you last "
                    f"wrote to it, so it was rewritten. If the lake was made anew, delete {self.key_file.path}.lakes."
                )
            self.key_file.remember(url, first.id)

    def require_admin(self, what: str) -> None:
        """`what` follows "Only an admin can"."""
        if (head := self.head()) and not self.person().admin:
            raise NotAllowedError(f"Only an admin can {what}, and {self.user()} is not one. Ask {head.people.admins}.")

    def own_keys(self, chain: Chain) -> list[PublicKey]:
        """Those at hand, by which to check the history. One that is new to the lake vouches for nothing yet."""
        keys = [one.public for one in self.key_file.present()]
        if chain.head is None or self.key_file.first_key_of(self.zones.curated.url()) not in (None, _first_id(chain)):
            return keys
        signers = {entry.key for entry in chain.entries.values()}
        return [key for key in keys if key in signers or not (self.read_only or key in chain.people.keys)]

    def _first_key(self) -> PublicKey | None:
        with self.catalog.read() as connection:
            envelope = connection.scalar(sa.select(history.c.envelope).where(history.c.number == 1))
        with suppress(SignatureError):
            return Entry.parse(envelope.encode()).key if envelope else None
        return None

    def _no_key(self, people: People) -> MissingKeyError:
        path, present = self.key_file.path, self.key_file.present()
        if self.read_only:
            return MissingKeyError("This identity may only read the lake, so nothing was changed.")
        if present:
            cause = f"The key {present[0].public.id} in {path} is not enrolled in this lake, or was revoked."
        else:
            cause = f"Your signing key {path} is missing, damaged or closed to this user."
        fix = (
            "If you have an enrolled key, put it there or name it with `signing_key` in lake.yaml. If not, run "
            f"`lake key --new > NAME.pem` and have an admin enrol that file: {people.admins}."
        )
        if not people.is_team:
            fix += " If the lake is yours alone and its key is lost for good, run `lake key --replace`."
        return MissingKeyError(f"{cause} {fix} To check the lake with no key, give `lake verify` the --public-key.")

    def begin(self, findings: "Findings") -> Entry:
        """The caller holds the lock."""
        signer, found = self.key_file.first(), [vars(fact) for fact in findings.facts()]
        for path in filter(is_metadata_file, (path for fact in found for path in fact["files"])):
            store, key = self.zones.at(path)
            self.zones.copies.write(path, store.read(key))
        for key in findings.indexes_and_labels():
            with suppress(MissingObjectError):
                self.zones.published_copies.write(key, self.zones.published.read(key))
        if folder := self.zones.published.local_path(OWN):  # in a bucket, the trainers' policy keeps them out
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True)
        self.key_file.remember(self.zones.curated.url(), signer.public.id)
        return self.write(None, signer, Fact("begin", details={"found": found} if found else {}), {})

    def write(
        self, head: Head | None, signer: Signer, fact: Fact, metadata: Mapping[str, bytes], by: str | None = None
    ) -> Entry:
        """The caller holds the lock."""
        for path, data in metadata.items():
            self.zones.copies.write(path, data)
        fact = replace(fact, files={**fact.files, **{path: sha256_of(data) for path, data in metadata.items()}})
        number, previous = (head.number + 1, head.sha256) if head else (1, "")
        person = head.people.keys.get(signer.public) if head else None
        by = (person and person.name) or by or current_user()
        data = signer.sign(Entry.unsigned(number, previous, clock.now(), by, signer.public, fact)).to_json()
        entry = Entry.parse(data)
        if head and not head.people.may_sign(entry):
            raise NotAllowedError(f"Only an admin can make this change, and {by} is not one. Ask {head.people.admins}.")
        with self.catalog.write() as connection:
            if head is None:
                connection.execute(history_head.insert(), vars(Head(0, "", signer.public.raw.hex(), "0", writing=True)))
            connection.execute(history_head.update(), {"writing": True})
        if not self.zones.curated.create(entry_key(number), data):
            raise LakeError(
                f"Another process wrote entry {number} of the history at the same moment, so the two use different "
                f"catalogs. Give every writer of this lake the same `catalog`. {REPAIR}"
            )
        self._finish(entry, signer, metadata)
        return entry

    def entries(self) -> Iterator[Entry]:
        """As the catalog has them."""
        with self.catalog.read() as connection:
            stored = connection.scalars(sa.select(history.c.envelope).order_by(history.c.number)).all()
        return (Entry.parse(envelope.encode()) for envelope in stored)

    def hashes(self, paths: Iterable[str]) -> dict[str, str]:
        """Of those that the history names."""
        with self.catalog.read() as connection:
            return index.hashes_of(connection, paths)

    def hashes_below(self, folder: str) -> dict[str, str]:
        with self.catalog.read() as connection:
            return index.hashes_below(connection, folder)

    def given_up(self) -> set[str]:
        with self.catalog.read() as connection:
            return set(connection.scalars(sa.select(losses.c.path)))

    def erased_in(self, folder: str, *, pending: bool = True) -> dict[int, list[int] | None]:
        """With `pending`, also the records of erasures that are recorded and not yet carried out."""
        with self.catalog.read() as connection:
            return index.erased_in(connection, folder, pending)

    def read(self, path: str) -> bytes:
        """A metadata file, checked against the history."""
        (store, key), due = self.zones.at(path), self.hashes([path]).get(path)
        try:
            data = store.read(key)
        except MissingObjectError:
            raise DamagedError(f"{store.url(key)} is missing. {REPAIR}") from None
        if due is not None and sha256_of(data) != due:
            raise DamagedError(f"{store.url(key)} is not the file that the history records. {REPAIR}")
        return data

    def listing(self, folder: str) -> list[RawFile]:
        """One that was given up as lost still has its length, so that its files can stay set aside."""
        path = listing_path(folder)
        try:
            return decode_listing(self.read(path), self.zones.url(path))
        except DamagedError:
            if path not in self.given_up():
                raise
        [drop] = [drop for own in self.drops().values() for drop in own if drop.folder == folder]
        return [RawFile(f"lost-{number}", LOST, 0) for number in range(drop.files)]

    def count_erased(self, folders: Iterable[str]) -> int:
        """No more records than this have been erased from these drops."""
        with self.catalog.read() as connection:
            return index.count_erased(connection, folders)

    def can_sign(self) -> bool:
        head = self.head()
        return not self.read_only and (
            head is None or any(one.public in head.people.keys for one in self.key_file.present())
        )

    def drops(self) -> dict[str, list[Drop]]:
        """Each source's, in order, once they are seen to be those that the history has."""

        def read() -> tuple[dict[str, list[Drop]], bool]:
            head, found = self.head(), drops_by_source(self.catalog)
            total = index.sum_of(drop for own in found.values() for drop in own)
            return found, head is None or not head.number or f"{total:x}" == head.drops

        found, whole = read()
        if not whole:
            with self.lock():
                found, whole = read()
        if not whole:
            raise OutOfStepError(f"The catalog's drops are not those that the history records. {REPAIR}")
        return found

    def _finish(self, entry: Entry, signer: Signer, metadata: Mapping[str, bytes]) -> None:
        data = entry.envelope.to_json()
        for store in replicas(self.zones)[1:]:
            store.write(entry_key(entry.number), data)
        sign_versions(self.zones.published, signer, entry)
        # A manifest comes last, since it tells readers that all else is there.
        for path in sorted(metadata, key=lambda path: ("/manifests/" in path, path)):
            store, key = self.zones.at(path)
            store.write(key, metadata[path])
            if entry.fact.action == "rewrite":
                store.forget_history(key)
                self.zones.copies.forget_history(path)
        with self.catalog.write() as connection:
            if entry.number == 1:  # it lists what the catalog of an older lake held
                connection.execute(drops.delete())
                connection.execute(exports.delete())
            index.take_in(connection, entry)

    def _finish_unfinished(self, head: Head) -> None:
        data = stored_entry(self.zones.curated, head.number + 1)
        if data is None:
            with self.catalog.write() as connection:
                connection.execute(
                    history_head.update().values(writing=False) if head.number else history_head.delete()
                )
            if not head.number:
                self.begin(Findings(self.zones, self.catalog))
            return
        try:
            entry = Entry.parse(data)
            metadata = {path: self.zones.copies.read(path) for path in entry.fact.files if is_metadata_file(path)}
        except (SignatureError, MissingObjectError):
            raise OutOfStepError(
                f"Entry {head.number + 1} of the history was left unfinished, and is damaged. {REPAIR}"
            ) from None
        follows = entry.previous == head.sha256 and head.people.may_sign(entry)
        if not follows or any(sha256_of(data) != entry.fact.files[path] for path, data in metadata.items()):
            raise OutOfStepError(f"Entry {entry.number} of the history was left unfinished, and is damaged. {REPAIR}")
        signer = None if self.read_only else self.key_file.among({*head.people.keys, *head.people.after(entry).keys})
        if signer is None:
            raise self._no_key(head.people)
        self._finish(entry, signer, metadata)

    def _refuse_disagreement(self) -> None:
        if problem := self._disagreement():
            raise OutOfStepError(
                f"{problem}, so nothing was done. Check `catalog` and `storage` in lake.yaml. {REPAIR}"
            )

    def _disagreement(self) -> str | None:
        head, stores = self.head(), replicas(self.zones)
        if head is None:
            if any(stored_numbers(store) for store in stores) or not is_catalog_whole(self.zones, self.catalog):
                return f"The catalog at {self.catalog} lacks what storage holds: it is new, or from an older backup"
            return None
        for store in stores:
            if store.exists(entry_key(head.number + 1 + head.writing)):
                return f"The catalog at {self.catalog} is behind the history in {store.url()}, as an older backup is"
            if head.number and _hash_of(stored_entry(store, head.number)) != head.sha256:
                return f"The history in {store.url()} lacks the catalog's last entry: it is damaged, or an older backup"
        return None


def _hash_of(data: bytes | None) -> str | None:
    try:
        return sha256_of(Envelope.parse(data).payload) if data else None
    except SignatureError:
        return None


def _first_id(chain: Chain) -> str:
    return next(iter(chain.entries.values())).key.id
