"""ARC, the forerunner of WARC. Each entry is given a WARC header, and read as one."""

import re
from collections.abc import Iterator
from itertools import chain

from lake_core.stages.extract.formats import warc
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import CHUNK, Damage, LandedFile, Stream

_HEADER = re.compile(rb"[\r\n]*+([^\r\n]+?) (\S+) (\d{8,16}) (\S*)(?: [^\r\n]*)? (\d{1,18})\r?\n")


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    return warc.read(Stream(chain.from_iterable(_entries(stream))), landed)


def _entries(stream: Stream) -> Iterator[Iterator[bytes]]:
    while (head := stream.peek(1 << 14)).strip():
        if not (header := _HEADER.match(head)):
            raise Damage(f"the ARC entry at byte {stream.position:,} has no valid header; copy the file again")
        stream.read(header.end())
        url, address, date, media, size = header.groups()
        if url.startswith(b"filedesc:") and (end := re.search(rb"\n\r?\n(?=\S+:)", stream.peek(int(size) + 64))):
            size = b"%d" % end.start()  # writers disagree on what the first entry's length counts
        is_http = stream.peek(5) == b"HTTP/"
        lines = [
            b"WARC/1.0",
            b"WARC-Type: " + (b"response" if is_http else b"resource"),
            b"WARC-Target-URI: " + url,
            b"WARC-Record-ID: %b/%b" % (date, url),
            b"WARC-Date: %b-%b-%bT%b:%b:%bZ" % (date[:4], *re.findall(b"..", date.ljust(14, b"0")[4:14])),
            b"WARC-IP-Address: " + address,
            b"Content-Type: " + (b"application/http; msgtype=response" if is_http else media),
            b"Content-Length: " + size,
        ]
        yield chain([b"\r\n".join(lines) + b"\r\n\r\n"], stream.up_to(int(size)))
    stream.skip(CHUNK)  # which raises any damage that ended it
