"""How well tombstones tell light edits from other pages."""

import random

import numpy as np
import pyarrow as pa

from benchmarks.data import records
from lake_core.erasure.find.content import FEWEST_WORDS
from lake_core.erasure.tombstones import NearCopies, Tombstones
from lake_core.stages.dedup.greedy import jaccard
from lake_core.stages.dedup.minhash import shingle_sets

_BANDS = ((0.0, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 0.85), (0.85, 1.01))


def recognition(texts: list[str]) -> None:
    blank, chance = Tombstones("00" * 16), random.Random(0)
    values, offsets = shingle_sets(pa.array(texts))
    stones = Tombstones(blank.salt, sketches={"text": frozenset(map(bytes, blank.sketch(values, offsets)))})
    near, similarities, found = NearCopies(stones, "text", {}), [], []
    for share in (0.01, 0.02, 0.03, 0.05, 0.08):
        edits = [" ".join("edited" if chance.random() < share else word for word in text.split()) for text in texts]
        edited, bounds = shingle_sets(pa.array(edits))
        found += np.isin(np.arange(len(texts)), [row for row, _, _ in near.among(edited, bounds)]).tolist()
        pairs = zip(np.split(values, offsets[1:-1]), np.split(edited, bounds[1:-1]), strict=True)
        similarities += [jaccard(one, other, 0.01) for one, other in pairs]
    print("similarity   edits     held")
    for low, high in _BANDS:
        own = [hit for hit, similarity in zip(found, similarities, strict=True) if low <= similarity < high]
        print(f"{low:.2f}-{min(high, 1):.2f}  {len(own):7,}  {np.mean(own):7.2%}")


def main() -> None:
    recognition([record["text"] for record in records("web-text") if len(record["text"].split()) >= FEWEST_WORDS])


if __name__ == "__main__":
    main()
