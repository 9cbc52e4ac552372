"""Reading a sample of a file's records, at a cost that does not grow with the file."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

from lake_core.stages.extract import compression, detection, encodings
from lake_core.stages.extract.contract import Draws, is_skipped
from lake_core.stages.extract.files import plan_pieces, read_records
from lake_core.stages.extract.formats import jsonl
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import Stream
from lake_core.stages.extract.text_files import is_plain_jsonl

_BYTES_A_ROW_GROUP = 1 << 19


def can_seek(file: BinaryIO, name: str) -> bool:
    file.seek(0)
    head = file.read(detection.HEAD)
    return len(head) == detection.HEAD and not is_skipped(name) and is_plain_jsonl(head, name)


def drawn(file: BinaryIO, name: str, draws: Draws, edition: int) -> Iterator[RawRecord]:
    size = file.seek(0, io.SEEK_END)
    if draws.ranges == ((0, size),):
        return read_records(file, name, edition=edition)
    if not draws.numbered and can_seek(file, name):
        return _lines(file, draws)
    if size <= draws.reach:
        return _within(read_records(file, name, edition=edition), draws.ranges)
    return _within(_first_records(file, name, draws.reach, edition), _squeezed(draws, size))


def _lines(file: BinaryIO, draws: Draws) -> Iterator[RawRecord]:
    """Each has the place of its first byte for a number."""
    file.seek(0)
    encoding = encodings.legacy_encoding(file.read(detection.HEAD))
    for start, end in draws.ranges:
        file.seek(max(0, start - 1))
        if start:
            file.readline(end - start + 1)
        while (at := file.tell()) < end and (line := file.readline()):
            for record in jsonl.read(Stream(iter([line])), encoding):
                record.number = at
                yield record


def _within(records: Iterator[RawRecord], ranges: tuple[tuple[int, int], ...]) -> Iterator[RawRecord]:
    at, record = 0, next(records, None)
    for start, end in ranges:
        while record and at < end:
            if at >= start:
                yield record
            at, record = at + record.raw_bytes, next(records, None)


def _squeezed(draws: Draws, size: int) -> tuple[tuple[int, int], ...]:
    """Ranges as long as its own, with narrower gaps, so that they lie within its reach."""
    width, ranges, taken = sum(end - start for start, end in draws.ranges), [], 0
    for start, end in draws.ranges:
        place = taken + (start - taken) * (draws.reach - width) // (size - width)
        ranges.append((place, place + end - start))
        taken += end - start
    return tuple(ranges)


def _first_records(file: BinaryIO, name: str, reach: int, edition: int) -> Iterator[RawRecord]:
    """At least `reach` bytes of them: from the start of the file, or of row groups from all over it."""
    file.seek(0)
    head = file.read(detection.HEAD)
    if detection.signature_of(head) == "parquet":
        groups = plan_pieces(file, name, 1)
        count = min(len(groups), max(1, reach // _BYTES_A_ROW_GROUP, reach * len(groups) // file.seek(0, io.SEEK_END)))
        for number in range(count):
            group = groups[(2 * number + 1) * len(groups) // (2 * count)]
            yield from _within(read_records(file, name, group, edition), ((0, reach // count),))
    elif compression.compression_of(head) or detection.signature_of(head) in ("warc", "tar"):
        # Their readers look far ahead, so they are given a copy that is cut short. Its last record is the cut.
        file.seek(0)
        yield from (record for record, _ in pairwise(read_records(io.BytesIO(file.read(reach)), name, edition=edition)))
    else:
        yield from read_records(file, name, edition=edition)
