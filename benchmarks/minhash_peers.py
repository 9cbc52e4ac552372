"""Compiled MinHash peers, on text that is already in memory: 128 permutations of word 5-grams, and nothing else.

Each gets the fastest of its settings, and one thread. The second half of this file runs in their environment.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.data import ROOT
from benchmarks.peers import peer_python

REQUIREMENTS = ("daft==0.7.26", "rensa==0.5.0", "marin-dupekit==0.1.2.dev202606111008")


def rates(file: Path) -> dict[str, float]:
    """Megabytes of the file per CPU-second, by peer."""
    quiet = {"DO_NOT_TRACK": "1", "DAFT_ANALYTICS_ENABLED": "0", "DAFT_PROGRESS_BAR": "0", "RAYON_NUM_THREADS": "1"}
    command = [peer_python("minhash", REQUIREMENTS), "-m", "benchmarks.minhash_peers", file]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | quiet))


def _daft(batch: Any, hash_function: str) -> None:
    import daft
    import pyarrow as pa

    words = daft.functions.normalize(daft.col("text"), remove_punct=True, lowercase=True, white_space=True)
    signature = daft.functions.minhash(words, num_hashes=128, ngram_size=5, hash_function=hash_function)
    assert len(daft.from_arrow(pa.table(batch)).select(signature).to_arrow()) == len(batch)


def _rensa(batch: Any) -> None:
    import rensa

    def shingles(text: str) -> list[str]:
        words = text.lower().split()
        return list(map(" ".join, zip(*(words[at:] for at in range(5)), strict=False)))

    for start in range(0, len(batch), 500):
        rensa.RMinHash.digest_matrix_from_token_sets(
            map(shingles, batch["text"][start : start + 500].to_pylist()), 128, 1
        )


def _dupekit(batch: Any) -> None:
    from dupekit import Transformation, transform

    transform(batch, [Transformation.CleanText("text", "words"), Transformation.MinHash("words", "minima", 128, 5, 1)])


def _ways() -> Iterator[tuple[str, Callable[[Any], None]]]:
    yield from (("Daft", partial(_daft, hash_function=name)) for name in ("murmurhash3", "xxhash32", "xxhash3_64"))
    yield "rensa, shingled in Python", _rensa
    yield "marin-dupekit, by characters", _dupekit


def _measure(file: Path) -> dict[str, float]:
    import pyarrow as pa

    with file.open("rb") as lines:
        batch = pa.record_batch({"text": [json.loads(line)["text"] for line in lines]})
    best: dict[str, float] = {}
    for name, sign in _ways():
        sign(batch[:100])
        started = time.process_time()
        sign(batch)
        best[name] = max(best.get(name, 0), file.stat().st_size / 1e6 / (time.process_time() - started))
    return best


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]))))
