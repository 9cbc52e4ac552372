import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lake_core.review import sample
from tests.support.erasing import MARKER, erase, record, stored
from tests.support.lakes import articles, jsonl

pytestmark = pytest.mark.slow

WORDS = " ".join(articles(40)).split()


def of_length(words, seed=0):
    return " ".join(random.Random(f"{words} {seed}").choices(WORDS, k=words))


def previewed(box, *options):
    return box.cli("preview", "web", "--json", *options).json


def parquet(texts):
    pq.write_table(pa.table({"text": texts}), file := io.BytesIO(), row_group_size=200)
    return file.getvalue()


def test_a_small_source_is_judged_whole_as_a_build_would_and_nothing_is_left_behind(box):
    box.configure({"a": {"paragraph_dedup": True}}, where="length(text) < 3000")
    box.land("a", [*(of_length(n) for n in (20, 48, 49, 70, 900)), *articles(5), *articles(2), {"no": "text"}])
    before = stored(box, "published", "raw")
    [found] = previewed(box)["sources"]
    assert stored(box, "published", "raw") == before
    assert not list((box.folder / "curated").rglob("*.parquet"))
    box.build()
    reasons = [row["reason"] for row in box.ledger()]
    assert {one["reason"]: one["removed"] for one in found["rules"]} == {r: reasons.count(r) for r in reasons if r}
    assert (found["kept"], found["share_sampled"], found["margin"]) == (reasons.count(None), 1, 0)
    [limit] = [one for one in found["limits"] if one["reason"] == "heuristics:too_short"]
    assert [one["value"] for one in limit["just_removed"] + limit["just_passed"][:1]] == [49, 48, 70]
    assert limit["just_removed"][0]["text"][:50] == of_length(49)[:50]


def test_it_says_what_changes_against_the_latest_version(box):
    box.land("a", [of_length(30), of_length(40), *articles(3)])
    box.build()
    assert "The same records are kept" in box.cli("preview", "web").out
    found = previewed(box.configure({"a": {"rules": {"too_short": 35}}}))
    assert found["settings"] == [{"name": "sources.a.rules.too_short", "from": None, "to": 35}]
    [change] = found["sources"][0]["changes"]
    assert (change["from"], change["to"], change["records"]) == ("heuristics:too_short", "kept", 1)
    assert previewed(box.configure({"a": {"rules": {"too_short": 9999}}}))["sources"][0]["kept"] == 0
    assert box.lake.published.numbers("web") == [1]


@pytest.mark.parametrize(
    "files",
    [
        lambda texts: {"all.jsonl": jsonl(texts)},
        lambda texts: {"all.jsonl": b"\xef\xbb\xbf" + jsonl(texts).replace(b"\n", b"\r\n\r\n")},
        lambda texts: {"all.jsonl.gz": gzip.compress(jsonl(texts))},
        lambda texts: {"all.parquet": parquet(texts)},
        lambda texts: {f"{at:05}.jsonl": jsonl(texts[at : at + 20]) for at in range(0, len(texts), 20)},
    ],
    ids=["plain", "windows", "gzip", "parquet", "small files"],
)
def test_each_record_has_the_same_chance_whatever_its_length_and_place(box, files):
    box.configure({"a": {"near_dedup": False}})
    box.land("a", files=files([of_length(300 if n < 3000 else 20, n) for n in range(10_000)]))
    first, again, other = (previewed(box, "--records", 2000, "--seed", seed)["sources"][0] for seed in (0, 0, 1))
    assert first == again != other
    assert 0 < first["share_sampled"] < 0.6
    assert first["files_read_in_part"] == 0
    [short] = [rule["removed"] for rule in first["rules"] if rule["reason"] == "heuristics:too_short"]
    assert short / first["records"] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet"])
def test_a_large_file_that_cannot_be_entered_is_read_in_part_and_that_is_said(box, monkeypatch, name):
    monkeypatch.setattr(sample, "_SCANNED_BYTES", 1 << 18)
    texts = [of_length(200, n) for n in range(5000)]
    box.land("a", files={name: parquet(texts) if "parquet" in name else gzip.compress(jsonl(texts))})
    [found] = previewed(box, "--records", 200)["sources"]
    assert (found["files_read_in_part"], 100 < found["records"] < 400) == (1, True)
    assert not any(rule["reason"].startswith("extracted") for rule in found["rules"])
    assert "Only the start of 1 file" in box.cli("preview", "web", "--records", 200).out


def test_a_cut_over_sources_of_different_sizes_is_that_of_the_whole(box):
    sources = {name: {"quality": "none", "near_dedup": False} for name in "ab"}
    box.configure(sources, {"web": {"top": {"by": "(source = 'b')::int", "fraction": 0.2}}})
    box.land("a", [of_length(20, n) for n in range(9000)])
    box.land("b", [of_length(21, n) for n in range(1000)])
    shares = [one["kept"] / one["records"] for one in previewed(box, "--records", 1000)["sources"]]
    assert shares == pytest.approx([1 / 9, 1], abs=0.02)


def test_it_shows_nothing_that_is_erased_or_about_to_be(box):
    box.land("a", [f"{MARKER} is short.", *articles(3)])
    assert MARKER in box.cli("preview", "web").out
    record(box, containing=MARKER)
    assert "An erasure is pending" in box.cli("preview", "web").err
    erase(box, containing=MARKER)
    assert MARKER not in str(previewed(box))
    box.land("a", [f"{MARKER} is short."], "d2")
    assert MARKER not in box.cli("preview", "web").out
