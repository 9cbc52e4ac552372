"""Tar and zip archives, read member by member. A member's path is only ever a label."""

import posixpath
import struct
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

from lake_core.stages.extract import compression
from lake_core.stages.extract.contract import SIDECAR_SUFFIXES, sample_of, suffix_of
from lake_core.stages.extract.encodings import repair
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord
from lake_core.stages.extract.streams import CHUNK, Damage, LandedFile, Stream

Member = tuple[str, Stream]
ReadMember = Callable[[Stream, str], Iterator[RawRecord]]

_BLOCK = 512
_MAX_EXTENSION = 1 << 20
_LINK_REACH = 64 << 20
_LONG_NAMES = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_ZIP_ERRORS = (*compression.ERRORS, zipfile.BadZipFile, struct.error, ValueError, OverflowError, RuntimeError)


def read(members: Iterator[Member], read_member: ReadMember) -> Iterator[RawRecord]:
    """The members' records. An image takes in its sidecars, as in WebDataset."""
    for position, (path, stream) in enumerate(members, 1):
        path = repair(path).removeprefix("./")
        sidecar = suffix_of(path) in SIDECAR_SUFFIXES
        for count, record in enumerate(read_member(stream, path)):
            if record.group is not None:
                record.group = f"{position}/{record.group}"  # a group within a member stays there
            elif count == 0 and record.path is None and (sidecar or record.form == "image"):
                record.group, record.leads = f"/{sample_of(path)}", record.form == "image"
            record.path = path if record.path is None else f"{path}/{record.path}"
            if record.detail and record.reason != "not_a_page":
                record.detail = f"archive member {position:,}: {record.detail}"
            yield record


def is_old_tar(head: bytes) -> bool:
    """A tar of the V7 layout has no signature, only its header's checksum."""
    try:
        return b"\0" in head[:100] and bool(tarfile.TarInfo.frombuf(head[:_BLOCK], "utf-8", "replace").name)
    except (tarfile.TarError, ValueError):
        return False


def tar_members(stream: Stream, landed: LandedFile) -> Iterator[Member]:
    """`tarfile` parses each header. Its own loop would take damage for the end, and remembers every member."""
    extended: dict[str, str] = {}
    recent = _Recent()
    while block := stream.take(_BLOCK):
        if not block.strip(b"\0"):
            continue
        try:
            header = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
            size = int(extended.get("size", header.size))
        except (tarfile.TarError, ValueError):
            size = -1
        if size < 0:
            raise Damage(f"the tar archive is damaged or cut short at byte {stream.position:,}; copy it again")
        end = stream.position + size + -size % _BLOCK
        if header.type == tarfile.XHDTYPE or header.type in _LONG_NAMES:
            data = stream.take(min(size, _MAX_EXTENSION)).decode(errors="replace")
            extended |= _pax(data) if header.type == tarfile.XHDTYPE else {_LONG_NAMES[header.type]: data.rstrip("\0")}
        else:
            path, target = extended.get("path", header.name), extended.get("linkpath", header.linkname)
            if header.isreg():
                yield path, Stream(recent.noting(path, size, _tar_content(stream, size)))
            elif (header.islnk() or header.issym()) and not landed.is_first_edition:
                beside = posixpath.dirname(path) if header.issym() else ""
                yield path, Stream(recent.content(posixpath.join(beside, target), landed))
            extended = {}
        stream.skip(end - stream.position)


class _Recent:
    """The last members' content, for links to them: an archive is read once, from its start."""

    def __init__(self) -> None:
        self._members: OrderedDict[str, list[bytes]] = OrderedDict()
        self._bytes = 0

    def noting(self, path: str, size: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
        kept = []
        for chunk in chunks:
            kept += [chunk] * (size <= MAX_RECORD_BYTES)
            yield chunk
        if size <= MAX_RECORD_BYTES:
            self._members[posixpath.normpath(path)] = kept
            self._bytes += _BLOCK + size
        while self._bytes > _LINK_REACH and self._members:
            self._bytes -= _BLOCK + sum(map(len, self._members.popitem(last=False)[1]))

    def content(self, path: str, landed: LandedFile) -> Iterator[bytes]:
        if (chunks := self._members.get(posixpath.normpath(path))) is None:
            raise Damage("it is a link to no file shortly before it; pack it with `tar -h --hard-dereference`")
        landed.charge(sum(map(len, chunks)))
        yield from chunks


def _pax(data: str) -> dict[str, str]:
    entries = (line.partition(" ")[2].partition("=") for line in data.split("\n"))
    return {key: value for key, _, value in entries}


def _tar_content(stream: Stream, size: int) -> Iterator[bytes]:
    while size:
        chunk = stream.read(min(size, CHUNK))
        if not chunk:
            raise Damage("the tar archive is cut short; copy it again")
        size -= len(chunk)
        yield chunk


def open_zip(file: Any) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except _ZIP_ERRORS:
        raise Damage("the zip directory is missing or damaged, as when a file is cut short; copy it again") from None


def zip_members(archive: zipfile.ZipFile, landed: LandedFile) -> Iterator[Member]:
    # Sorting brings an image and its sidecars together, whatever order the folder was listed in.
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if not member.filename.endswith("/"):
            yield member.filename.replace("\\", "/"), Stream(_zip_content(archive, member, landed))


def _zip_content(archive: zipfile.ZipFile, member: zipfile.ZipInfo, landed: LandedFile) -> Iterator[bytes]:
    if member.flag_bits & 1:
        raise Damage("it is encrypted; land the archive without a password")
    # `zipfile` caps the output of a step only for deflate, so other methods get little input at a time.
    step = CHUNK if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) else 32
    try:
        with archive.open(member) as content:
            content.MIN_READ_SIZE = step  # type: ignore[attr-defined]
            while chunk := content.read1(step):  # type: ignore[attr-defined]
                landed.charge(len(chunk))
                yield chunk
    except NotImplementedError:
        raise Damage("it uses a zip method that cannot be read; pack it again with deflate") from None
    except _ZIP_ERRORS:
        raise Damage("its zip data is corrupt or fails its checksum; copy the file again") from None
