"""What history and size add to a small piece of work: one more drop and opening a version."""

import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from statistics import median

import numpy as np

from benchmarks.data import WORK, run_parts, sized
from benchmarks.runs import lake
from lake_core.stages.shards.lists import PAGE_SHARDS
from lake_format.manifest import Shard, ShardPage
from lake_format.pages import encode_page, page_key, paged
from lake_format.published import manifest_key
from lake_format.storage import LocalStore
from lake_format.storage.usage import USAGE
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.versions import Zone

_IN_PROCESS, _AS_COMMANDS = sized((8, 3), (1, 1))  # drops that are timed in each way
_OPEN = """
import sys, time
started = time.perf_counter()
from lake_reader import open_version
imported = time.perf_counter()
version = open_version(sys.argv[2], sys.argv[1])
step = int(version.manifest.tokens / (64 * 128) * float(sys.argv[3]))
next(iter(version.tokens(seq_len=128, global_batch=64, rank=0, world_size=8, start_step=step)))
[peak] = [line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")]
print(time.perf_counter() - imported, time.perf_counter() - started, int(peak) * 1024 / 1e6)
"""


def drops() -> None:
    """Each figure is the mean of eight drops in a row, so it includes one merge of shards."""
    shutil.rmtree(folder := WORK / "lakes" / "drops", ignore_errors=True)
    box, number, found = Sandbox(folder / "lake"), 0, []

    def one_more() -> np.ndarray:
        before = np.array([time.process_time(), USAGE.requests, USAGE.bytes_written])
        box.land("a", articles(20, seed=number), f"d{number}")
        box.build()
        return np.array([time.process_time(), USAGE.requests, USAGE.bytes_written]) - before

    def as_commands() -> float:
        (file := folder / "drop.jsonl").write_bytes(jsonl(articles(20, seed=number)))
        landing = lake("--lake", box.folder, "ingest", "a", file, "--drop", f"d{number}")
        return (landing + lake("--lake", box.folder, "build", "--workers", 1)).cpu_seconds

    for after in sized((10, 1000), (1, 3)):
        costs, whole = [], []
        while number < after + _IN_PROCESS + _AS_COMMANDS:
            if number < after + _IN_PROCESS:
                costs.append(one_more())
            else:
                whole.append(as_commands())
            number += 1
        found.append(np.array([median(whole), *np.mean(costs[-_IN_PROCESS:], axis=0)]))
        command, own, requests, written = found[-1]
        print(
            f"after {after:,} drops and versions: {command:.1f} CPU-seconds as commands, {own:.2f} with no start-up, "
            f"{requests:.0f} storage calls, {written / 1e3:.0f} kB written, "
            f"{len(box.lake.published.manifest(f'web@{after}').shards)} shards",
            flush=True,
        )
    print("ratios:", ", ".join(f"{ratio:.2f}" for ratio in found[1] / found[0]))


def opening() -> None:
    """Both versions list the same 256 small files again and again, so only their manifests differ."""
    shutil.rmtree(folder := WORK / "lakes" / "opening", ignore_errors=True)
    zone, chance = Zone(LocalStore(folder / "published", durable=False)), random.Random(0)
    real = zone.publish("web", [zone.rows(sized(200, 2)) for _ in range(PAGE_SHARDS)])
    for number, count in sized([(2, 1000), (3, 2_500_000)], [(2, 1000)]):
        pages = []
        for _ in range(count // PAGE_SHARDS):
            sha256, data = encode_page(shards := chance.sample(real.shards, PAGE_SHARDS))
            zone.store.write(page_key("web", sha256), data)
            pages.append(ShardPage.of(sha256, shards))
        rest = real.shards[: count % PAGE_SHARDS]
        totals = {n: sum(getattr(one, n) for one in (*pages, *rest)) for n in ("documents", "tokens", "bytes")}
        listed = paged(Shard, "web", pages, rest, zone.store.read)
        manifest = replace(real, number=number, position=number, shards=listed, **totals)
        zone.store.write(manifest_key("web", number), manifest.to_json())
        command = [sys.executable, "-W", "ignore", "-c", _OPEN, zone.url, manifest.name]
        shares = sized([0, 0.1, 0.5, 0.7, 0.99], [0.5])
        runs = [subprocess.check_output([*command, str(share)]).split() for share in shares]
        own, whole, megabytes = np.array(runs, float).T
        print(
            f"{count:>9,} shards, to the first batch at five steps: {median(own):.3f} s, or {median(whole):.3f} s "
            f"with the import, in at most {max(megabytes):.0f} MB"
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    run_parts(__doc__, drops, opening)
