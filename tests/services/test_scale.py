"""Landing and dedup where they run at scale: on S3, and on Ray."""

from lake_core.engine.ray_engine import RayEngine
from lake_core.landing.ingest import ingest
from lake_format.storage import open_store
from lake_format.storage.s3 import S3Store
from tests.support.copies import assert_as_the_reference, boilerplate, chain, land_in_turns
from tests.support.erasing import MARKER, erase
from tests.support.lakes import articles, jsonl
from tests.support.scaling import scale_down


def test_the_server_copies_what_lands_from_its_own_buckets(box, bucket, minio, monkeypatch):
    theirs, written, write = open_store(minio.new_bucket()), [], S3Store.write
    theirs.write("crawl/a b.jsonl", jsonl(texts := articles(3)))
    monkeypatch.setattr(S3Store, "write", lambda store, key, data: written.append(key) or write(store, key, data))
    drop = ingest(box.configure(top={"storage": bucket}).lake, "a", [theirs.url("crawl")], "d1")
    [file] = box.lake.history.listing(drop.folder)
    assert written and file.key not in written
    box.build()
    assert box.texts() == sorted(texts)


def test_objects_in_another_bucket_are_registered_and_named_on_a_receipt(box, bucket, minio):
    theirs, texts = open_store(minio.new_bucket()), articles(3)
    theirs.write("crawl/a.jsonl", data := jsonl([f"{texts[0]} {MARKER}", *texts[1:]]))
    ingest(box.configure(top={"storage": bucket}).lake, "a", [theirs.url("crawl")], "d1", in_place=True)
    assert box.build().documents == 3
    assert erase(box, containing=MARKER)["not_owned"] == [theirs.url("crawl/a.jsonl")]
    assert (box.texts(), theirs.read("crawl/a.jsonl")) == (sorted(texts[1:]), data)


def test_dedup_in_small_tasks_on_ray_decides_as_the_reference(box, cluster, monkeypatch):
    scale_down(monkeypatch.setattr, 40, fan=2)
    texts = [*boilerplate(90), *chain(45), "each drop", "has a text", "of its own"]
    with RayEngine(None) as engine:
        land_in_turns(box.configure({"a": {"quality": "none"}}), texts, engine=engine)
    assert_as_the_reference(box, texts)
