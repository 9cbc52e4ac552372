"""Small files in every format, and ways to read them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from PIL import Image

from lake_core.base.listing import EDITION
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.contract import pair_captions
from lake_core.stages.extract.documents import read_documents
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.modalities import MODALITIES

ROWS = [
    {"id": "007", "text": 'The café in Zürich opened, and all came.\nThey said "good".', "url": "https://a.example/1"},
    {"id": "008", "text": "Señor García sold 1,200 books; a naïve plan.", "url": "https://a.example/2"},
    {"id": "009", "text": "It’s the last one – déjà vu.", "url": "https://a.example/3"},
]
TEXTS = [row["text"] for row in ROWS]
COMPRESSORS = {
    "gz": partial(gzip.compress, mtime=0),
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


def read_files(files, piece=None, edition=EDITION, **settings):
    openers = [partial(io.BytesIO, data) for data in files.values()]
    captions = {image: openers[caption] for image, caption in pair_captions(list(files)).items()}
    inputs = [InputFile(n, name, len(files[name]), openers[n], piece, captions.get(n)) for n, name in enumerate(files)]
    inputs = [replace(file, edition=edition) for file in inputs]
    reading = ReadingSettings(**settings)
    return [row for batch in read_documents(inputs, reading, MODALITIES[reading.modality]) for row in batch.to_pylist()]


def read(name, data, piece=None, **settings):
    return read_files({name: data}, piece, **settings)


def texts(rows):
    return [row["text"] for row in rows if row["reason"] is None]


def reasons(rows):
    return [row["reason"] for row in rows]


def noisy_rows(count, size=200):
    chance = random.Random(0)
    return [{"id": str(n), "text": chance.randbytes(size // 2).hex()} for n in range(count)]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def table(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    return out.getvalue().encode()


def parquet(rows, **options):
    out = io.BytesIO()
    pq.write_table(rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows), out, **options)
    return out.getvalue()


def tar(members, **options):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", **options) as archive:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return out.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def page(text):
    return f"<!doctype html><html><body><nav><a href=/>Home</a></nav><article><p>{text}</p></article></body></html>"


def warc_entry(kind, url, block):
    content = f"application/http; msgtype={kind}" if kind in ("request", "response") else "text/plain"
    lines = ["WARC/1.0", f"WARC-Type: {kind}", f"WARC-Target-URI: {url}", f"WARC-Record-ID: <urn:{kind}:{len(block)}>"]
    lines += [f"Content-Type: {content}", f"Content-Length: {len(block)}"]
    return "\r\n".join([*lines, "", ""]).encode() + block + b"\r\n\r\n"


def response(url, body, headers="Content-Type: text/html", status="200 OK"):
    return warc_entry("response", url, f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body)


def request(url, cookie="none"):
    return warc_entry("request", url, f"GET / HTTP/1.1\r\nCookie: {cookie}\r\n\r\n".encode())


def picture(kind="PNG", seed=0, **options):
    out = io.BytesIO()
    Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(192)).save(out, kind, **options)
    return out.getvalue()


def every_format(rows=ROWS):
    """The same three records under each name."""
    files = {
        "a.jsonl": jsonl(rows),
        "a.json": json.dumps(rows, indent=1).encode(),
        "a.csv": table(rows),
        "a.tsv": table(rows, "\t"),
        "a.parquet": parquet(rows, row_group_size=2),
        "a.tar": tar({"x/1.jsonl.gz": COMPRESSORS["gz"](jsonl(rows[:1])), "x/2.parquet": parquet(rows[1:])}),
        "a.zip": zipped({"1.csv": table(rows[:2]), "2.zip": zipped({"3.json": jsonl(rows[2:])}, zipfile.ZIP_BZIP2)}),
        "a.wet": b"".join(warc_entry("conversion", row["url"], row["text"].encode()) for row in rows),
    }
    return files | {f"a.jsonl.{suffix}": compress(jsonl(rows)) for suffix, compress in COMPRESSORS.items()}
