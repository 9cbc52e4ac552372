import io
import stat

import pytest

from lake_core.base.drop_names import drop_order
from lake_core.base.listing import read_listing
from lake_core.catalog.drops import drops_of
from lake_core.erasure.find.files import raw_files
from lake_core.landing import inbox
from lake_core.landing.copies import ChangedFileError, Incoming
from lake_core.landing.drops import land
from lake_core.landing.ingest import ingest
from lake_format.errors import AccessDeniedError, UsageError
from lake_format.storage import LocalStore
from tests.support.lakes import articles, jsonl


def put(box, path, data=b'{"text": "some words"}\n'):
    file = box.folder / "inbox" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return file


def names(box, drop):
    return [file.name for file in read_listing(box.lake.zones.curated, drop.folder)]


def test_drops_sort_by_number_with_later_parts_just_after_their_drop():
    ordered = ["2024", "crawl", "crawl~1", "crawl~2", "crawl~10", "crawl-2", "crawl-2~1", "crawl-2a", "crawl-10"]
    assert sorted(ordered[3:] + ordered[:3], key=drop_order) == ordered


def test_the_private_zones_are_closed_to_other_users(box):
    box.land("a", articles(1))
    modes = {
        zone: stat.S_IMODE((box.folder / zone).stat().st_mode) for zone in ("inbox", "raw", "curated", "published")
    }
    assert modes == {"inbox": 0o700, "raw": 0o700, "curated": 0o700, "published": 0o755}


def test_landing_again_adds_only_what_is_new_as_a_later_drop(box):
    first, second = jsonl(articles(2)), jsonl(articles(2, seed=1))
    box.land("a", files={"x.jsonl": first})
    before = box.build()
    assert box.land("a", files={"x.jsonl": first}) is None
    later = box.land("a", files={"x.jsonl": second, ".DS_Store": b"junk"})
    assert (later.name, names(box, later)) == ("d1~1", ["x.jsonl"])
    assert box.build().documents == 4
    assert len(box.rows(before.name)) == 2


def test_a_drop_that_sorts_early_gets_a_warning(box, tmp_path):
    box.land("a", articles(1), "d2")
    (tmp_path / "x.jsonl").write_bytes(jsonl(["words"]))
    assert "sorts before drop d2" in box.cli("ingest", "a", tmp_path / "x.jsonl", "--drop", "d1").err
    assert (tmp_path / "x.jsonl").exists()


def test_files_of_one_name_from_different_folders_both_land(box, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x.jsonl").write_bytes(jsonl([folder]))
    drop = ingest(box.lake, "a", [str(tmp_path / "a/x.jsonl"), str(tmp_path / "b/x.jsonl")])
    assert names(box, drop) == ["2/x.jsonl", "x.jsonl"]


@pytest.mark.parametrize(("source", "drop"), [("../a", "d"), ("a|b", "d"), ("a", "../d"), ("a", ".."), ("a", "")])
def test_names_that_could_escape_are_refused(box, source, drop):
    with pytest.raises(UsageError, match="cannot name"):
        box.land(source, ["words"], drop)


def test_a_file_that_changes_while_it_is_read_lands_nothing(box):
    class Changing(io.BytesIO):
        def seek(self, *place):
            self.getbuffer()[0] = 0
            return super().seek(*place)

    with pytest.raises(ChangedFileError):
        land(box.lake, "a", "d", [Incoming("x", 5, lambda: Changing(b"hello"))])
    assert not drops_of(box.lake.catalog, "a")
    assert not raw_files(box.lake.zones)


def test_a_drop_waits_until_it_has_settled_or_is_marked_and_then_leaves_the_inbox(box):
    box.configure(top={"settle_seconds": 3600})
    put(box, "a/crawl 1/inner/x.jsonl")
    assert inbox.land_inbox(box.lake, "a") == []
    put(box, "a/crawl 1/_SUCCESS", b"")
    [drop] = inbox.land_inbox(box.lake, "a")
    assert (drop.name, names(box, drop)) == ("crawl 1", ["inner/x.jsonl"])
    assert list((box.folder / "inbox/a").iterdir()) == []


def test_a_marker_that_was_copied_before_the_data_vouches_for_nothing(box):
    box.configure(top={"settle_seconds": 3600})
    marker, data = put(box, "a/d/_SUCCESS", b""), put(box, "a/d/part-0.jsonl")
    while data.stat().st_ctime <= marker.stat().st_ctime:
        data.touch()
    assert inbox.land_inbox(box.lake, "a") == []


def test_a_file_that_cannot_be_read_holds_up_no_other_drop_and_is_not_named(box, monkeypatch):
    put(box, "a/d1/ann-lee.jsonl")
    put(box, "a/d2/x.jsonl")
    opened = LocalStore.open

    def refuse(store, key):
        if "ann-lee" in key:
            raise AccessDeniedError(f"Cannot read {store.url(key)}: permission denied.")
        return opened(store, key)

    monkeypatch.setattr(LocalStore, "open", refuse)
    with pytest.raises(AccessDeniedError, match="drop d1") as raised:
        inbox.land_inbox(box.lake, "a")
    assert ("ann-lee" in str(raised.value), raised.value.__context__) == (False, None)
    assert [drop.name for drop in drops_of(box.lake.catalog, "a")] == ["d2"]


def test_an_unfinished_download_holds_its_drop_back(box):
    put(box, "a/d/x.jsonl")
    put(box, "a/d/y.jsonl.part")
    assert inbox.land_inbox(box.lake, "a") == []


def test_loose_files_make_a_drop_and_hidden_ones_are_not_deleted(box):
    loose, hidden = put(box, "a/x.jsonl"), put(box, "a/.notes")
    [drop] = inbox.land_inbox(box.lake, "a")
    assert names(box, drop) == ["x.jsonl"]
    assert (loose.exists(), hidden.exists()) == (False, True)


def test_a_file_overwritten_during_landing_stays_to_land_again(box, monkeypatch):
    file = put(box, "a/d/x.jsonl")

    def land_then_overwrite(*arguments):
        drop = land(*arguments)
        file.write_bytes(jsonl(["something newer"]))
        return drop

    with monkeypatch.context() as patch:
        patch.setattr(inbox, "land", land_then_overwrite)
        inbox.land_inbox(box.lake, "a")
    assert [drop.name for drop in inbox.land_inbox(box.lake, "a")] == ["d~1"]


def test_status_says_what_in_the_inbox_cannot_land(box):
    put(box, "stray.jsonl")
    put(box, "my news/d/x.jsonl")
    out = box.cli("status").out
    assert "stray.jsonl lies directly in the inbox" in out
    assert "'my news' cannot name a source" in out


def test_an_empty_file_leaves_the_inbox_with_a_warning(box):
    put(box, "news/d1/a.jsonl", jsonl(articles(2)))
    put(box, "news/d1/b.jsonl", b"")
    put(box, "news/d1/_SUCCESS", b"")
    assert "Empty files in drop d1 of news: 1." in box.cli("build", "--workers", 1).err


def test_a_bucket_of_s3_express_is_refused(box):
    with pytest.raises(UsageError, match="general purpose bucket"):
        ingest(box.lake, "news", ["s3://crawls--use1-az4--x-s3/pages"], "d1")
