import pytest

from lake_reader import training_run
from tests.support.crawls import capture, land_crawl
from tests.support.erasing import SHAPE, erase_by_command, train
from tests.support.lakes import articles, jsonl

TEXTS = articles(14)
CRAWLED = {"about": {"obtained": "own_crawl"}}


def disclosed(box, subject, form="eu"):
    result = box.cli("disclose", subject, "--format", form, "--workers", 1)
    assert result.status == 0, result.err
    return result.out


def test_two_datasets_of_one_source_count_each_document_once_with_every_licence(box):
    licenses = ["CC-BY-4.0"] * 7 + ["MIT"] * 2 + ["CC-BY-NC-4.0"] * 4
    box.land("papers", [{"text": text, "terms": name} for text, name in zip(TEXTS, licenses, strict=False)])
    datasets = {"free": {"where": "license <> 'CC-BY-NC-4.0'"}, "rest": {"where": "license <> 'CC-BY-4.0'"}}
    box.configure({"papers": {"license_field": "terms"}}, datasets, {"mixes": {"mix": {"free": 1, "rest": 1}}})
    for name in ("free", "rest", "mix"):
        box.build(name)
    assert "| text | 13 |" in disclosed(box, "mix")
    for form in ("eu", "ab2013"):
        assert "CC-BY-4.0 (7), CC-BY-NC-4.0 (4), MIT (2)" in disclosed(box, "mix", form).replace("\\", "")


def test_a_disclosure_says_what_each_version_did_about_reservations(box):
    land_crawl(box, capture("https://a.example/1"), capture("https://a.example/2", header="X-Robots-Tag: noai"))
    for action, model, parent in (("mark", "base", None), ("honor", "child", "base")):
        version = box.configure({"crawl": {"opt_outs": action}}).build().name
        with training_run(model, box.folder) as run:
            next(iter(run.open(version).tokens(**SHAPE)))
            run.log_model(model, step=1, parent=parent)
    text = disclosed(box, "child")
    assert "| web@1 | crawl | marked, and not removed" in text and "| web@2 | crawl | removed |" in text


def test_an_erasure_changes_no_figure_of_a_disclosure_and_is_stated(box):
    box.configure({"crawl": CRAWLED})
    land_crawl(box, *(capture(f"https://big.example/{n}") for n in range(3)), capture("https://small.example/1"))
    train(box, box.build().name, "tiny")
    before = disclosed(box, "tiny").splitlines()
    erase_by_command(box, "--source", "crawl")
    after = disclosed(box, "tiny").splitlines()
    added = [line for line in after if line not in before]
    assert set(before) <= set(after) and any("big.example" in line for line in after)
    assert len(added) == 3 and "took 4 records out of the lake" in added[0]


def reads(box, id):
    return {one["model"]: one["read"] for one in box.cli("trace", "--id", id, "--json").json["model_reads"]}


def test_a_run_that_reads_documents_and_validates_on_tokens_is_not_said_to_have_missed_one(box):
    box.land("news", files={"train.jsonl": jsonl(TEXTS[:4]), "validation.jsonl": jsonl(TEXTS[4:6])})
    box.build()
    with training_run("job", box.folder) as run:
        version = run.open("web@1")
        [id, *_] = next(iter(version.documents(["id"])))["id"].to_pylist()
        list(version.tokens(**SHAPE, split="validation"))
        run.log_model("tiny", step=1)
    assert reads(box, id) == {"tiny": None}
    assert box.cli("trace", "--id", id, "--json").json["reads"][0]["read"] is None
    assert "unknown" in box.cli("trace", "--id", id).out


def test_jobs_of_two_ray_clusters_stay_apart_and_an_unknown_parent_is_outside(box, monkeypatch):
    box.land("news", TEXTS[:3])
    box.build()
    monkeypatch.setenv("RAY_JOB_ID", "01000000")
    for model, parent in (("base", None), ("tuned", "bsae")):
        with training_run("job", box.folder) as run:
            next(iter(run.open("web@1").tokens(**SHAPE)))
            run.log_model(model, step=1, parent=parent)
    assert len(box.cli("trace", "--version", "web@1", "--json").json["runs"]) == 2
    assert box.cli("trace", "--model", "tuned", "--json").json["outside"] == ["bsae"]
    assert "outside" in box.cli("trace", "--model", "tuned").out.lower()


def test_a_mix_follows_a_part_that_differs_only_in_labels(box):
    box.land("news", [{"id": n, "text": TEXTS[n]} for n in range(3)])
    labels = [{"source": "ratings", "of": "news"}]
    box.configure({"ratings": {"modality": "table"}}, top={"mixes": {"mix": {"web": 1}}}, over=["news"], labels=labels)
    for stars in (1, 5):
        box.land("ratings", [{"id": n, "stars": stars} for n in range(3)], f"d{stars}")
        assert box.cli("build", "--workers", 1).status == 0
        assert {row["stars"] for row in box.rows("mix")} == {stars}


@pytest.mark.parametrize(("text", "status"), [(TEXTS[0], 1), (TEXTS[9], 0)])
def test_overlap_tells_a_script(box, tmp_path, text, status):
    box.land("news", TEXTS[:3])
    box.build()
    (tmp_path / "eval.jsonl").write_bytes(jsonl([{"question": text[:400]}]))
    assert box.cli("overlap", "web", tmp_path / "eval.jsonl", "--workers", 1).status == status


def test_status_tells_a_script_of_a_blocked_dataset(box):
    box.land("news", TEXTS[:3])
    box.cli("build", "--workers", 1)
    assert box.cli("status", "--check").status == 0
    box.land("news", drop="d2", files={"a.jsonl": b"{broken\n" * 99})
    box.cli("build", "--workers", 1)
    assert (box.cli("status").status, box.cli("status", "--check").status) == (0, 1)
