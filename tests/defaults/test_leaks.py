import base64
import random

import pytest

from lake_format.errors import UsageError, WithdrawnError
from lake_reader import training_run
from tests.support.erasing import MARKER, SHAPE
from tests.support.lakes import articles, jsonl
from tests.support.traces import files_holding

TEXTS = articles(12)
ADDRESS = f"{MARKER.lower()}@example.org"


def test_an_address_in_a_drops_name_is_refused_or_screened(box, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(jsonl(TEXTS[:2]))
    refused = box.cli("ingest", "news", tmp_path / "a.jsonl", "--drop", f"from-{ADDRESS}")
    assert refused.status == 2 and "address" in refused.err
    (folder := box.folder / f"inbox/news/from {ADDRESS}").mkdir(parents=True)
    (folder / "a.jsonl").write_bytes(jsonl(TEXTS[:2]))
    (folder / "_SUCCESS").touch()
    assert box.cli("build", "--workers", 1).status == 0
    assert len(box.rows()) == 2 and not files_holding(box.folder, MARKER)


def test_an_address_in_a_runs_parameters_is_screened_and_in_its_name_refused(box):
    box.land("news", TEXTS[:2])
    box.build()
    with training_run(
        "job", box.folder, params={"notify": ADDRESS, "for": {ADDRESS: [f"<{ADDRESS}>"]}, "lr": 0.1}
    ) as run:
        next(iter(run.open("web@1").tokens(**SHAPE)))
        with pytest.raises(UsageError, match="address"):
            run.log_model(f"for-{ADDRESS}")
        assert not files_holding(box.folder, MARKER)
    assert '"lr": 0.1' in box.cli("trace", "--run", "job", "--json").out and not files_holding(box.folder, MARKER)


@pytest.fixture
def two_versions(box):
    box.land("news", [*TEXTS[:2], f"{TEXTS[2]} {MARKER}"])
    box.build()
    box.land("news", [f"{TEXTS[3]} Quillfeather"], "d2")
    box.build()
    return box


def test_a_name_does_not_fall_back_to_an_older_version_unless_told(two_versions):
    box = two_versions
    assert box.cli("withdraw", "web", "--reason", "A bad record").status == 0
    with pytest.raises(WithdrawnError, match="--roll-back"):
        box.rows("web")
    assert len(box.rows("web@1")) == 3 and box.cli("status", "--check").status == 1
    assert box.cli("build", "--workers", 1).status == 0 and not files_holding(box.folder / "published", "Quillfeather")
    assert box.cli("withdraw", "web@2", "--roll-back").status == 0 and box.rows("web") == box.rows("web@1")


def test_shards_that_no_live_version_lists_leave_the_published_zone(two_versions):
    box = two_versions
    box.cli("withdraw", "web@1", "--reason", "A bad record")
    assert files_holding(box.folder / "published", MARKER) and len(box.rows()) == 4
    box.cli("withdraw", "web@2", "--reason", "A bad record")
    assert not files_holding(box.folder / "published", MARKER)
    assert box.cli("verify", "--all", "--workers", 1).status == 0


def mixed(box, a=None, b=None):
    datasets = {"a": {"sources": ["a"]} | (a or {}), "b": {"sources": ["b"]} | (b or {})}
    box.configure(datasets=datasets, top={"mixes": {"mix": {"a": 1, "b": 1}}})
    return box.cli("build", "--workers", 1)


def test_a_mix_is_refused_if_a_part_trains_on_what_another_was_cleared_of(box):
    (box.folder / "eval.jsonl").write_bytes(jsonl([{"question": TEXTS[0][:400]}]))
    box.land("a", TEXTS[1:4])
    box.land("b", [TEXTS[0], *TEXTS[4:6]])
    cleared = {"decontaminate": ["eval.jsonl"]}
    refused = mixed(box, cleared)
    assert refused.status and "datasets.b.decontaminate" in refused.out + refused.err
    assert not box.lake.published.numbers("mix")
    assert mixed(box, cleared, cleared).status == 0 and box.texts("mix") == sorted(TEXTS[1:6])


def test_a_mix_is_refused_if_a_part_trains_on_a_near_copy_of_a_held_out_page(box):
    box.land("a", files={"train.jsonl": jsonl(TEXTS[1:4]), "validation.jsonl": jsonl(TEXTS[:1])})
    box.land("b", [f"{TEXTS[0]} Edited.", *TEXTS[4:6]])
    refused = mixed(box)
    assert refused.status and "near copies of what a@1 holds out" in refused.out + refused.err
    assert mixed(box, b={"where": "text NOT LIKE '%Edited.'"}).status == 0


def test_a_phone_after_a_figure_goes_a_host_after_a_password_stays_and_base64_is_no_mathematics(box):
    phone, address = articles(2)
    blobs = [base64.encodebytes(random.Random(seed).randbytes(400)).decode() for seed in range(8)]
    texts = [f"{phone}\n\nOpen 24/7(239) 932-2959", f"{address}\n\nhttps://jo:he%2F%2Fo@files.example.com/simple"]
    box.land("news", [*texts, *blobs])
    box.build()
    ends = sorted(text.rpartition("\n")[2] for text in box.texts())
    assert ends == ["Open 24/7<PHONE_NUMBER>", "https://jo:<SECRET>@files.example.com/simple"]
