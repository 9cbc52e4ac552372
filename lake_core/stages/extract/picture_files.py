"""The pictures of a drop, by the paths that its conversations give them."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import BinaryIO

from lake_core.stages.extract.contract import IMAGE_SUFFIXES, NO_PICTURE, is_skipped, suffix_of
from lake_core.stages.extract.records import MAX_RECORD_BYTES

_FIX = (
    "Land the pictures in the same drop, outside any archive, or set `ignore_fields` to the field that names them "
    "to read the words alone"
)


class NoPicture(Exception):
    """Arguments: the reason and the detail."""


def is_picture_file(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES and not is_skipped(name)


@dataclass(frozen=True)
class PictureFiles:
    # By path within the drop. None for a file that is held or set aside.
    files: Mapping[str, Callable[[], BinaryIO] | None] = field(default_factory=dict, compare=False)

    def find(self, given: str, beside: str) -> list[str]:
        """The files that a path in the file `beside` may mean. It may lack folders, or have another machine's."""
        given = posixpath.normpath(given.replace("\\", "/"))
        for path in (posixpath.normpath(posixpath.join(posixpath.dirname(beside), given)), given):
            if path in self.files:
                return [path]
        namesakes = self._by_file_name.get(posixpath.basename(given), [])
        alike = [path for path in namesakes if path.endswith(f"/{given}") or given.endswith(f"/{path}")]
        return alike or (namesakes if given.startswith("/") or given[1:3] == ":/" else [])

    def read(self, pictures: Iterable[bytes | str], beside: str) -> list[bytes]:
        return [one if isinstance(one, bytes) else self._read(one, beside) for one in pictures]

    def _read(self, given: str, beside: str) -> bytes:
        found = self.find(given, beside)
        if not found and "://" in given:
            raise NoPicture(NO_PICTURE, f"its picture is a URL, which the lake does not fetch. {_FIX}")
        if len(found) > 1:
            raise NoPicture(NO_PICTURE, f"the path of its picture fits {len(found)} files; give more of its folders")
        opener = self.files[found[0]] if found else None
        if opener is None:
            raise NoPicture(
                NO_PICTURE, f"its picture is {'held or set aside' if found else f'not in the drop. {_FIX}'}"
            )
        with opener() as file:
            data = file.read(MAX_RECORD_BYTES + 1)
        if len(data) > MAX_RECORD_BYTES:
            raise NoPicture("too_large", f"its picture is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
        return data

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.files:
            found[posixpath.basename(path)].append(path)
        return dict(found)
