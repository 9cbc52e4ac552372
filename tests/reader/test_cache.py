import multiprocessing

import numpy as np
import pytest

from lake_format.errors import UsageError, WithdrawnError
from lake_reader import open_version


def read(zone, **cache):
    stream = open_version("web@1", zone.url, **cache).tokens(32, 4)
    return np.stack(list(stream)), stream.stats


def held(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_second_reading_comes_from_the_cache_and_damage_there_is_only_a_miss(zone, tmp_path):
    expected, cold = read(zone, cache=tmp_path / "cache")
    next((tmp_path / "cache").glob("*/*@1/*")).write_bytes(b"cut short")
    found, warm = read(zone, cache=tmp_path / "cache")
    assert np.array_equal(found, expected) and warm.bytes_read < 0.1 * cold.bytes_read < warm.bytes_cached


@pytest.mark.parametrize("limit", [100, 6000])
def test_jobs_share_a_small_cache_although_one_is_killed(zone, tmp_path, limit):
    cache, context = {"cache": tmp_path / "cache", "cache_size": limit}, multiprocessing.get_context("fork")
    started = context.Event()

    def endless():
        for _ in open_version("web@1", zone.url, **cache).tokens(32, 4, epochs=None):
            started.set()

    job, expected = context.Process(target=endless, daemon=True), read(zone)[0]
    job.start()
    assert started.wait(60) and np.array_equal(read(zone, **cache)[0], expected)
    job.kill()
    job.join()
    assert np.array_equal(read(zone, **cache)[0], expected) and limit // 4 - 25 <= held(tmp_path / "cache") <= limit


def test_a_cache_in_the_lakes_own_folder_evicts_no_original(zone):
    before = {entry.key for entry in zone.store.list()}
    read(zone, cache=zone.url, cache_size="5 KiB")
    assert before < {entry.key for entry in zone.store.list()}


def test_a_withdrawn_versions_bytes_go_when_the_cache_is_next_used(zone, tmp_path):
    list(open_version("web@1", zone.url, cache=tmp_path / "cache").documents())
    assert held(tmp_path / "cache") > 100_000
    zone.withdraw("web@1")
    with pytest.raises(WithdrawnError):
        read(zone, cache=tmp_path / "cache")
    assert held(tmp_path / "cache") <= 8


def test_a_wrong_size_is_refused(zone, tmp_path):
    with pytest.raises(UsageError, match="cache_size"):
        read(zone, cache=tmp_path, cache_size="lots")
