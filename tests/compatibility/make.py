"""Writes a tiny lake that uses every stored format of this release: python -m tests.compatibility.make NAME"""

import hashlib
import json
import os
import shutil
import socket
import sys
import tarfile
from pathlib import Path

import numpy as np

from lake_core.lineage.run_reports import catch_up
from lake_core.publishing.withdrawal import withdraw
from lake_reader import training_run
from tests.support.erasing import MARKER, SHAPE, erase, train
from tests.support.lakes import Sandbox, articles

HERE = Path(__file__).parent
ERASED_TEXT = f"{MARKER} wrote this. " + articles(1, seed="erased")[0]


def observe(box, refs):
    """What every later release must still find."""
    found = {}
    for ref in refs:
        rows = sorted(box.rows(ref, ["id", "source", "url", "text", "token_count", "stars"]), key=lambda row: row["id"])
        with training_run("observer", box.folder) as run:
            batches = np.stack(list(run.open(ref).tokens(**SHAPE)))
        found[ref] = {
            "fingerprint": box.lake.published.manifest(ref).fingerprint,
            "rows": hashlib.sha256(json.dumps(rows).encode()).hexdigest(),
            "batches": hashlib.sha256(batches.tobytes()).hexdigest(),
            "reasons": [row["reason"] for row in box.ledger(ref)],
        }
    return found


def main(name):
    socket.gethostname = lambda: "host"
    os.environ["LOGNAME"] = "user"
    folder = Path("/tmp/lake-fixture")
    shutil.rmtree(folder, ignore_errors=True)
    box, texts = Sandbox(folder / "lake"), articles(8)
    web = {"splits": {"test": 0.2}, "labels": [{"source": "ratings", "of": "news"}]}
    box.configure({"ratings": {"modality": "table"}}, {"web": web}, {"mixes": {"mix": {"web": 1}}})
    box.land("ratings", [{"id": 1, "stars": 5}, {"id": 2, "stars": 1}])
    first = [*texts[:5], texts[0], f"{texts[5]} Write to ann@example.com.", "Junk.", ERASED_TEXT]
    box.land("news", [{"id": n, "url": f"https://example.com/{n}", "text": text} for n, text in enumerate(first)])
    box.build()
    box.build("mix")
    train(box, "mix@1", "tiny")
    box.land("news", texts[6:7], "d2")
    box.build()
    withdraw(box.lake, "web@2", "a mistake")
    erase(box, containing=MARKER)
    box.land("blogs", texts[7:])
    box.build()
    catch_up(box.lake)
    shutil.copytree(box.folder, folder / "copy")
    expected = observe(Sandbox.at(folder / "copy"), ["web@3", "web@4", "mix@2"])
    with tarfile.open(HERE / f"{name}.tar.xz", "x:xz") as archive:
        archive.add(box.folder, "lake")
    (HERE / f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1])
