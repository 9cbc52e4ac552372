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

from lake_core.erasure.selectors import Choices
from lake_core.lineage.run_reports import catch_up
from lake_core.publishing.withdrawal import withdraw
from lake_reader import training_run
from tests.core.stages.extract.samples import page, response
from tests.support.erasing import MARKER, SHAPE, erase, train
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.pictures import copy_of, photo

HERE = Path(__file__).parent
ERASED_TEXT = f"{MARKER} wrote this. " + articles(1, seed="erased")[0]
RESERVED = ("https://closed.example/1", "https://open.example/noai")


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


def checkpoint(box, ref):
    """A stream's state after two steps, with a hash of the batches that follow it."""
    with training_run("observer", box.folder) as run:
        stream = run.open(ref).tokens(**SHAPE)
        batches = iter(stream)
        next(batches), next(batches)
        state = stream.state_dict()
        return {"state": state, "rest": hashlib.sha256(np.stack(list(batches)).tobytes()).hexdigest()}


def land_other_kinds(box):
    """A crawl with reserved pages, captioned pictures and conversations, each in a dataset of its own."""
    texts = articles(7, seed="others")
    captures = [
        response("https://closed.example/robots.txt", b"User-agent: GPTBot\nDisallow: /\n", "Content-Type: text/plain"),
        response(RESERVED[0], page(texts[0]).encode()),
        response(RESERVED[1], page(texts[1]).encode(), "Content-Type: text/html\r\nX-Robots-Tag: noai"),
        response("https://open.example/1", page(texts[2]).encode()),
        response("https://open.example/2", page(texts[3]).encode()),
    ]
    box.land("crawl", files={"pages.warc": b"".join(captures)})
    captions = jsonl({"file_name": f"{n}.jpg", "text": f"Picture number {n}"} for n in range(3))
    box.land(
        "photos",
        files={f"{n}.jpg": copy_of(photo(n), 0.2, "JPEG", 60) for n in range(3)} | {"metadata.jsonl": captions},
    )
    turns = ([{"role": "user", "content": "Any news?"}, {"role": "assistant", "content": text}] for text in texts[4:])
    box.land("talk", [{"messages": messages} for messages in turns])
    for dataset in ("pages", "pictures", "chats"):
        box.build(dataset)
    train(box, "pages@1", "crawler")
    with training_run("by-document", box.folder) as run:
        list(run.open("pages@1").documents())
        next(iter(run.open("pages@1").tokens(**SHAPE)))
        run.log_model("by-document", step=1)
    withdraw(box.lake, box.build("spare").name, "a mistake")
    box.land(
        "talk", [{"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": texts[0]}]}], "d2"
    )
    withdraw(box.lake, box.build("chats").name, "a mistake")


def main(name):
    socket.gethostname = lambda: "host"
    os.environ["LOGNAME"] = "user"
    folder = Path("/tmp/lake-fixture")
    shutil.rmtree(folder, ignore_errors=True)
    box, texts = Sandbox(folder / "lake"), articles(8)
    sources = {"ratings": {"modality": "table"}, "photos": {"modality": "image"}, "talk": {"kind": "chat"}}
    datasets = {
        "web": {"sources": ["[bn]*s"], "splits": {"test": 0.2}, "labels": [{"source": "ratings", "of": "news"}]},
        "pages": {"sources": ["crawl"]},
        "spare": {"sources": ["crawl"]},
        "pictures": {"sources": ["photos"]},
        "chats": {"sources": ["talk"]},
    }
    box.configure(sources, datasets, {"mixes": {"mix": {"web": 1}}})
    box.land("ratings", [{"id": 1, "stars": 5}, {"id": 2, "stars": 1}])
    first = [*texts[:5], texts[0], f"{texts[5]} Write to ann@example.com.", "Junk.", ERASED_TEXT]
    box.land("news", [{"id": n, "url": f"https://example.com/{n}", "text": text} for n, text in enumerate(first)])
    box.build()
    box.build("mix")
    train(box, "mix@1", "tiny")
    box.land("news", texts[6:7], "d2")
    box.build()
    withdraw(box.lake, "web@2", "a mistake")
    erase(box, Choices(suppress=True), containing=MARKER)
    box.land("blogs", texts[7:])
    box.build()
    land_other_kinds(box)
    catch_up(box.lake)
    shutil.copytree(box.folder, folder / "copy")
    copy = Sandbox.at(folder / "copy")
    expected = observe(copy, ["web@3", "web@4", "mix@2"])
    checkpoints = {ref: checkpoint(copy, ref) for ref in ("web@4", "mix@2", "pages@1")}
    (HERE / f"{name}-checkpoints.json").write_text(json.dumps(checkpoints, indent=1) + "\n")
    with tarfile.open(HERE / f"{name}.tar.xz", "x:xz") as archive:
        archive.add(box.folder, "lake")
    (HERE / f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1])
