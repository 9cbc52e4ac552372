"""A stream from MinIO over a long run: its credentials change, its storage goes away, and it has many ranks."""

import threading
from itertools import islice

import numpy as np
import pytest

from lake_format.errors import WithdrawnError
from lake_format.storage import clients, open_store, s3
from lake_reader import open_version, prefetch, watch
from tests.support.minio import Keys
from tests.support.versions import Zone


@pytest.fixture
def zone(bucket):
    zone = Zone(open_store(f"{bucket}/published"))
    zone.publish("web", [zone.rows(400) for _ in range(4)], group_bytes=512)
    return zone


def test_a_stream_outlives_its_first_credentials_although_the_next_come_late(zone, minio, monkeypatch, tmp_path):
    whole, keys = np.stack(list(open_version("web@1", zone.url).tokens(16, 2))), Keys(minio, tmp_path / "keys")
    keys.issue()
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys.file))
    monkeypatch.setattr(clients, "_clients", {})
    monkeypatch.setattr(prefetch, "_AHEAD_GROUPS", 2)
    stream = open_version("web@1", zone.url).tokens(16, 2)
    first = list(islice(stream, 5))
    keys.revoke()
    requests, agent = stream.stats.requests, threading.Timer(3, keys.issue)
    agent.start()
    assert np.array_equal([*first, *stream], whole) and stream.stats.requests > requests + 50
    agent.join()


def test_many_ranks_seldom_list_and_all_learn_of_a_withdrawal(zone, monkeypatch):
    version, listings, real = open_version("web@1", zone.url), [], s3.S3Store.list
    monkeypatch.setattr(s3.S3Store, "list", lambda store, prefix: listings.append(prefix) or real(store, prefix))
    monkeypatch.setattr(watch, "TRUST_SECONDS", -1)
    watches = [version._opened.watch(world_size=1000) for _ in range(100)]
    for one in watches:
        one.check()
    assert len(listings) < 10
    zone.withdraw("web@1")
    for one in watches[:10]:
        with pytest.raises(WithdrawnError):
            one.check()
