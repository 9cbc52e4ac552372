"""JSONL to published GPT-2 tokens under `fineweb`, beside datatrove, per CPU-second.

Ours is `lake ingest` and `lake build` as whole commands, with every process counted. Start-up is the same two commands
on a fresh lake with 1 MB. datatrove does the same steps on the first megabytes of the same text, because all of it
would take hours; a smaller input only makes its dedup cheaper.
"""

import argparse
import shutil
from pathlib import Path

from benchmarks import datatrove_peer
from benchmarks.corpus import FINEWEB
from benchmarks.runs import Usage, head, land_and_build, megabytes_of, new_lake, pages

CORPORA = {"web pages": {}, "1 KB documents": {"document_bytes": 1000}}


def ours(files: list[Path], workers: int) -> Usage:
    folder = new_lake("speed", FINEWEB)
    usage = land_and_build(folder, files, workers)
    shutil.rmtree(folder)
    return usage


def row(name: str, megabytes: float, kept: float, cpu_seconds: float, start_up: float) -> None:
    rate = megabytes / cpu_seconds
    print(f"{name:<10} {megabytes:>6.0f} {kept:>6.1%} {cpu_seconds:>7.1f} {start_up:>9.1f} {rate:>13.2f}", flush=True)


def compare(name: str, files: list[Path], peer_megabytes: float) -> None:
    small = head(files[0], 1)
    ours(small, 1)  # compiles the kernels and fetches the tokenizer, which happens once per machine
    start, whole = ours(small, 1), ours(files, 1)
    megabytes, working = megabytes_of(files) - megabytes_of(small), whole.cpu_seconds - start.cpu_seconds
    records, kept = whole.version["stages"][0]["records_in"], whole.version["documents"]
    print(f"\n{name}\n{'':<10} {'MB':>6} {'kept':>6} {'CPU-s':>7} {'start-up':>9} {'MB per CPU-s':>13}")
    row("ours", megabytes, kept / records, working, start.cpu_seconds)
    if peer_megabytes:
        sample = head(files[0], peer_megabytes)
        peer = datatrove_peer.build(sample)
        row("datatrove", megabytes_of(sample), peer.kept / peer.documents, peer.cpu_seconds, peer.startup_seconds)
        print(f"ours is {megabytes / working * peer.cpu_seconds / megabytes_of(sample):.0f} times as fast")
    stages = {
        stage["name"]: max(0, stage["cpu_seconds"] - early["cpu_seconds"])
        for stage, early in zip(whole.version["stages"], start.version["stages"], strict=True)
    }
    for stage, seconds in (stages | {"landing and the driver": working - sum(stages.values())}).items():
        if seconds > 0.05:
            print(f"  {stage:<24} {seconds:>6.1f} s {seconds / working:>5.0%}")
    two, start_two = ours(files, 2), ours(small, 2)
    one, both = whole.last_seconds, two.last_seconds
    print(
        f"`lake build` takes {one:.1f} s on one worker and {both:.1f} s on two: {one / both:.2f} times as fast, and "
        f"{(one - start.last_seconds) / (both - start_two.last_seconds):.2f} with start-up apart"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--peer-megabytes", type=float, default=8, help="0 leaves datatrove out")
    options = parser.parse_args()
    for name, shape in CORPORA.items():
        compare(name, pages(options.megabytes, **shape), options.peer_megabytes)


if __name__ == "__main__":
    main()
