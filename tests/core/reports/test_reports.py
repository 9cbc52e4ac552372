import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lake_core.lineage.run_reports import catch_up
from lake_core.publishing.card import card_key, write_card
from lake_core.publishing.withdrawal import post_notices
from lake_core.questions import search, trace
from lake_format.published import Notice
from lake_reader import training_run
from tests.support.lakes import articles
from tests.support.openlineage import models_below, validate, written_events

HOSTILE = "<script>alert(1)</script> | ![x](http://example.com/x.png)"
TEXTS = articles(12)


@pytest.fixture
def built(box):
    box.configure(
        {"news": {"owner": HOSTILE, "license": HOSTILE}}, top={"mixes": {"prod": {"web": 1}}}, description=HOSTILE
    )
    box.land("news", [*TEXTS[1:], TEXTS[0] + " Write to ada.quill@gmail.com today.", TEXTS[1], "Too short."])
    box.build()
    with training_run("train", box.folder) as run:
        run.open("web")
        run.log_model(HOSTILE)
    return box


def card(box):
    return box.lake.zones.published.read(card_key("web", 1)).decode()


def page(box, ref):
    return Path(box.cli("report", ref, "--json").json["path"]).read_text()


def test_the_card_has_figures_no_document_text_and_no_markup_of_the_users(built):
    text = card(built)
    assert all(row in text for row in ("| Documents | 12 |", "| exact_dedup | 1 |", "| EMAIL_ADDRESS | 1 |"))
    assert not any(words in text for words in (TEXTS[0][:30], "ada.quill", "<script>", "![x]", "Faces"))
    manifest = replace(built.lake.published.manifest("web"), modality="image")
    write_card(built.lake.zones.published, manifest, None)
    assert "models that find faces and text in pictures" in card(built)


@pytest.mark.parametrize("ref", ["web", "prod"])
def test_the_report_is_one_page_with_every_plot(built, ref):
    built.build("prod")
    html = page(built, ref)
    plots = {
        svg.get("aria-label"): "".join(svg.itertext())
        for svg in map(ElementTree.fromstring, re.findall("<svg.*?</svg>", html))
    }
    assert {"Sources", "Languages", "Length", "Language score", "LSH S-curve", "Stage timings"} <= set(plots)
    assert "13 (−1)" in plots["Funnel"]
    assert "too_short" in plots["Removed, by rule"]
    assert "EMAIL_ADDRESS" in plots["Personal data and secrets"]
    assert all(name in plots["Lineage"] for name in ("news", "web@1", "prod@1"))
    assert not re.search(r"<(script|img|link)|\b(src|href)=", html)
    assert TEXTS[0][:30] not in html


def test_a_withdrawn_version_stays_everywhere_and_is_marked(built):
    notice = Notice(reason="A licence ended", withdrawn="2026-02-03T00:00:00Z")
    post_notices(built.lake, [(built.lake.published.manifest("web@1"), notice)])
    built.lake.zones.published.delete_folder("web/shards")
    catch_up(built.lake)
    assert "**Withdrawn** on 2026-02-03" in card(built)
    assert "Withdrawn on 2026-02-03: A licence ended" in page(built, "web@1")
    assert (search(built.lake), search(built.lake, all_versions=True)[0]["status"]) == ([], "withdrawn")
    answer = trace(built.lake, version="web")
    assert (answer["withdrawn"], answer["models"]) == ({"web@1": None}, [HOSTILE])
    events = written_events(built.folder)
    validate(events)
    assert models_below(events, "news") == [HOSTILE]
    [marked] = [e["outputs"][0] for e in events if (e["job"]["name"], e["eventType"]) == ("withdraw/web@1", "COMPLETE")]
    assert marked["facets"]["lake_status"]["status"] == "withdrawn"
