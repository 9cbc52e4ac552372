"""Any mix of what people do to a lake keeps the promises of docs/architecture.md."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from lake_core.audit.garbage import collect_garbage
from lake_core.publishing.withdrawal import withdraw
from lake_core.questions import trace
from lake_format.errors import WithdrawnError
from tests.support.engines import Counting
from tests.support.erasing import erase, problems, reproduced, train
from tests.support.lakes import Sandbox, articles
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

TEXTS = articles(12)
FORMS = ("{} Write to ann@example.com today.", "{} Updated.", "{}")  # near copies of each other
SETTINGS = ({}, {"splits": {"test": 0.2}}, {"where": "id > '3'"}, {"shard_size": 8000}, {"sample": {"fraction": 0.8}})
pages = st.lists(st.tuples(st.integers(0, len(TEXTS) - 1), st.sampled_from(FORMS)), min_size=1, max_size=4)


def marker(number):
    return f"Zyxq{chr(97 + number)}orble"


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.box, self.settings = Sandbox(self.folder / "lake"), {}
        self.drops = {}  # (source, name): records
        self.rows, self.models = {}, {}  # as first seen, by version; the version, by model
        self.erased, self.relanded = set(), set()
        self.base = None  # the last version, while only new drops have come since

    def teardown(self):
        shutil.rmtree(self.folder)

    def live(self):
        published = self.box.lake.published
        return [f"web@{n}" for n in published.numbers("web") if n not in published.withdrawn_numbers("web")]

    @initialize(first=pages)
    def start(self, first):
        self.ingest("a", first)
        self.build()

    @rule(source=st.sampled_from("ab"), chosen=pages)
    def ingest(self, source, chosen):
        name = f"d{len(self.drops)}"
        texts = [form.format(f"{marker(n)} {TEXTS[n]}") for n, form in chosen] + articles(4, seed=name) + ["Junk."]
        self.drops[source, name] = texts
        self.box.land(source, texts, name)
        self.relanded |= self.erased.intersection(n for n, _ in chosen)

    @rule(chosen=st.sampled_from(SETTINGS))
    def change_settings(self, chosen):
        self.base = self.base if chosen == self.settings else None
        self.settings = chosen
        self.box.configure(**chosen)

    @rule()
    def build(self):
        publication, again = self.box.publish(), Counting()
        self.relanded.clear()
        manifest = publication.manifest
        assert (self.box.publish(engine=again).new, again.tasks) == (False, {}), "cost follows the change"
        if publication.new and self.base and "shard_size" not in self.settings:
            assert set(self.base.shards) <= set(manifest.shards), "cost follows the change"
        if publication.new and not self.erased:
            fresh = Sandbox(self.folder / f"fresh{manifest.number}").configure(**self.settings)
            for (source, name), texts in reversed(self.drops.items()):
                fresh.land(source, texts, name)
            assert fresh.build().shards == manifest.shards, "the same input gives the same bytes"
        self.base = manifest if publication.new else self.base

    @precondition(lambda self: self.rows and self.live())
    @rule(data=st.data())
    def train(self, data):
        version, model = data.draw(st.sampled_from(self.live())), f"m{len(self.models)}"
        train(self.box, version, model)
        self.models[model] = version

    @precondition(lambda self: self.rows and self.live())
    @rule(data=st.data())
    def withdraw(self, data):
        withdraw(self.box.lake, data.draw(st.sampled_from(self.live())), "a mistake")

    @rule(data=st.data())
    def erase(self, data):
        landed = [n for n in range(len(TEXTS)) if any(marker(n) in text for own in self.drops.values() for text in own)]
        number = data.draw(st.sampled_from(landed))
        if number not in self.erased:
            assert files_holding(self.box.folder, marker(number))
            assert erase(self.box, containing=marker(number))
            self.erased.add(number)
            self.base = None

    @rule()
    def gc(self):
        collect_garbage(self.box.lake, delete=True)

    @precondition(lambda self: self.rows and self.live())
    @rule(data=st.data())
    def reproduce(self, data):
        assert reproduced(self.box, data.draw(st.sampled_from(self.live())))["same"]

    @invariant()
    def versions_never_change_account_for_every_record_and_are_screened(self):
        live = self.live()
        for version in (f"web@{number}" for number in self.box.lake.published.numbers("web")):
            manifest, ledger = self.box.lake.published.manifest(version), self.box.ledger(version)
            assert len(ledger) == sum(len(self.drops[s.name, drop.name]) for s in manifest.sources for drop in s.drops)
            if version not in live:
                with pytest.raises(WithdrawnError, match=r"a mistake|asked for"):
                    self.box.rows(version)
                continue
            rows = self.box.rows(version)
            assert self.rows.setdefault(version, rows) == rows
            assert problems(self.box, version) == []
            assert sorted(row["id"] for row in ledger if not row["reason"]) == sorted(row["id"] for row in rows)
        assert not files_holding(self.box.folder / "published", "ann@example.com")

    @invariant()
    def models_trace_both_ways(self):
        for model, version in self.models.items():
            back, sources = trace(self.box.lake, model=model), self.box.lake.published.manifest(version).sources
            assert (back["versions"], back["sources"]) == ([version], [source.name for source in sources])
            assert model in trace(self.box.lake, source="a")["models"]

    @invariant()
    def erased_means_gone(self):
        for number in self.erased:
            # What lands again waits in the raw zone for the next build, which erases it before anything else.
            found = files_holding(self.box.folder, marker(number))
            assert [path for path in found if not (number in self.relanded and path.startswith("raw/"))] == []


TestLife = Life.TestCase
TestLife.settings = settings(
    max_examples=int(os.environ.get("LAKE_LIFE_EXAMPLES", 4)),
    stateful_step_count=14,
    phases=[Phase.generate],  # shrinking would take many minutes
    suppress_health_check=list(HealthCheck),
)
