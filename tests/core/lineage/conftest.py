import numpy as np
import pytest

from lake_reader import training_run
from tests.support.lakes import Sandbox, articles
from tests.support.versions import Zone, make_rows


class UniqueZone(Zone):
    """Documents have no end token, so that even the last token of one says whose it is."""

    def rows(self, count, source="news", split="train"):
        made = super().rows(count, source, split)
        documents = [np.frombuffer(tokens, "<u4")[:-1].tolist() for tokens in made["tokens"].to_pylist()]
        rows = make_rows(documents, source, split)
        for id, tokens in zip(rows["id"].to_pylist(), rows["tokens"].to_pylist(), strict=True):
            self.owner |= dict.fromkeys(np.frombuffer(tokens, "<u4").tolist(), id)
        return rows


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A lake in which each source reaches other models. Tests only read it.

    news -> web@1 -> first -> tuned;  news, blogs -> web@2 -> second;  law -> strict -> legal@1 -> prod@1 -> mixed
    """
    box = Sandbox(tmp_path_factory.mktemp("history") / "lake")
    sources = {
        "news": {"owner": "Rédaction", "license": "CC0-1.0"},
        "law": {"license_field": "licence"},
        "strict": {"from": "law"},
    }
    datasets = {
        "web": {"sources": ["news", "blogs*", "spam*"], "where": "source <> 'spam'", "shard_size": "20KB"},
        "legal": {"sources": ["strict"], "description": "Statutes, 100% of them."},
    }
    box.configure(sources, datasets, {"mixes": {"prod": {"web@1": 0.5, "legal@1": 0.5}}})
    box.land("news", articles(20, seed=1))
    box.build()
    for seed, source in enumerate(("blogs", "spam"), 2):
        box.land(source, articles(10, seed=seed))
    box.land("law", [{"text": text, "licence": "MIT"} for text in articles(10, seed=4)])
    for name in ("web", "legal", "prod"):
        box.build(name)
    for model, ref in {"first": "web@1", "second": "web@2", "mixed": "prod@1"}.items():
        with training_run(f"make-{model}", box.folder, run_id=f"run-{model}") as run:
            stream = run.open(ref).tokens(256, 4)
            for _ in range(5):
                next(stream)
            run.log_model(model, uri=f"s3://models/{model}", step=5)
    with training_run("tune", box.folder, run_id="run-tuned") as run:
        run.log_model("tuned", parent="first")
    return box


@pytest.fixture
def reached():
    """The models that each source of `history` has touched."""
    return {
        "news": ["first", "mixed", "second", "tuned"],
        "blogs": ["second"],
        "law": ["mixed"],
        "strict": ["mixed"],
        "spam": [],
    }


@pytest.fixture
def zone(box):
    """Versions whose every token is unique, in the lake of `box`."""
    box.lake.prepare()
    made = UniqueZone(box.lake.zones.published)
    made.publish("web", [made.rows(60), made.rows(60, "blogs"), made.rows(20, split="validation")], group_bytes=1024)
    return made
