"""The token stream from MinIO, through a proxy that adds delay or makes requests fail."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

import xxhash

from benchmarks import reader_data
from benchmarks.data import ROOT, not_at_toy_size, run_parts, sized
from benchmarks.reader import MANY_ROWS, rate_of
from benchmarks.reader_peers import BATCH, SEQ_LEN
from benchmarks.runs import RELEASE, released_code
from lake_format.storage import open_store
from lake_reader import open_version
from tests.support.minio import Keys, Minio, find_minio, running_minio
from tests.support.proxy import FaultyProxy

_CASES = {"no delay": (0.0, 0.0), "50 ms added": (0.0, 0.05), "5% of requests fail": (0.05, 0.0)}
_ROUNDS = sized(3, 1)
_PEAK = f"""
import sys, lake_reader, benchmarks.reader_peers
sum(1 for _ in lake_reader.open_version("web@1", sys.argv[1]).tokens({SEQ_LEN}, {MANY_ROWS}, as_dict=True))
print(benchmarks.reader_peers.peak_bytes())
"""


def serve(port: int, rate: float, delay: float, pipe: Connection) -> None:
    with FaultyProxy(port, rate, delay) as proxy:
        pipe.send(proxy.endpoint)
        pipe.recv()


def epoch(lake: str) -> tuple[float, float, str]:
    """Tokens a second and tokens a CPU-second, from opening the version to its last batch, and a hash of them all."""
    wall, cpu, digest, count = time.perf_counter(), time.process_time(), xxhash.xxh3_64(), 0
    for batch in open_version("web@1", lake).tokens(SEQ_LEN, BATCH):
        digest.update(batch.data)
        count += batch.size
    return count / (time.perf_counter() - wall), count / (time.process_time() - cpu), digest.hexdigest()


def through_proxy(lake: str, port: int, rate: float, delay: float) -> tuple[float, float, str]:
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    proxy = context.Process(target=serve, args=(port, rate, delay, theirs), daemon=True)
    proxy.start()
    try:
        os.environ["AWS_ENDPOINT_URL"] = ours.recv()
        return epoch(lake)
    finally:
        ours.send(None)
        proxy.join()


@contextmanager
def filled_minio() -> Iterator[tuple[Minio, str]]:
    if not find_minio():
        raise SystemExit("This needs minio in .services/bin or on PATH.")
    reader_data.build()
    with tempfile.TemporaryDirectory(dir=reader_data.FOLDER) as scratch, running_minio(Path(scratch)) as minio:
        os.environ.update(minio.environment)
        lake = minio.new_bucket()
        reader_data.copy_to(open_store(lake))
        yield minio, lake


def release() -> None:
    with filled_minio() as (_, lake):
        then, now = rate_of(released_code(), "web@3", lake), rate_of(ROOT, "web@1", lake)
        print(f"M tokens per CPU-second: {then / 1e6:.0f} at {RELEASE}, {now / 1e6:.0f} now, {now / then:.2f} times")
        peak = subprocess.check_output([sys.executable, "-W", "ignore", "-c", _PEAK, lake], cwd=ROOT)
        print(f"{MANY_ROWS:,} rows on one rank, as_dict: {int(peak) / 1e6:.0f} MB")


def outage() -> None:
    """The first credentials are revoked after 1,000 steps, and nothing answers for two minutes after 3,000."""
    not_at_toy_size("the outage, which would begin after the last request")
    expected, digest = epoch(str(reader_data.build()))[2], xxhash.xxh3_64()
    with filled_minio() as (minio, lake), FaultyProxy(minio.port) as proxy:
        keys = Keys(minio, reader_data.FOLDER / "keys")
        keys.issue()
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        os.environ.update(AWS_SHARED_CREDENTIALS_FILE=str(keys.file), AWS_ENDPOINT_URL=proxy.endpoint)
        stream = open_version("web@1", lake).tokens(SEQ_LEN, BATCH)
        for batch in stream:
            digest.update(batch.data)
            if stream.step == 1000:
                keys.revoke()
                threading.Timer(5, keys.issue).start()
            if stream.step == 3000:
                proxy.is_down = True
                threading.Timer(120, setattr, (proxy, "is_down", False)).start()
        del os.environ["AWS_SHARED_CREDENTIALS_FILE"]
    if digest.hexdigest() != expected:
        raise SystemExit("The batches differ after the outage.")
    print(f"The same batches, after new credentials and an outage: {stream.stats.wait_seconds:.0f} s of waiting")


def delays() -> None:
    expected = epoch(str(reader_data.build()))[2]
    with filled_minio() as (minio, lake):
        rounds = [
            {name: through_proxy(lake, minio.port, *case) for name, case in _CASES.items()} for _ in range(_ROUNDS)
        ]
    if any(result[2] != expected for each in rounds for result in each.values()):
        raise SystemExit("The batches from S3 differ from the local ones.")
    best = {name: max(each[name] for each in rounds) for name in _CASES}
    print(f"Best of {_ROUNDS}              M tokens/s   of the first   M tokens per CPU-second")
    for name, (rate, per_cpu, _) in best.items():
        print(f"{name:<22}{rate / 1e6:>11.0f}{rate / best['no delay'][0]:>15.0%}{per_cpu / 1e6:>26.0f}")


if __name__ == "__main__":
    run_parts(__doc__, *sized([release], []), delays, outage)
