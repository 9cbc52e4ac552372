"""Domains and URLs whose documents are removed. Entries are held as hashes, so that millions fit in every worker."""

import codecs
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import numpy.typing as npt
from xxhash import xxh3_64_intdigest

from lake_core.runtime.artifacts import Artifact
from lake_core.runtime.loaded import loaded
from lake_core.settings.addresses import keys_of, parse_entry
from lake_format.errors import SettingsError

_HOSTS_FILE_ADDRESSES = ("0.0.0.0", "127.0.0.1", "::1", "::")
# Published lists have the odd broken line. Past this share of them, the file is something else.
_MAX_UNUSABLE = 0.01


@dataclass(frozen=True)
class BlockList:
    entries: tuple[str, ...]
    files: tuple[Artifact, ...]

    def identity(self) -> str:
        """One hash, as an entry may name a person."""
        parts = sorted({*self.entries, *(file.sha256 for file in self.files)})
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()

    def hashes(self) -> npt.NDArray[np.uint64]:
        return loaded(("block list", self.identity()), self._read)

    def rules(self, urls: Sequence[str | None]) -> list[str | None]:
        """For each URL, the rule that blocks it."""
        known = self.hashes()
        tries = [(row, rule, key) for row, url in enumerate(urls) if url for rule, key in keys_of(url)]
        wanted = np.array([xxh3_64_intdigest(key.encode()) for _, _, key in tries], np.uint64)
        found = np.searchsorted(known, wanted, "left") < np.searchsorted(known, wanted, "right")
        rules: list[str | None] = [None] * len(urls)
        for index in np.flatnonzero(found):
            row, rule, _ = tries[index]
            rules[row] = rules[row] or rule
        return rules

    def _read(self) -> npt.NDArray[np.uint64]:
        keys = chain(filter(None, map(parse_entry, self.entries)), *map(_keys_in, self.files))
        return np.sort(np.fromiter((xxh3_64_intdigest(key.encode()) for key in keys), np.uint64))


def _keys_in(file: Artifact) -> Iterator[str]:
    usable, unusable, first_unusable = 0, 0, 0
    for number, line in enumerate(_lines(file), 1):
        fields = line.replace("\t#", " #").partition(" #")[0].split()
        if not fields or fields[0].startswith("#"):
            continue
        is_hosts_line = fields[0] in _HOSTS_FILE_ADDRESSES and len(fields) > 1
        for entry in fields[1:] if is_hosts_line else [" ".join(fields)]:
            if key := parse_entry(entry):
                usable += 1
                yield key
            else:
                unusable += 1
                first_unusable = first_unusable or number
    if unusable > _MAX_UNUSABLE * (usable + unusable):
        raise SettingsError(
            f"Line {first_unusable} of the block list {file.name} is not a domain or a URL "
            f"({unusable} of its {usable + unusable} entries are not). Write one a line; comments start with #."
        )


def _lines(file: Artifact) -> io.TextIOWrapper:
    content = file.read()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise SettingsError(f"The block list {file.name} is a damaged gzip file. Get a whole copy.") from error
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.TextIOWrapper(io.BytesIO(content), "utf-16" if wide else "utf-8-sig", errors="replace")
