"""What an erasure costs beside a build, and how well tombstones tell light edits from other pages."""

import random
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.data import public_data
from lake_core.base.tasks import InlineEngine
from lake_core.deployment.creation import create_lake
from lake_core.erasure.execution import carry_out
from lake_core.erasure.resolution import submit
from lake_core.erasure.selectors import Selector
from lake_core.erasure.tombstones import NearCopies, Tombstones
from lake_core.landing.ingest import ingest
from lake_core.pipeline.build import Build
from lake_core.pipeline.publication import publish_version
from lake_core.stages.dedup.greedy import jaccard
from lake_core.stages.dedup.minhash import shingle_sets
from lake_reader import open_version

_BANDS = ((0.0, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 0.85), (0.85, 1.01))


def recognition(texts: list[str]) -> None:
    blank, chance = Tombstones("00" * 16), random.Random(0)
    values, offsets = shingle_sets(pa.array(texts))
    stones = Tombstones(blank.salt, sketches={"text": frozenset(map(bytes, blank.sketch(values, offsets)))})
    near, similarities, found = NearCopies(stones, "text", {}), [], []
    for share in (0.01, 0.02, 0.03, 0.05, 0.08):
        edits = [" ".join("edited" if chance.random() < share else word for word in text.split()) for text in texts]
        edited, bounds = shingle_sets(pa.array(edits))
        found += np.isin(np.arange(len(texts)), list(near.among(edited, bounds))).tolist()
        pairs = zip(np.split(values, offsets[1:-1]), np.split(edited, bounds[1:-1]), strict=True)
        similarities += [jaccard(one, other, 0.01) for one, other in pairs]
    print("similarity   edits  blocked")
    for low, high in _BANDS:
        own = [hit for hit, similarity in zip(found, similarities, strict=True) if low <= similarity < high]
        print(f"{low:.2f}-{min(high, 1):.2f}  {len(own):7,}  {np.mean(own):7.2%}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        lake = create_lake(Path(folder, "lake"), "datasets: {web: {sources: [web], tokenizer: bytes, shard_size: 8MB}}")
        engine, files = InlineEngine(), sorted(public_data("web-text").glob("*.jsonl*"))
        ingest(lake, "web", [str(path) for path in files], "d1")
        started = time.process_time()
        with Build(lake, engine) as build:
            size = publish_version(build, "web").manifest.stages[0].bytes_out
        built = time.process_time()
        texts = [
            text for batch in open_version("web", lake.folder).documents(["text"]) for text in batch[0].to_pylist()
        ]
        read = time.process_time()
        submit(lake, engine, [Selector.of("containing", texts[0][:80])], "a benchmark")
        searched = time.process_time()
        carry_out(lake, engine)
        print(f"{size / 1e6:.0f} MB of text, in CPU-seconds: build {built - started:.1f}, search {searched - read:.1f}")
        print(f"Rewriting, in CPU-seconds: {time.process_time() - searched:.1f}")
    recognition(texts[:2000])


if __name__ == "__main__":
    main()
