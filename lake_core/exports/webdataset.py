"""WebDataset: tar files with ID.txt, ID.json, and where there are any, ID.npy (tokens) and the image."""

import io
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lake_core.exports.rows import Rows, in_files, to_json
from lake_format.manifest import TokenizerInfo


def write(rows: Rows, folder: Path) -> None:
    for number, samples in in_files(_sample(record, rows.version.tokenizer) for record in rows.records()):
        with open(folder / f"shard-{number:05d}.tar", "wb") as file:
            file.writelines(samples)
            file.write(bytes(2 * tarfile.BLOCKSIZE))


def _sample(record: dict[str, Any], tokenizer: TokenizerInfo | None) -> bytes:
    tokens, image, members = record.pop("tokens"), record.pop("image", None), {"txt": record.pop("text").encode()}
    members["json"] = to_json(record)
    if tokenizer:
        np.save(array := io.BytesIO(), np.frombuffer(tokens, f"<u{tokenizer.width}"))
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
