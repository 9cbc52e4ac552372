import hashlib
import json
import multiprocessing
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from lake_format.errors import DamagedError, StorageError, UsageError
from lake_format.index import read_head
from lake_format.mix import part_epochs
from lake_format.published import index_key, manifest_key, shard_key
from lake_format.storage import LocalStore, open_store
from lake_reader import open_version
from tests.support.proxy import FaultyProxy
from tests.support.versions import EOS, Zone

SHAPE = {"seq_len": 32, "global_batch": 16}


def read(version, world_size=1, **options):
    """(steps, global_batch, seq_len)"""
    options = SHAPE | options
    ranks = [np.stack(list(version.tokens(rank=r, world_size=world_size, **options))) for r in range(world_size)]
    return np.concatenate(ranks, axis=1)


@pytest.fixture
def mixed(zone):
    zone.publish("code", [zone.rows(150, "code")])
    zone.publish("math", [zone.rows(200, "math") for _ in range(3)])
    zone.mix("prod", {"web@1": 0.7, "code@1": 0.28, "math@1": 0.02})
    return zone


@pytest.mark.parametrize("ref", ["web@1", "prod@1", "code@1"])
def test_global_batches_are_the_same_at_every_world_size_and_after_a_resume(mixed, ref):
    version = open_version(ref, mixed.url)
    whole = read(version, epochs=2)
    for world_size in (2, 4, 8):
        assert np.array_equal(read(version, world_size, epochs=2), whole)
    assert np.array_equal(read(version, 4, epochs=2, start_step=11), whole[11:])
    stream = version.tokens(**SHAPE, epochs=2, rank=1, world_size=8)
    list(islice(stream, 5))
    resumed = version.tokens(**SHAPE, epochs=2, rank=1, world_size=2)
    resumed.load_state_dict(json.loads(json.dumps(stream.state_dict())))
    assert np.array_equal(list(resumed), whole[5:, 8:])


@pytest.mark.parametrize(("seq_len", "global_batch"), [(32, 16), (1, 7), (5000, 3), (17, 1)])
def test_an_epoch_repeats_no_token_and_leaves_out_less_than_a_batch(zone, seq_len, global_batch):
    version = open_version("web@1", zone.url)
    total = sum(shard.tokens for shard in version.manifest.shards if shard.split == "train")
    for epoch in np.split(read(version, seq_len=seq_len, global_batch=global_batch, epochs=2), 2):
        words = epoch[epoch != EOS]
        assert len(np.unique(words)) == len(words) and 0 <= total - epoch.size < seq_len * global_batch


def test_a_row_goes_on_where_it_stopped_and_segments_mark_its_documents(zone):
    version = open_version("web@1", zone.url)
    tokens, segments = map(np.stack, zip(*version.tokens(**SHAPE, boundaries=True), strict=True))
    assert np.array_equal(tokens, read(version))
    lanes = tokens.transpose(1, 0, 2).reshape(16, -1)
    if zone.order > 1:  # a row that reads two sources takes them by turns
        lanes = np.array([lane for lane in lanes if len({zone.source_of[zone.owner[t]] for t in lane if t}) == 1])
        assert len(lanes) >= 14
    before, after = lanes[:, :-1], lanes[:, 1:]
    assert ((before == EOS) | (after == EOS) | (after == before + 1)).all()
    assert np.array_equal(segments, np.cumsum(tokens == EOS, axis=2) - (tokens == EOS))


def test_sixteen_bit_tokens_come_as_they_were_stored(tmp_path):
    zone = Zone(LocalStore(tmp_path), width=2)
    zone.publish("web", [zone.rows(100)])
    batches = read(open_version("web", tmp_path), seq_len=1, global_batch=1)
    assert batches.dtype == np.uint16 and sorted(batches[batches != EOS]) == sorted(zone.owner)


def test_the_order_is_pinned(mixed):
    """If this fails, no saved checkpoint resumes where it was. Keep the order, or add another and keep both."""
    found = [
        read(open_version(ref, mixed.url), seed=7, epochs=2).astype("<u4").tobytes() for ref in ("web@1", "prod@1")
    ]
    documents = open_version("web@1", mixed.url).documents(["id"], shuffle=True, seed=7)
    found.append("".join(id for batch in documents for id in batch["id"].to_pylist()).encode())
    assert [hashlib.sha256(data).hexdigest()[:16] for data in found] == [
        *{1: ["61a7ab02dffe1728", "be38bdf93d12340d"], 2: ["e8ffcc69a4c3cc75", "0207d569b13a22c1"]}[mixed.order],
        "c2a37d09fc2a5860",
    ]


def test_seeds_and_epochs_give_different_orders_even_in_one_group(zone):
    zone.publish("tiny", [zone.rows(60)], group_bytes=1 << 20)
    version = open_version("tiny", zone.url)
    first, second = np.split(read(version, epochs=2), 2)
    assert len({batches.tobytes() for batches in (first, second, read(version, seed=1))}) == 3


def test_sources_are_mixed_within_batches_and_throughout_the_epoch(zone):
    batches = read(open_version("web@1", zone.url), seq_len=16, global_batch=32)
    shares = np.array([np.mean([zone.source_of[zone.owner[t]] == "wiki" for t in b[b != EOS]]) for b in batches])
    assert shares.min() > 0 and shares.max() < 0.7
    assert all(abs(quarter.mean() - 0.3) < 0.1 for quarter in np.array_split(shares, 4))


@pytest.mark.parametrize("global_batch", [1, 4, 16])
def test_a_mix_keeps_its_weights_from_the_start(mixed, global_batch):
    version = open_version("prod@1", mixed.url)
    batches = read(version, global_batch=global_batch, seq_len=8)
    sources = np.array([[mixed.source_of[mixed.owner[row.max()]] for row in batch] for batch in batches])
    for steps in (100, len(sources)):
        assert (sources[:steps] == "code").mean() == pytest.approx(0.28, abs=0.02)
        assert (sources[:steps] == "math").mean() == pytest.approx(0.02, abs=0.011)
    assert np.abs((sources == "code").sum(axis=1) - 0.28 * global_batch).max() < 1
    parts = [mixed.published.manifest(part.version) for part in version.manifest.parts]
    epochs = part_epochs(version.manifest, parts)[1]
    times = Counter(batches[sources == "code"].ravel().tolist())
    del times[EOS]
    assert np.mean(list(times.values())) == pytest.approx(epochs, rel=0.02) and max(times.values()) <= epochs + 2


@pytest.mark.parametrize(
    ("ref", "options", "message"),
    [
        ("web@1", {"world_size": 3}, "must divide"),
        ("web@1", {"world_size": 2, "rank": 2}, "below `world_size`"),
        ("web", {"world_size": 2}, "numbered one, such as web@1"),
        ("web@1", {"seq_len": 100_000}, "too small for one batch"),
        ("web@1", {"seq_len": 0}, "`seq_len` must be"),
        ("web@1", {"epochs": 1.5}, "`epochs` must be"),
        ("web@1", {"split": "test"}, "Choose from: train, validation"),
        ("web@1", {"start_step": 10_000}, "past the end"),
    ],
)
def test_wrong_arguments_are_refused_at_once(zone, ref, options, message):
    with pytest.raises(UsageError, match=message):
        open_version(ref, zone.url).tokens(**SHAPE | options)


def test_a_version_without_tokens_says_so(tmp_path):
    zone = Zone(LocalStore(tmp_path))
    zone.publish("web", [zone.rows(5)], tokenizer=None)
    with pytest.raises(UsageError, match="no tokens"):
        open_version("web", tmp_path).tokens(**SHAPE)


def test_resuming_something_else_is_refused_with_the_difference(zone):
    state = open_version("web@1", zone.url).tokens(**SHAPE).state_dict()
    with pytest.raises(UsageError, match="`seed` was 0 and is now 1"):
        open_version("web@1", zone.url).tokens(**SHAPE, seed=1).load_state_dict(state)
    zone.publish("web", [zone.rows(50)])
    with pytest.raises(UsageError, match="was web@1, and web@2 is not its successor"):
        open_version("web@2", zone.url).tokens(**SHAPE).load_state_dict(state)
    with pytest.raises(UsageError, match="not a saved state"):
        open_version("web@1", zone.url).tokens(**SHAPE).load_state_dict({"step": 3})


def test_a_flipped_bit_names_the_shard(zone):
    version = open_version("web@1", zone.url)
    shard = version.manifest.shards[5]
    key, head = shard_key("web", shard.sha256), read_head(shard, zone.store.read(index_key("web", shard.index)))
    data = bytearray(zone.store.read(key))
    data[head.groups["end"][1] - 9] ^= 1
    zone.store.write(key, data)
    with pytest.raises(DamagedError, match=key):
        read(version)


def test_ranks_read_about_their_own_share(zone):
    version = open_version("web@1", zone.url)
    streams = [version.tokens(32, 8, rank=rank, world_size=4) for rank in range(4)]
    given = sum(batch.nbytes for stream in streams for batch in stream)
    assert given < sum(stream.stats.bytes_read for stream in streams) < 1.5 * given
    assert streams[0].stats.batches == streams[0].total_steps


def test_a_resume_in_a_huge_version_reads_a_handful_of_indexes(zone):
    small = zone.published.manifest("web@1")
    huge = replace(small, number=2, shards=small.shards[:20] * 1000)
    zone.store.write(manifest_key("web", 2), huge.to_json())
    with open_version("web@2", zone.url).tokens(32, 1, epochs=None, start_step=10**9) as stream:
        assert next(stream).shape == (1, 32) and stream.stats.requests < 2000


def test_a_storage_hiccup_is_retried_and_a_hang_has_a_deadline(zone, monkeypatch):
    version, real, release = open_version("web@1", zone.url), LocalStore.read_range, threading.Event()
    expected, failures = read(version), [StorageError("stale handle")] * 3

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return real(*arguments)

    monkeypatch.setattr(LocalStore, "read_range", flaky)
    assert np.array_equal(read(version), expected) and not failures
    monkeypatch.setattr(LocalStore, "read_range", lambda *arguments: release.wait() and real(*arguments))
    stream = version.tokens(**SHAPE, timeout=0.5)
    with pytest.raises(StorageError, match="No data came"):
        next(stream)
    release.set()
    assert stream.step == 0


def test_an_abandoned_stream_leaves_no_thread(zone):
    before = set(threading.enumerate())
    stream = open_version("web@1", zone.url).tokens(**SHAPE, epochs=None)
    next(stream)
    started = set(threading.enumerate()) - before
    del stream
    for thread in started:
        thread.join(30)
    assert started and not any(thread.is_alive() for thread in started)


def test_s3_gives_the_right_bytes_through_faults_and_after_a_fork(bucket, minio, monkeypatch):
    zone = Zone(open_store(f"{bucket}/lake/published"))
    zone.publish("web", [zone.rows(200) for _ in range(4)])
    version = open_version("web@1", f"{bucket}/lake")
    expected, stream, context = read(version), version.tokens(**SHAPE), multiprocessing.get_context("fork")
    next(stream)
    results = context.Queue()
    child = context.Process(target=lambda: results.put(list(stream)), daemon=True)
    child.start()
    assert np.array_equal(results.get(timeout=60), expected[1:]) and np.array_equal(list(stream), expected[1:])
    child.join(60)
    assert child.exitcode == 0
    with FaultyProxy(minio.port, rate=0.2) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        assert np.array_equal(read(open_version("web@1", zone.url), 2), expected)
        assert sum(len(batch) for batch in version.documents(["id"])) == 800
        assert len(proxy.injected) == 4


def test_the_import_loads_nothing_heavy():
    code = "import sys, lake_reader; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"boto3", "dagster", "numba", "pandas", "pyiceberg", "spacy", "torch", "urllib3"} & set(loaded)


def test_a_slow_file_system_is_read_by_many_threads_with_the_same_result(zone, monkeypatch):
    version, real, threads = open_version("web@1", zone.url), LocalStore.read_range, set()
    expected = read(version)

    def slow(store, key, *span):
        if key.endswith(".parquet"):
            threads.add(threading.current_thread().name)
            threading.Event().wait(0.005)
        return real(store, key, *span)

    monkeypatch.setattr(LocalStore, "read_range", slow)
    assert np.array_equal(read(version), expected) and len(threads) > 2


def test_a_batch_that_is_kept_is_never_overwritten(zone):
    stream = open_version("web@1", zone.url).tokens(4, 1, epochs=2)
    kept = [(batch[0, 1:], batch[0, 1:].copy()) for batch in islice(stream, 0, None, 1000)]
    assert len(kept) > 20 and all(np.array_equal(*pair) for pair in kept)
