"""Reading: main-text F1 on web-html, and how fast each format becomes documents."""

import csv
import gzip
import importlib.util
import io
import json
import re
import time
from collections import Counter
from functools import partial
from statistics import mean

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from benchmarks.data import public_data, records
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.contract import InputFile
from lake_core.stages.extract.documents import read_documents
from lake_core.stages.modalities import TEXT

Files = list[tuple[str, bytes]]


def read(files: Files, settings: ReadingSettings) -> tuple[pa.Table, float]:
    """The documents, and the least CPU time of three readings."""
    inputs = [InputFile(n, name, len(data), partial(io.BytesIO, data)) for n, (name, data) in enumerate(files)]
    seconds = []
    for _ in range(3):
        start = time.process_time()
        batches = list(read_documents(inputs, settings, TEXT))
        seconds.append(time.process_time() - start)
    return pa.Table.from_batches(batches), min(seconds)


def shingles(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(len(words) - 3, bool(words))))


def f1(extracted: list[str | None], truths: list[str]) -> float:
    """Precision and recall of word 4-grams, each averaged over pages."""
    pairs = [(shingles(text or ""), shingles(truth)) for text, truth in zip(extracted, truths, strict=True)]
    precision = mean((found & true).total() / found.total() for found, true in pairs if found)
    recall = mean((found & true).total() / true.total() for found, true in pairs if true)
    return 2 * precision * recall / (precision + recall)


def labelled_pages() -> tuple[Files, list[str]]:
    folder = public_data("web-html")
    truth = json.loads((folder / "ground-truth.json").read_bytes())
    pages = [(f"{key}.html", gzip.decompress((folder / "html" / f"{key}.html.gz").read_bytes())) for key in truth]
    return pages, [page["articleBody"] for page in truth.values()]


def as_jsonl(rows: list[dict[str, str]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def inputs_by_format() -> dict[str, tuple[Files, int]]:
    """Each input, with its size before compression."""
    pages = [{name: row.get(name) or "" for name in ("id", "url", "text")} for row in records("web-text")]
    short = [
        {"id": f"{number}-{start}", "text": page["text"][start : start + 1000]}
        for number, page in enumerate(pages)
        for start in range(0, len(page["text"]) - 1000, 1000)
    ]
    lines, short_lines, array = as_jsonl(pages), as_jsonl(short), json.dumps(pages, ensure_ascii=False).encode()
    table, parquet = io.StringIO(), io.BytesIO()
    csv.writer(table).writerows([pages[0].keys(), *(page.values() for page in pages)])
    pq.write_table(pa.Table.from_pylist(pages), parquet)
    tiny = [(f"{row['id']}.txt", row["text"].encode()) for row in short]
    return {
        "JSONL, web pages": ([("a.jsonl", lines)], len(lines)),
        "JSONL, 1 KB documents": ([("a.jsonl", short_lines)], len(short_lines)),
        "JSONL, gzip": ([("a.jsonl.gz", gzip.compress(lines, 4))], len(lines)),
        "JSONL, zstd": ([("a.jsonl.zst", zstandard.compress(lines))], len(lines)),
        "JSON array": ([("a.json", array)], len(array)),
        "CSV": ([("a.csv", table.getvalue().encode())], len(lines)),
        "Parquet": ([("a.parquet", parquet.getvalue())], len(lines)),
        "1 KB text files": (tiny, sum(len(data) for _, data in tiny)),
    }


def main() -> None:
    pages, truths = labelled_pages()
    print(f"{'per CPU-second, from memory':28}{'MB':>6}{'records':>10}{'F1':>8}")
    for extractor in ("resiliparse", "trafilatura"):
        if importlib.util.find_spec(extractor):
            table, seconds = read(pages, ReadingSettings(extractor=extractor))
            rate, score = sum(len(data) for _, data in pages) / 1e6 / seconds, f1(table["text"].to_pylist(), truths)
            print(f"{'HTML, ' + extractor:28}{rate:6.0f}{len(table) / seconds:10,.0f}{score:8.3f}")
    for label, (files, size) in inputs_by_format().items():
        table, seconds = read(files, ReadingSettings())
        print(f"{label:28}{size / 1e6 / seconds:6.0f}{len(table) / seconds:10,.0f}")


if __name__ == "__main__":
    main()
