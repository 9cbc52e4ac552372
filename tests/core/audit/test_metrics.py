import re

import pytest
import yaml

from lake_core.audit.metrics import GAUGES
from lake_core.base import clock
from lake_format.errors import LakeError
from tests.support import ROOT
from tests.support.erasing import record
from tests.support.lakes import articles, jsonl


def gauges(box):
    result = box.cli("status", "--metrics")
    assert result.status == 0, result.err
    samples = (line.rpartition(" ") for line in result.out.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in samples}


def test_costs_are_given_by_owner_and_a_shared_shard_counts_once(box):
    box.configure({"news": {"owner": 'the "web" team\\'}, "strict": {"from": "news"}}, over=["news"])
    box.land("news", first := articles(20))
    box.build()
    box.land("news", second := articles(2, seed=1), "d2")
    version, found = box.build(), gauges(box)

    labels = r'{owner="the \"web\" team\\",source="news"}'
    assert [(name, size) for name, size in found.items() if "raw" in name] == [
        (f"lake_raw_bytes{labels}", len(jsonl(first + second)))
    ]
    assert found[f"lake_published_bytes{labels}"] == version.bytes
    of_the_source = [
        stage.cpu_seconds for stage in version.stages if stage.name not in ("cross_source_dedup", "shards")
    ]
    assert found[f"lake_cpu_seconds{labels}"] == pytest.approx(sum(of_the_source), abs=0.05)
    assert found['lake_dataset_state{dataset="web",state="current"}'] == 1
    assert found["lake_needs_a_person"] == found['lake_unpublished_seconds{dataset="web"}'] == 0


def test_what_waits_has_its_age_also_after_a_failed_build(box, monkeypatch):
    box.land("news", [{"text": text, "url": f"https://a.com/{n}"} for n, text in enumerate(articles(3))])
    box.build()
    box.configure(where="false").land("news", articles(2, seed=1), "d2")
    with pytest.raises(LakeError):
        box.build()
    monkeypatch.setattr(clock, "seconds_since", lambda _: 90_000)
    found = gauges(box)
    assert found['lake_unpublished_seconds{dataset="web"}'] == 90_000 and found["lake_erasure_pending_seconds"] == 0
    assert found['lake_dataset_state{dataset="web",state="failed"}'] == found["lake_needs_a_person"] == 1

    record(box, url="https://a.com/1")
    box.lake.zones.inbox.write("news/d3/a.jsonl", jsonl(articles(1, seed=2)))
    found = gauges(box)
    assert found["lake_erasure_pending_seconds"] == 90_000 and 'lake_inbox_waiting_seconds{source="news"}' in found


def test_the_alerts_and_the_manual_name_the_gauges_that_there_are():
    [group] = yaml.safe_load((ROOT / "examples/alerts.yaml").read_text())["groups"]
    assert {name for rule in group["rules"] for name in re.findall(r"lake_\w+", rule["expr"])} < GAUGES.keys()
    assert set(re.findall(r"lake_\w+", (ROOT / "docs/monitoring.md").read_text())) == GAUGES.keys()
