"""WARC files of any size: the real pages of web-html, each time with other generated text in their long paragraphs."""

import html
import re
from itertools import count, cycle
from pathlib import Path

import orjson

from benchmarks.data import WORK, sized_megabytes
from benchmarks.extraction import labelled_pages
from benchmarks.runs import pages

_PARAGRAPH = re.compile(rb"(<p(?: [^>]*)?>)((?:(?!</?p\b).){120,})(?=</p>)", re.DOTALL)
_FILE_BYTES = 50e6


def warcs(megabytes: float) -> list[Path]:
    folder = WORK / "corpora" / f"{megabytes:g}mb-warc"
    if not (folder / ".complete").exists():
        _write(folder, sized_megabytes(megabytes) * 1e6)
        (folder / ".complete").touch()
    return sorted(folder.glob("*.warc"))


def _write(folder: Path, size: float) -> None:
    lines = pages(50, articles=True)[0].read_bytes().splitlines()
    sentences = cycle(html.escape(one).encode() for line in lines for one in orjson.loads(line)["text"].splitlines())

    def swapped(paragraph: re.Match[bytes]) -> bytes:
        text = b""
        while len(text) < min(len(paragraph[2]), 400):
            text += next(sentences) + b" "
        return paragraph[1] + text

    folder.mkdir(parents=True, exist_ok=True)
    layouts, numbers = cycle(page for _, page in labelled_pages()[0]), count()
    for part in range(int(-(-size // _FILE_BYTES))):
        with (folder / f"part-{part:05}.warc").open("wb") as file:
            while file.tell() < min(_FILE_BYTES, size - part * _FILE_BYTES):
                file.write(_record(next(numbers), _PARAGRAPH.sub(swapped, next(layouts))))


def _record(number: int, page: bytes) -> bytes:
    response = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n" + page
    head = (
        f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:page:{number}>\r\nWARC-Date: 2026-01-01T00:00:00Z\r\n"
        f"WARC-Target-URI: https://site{number % 5000}.example/{number}\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(response)}\r\n\r\n"
    )
    return head.encode() + response + b"\r\n\r\n"
