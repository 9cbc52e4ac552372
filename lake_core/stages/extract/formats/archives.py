"""Tar and zip archives, read member by member. A member's path is only ever a label."""

import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from lake_core.stages.extract import compression
from lake_core.stages.extract.contract import SIDECAR_SUFFIXES, sample_of, suffix_of
from lake_core.stages.extract.encodings import repair
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import CHUNK, Damage, LandedFile, Stream

Member = tuple[str, Stream]
ReadMember = Callable[[Stream, str], Iterator[RawRecord]]

_BLOCK = 512
_MAX_EXTENSION = 1 << 20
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


def tar_members(stream: Stream) -> Iterator[Member]:
    """`tarfile` parses each header. Its own loop would take damage for the end, and remembers every member."""
    extended: dict[str, str] = {}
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
        if header.type in (tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME):
            data = stream.take(min(size, _MAX_EXTENSION)).decode(errors="replace")
            extended |= _pax(data) if header.type == tarfile.XHDTYPE else {"path": data.rstrip("\0")}
        elif header.type != tarfile.GNUTYPE_LONGLINK:
            if header.isreg():
                yield extended.get("path", header.name), Stream(_tar_content(stream, size))
            extended = {}
        stream.skip(end - stream.position)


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


def zip_members(file: Any, landed: LandedFile) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_ERRORS:
        raise Damage("the zip directory is missing or damaged, as when a file is cut short; copy it again") from None
    with archive:
        names = set(archive.namelist())
        if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names:
            raise Damage("this is a spreadsheet or an office document; save it as CSV or plain text")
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
