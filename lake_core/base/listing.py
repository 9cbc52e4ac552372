"""A drop's list of files. It lies in the curated zone, since names can be personal."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace

import orjson

from lake_format.errors import REPAIR, DamagedError, check_format
from lake_format.storage import BucketStore, Store, open_store
from lake_format.storage.s3 import S3Store

_FORMAT = 2  # a list that holds only names, hashes and sizes is of format 1
# Ledgers, holds and erasures name records by number, so a file is always cut into records as it was when it landed.
# Raise this when a reader comes to cut any file differently, and keep the old way for the earlier editions.
EDITION = 3


@dataclass(frozen=True)
class RawFile:
    """A file as it landed. Its number is its position in the list."""

    name: str
    sha256: str
    bytes: int
    _: KW_ONLY
    edition: int = 1  # of the readers
    split: str | None = None  # that its dataset gives it
    license: str | None = None  # that its dataset's card states
    describes: bool = False  # it is a dataset's card or the like, and no document

    @property
    def given(self) -> dict[str, object]:
        """What its dataset says of it."""
        values = {"split": self.split, "license": self.license, "describes": self.describes}
        return {name: value for name, value in values.items() if value}

    @property
    def key(self) -> str:
        return raw_key(self.sha256)

    @property
    def path(self) -> str:
        return f"raw/{self.key}"

    @property
    def outside(self) -> str | None:
        """Its URL, if the raw zone has no copy of it."""
        return None

    def place(self, raw: Store) -> tuple[Store, str]:
        return place_of(self.outside, raw, self.key)

    def hash_now(self, rewritten: Mapping[str, str]) -> str:
        """`rewritten` has the history's hashes, by path."""
        return self.sha256 if self.outside else rewritten.get(self.path, self.sha256)

    def erased(self, sha256: str, new_name: str | None) -> "RawFile":
        """Once an erasure has written what is left of it to the raw zone."""
        if new_name is None:
            return replace(self, sha256=sha256)
        bare = RawFile(**{one.name: getattr(self, one.name) for one in fields(RawFile)})
        return replace(bare, sha256=sha256, name=new_name)


@dataclass(frozen=True)
class RegisteredFile(RawFile):
    """One that lies where its owner put it."""

    url: str
    copied: bool = False  # whether an erasure has put its survivors in the raw zone, which are read in its place

    @property
    def outside(self) -> str | None:
        return None if self.copied else self.url

    def erased(self, sha256: str, new_name: str | None) -> RawFile:
        return RawFile.erased(replace(self, copied=True), sha256, new_name)


def place_of(url: str | None, raw: Store, key: str) -> tuple[Store, str]:
    if url is None:
        return raw, key
    folder, _, name = url.rpartition("/")
    store = open_store(folder or "/")
    if isinstance(store, S3Store) and isinstance(raw, S3Store):
        store = replace(store, connection=raw.connection)
    if isinstance(store, BucketStore) and isinstance(raw, BucketStore):
        store = replace(store, patience=raw.patience)
    return store, name


def raw_key(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def listing_key(folder: str) -> str:
    return f"{folder}/files.listing"


def listing_path(folder: str) -> str:
    return f"curated/{listing_key(folder)}"


def encode_listing(files: Sequence[RawFile]) -> bytes:
    """Defaults are left out, so a list that an earlier release wrote is written again with the same bytes."""
    defaults = {one.name: one.default for one in fields(RawFile) if one.kw_only}
    entries = [{name: v for name, v in vars(file).items() if (name, v) not in defaults.items()} for file in files]
    return orjson.dumps({"format": 1 + any(len(entry) > 3 for entry in entries), "files": entries})


def decode_listing(data: bytes, place: str) -> list[RawFile]:
    try:
        values = orjson.loads(data)
        check_format(place, values.get("format"), _FORMAT)
        return [(RegisteredFile if "url" in file else RawFile)(**file) for file in values["files"]]
    except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
        raise DamagedError(f"{place} is damaged. {REPAIR}") from None


def read_listing(curated: Store, folder: str) -> list[RawFile]:
    """For showing names. What decides on records reads it through the history, which checks it."""
    return decode_listing(curated.read(listing_key(folder)), curated.url(listing_key(folder)))
