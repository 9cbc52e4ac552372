"""A drop's list of files. It lies in the curated zone, since names can be personal."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from lake_format.errors import REPAIR, DamagedError, check_format
from lake_format.storage import Store

_FORMAT = 1


@dataclass(frozen=True)
class RawFile:
    """A file as it landed. Its number is its position in the list."""

    name: str
    sha256: str
    bytes: int

    @property
    def key(self) -> str:
        return raw_key(self.sha256)

    @property
    def path(self) -> str:
        return f"raw/{self.key}"


def raw_key(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def listing_key(folder: str) -> str:
    return f"{folder}/files.listing"


def listing_path(folder: str) -> str:
    return f"curated/{listing_key(folder)}"


def encode_listing(files: Sequence[RawFile]) -> bytes:
    return orjson.dumps({"format": _FORMAT, "files": files})


def decode_listing(data: bytes, place: str) -> list[RawFile]:
    try:
        values = orjson.loads(data)
        check_format(place, values.get("format"), _FORMAT)
        return [RawFile(**file) for file in values["files"]]
    except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
        raise DamagedError(f"{place} is damaged. {REPAIR}") from None


def read_listing(curated: Store, folder: str) -> list[RawFile]:
    """For showing names. What decides on records reads it through the history, which checks it."""
    return decode_listing(curated.read(listing_key(folder)), curated.url(listing_key(folder)))
