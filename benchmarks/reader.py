"""The token stream against its peers, and what it reads, holds and makes the consumer wait."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks import reader_data, reader_peers
from benchmarks.data import ROOT, sized
from benchmarks.peers import peer_python
from benchmarks.reader_peers import BATCH, SEQ_LEN, peak_bytes
from benchmarks.runs import RELEASE, released_code
from lake_core.exports import export_version
from lake_format.storage import LocalStore
from lake_reader import open_version
from tests.support import QUIET_ENVIRONMENT
from tests.support.versions import Zone

MANY_ROWS = sized(4096, 128)  # a large global batch
_PEERS = {"litdata": ["litdata==0.2.76", "torch==2.13.0"], "mosaic": ["mosaicml-streaming==0.13.0", "torch==2.13.0"]}
_RATE = f"""
import sys, time, lake_reader
lake_reader.open_version(*sys.argv[1:])  # imports boto3, if it is needed
for _ in range(3):
    began = time.process_time()
    count = sum(batch.size for batch in lake_reader.open_version(*sys.argv[1:]).tokens({SEQ_LEN}, {BATCH}))
    print(count / (time.process_time() - began))
"""
warnings.filterwarnings("ignore", "Tokens of .* outside a training run")


def run_peer(peer: str, job: str, folder: Path) -> Any:
    command = [peer_python(peer, _PEERS[peer]), "-P", reader_peers.__file__, job, folder]
    environment = os.environ | QUIET_ENVIRONMENT | {"LITDATA_DISABLE_VERSION_CHECK": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{peer} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def rate_of(code: Path, ref: str, lake: str | Path) -> float:
    """The best of three epochs, as for LitData and the memmap. Opening, planning and all threads are counted."""
    command = [sys.executable, "-W", "ignore", "-c", _RATE, ref, lake]
    return max(map(float, subprocess.check_output(command, cwd=code).split()))


def one_rank(zone: Path, global_batch: int, rank: int, world_size: int, as_dict: bool = False) -> tuple[int, int]:
    """Bytes read, and peak memory."""
    stream = open_version("web@1", zone).tokens(
        SEQ_LEN, global_batch, rank=rank, world_size=world_size, as_dict=as_dict
    )
    for _ in stream:
        pass
    return stream.stats.bytes_read, peak_bytes()


def print_ranks(zone: Path) -> None:
    token_bytes = 2 * open_version("web@1", zone).manifest.tokens
    with ProcessPoolExecutor(sized(2, 1), get_context("spawn"), max_tasks_per_child=sized(1, None)) as pool:
        for rows in (64, MANY_ROWS):
            read, peaks = zip(*pool.map(one_rank, [zone] * 8, [rows] * 8, range(8), [8] * 8), strict=True)
            share = sum(read) / token_bytes
            print(f"8 ranks, {rows:,} rows: {share:.3f} of the token bytes, in {max(peaks) / 1e6:.0f} MB")
        for as_dict in (False, True):
            peak = pool.submit(one_rank, zone, MANY_ROWS, 0, 1, as_dict).result()[1]
            print(f"1 rank, {MANY_ROWS:,} rows{', as_dict' * as_dict}: {peak / 1e6:.0f} MB")


def waiting_share(zone: Path, rate: float) -> float:
    """Of the time after the first batch, for a consumer that sleeps so as to take `rate` tokens a second."""
    stream = open_version("web@1", zone).tokens(SEQ_LEN, BATCH)
    next(stream)
    began = time.perf_counter()
    for number, batch in enumerate(stream, 1):
        if (early := began + number * batch.size / rate - time.perf_counter()) > 0:
            time.sleep(early)
    return stream.stats.wait_seconds / (time.perf_counter() - began)


def resume_seconds(zone: Path) -> float:
    """From opening the version to the first batch of a late step."""
    began = time.perf_counter()
    version = open_version("web@2", zone)
    with version.tokens(SEQ_LEN, MANY_ROWS, rank=77, world_size=128, start_step=sized(300_000, 100)) as stream:
        next(stream)
        return time.perf_counter() - began


def import_seconds() -> float:
    code = "import time; began = time.perf_counter(); import lake_reader; print(time.perf_counter() - began)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(sized(3, 1)))


def mosaic_reads_our_export() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        zone = Zone(LocalStore(Path(scratch, "published")))
        zone.publish("web", [zone.rows(500), zone.rows(500, "wiki")])
        version = open_version("web", scratch)
        rows = pa.Table.from_batches(version.documents()).to_pylist()
        expected = [[r["id"], r["text"], r["url"], np.frombuffer(r["tokens"], "<u4").tolist()] for r in rows]
        return run_peer("mosaic", "read_mds", export_version(version, Path(scratch, "mds"), "mds").folder) == expected


def print_rates(zone: Path, ours: float) -> None:
    rates = {
        "LitData TokensLoader": run_peer("litdata", "litdata", reader_data.FOLDER),
        "lake_reader, verified": ours,
        f"the same at {RELEASE}": rate_of(released_code(), "web@3", zone),
        "memmap, unchecked": reader_peers.memmap(reader_data.FOLDER),
        "Mosaic StreamingDataset": run_peer("mosaic", "mosaic", reader_data.FOLDER),
    }
    print(f"Shuffled {BATCH} x {SEQ_LEN} batches   M tokens per CPU-second   times LitData")
    for name, rate in rates.items():
        print(f"{name:<29}{rate / 1e6:>23,.0f}{rate / rates['LitData TokensLoader']:>16.2f}")


def main() -> None:
    zone = reader_data.build()
    ours = rate_of(ROOT, "web@1", zone)
    print_ranks(zone)
    waits = sorted(waiting_share(zone, ours / 2) for _ in range(5))
    print(f"Waiting at half the rate               {waits[2]:.2%}, the median of 5 epochs; at worst {waits[-1]:.2%}")
    print(f"First batch, {reader_data.MANY_SHARDS:,} shards            {resume_seconds(zone):.2f} s")
    print(f"import lake_reader                     {import_seconds():.2f} s")
    print_rates(zone, rate_of(ROOT, "web@1", zone))  # again, so that it is measured beside the peers
    if not mosaic_reads_our_export():
        raise SystemExit("mosaicml-streaming read other rows than were exported.")
    print("mosaicml-streaming reads the export    yes")


if __name__ == "__main__":
    main()
