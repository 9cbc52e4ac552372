"""Reading: how well and how fast each extractor finds main text, and how fast each format becomes documents."""

import csv
import gc
import gzip
import importlib.util
import io
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import mean

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from benchmarks.data import public_data, records, run_parts, sized
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.documents import read_documents
from lake_core.stages.extract.html import marks, tags
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.modalities import TEXT

Files = list[tuple[str, bytes]]
EXTRACTORS = sized(("lake", "resiliparse", "trafilatura"), ("lake", "resiliparse"))


def read(files: Files, settings: ReadingSettings) -> tuple[pa.Table, float]:
    """The documents, and the least CPU time of three readings."""
    inputs = [InputFile(n, name, len(data), partial(io.BytesIO, data)) for n, (name, data) in enumerate(files)]
    seconds = []
    for _ in range(sized(3, 1)):
        tags.role_of.cache_clear()  # else a later reading would know every page's class names
        marks._words.cache_clear()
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
    truth = dict(islice(truth.items(), sized(None, 6)))
    pages = [(f"{key}.html", gzip.decompress((folder / "html" / f"{key}.html.gz").read_bytes())) for key in truth]
    return pages, [page["articleBody"] for page in truth.values()]


def mixed_pages() -> tuple[Files, list[dict[str, str]]]:
    """Pages of seven types, and the `id`, `page_type` and `main_content` of each."""
    labels, folder = records("web-pages/ground-truth.jsonl.gz"), public_data("web-pages/html")
    names = [f"{label['id']}.html" for label in labels]
    return [(name, gzip.decompress((folder / f"{name}.gz").read_bytes())) for name in names], labels


@dataclass(frozen=True)
class Overlap:
    """Of one page's extracted words with its labelled ones, as bags of words in lower case."""

    f1: float
    recall: float

    @classmethod
    def of(cls, text: str | None, truth: str) -> "Overlap":
        found, true = (Counter(re.findall(r"\w+", one.lower())) for one in (text or "", truth))
        shared = (found & true).total()
        return cls(2 * shared / (found.total() + true.total()), shared / true.total()) if shared else cls(0, 0)

    @property
    def is_lost(self) -> bool:
        return self.recall < 0.1


def figures_of(extractor: str) -> dict[str, float]:
    settings = ReadingSettings(extractor=extractor)
    (pages, labels), (news, articles) = mixed_pages(), labelled_pages()
    (table, seconds), (news_table, _) = read(pages, settings), read(news, settings)
    texts, news_texts = table["text"].to_pylist(), news_table["text"].to_pylist()
    overlaps = [Overlap.of(text, label["main_content"]) for text, label in zip(texts, labels, strict=True)]
    groups: dict[str, list[float]] = {}
    for overlap, label in zip(overlaps, labels, strict=True):
        half = "held-out half" if int(label["id"]) % 2 else "tuning half"
        for group in (half, f"{label['page_type']} pages"):
            groups.setdefault(group, []).append(overlap.f1)
    in_order = sorted(groups, key=lambda group: (group.endswith("pages"), group))
    return {
        "web-pages, mean F1": mean(overlap.f1 for overlap in overlaps),
        **{f"  {group} ({len(groups[group])})": mean(groups[group]) for group in in_order},
        "  pages that lose over 90%": sum(overlap.is_lost for overlap in overlaps),
        "  MB per CPU-second": sum(len(data) for _, data in pages) / 1e6 / seconds,
        "  pages per CPU-second": len(pages) / seconds,
        "web-html, F1": f1(news_texts, articles),
        "  tuning half": f1(news_texts[::2], articles[::2]),
        "  held-out half": f1(news_texts[1::2], articles[1::2]),
    }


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


def main_text() -> None:
    columns = {name: figures_of(name) for name in EXTRACTORS if name == "lake" or importlib.util.find_spec(name)}
    if "trafilatura" in columns:
        slowest = columns["trafilatura"]["  pages per CPU-second"]
        for figures in columns.values():
            figures["times trafilatura's speed"] = figures["  pages per CPU-second"] / slowest
    print(f"{'':32}" + "".join(f"{name:>13}" for name in columns))
    for label in columns["lake"]:
        print(f"{label:32}" + "".join(f"{figures[label]:13.3g}" for figures in columns.values()))


def formats() -> None:
    print(f"{'per CPU-second, from memory':28}{'MB':>6}{'records':>10}")
    for label, (files, size) in inputs_by_format().items():
        table, seconds = read(files, ReadingSettings())
        print(f"{label:28}{size / 1e6 / seconds:6.0f}{len(table) / seconds:10,.0f}")


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as in a worker, for every extractor
    run_parts(__doc__, main_text, formats)
