import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lake_format.errors import DamagedError, UnknownVersionError, UsageError, WithdrawnError
from lake_format.manifest import LabelTable
from lake_format.published import labels_key, shard_key
from lake_reader import open_version
from tests.support.versions import make_rows


def ids(batches):
    return [id for batch in batches for id in batch["id"].to_pylist()]


def test_a_lake_is_named_by_folder_zone_pointer_or_environment(zone, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / ".published").write_text(zone.url + "\n")
    for lake in (tmp_path / "lake", zone.url, tmp_path / "other"):
        assert open_version("web", lake=lake).name == "web@1"
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="no lake at"):
        open_version("web")
    monkeypatch.setenv("LAKE_HOME", str(tmp_path / "lake"))
    assert open_version("web").splits == ["train", "validation"]
    with pytest.raises(UnknownVersionError, match="Did you mean `web`"):
        open_version("wbe")


def test_documents_are_the_stored_rows(zone):
    version = open_version("web@1", zone.url)
    stored = pa.concat_tables(
        pq.read_table(zone.store.url(shard_key("web", s.sha256))) for s in version.manifest.shards
    )
    assert pa.Table.from_batches(version.documents(split=None)).equals(stored)
    (batch,) = version.documents(["tokens", "id"], split="validation")
    assert batch.to_pydict() == stored.slice(1600).select(["tokens", "id"]).to_pydict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"split": "valid"}, "validation"), ({"columns": ["txet"]}, "`text`"), ({"columns": []}, "empty")],
)
def test_wrong_arguments_are_refused_at_once(zone, arguments, message):
    with pytest.raises(UsageError, match=message):
        open_version("web@1", zone.url).documents(**arguments)


@pytest.mark.parametrize("shuffle", [False, True])
def test_ranks_share_out_the_documents_in_equal_steps(zone, shuffle):
    version = open_version("web@1", zone.url)
    ranks = [list(version.documents(["id"], shuffle=shuffle, batch_size=41, rank=r, world_size=3)) for r in range(3)]
    assert len({len(batches) for batches in ranks}) == 1
    assert [id for batches in ranks for id in ids(batches)] == ids(version.documents(["id"], shuffle=shuffle))


def test_shuffling_mixes_sources_and_follows_seed_and_epoch(zone):
    version = open_version("web@1", zone.url)
    orders = [ids(version.documents(shuffle=True, seed=s, epoch=e)) for s, e in [(0, 0), (1, 0), (0, 1)]]
    assert len({tuple(order) for order in orders}) == 3
    assert all(sorted(order) == sorted(ids(version.documents())) for order in orders)
    mixed = [len(batch["source"].unique()) == 2 for batch in version.documents(shuffle=True, batch_size=50)]
    assert sum(mixed) > 0.8 * len(mixed)


def test_resuming_at_other_world_sizes_gives_each_document_once(zone):
    version, seen, state = open_version("web@1", zone.url), [], None
    for world_size, steps in [(4, 3), (4, 2), (3, 4), (2, None)]:
        streams = [
            version.documents(["id"], shuffle=True, batch_size=32, rank=rank, world_size=world_size)
            for rank in range(world_size)
        ]
        for stream in streams:
            if state:
                stream.load_state_dict(state)
            seen += ids(stream if steps is None else [next(stream) for _ in range(steps)])
        state = json.loads(json.dumps(streams[-1].state_dict()))
    assert sorted(seen) == sorted(ids(version.documents()))


def test_a_successor_resumes_in_the_old_order(zone):
    version = open_version("web@1", zone.url)
    old, erased = ids(version.documents(shuffle=True)), set(ids(version.documents())[:200])
    stream = version.documents(shuffle=True, batch_size=100)
    next(stream)
    zone.erase("web@1", erased)
    with pytest.raises(WithdrawnError, match="web@2"):
        next(version.documents())
    resumed = open_version("web", zone.url).documents(shuffle=True, batch_size=100)
    resumed.load_state_dict(stream.state_dict())
    assert ids(resumed) == [id for id in old[100:] if id not in erased]


def test_images_come_with_their_labels(zone):
    rows = make_rows([[i] for i in range(5)], modality="image", image=[bytes([i]) * 9 for i in range(5)])
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": rows["id"].take([3, 1]), "stars": [5, 2], "tags": [["a"], []]}), sink)
    data = sink.getvalue().to_pybytes()
    table = LabelTable("ratings", hashlib.sha256(data).hexdigest(), len(data), 2, ["stars", "tags"], 0)
    zone.store.write(labels_key("photos", table.sha256), data)
    zone.publish("photos", [rows], modality="image", labels=(table,))
    (batch,) = open_version("photos", zone.url).documents()
    assert batch["image"].to_pylist() == rows["image"].to_pylist()
    assert batch["tags"].to_pylist() == [None, [], None, ["a"], None]
    assert next(open_version("photos", zone.url).documents(["stars"]))[0].to_pylist() == [None, 2, None, 5, None]
    zone.store.write(labels_key("photos", table.sha256), data + b" ")
    with pytest.raises(DamagedError, match=table.sha256):
        list(open_version("photos", zone.url).documents())


@pytest.mark.parametrize("place", [0, 300, -20])
def test_a_flipped_bit_in_any_column_or_the_footer_names_the_shard(zone, place):
    version = open_version("web@1", zone.url)
    key = shard_key("web", version.manifest.shards[3].sha256)
    data = bytearray(zone.store.read(key))
    data[place] ^= 4
    zone.store.write(key, data)
    with pytest.raises(DamagedError, match=key):
        list(version.documents())
