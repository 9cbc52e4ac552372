"""`lake find`, the ledger in SQL, and `lake diff` of a derived source."""

from lake_core.base.tasks import InlineEngine
from lake_core.review.browser.site import Site
from lake_core.review.find import records_of
from tests.core.stages.filters.samples import ARTICLE, GERMAN
from tests.support.erasing import erase
from tests.support.lakes import articles


def test_find_shows_kept_and_removed_documents_and_says_what_it_reads(box):
    box.land("a", [f"{ARTICLE} Ünï 100%_* mail ann@example.org now.", "Too short: ÜNÏ 100%_*", *articles(2)])
    box.build()
    result = box.cli("find", "ünï 100%_*", "--json")
    assert [(one["reason"], one["screened"]) for one in result.json] == [(None, True), ("heuristics:too_short", False)]
    assert "Ünï 100%_* mail <EMAIL_ADDRESS>" in result.json[0]["snippet"]
    assert "curated zone" in result.err
    assert [one["as_landed"] for one in box.cli("find", "ann@example.org", "web@1", "--json").json] == [True]
    assert "--limit" in box.cli("find", "ünï", "--limit", 1).err
    assert box.cli("find", "nowhere to be found", "--json").json == []


def test_sql_has_the_ledger_with_the_values_that_explain_gives(box):
    box.configure({"a": {"by_language": {"de": {"rules": {"too_short": 500}}}}}).land("a", [ARTICLE, GERMAN, " "])
    box.build()
    rows = box.cli("sql", 'FROM "web@1/ledger" ORDER BY record', "--json").json
    assert [{key: row[key] for key in entry} for row, entry in zip(rows, box.ledger(), strict=True)] == box.ledger()
    for row, text in zip(rows, (ARTICLE, GERMAN), strict=False):
        [path] = box.cli("explain", "web", "--text", text[:30], "--json").json
        [measures] = [stage["measures"] for stage in path["stages"] if stage["stage"] == "heuristics"]
        assert {one["rule"]: row[one["rule"]] for one in measures} == {one["rule"]: one["value"] for one in measures}
    assert rows[2]["too_short"] is None
    twice = 'SELECT count(*) n FROM "web/ledger" a JOIN "web/ledger" b USING (record) JOIN web ON web.id = a.id'
    assert box.cli("sql", twice, "--json").json == [{"n": 1}]


def test_a_derived_source_is_compared_with_its_parent_by_raw_record(box):
    same = articles(1, paragraphs=1)[0]
    sources = {"strict": {"from": "a", "languages": "en", "clean_lines": True}}
    box.configure(sources, {"web": {"sources": ["a"]}, "other": {"sources": ["strict"]}})
    box.land("a", [f"{ARTICLE}\nShare this page", GERMAN, same])
    box.build(), box.build("other")
    found = box.cli("diff", "web", "other", "--json").json
    assert [found[key] for key in ("added", "removed", "changed", "unchanged")] == [1, 2, 1, 1]
    assert [one["reason"] for one in found["removed_by"]] == ["changed", "language:other_language"]
    changed, removed = found["examples"]
    assert (changed["was"], removed["text"][:30]) == (f"{changed['text']} Share this page", GERMAN[:30])
    assert {"name": "sources.strict.languages", "from": [], "to": ["en"]} in found["settings"]


def test_a_diff_counts_documents_that_changed_source(box):
    box.configure(datasets={"web": {}, "other": {"prefer": ["b"]}}).land("a", articles(3))
    box.land("b", articles(1))
    box.build(), box.build("other")
    found = box.cli("diff", "web", "other", "--json").json
    assert (found["unchanged"], found["other_source"]) == (3, 1)


def test_a_limit_covers_the_languages_that_inherit_it_and_a_page_shows_cut_lines(box):
    own = {"clean_lines": True, "paragraph_dedup": True, "by_language": {"de": {"rules": {"too_short": 5}}}}
    own["quality"] = "gopher"
    first, second = articles(2, paragraphs=2)
    repeated = first.split("\n")[0]
    box.configure({"a": own}).land("a", [first, f"{second}\nShare this page\n{repeated}", GERMAN])
    box.build()
    site = Site(box.lake, InlineEngine(), "web")
    tried = site.page("/measure", {"source": "a", "key": "heuristics:too_long", "limit": "6"})
    assert "would remove <b>3</b>" in tried
    assert "a limit of their own: de" in site.page("/measure", {"source": "a", "key": "heuristics:too_short"})
    assert records_of(box.lake, box.lake.published.manifest("web"))["a"].lines_cut((0, 1)) == {
        "cleaned": ["Share this page"],
        "paragraph_dedup": [repeated],
    }
    assert "too_short" in box.cli("sql", 'SELECT too_shrt FROM "web/ledger"').err


def test_erased_records_leave_the_funnel_at_its_first_step(box):
    box.configure({"a": {"paragraph_dedup": True}}).land("a", [*articles(3), f"{articles(1, 5)[0]} Quillfeather"])
    box.build()
    erase(box, containing="Quillfeather")
    box.land("a", articles(1, 7), "d2")
    first, *rest = box.build().stages
    assert (first.records_in, first.removed) == (5, {"erased": 1})
    assert {(step.records_in, step.records_out) for step in rest} == {(4, 4)}
