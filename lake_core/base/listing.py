"""A drop's list of files. It lies in the curated zone, since names can be personal."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from lake_format.errors import check_format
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


def raw_key(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def listing_key(folder: str) -> str:
    return f"{folder}/files.listing"


def write_listing(curated: Store, folder: str, files: Sequence[RawFile]) -> None:
    curated.write(listing_key(folder), orjson.dumps({"format": _FORMAT, "files": files}))


def read_listing(curated: Store, folder: str) -> list[RawFile]:
    values = orjson.loads(curated.read(listing_key(folder)))
    check_format(curated.url(listing_key(folder)), values.get("format"), _FORMAT)
    return [RawFile(**file) for file in values["files"]]
