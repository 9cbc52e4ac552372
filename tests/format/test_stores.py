"""What every store does, whatever is behind it."""

import io
import multiprocessing
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lake_format.errors import MissingObjectError, StorageError
from lake_format.storage import SCHEMES, open_store
from tests.support.clouds import CLOUDS

LARGE = random.Random(0).randbytes(11 << 20)


@pytest.fixture(params=["file", *CLOUDS])
def store(request, place, monkeypatch):
    monkeypatch.setattr("lake_format.storage.bucket.PART_BYTES", 5 << 20)
    for module in ("s3", "gcs", "azure"):
        monkeypatch.setattr(f"lake_format.storage.{module}.PAGE", 3)
    return open_store(place(request.param)).child("zone")


def test_every_kind_of_store_is_in_this_suite():
    assert {SCHEMES[scheme] for scheme in CLOUDS} == set(SCHEMES.values())


@pytest.mark.parametrize("key", ["a/b.bin", "spaces & signs +%20?#/ü 文.txt"])
def test_what_is_written_is_read(store, key):
    store.write(key, b"old")
    store.write(key, memoryview(b"0123456789"))
    assert (store.read(key), store.stat(key).size, [e.key for e in store.list()]) == (b"0123456789", 10, [key])
    assert [store.read_range(key, *r) for r in [(2, 3), (8, 50), (10, 1), (3, 0)]] == [b"234", b"89", b"", b""]
    assert open_store(store.url()).read(key) == b"0123456789"


def test_an_empty_object_is_an_object(store):
    assert store.create("empty", b"")
    with store.open("empty") as file:
        assert store.read("empty") == store.read_range("empty", 0, 5) == file.read() == b""


def test_what_is_absent_is_reported_so(store):
    store.write("folder/file", b"x")
    assert store.stat("absent") is None and store.stat("folder") is None and not list(store.list("absent"))
    for read in (store.read, store.open, lambda key: store.read_range(key, 0, 1)):
        with pytest.raises(MissingObjectError, match="zone/absent"):
            read("absent")
    with pytest.raises(StorageError, match="outside"):
        store.read("../other")


def test_a_large_file_is_written_from_its_position_and_can_be_read_anywhere(store):
    source = io.BytesIO(LARGE)
    source.seek(7)
    assert store.create("large", source) and not store.create("large", LARGE)
    with store.open("large") as file:
        file.seek(-5, io.SEEK_END)
        assert (file.read(), file.tell()) == (LARGE[-5:], len(LARGE) - 7)
        file.seek(0)
        assert file.read(3) + file.read() == LARGE[7:]


@pytest.mark.parametrize("size", [5 << 20, 10 << 20])
def test_a_stream_that_cannot_seek_and_ends_with_a_part_is_written_whole(store, size):
    class Stream(io.BytesIO):
        def seekable(self):
            return False

        def read(self, size=-1):
            return super().read(min(size, 700_000))

    store.write("stream", Stream(LARGE[:size]))
    assert store.read("stream") == LARGE[:size]


def test_a_listing_and_a_look_agree_until_the_object_is_replaced(store):
    store.write("a/key", b"old")
    [listed] = store.list("a")
    assert listed == store.stat("a/key") and abs(listed.modified - time.time()) < 60
    assert store.shows("a/key") and not store.shows("a/other") and list(store.names("a")) == ["key"]
    store.write("a/key", b"newer")
    assert listed != store.stat("a/key")


def test_discarding_partial_writes_keeps_what_is_whole(store):
    store.write("empty", b"")
    store.write("full", b"x")
    store.discard_partial_writes()
    assert sorted(entry.key for entry in store.list()) == ["empty", "full"] and store.keeps_deleted() is None


def test_a_source_that_fails_stores_nothing(store):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell() >= 10 << 20:
                raise RuntimeError("gone")
            return super().read(size)

    with pytest.raises(RuntimeError):
        store.write("half", Failing(LARGE))
    assert not list(store.list())


def test_listings_keep_to_their_folder_over_many_pages(store):
    keys = {f"a/{i}/file" for i in range(8)}
    for key in [*keys, "ab/file"]:
        store.write(key, b"x")
    assert {entry.key for entry in store.list("a")} == keys
    assert sorted(store.folders("a/")) == list("01234567") and sorted(store.folders()) == ["a", "ab"]
    store.delete_folder("a")
    assert [entry.key for entry in store.list()] == ["ab/file"]


def test_deleting_touches_one_key_and_can_be_repeated(store):
    store.write("key", b"1")
    store.write("key2", b"2")
    store.delete("key")
    store.delete("key")
    store.forget_history("key2")
    assert [entry.key for entry in store.list()] == ["key2"]


def test_one_of_many_racing_creators_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda i: store.create("prize", bytes([i])), range(8)))
    assert sum(won) == 1 and store.read("prize") == bytes([won.index(True)])


def test_racing_writers_of_large_objects_leave_one_of_them_whole(store):
    bodies = [bytes([i]) + LARGE[: 6 << 20] for i in range(3)]
    with ThreadPoolExecutor(3) as pool:
        won = list(pool.map(lambda body: store.create("prize", body), bodies))
        list(pool.map(lambda body: store.write("shared", body), bodies))
    assert sum(won) == 1 and store.read("prize") == bodies[won.index(True)] and store.read("shared") in bodies


def test_a_store_that_was_used_works_in_forked_children(store):
    for i in range(6):
        store.write(str(i), bytes([i]) * 5000)
    with multiprocessing.get_context("fork").Pool(3) as pool:
        found = pool.map_async(pickle.loads(pickle.dumps(store)).read, [str(i % 6) for i in range(30)], 1).get(60)
        # They have to end by themselves: Ray, if an earlier test used it, leaves a handler that lets SIGTERM pass.
        pool.close()
        pool.join()
    assert found == [bytes([i % 6]) * 5000 for i in range(30)]
