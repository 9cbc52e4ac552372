"""The token stream from MinIO, through a proxy that adds delay or makes requests fail."""

import os
import tempfile
import time
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

import xxhash

from benchmarks import reader_data
from benchmarks.reader_peers import BATCH, SEQ_LEN
from lake_format.storage import open_store
from lake_reader import open_version
from tests.support.minio import find_minio, running_minio
from tests.support.proxy import FaultyProxy

_CASES = {"no delay": (0.0, 0.0), "50 ms added": (0.0, 0.05), "5% of requests fail": (0.05, 0.0)}
_ROUNDS = 3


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


def main() -> None:
    if not find_minio():
        raise SystemExit("This needs minio in .services/bin or on PATH.")
    expected = epoch(str(reader_data.build()))[2]
    with tempfile.TemporaryDirectory(dir=reader_data.FOLDER) as scratch, running_minio(Path(scratch)) as minio:
        os.environ.update(minio.environment)
        lake = minio.new_bucket()
        reader_data.copy_to(open_store(lake))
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
    main()
