"""From a landed file to its raw records: unwrap it, choose its reader, and number and weigh what that yields."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO
from zipfile import ZipFile

from lake_core.base.listing import EDITION
from lake_core.stages.extract import compression, detection, encodings, threads
from lake_core.stages.extract.contract import RecordRange, is_skipped
from lake_core.stages.extract.detection import HEAD
from lake_core.stages.extract.formats import archives, jsonl, parquet, registry, survivors, warc, whole
from lake_core.stages.extract.groups import gather
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import Damage, LandedFile, Overexpansion, Stream
from lake_core.stages.extract.text_files import is_plain_jsonl, read_text, with_guess_noted
from lake_core.stages.extract.weights import weighed

# Layers of compression and archives within each other: `.jsonl.gz` in a `.tar.gz` is three.
MAX_LAYERS = 6

_WHOLE_FILE = RecordRange()
_PATHS_SINCE = 3  # the edition. Before it, a message tree was one record
_LAND_AGAIN = "this format was not read when the file landed; land it again, in a drop of another name"
_NOT_DATA = "left beside the data by an operating system or a tool"


def plan_pieces(file: BinaryIO, name: str, target_bytes: int) -> list[RecordRange]:
    """Pieces that cover a file's records. Only plain JSONL, which is scanned once, and Parquet give several."""
    landed = LandedFile(file, EDITION)  # all editions are cut alike
    size = landed.seek(0, io.SEEK_END)
    if size <= target_bytes or is_skipped(name):
        return [_WHOLE_FILE]
    stream = _stream_at(landed, 0, size)
    head = stream.peek(HEAD)
    if is_plain_jsonl(head, name):
        return jsonl.split(stream, target_bytes)
    if detection.signature_of(head) == "parquet":
        try:
            first = next(parquet.read(landed, size, landed, _WHOLE_FILE), None)
            # A message is read with those before it, and a tree shifts the numbers of those after it.
            if not (first and (threads.is_message(first.fields) or threads.root_of(first.fields))):
                return parquet.split(landed, target_bytes)
        except Damage:
            _check_storage(landed)
    return [_WHOLE_FILE]


def read_records(
    file: BinaryIO, name: str, piece: RecordRange | None = None, edition: int = EDITION
) -> Iterator[RawRecord]:
    """The records of a seekable file, numbered from 0. Damaged content becomes records; failing storage raises."""
    piece = piece or _WHOLE_FILE
    landed = LandedFile(file, edition)
    size = landed.seek(0, io.SEEK_END)
    stream = _stream_at(landed, 0, size)
    head = stream.peek(HEAD)
    if head.startswith(survivors.MAGIC):
        yield from survivors.read(stream, piece)
        return
    if is_skipped(name):
        records = iter([whole.read(stream, "none", "skipped", _NOT_DATA)])
    elif detection.signature_of(head) == "parquet":
        records = _ending_in_damage(parquet.read(landed, size, landed, piece), size)
        if edition >= _PATHS_SINCE and piece == _WHOLE_FILE:
            records = threads.as_paths_if_first_is_tree(records)
        records = threads.with_ancestors(records)
    elif piece != _WHOLE_FILE or (size > HEAD and is_plain_jsonl(head, name)):
        # The hot path. Lines are their own share of the file, and none belongs with another.
        stream = _stream_at(landed, piece.first_byte, piece.end_byte or size)
        encoding = encodings.legacy_encoding(head)
        records = with_guess_noted(
            jsonl.read(stream, encoding, piece.first_line), None if piece.first_record else encoding
        )
    else:
        # A zip file is read by seeking, which leaves the stream at its start.
        unwrapped = _Unwrapper(landed).read(stream, name, 0)
        records = gather(weighed(unwrapped, size, lambda: stream.position or landed.consumed))
        records = threads.with_ancestors(threads.as_paths(records) if edition >= _PATHS_SINCE else records)
    number = piece.first_record
    for record in records:
        if record.reason:
            _check_storage(landed)
        record.number = number
        number += 1
        yield record
    _check_storage(landed)
    if number == 0:
        yield RawRecord("none", size, reason="no_text", detail="the file holds no records")


def _check_storage(landed: LandedFile) -> None:
    """A parser may report a failed read as damage, which would be cached as the file's content."""
    if landed.failure:
        raise landed.failure


def _stream_at(landed: LandedFile, start: int, end: int) -> Stream:
    landed.seek(start)
    return Stream(landed.chunks(end - start))


class _Unwrapper:
    """Reads one landed file, and the files within it."""

    def __init__(self, landed: LandedFile) -> None:
        self._landed = landed

    def read(self, stream: Stream, name: str, layers: int) -> Iterator[RawRecord]:
        # A generator, so that damage met while choosing the reader is raised where the records are taken.
        yield from self._reader(stream, name, layers)

    def _reader(self, stream: Stream, name: str, layers: int) -> Iterator[RawRecord]:
        head = stream.peek(HEAD)
        method, signature = compression.compression_of(head), detection.signature_of(head)
        is_first = self._landed.is_first_edition
        if not is_first and not method and not signature and archives.is_old_tar(head):
            signature = "tar"
        if layers >= MAX_LAYERS and (method or signature in ("tar", "zip")):
            raise Damage(f"it is packed more than {MAX_LAYERS} layers deep; unpack it")
        if method:
            return self._reader(Stream(compression.decompressed(stream, method, self._landed)), name, layers + 1)
        if not is_first and signature in (None, "pdf") and (reader := registry.binary_reader(head)):
            return reader(stream, self._landed)
        match signature:
            case "warc":
                return warc.read(stream, self._landed)
            case "tar":
                return self._archive(archives.tar_members(stream, self._landed), layers)
            case "zip" | "parquet":
                return self._by_seeking(stream, signature, layers)
            case "image":
                return iter([whole.read(stream, "image")])
            case "pdf":
                return iter([whole.read(stream, "none", "unreadable", _LAND_AGAIN)])
        return read_text(stream, head, name, self._landed)

    def _archive(self, members: Iterator[archives.Member], layers: int) -> Iterator[RawRecord]:
        def read_member(stream: Stream, path: str) -> Iterator[RawRecord]:
            try:
                if is_skipped(path):
                    yield whole.read(stream, "none", "skipped", _NOT_DATA)
                else:
                    yield from self.read(stream, path, layers + 1)
            except Overexpansion:
                raise
            except Damage as damage:
                yield damage.record(max(len(damage.held), _rest_of(stream)))

        return archives.read(members, read_member)

    def _by_seeking(self, stream: Stream, signature: str, layers: int) -> Iterator[RawRecord]:
        with self._seekable(stream, layers) as file:
            if signature == "zip":
                with archives.open_zip(file) as archive:
                    yield from self._zip(archive, layers)
            else:
                yield from parquet.read(file, stream.position, self._landed, _WHOLE_FILE)

    def _zip(self, archive: ZipFile, layers: int) -> Iterator[RawRecord]:
        names = set(archive.namelist())
        media_type = b""
        if "mimetype" in names:
            members = archives.zip_members(archive, self._landed)
            media_type = next(stream for name, stream in members if name == "mimetype").peek(100).strip()
        reader = registry.package_reader(names, media_type)
        if reader and not self._landed.is_first_edition:
            return reader(archive, self._landed)
        if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names:
            raise Damage(
                _LAND_AGAIN if reader else "this kind of office file is not read; save it as DOCX, XLSX or PDF"
            )
        return self._archive(archives.zip_members(archive, self._landed), layers)

    @contextmanager
    def _seekable(self, stream: Stream, layers: int) -> Iterator[LandedFile | IO[bytes]]:
        if layers == 0:
            self._landed.consumed = 0
            yield self._landed
            return
        # A large one spills to a file that has no name, so not even a crash leaves content behind.
        with tempfile.SpooledTemporaryFile(64 << 20) as copy:
            for chunk in stream.chunks():
                copy.write(chunk)
            yield copy


def _rest_of(stream: Stream) -> int:
    """The size of what a damaged member still holds, or of all of it if that cannot be told."""
    try:
        return stream.skip(1 << 62) or stream.position
    except Overexpansion:
        raise
    except Damage:
        return max(stream.position, 1)


def _ending_in_damage(records: Iterator[RawRecord], size: int) -> Iterator[RawRecord]:
    try:
        for record in records:
            size -= record.raw_bytes
            yield record
    except Damage as damage:
        yield damage.record(max(size, 0))
