"""What img2dataset writes beside each shard of images: `00000.parquet`, with a row for each URL, and statistics."""

import re
from typing import Any

from lake_core.stages.extract.fields import IMAGE_NAMES

_FAILED = ("failed_to_download", "failed_to_resize")
# A shard is a tar, or a folder.
_IN_SHARD = re.compile(r"((?:.*/)?\d+)(?:\.tar|/\d+\.\w+)")


def is_row(fields: dict[str, Any]) -> bool:
    return "key" in fields and "url" in fields and fields.get("status") in ("success", *_FAILED)


def why_skipped(fields: dict[str, Any]) -> str | None:
    """Of a record with no image. A shard's own files have all that its table says of an image."""
    if "count" in fields and "successes" in fields:
        return "img2dataset's statistics of a shard"
    if not is_row(fields):
        return None
    if fields["status"] in _FAILED:
        return "img2dataset could not download or resize this image"
    if any(name in fields for name in IMAGE_NAMES):
        return None
    return "a row of img2dataset's table; the image is read from the tar or the folder of the same number"


def table_beside(name: str) -> str | None:
    """The name that the table would have, of a shard or of a file in one."""
    found = _IN_SHARD.fullmatch(name)
    return f"{found[1]}.parquet" if found else None
