"""WebDataset: tar files with ID.txt, ID.json, and where there are any, ID.npy (tokens) and the image."""

import io
import tarfile
from itertools import chain
from typing import Any

import numpy as np
from PIL import Image

from lake_core.exports.base import Format, streamed
from lake_core.exports.rows import Rows, to_json
from lake_format.manifest import Shard, TokenizerInfo
from lake_format.storage import Store


class WebDataset(Format):
    def size_of(self, shard: Shard) -> int:
        return super().size_of(shard) + 5 * tarfile.BLOCKSIZE * shard.documents  # headers and padding

    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        return f"shard-{number:05d}.tar"

    def write(self, rows: Rows, store: Store, name: str) -> None:
        samples = (_sample(record, rows.tokenizer) for record in rows.records())
        store.write(name, streamed(chain(samples, [bytes(2 * tarfile.BLOCKSIZE)])))


def _sample(record: dict[str, Any], tokenizer: TokenizerInfo | None) -> bytes:
    tokens, image, members = record.pop("tokens"), record.pop("image", None), {"txt": record.pop("text").encode()}
    members["json"] = to_json(record)
    if tokenizer:
        array = io.BytesIO()
        np.save(array, np.frombuffer(tokens, f"<u{tokenizer.width}"))
        members["npy"] = array.getvalue()
    if image is not None:
        members[_extension(image)] = image
    return b"".join(_member(f"{record['id']}.{extension}", data) for extension, data in members.items())


def _member(name: str, data: bytes) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = len(data)
    return header.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def _extension(image: bytes) -> str:
    try:
        with Image.open(io.BytesIO(image)) as opened:
            kind = (opened.format or "bin").lower()
    except (OSError, Image.DecompressionBombError):
        return "bin"
    return "jpg" if kind in ("jpeg", "mpo") else kind
