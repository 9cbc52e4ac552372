"""The index of passages: what it finds, how long a trace takes, and what it costs, in 200 MB and in 2 GB."""

import random
import re
import shutil
import statistics
import textwrap
import time
import unicodedata

import pyarrow.compute as pc

from benchmarks.data import WORK, sized
from benchmarks.runs import land_and_build, new_lake, pages
from lake_core.passages.store import shards_of, write_index
from lake_core.questions import Lake, trace_text
from lake_reader import open_version

PASSAGES, TRACES = sized(1000, 3), sized(20, 1)


def stretch(text: str, words: int, chance: random.Random) -> list[str]:
    """A sign that stands alone is no word."""
    own = re.findall(r"\S*[^\W_]\S*(?:\s+[^\w\s]+(?!\S))*", text)
    start = chance.randrange(max(1, len(own) - words))
    return own[start : start + words]


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).upper())


def disguised(words: list[str], chance: random.Random) -> str:
    return textwrap.fill(chance.choice([str.upper, str.lower, str.title])(" ".join(words)), chance.randint(30, 90))


def measure(megabytes: float) -> None:
    folder, chance = new_lake("passages", {}), random.Random(0)
    built = land_and_build(folder, pages(megabytes), sized(2, 1))
    lake, size, texts = Lake(folder), 0, []
    for batch in open_version("web", folder).documents(["text"], batch_size=200):
        size += pc.sum(pc.binary_length(batch["text"])).as_py()
        texts += batch["text"][: sized(5, None)].to_pylist()
    shards = shards_of(lake.zones.published, [lake.published.manifest("web")])
    write_index(min(shards, key=lambda shard: shard.entry.bytes))  # it loads the kernels
    began = time.process_time()
    for shard in shards:
        write_index(shard)
    seconds, stored = time.process_time() - began, sum(shard.zone.stat(shard.key).size for shard in shards)
    print(f"{megabytes:g} MB landed, {size / 1e6:,.0f} MB of text in {len(shards)} shards")
    print(
        f"  index           {stored / size:.1%} of the text, {seconds / built.cpu_seconds:.1%} of the build's CPU time"
    )

    def text_of(id: str) -> str:
        rows = (shard.rows_by_id([id], ["text"]) for shard in shards if shard.entry.may_hold([id]))
        return next(own[id]["text"] for own in rows if own)

    found = in_part = false = 0
    for text in chance.choices(texts, k=PASSAGES):
        asked = disguised(words := stretch(text, 20, chance), chance)
        shuffled = disguised(chance.sample(words, len(words)), chance)
        answer = trace_text(lake, f"{shuffled} Qzx vqj. {asked} Jqv xzq.")
        found += any(letters(asked) in letters(one["text"]) for one in answer["passages"])
        in_part += any(one["end"] > len(shuffled) + 10 for one in answer["passages"])
        false += any(letters(one["text"]) not in letters(text_of(one["ids"][0])) for one in answer["passages"])
    print(f"  20 words        {in_part} of {PASSAGES} found, {found} of them whole; {false} that are not there")

    for label, parts in (("of one document", 1), ("of 10 documents", 10), ("that are new", 0)):
        times = []
        for _ in range(TRACES):
            chosen = chance.choices([text for text in texts if len(text) > sized(3500, 0)], k=max(1, parts))
            words = [word for text in chosen for word in stretch(text, 500 // len(chosen), chance)]
            asked, began = disguised(words if parts else chance.sample(words, len(words)), chance), time.perf_counter()
            trace_text(lake, asked)
            times.append(time.perf_counter() - began)
        print(f"  500 words {label:17}{statistics.median(times):.3f} s, and at most {max(times):.3f} s")
    shutil.rmtree(folder)


def main() -> None:
    WORK.mkdir(exist_ok=True)
    for megabytes in sized((200, 2000), (0.3,)):
        measure(megabytes)


if __name__ == "__main__":
    main()
