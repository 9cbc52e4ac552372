from tests.support.erasing import erase, problems, reproduced
from tests.support.lakes import articles

ONE, TWO, THREE = articles(3, paragraphs=8)


def copies(box, ref="web"):
    found = {row["text"]: row["copies"] for row in box.rows(ref, ["text", "copies"])}
    assert found == {
        row["text"]: row["copies"] for row in box.cli("sql", f'SELECT text, copies FROM "{ref}"', "--json").json
    }
    return found


def test_a_new_copy_changes_the_count_and_rewrites_no_shard(box):
    box.land("a", [ONE, ONE, TWO])
    first = box.build()
    box.land("b", [ONE, f"{ONE} Thanks."], "d2")
    second = box.build()
    assert (copies(box, "web@1"), copies(box, "web@2")) == ({ONE: 2, TWO: 1}, {ONE: 4, TWO: 1})
    assert list(first.shards) == list(second.shards)
    assert (problems(box, "web@2"), reproduced(box, "web@2")["same_bytes"]) == ([], True)


def test_prefer_comes_before_the_order_of_drops(box):
    box.land("crawl", [ONE, TWO])
    box.land("papers", [f"{ONE} Thanks.", THREE], "d2")
    box.build()
    box.configure(prefer=["papers"]).build()
    assert copies(box, "web@1") == {ONE: 2, TWO: 1, THREE: 1}
    assert copies(box, "web@2") == {f"{ONE} Thanks.": 2, TWO: 1, THREE: 1}
    box.land("papers", [TWO], "d3")
    assert box.build().counts["source"] == {"papers": 3}


def test_upsampling_by_copies_outlives_an_erasure_and_a_lost_table(box):
    box.configure(upsample="least(copies, 3)").land(
        "a", [ONE] * 5 + [TWO] * 2 + [{"url": "https://example.com/3", "text": THREE}] * 2
    )
    box.build()
    assert {row["text"]: row["repeats"] for row in box.rows()} == {ONE: 3, TWO: 2, THREE: 2}
    erase(box, url="https://example.com/3")
    assert copies(box, "web@2") == {ONE: 5, TWO: 2}
    assert (problems(box, "web@2"), reproduced(box, "web@2")["same_bytes"]) == ([], True)
    [table] = box.lake.published.manifest("web@2").copies
    next((box.folder / "published").rglob(f"{table.sha256}*")).unlink()
    assert problems(box, "web@2")
    assert box.cli("repair", "--yes").status == box.cli("gc", "--yes").status == 0
    assert copies(box, "web@2") == {ONE: 5, TWO: 2}
