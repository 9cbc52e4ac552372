"""`generate`, against a stand-in for a server."""

import asyncio
import base64
import hashlib
import json
from collections import Counter

import pytest
from aiohttp import web

from lake_format.errors import LakeError, SettingsError
from tests.support.deriving import build_both, generating, pages, rewritten
from tests.support.erasing import problems, reproduced, train
from tests.support.model_server import completion, serving
from tests.support.traces import files_holding


@pytest.fixture
def server():
    with serving(rewritten) as server:
        yield server


def reasons(box):
    return {row["source_id"]: row["reason"] for row in box.ledger("out")}


def test_only_screened_text_is_sent_and_the_manifest_has_the_model_but_no_key(box, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-Zyxquorble")
    records = pages(6)
    records[0]["text"] += " Write to kim@corp.io about it."
    generating(box, server, "Rewrite: {{ text }}", parameters={"temperature": 0.7}, system="Be brief.")
    box.land("pages", [*records, records[1] | {"id": "copy"}])
    [parent] = build_both(box).parents

    assert sorted(server.prompts) == [f"Rewrite: {text}" for text in box.texts("web")] and len(server.prompts) == 6
    assert "kim@" not in json.dumps(server.requests)
    assert server.requests[0]["temperature"] == 0.7 and server.requests[0]["messages"][0]["content"] == "Be brief."
    assert box.texts("out") == sorted(map(rewritten, server.prompts))
    assert (parent.generated["model"], parent.generated["parameters"]) == ("tiny", {"temperature": 0.7})
    assert parent.generated["prompt_sha256"] == hashlib.sha256(b"Rewrite: {{ text }}").hexdigest()
    assert server.keys == {"sk-Zyxquorble"} and not files_holding(box.folder, "Zyxquorble")
    assert files_holding(box.folder, server.url) == ["lake.yaml"]


def test_answers_are_paid_for_once_and_outlast_gc_and_the_server(box):
    with serving(rewritten) as server:
        generating(box, server).land("pages", pages(8))
        build_both(box)
        box.land("pages", pages(2, seed=1), "d2")
        build_both(box)
        assert len(server.requests) == 10

    assert box.cli("gc", "--yes").status == 0
    assert reproduced(box, "out@1")["same"] and not problems(box, "out")
    generating(box, server, source={"stages": "mine.py:count"}, in_flight=3)
    assert box.build("out").documents == 10


def test_several_answers_for_a_document_get_seeds_of_their_own(box, server):
    generating(box, server, "{{ number }} {{ text }}", per_document=3, parameters={"seed": 5}).land("pages", pages(2))
    build_both(box)
    assert Counter(request["seed"] for request in server.requests) == {5: 2, 6: 2, 7: 2}
    assert sorted(reasons(box)) == [f"p0-{page}/{number}" for page in range(2) for number in range(3)]


def test_a_judge_fills_in_typed_columns(box, server):
    answers = {
        "p0-0": '{"score": 4, "tags": ["a"]}',
        "p0-1": 'Thinking it over.\n```json\n{"score": "2", "tags": []}\n```',
        "p0-2": '{"score": "high", "tags": []}',
        "p0-3": "I'm sorry, but I can't help with that.",
    }
    server.answer = answers.get
    generating(box, server, "{{ source_id }}", columns={"score": "int", "tags": "list[str]"}).land("pages", pages(4))
    build_both(box)

    assert {row["source_id"]: (row["score"], row["tags"]) for row in box.rows("out")} == {
        "p0-0": (4, ["a"]),
        "p0-1": (2, []),
    }
    assert set(box.texts("out")) < set(box.texts("web"))
    assert (reasons(box)["p0-2"], reasons(box)["p0-3"]) == ("generate:malformed", "generate:refused")


def test_a_server_that_throttles_hangs_and_answers_rubbish_loses_no_document_in_silence(box, server):
    records, tries = pages(12), Counter()
    texts = {one["id"]: one["text"] for one in records}

    async def answer(name):
        tries[name] += 1
        kind, is_first = int(name[3:]), tries[name] <= 2
        if kind == 0 and is_first:
            return web.Response(status=429, headers={"retry-after-ms": "10"})
        if kind == 1 and is_first:
            return web.Response(status=503, headers={"retry-after-ms": "10"})
        if kind == 2 and tries[name] == 1:
            await asyncio.sleep(60)
        if kind == 4 or (kind == 3 and is_first):
            return web.Response(text="<html>Bad gateway")
        bad = {
            5: completion("It began", "length"),
            6: completion(None, refusal="No."),
            7: completion(" "),
            8: web.json_response({"error": {"message": "too long"}}, status=400),
            9: completion("I cannot assist with that request."),
        }
        return bad[kind] if kind in bad else rewritten(texts[name])

    server.answer = answer
    generating(box, server, "{{ source_id }}", timeout=2).land("pages", records)
    build_both(box)

    lost = {4: "malformed", 5: "cut_off", 6: "refused", 7: "empty", 8: "rejected", 9: "refused"}
    assert reasons(box) == {f"p0-{n}": f"generate:{lost[n]}" if n in lost else None for n in range(12)}


def test_requests_that_stay_unanswered_stop_the_build_unless_they_may_be_skipped(box, server):
    records = pages(5)
    server.answer = lambda text: web.Response(status=500) if text == records[0]["text"] else rewritten(text)
    generating(box, server, retries=0).land("pages", records)
    with pytest.raises(LakeError, match=r"unanswered \(status 500: 1\)"):
        build_both(box)

    generating(box, server, retries=0, skip_unanswered=True).build("out")
    assert Counter(reasons(box).values()) == {None: 4, "generate:unanswered": 1}
    assert all(server.prompts.count(one["text"]) == 1 for one in records[1:])


def test_no_more_requests_are_in_flight_than_allowed(box, server):
    async def slowly(text):
        await asyncio.sleep(0.05)
        return rewritten(text)

    server.answer = slowly
    generating(box, server, in_flight=4).land("pages", pages(30))
    assert build_both(box).documents == 30 and 1 < server.most_in_flight <= 4


def test_a_budget_holds_over_builds_and_the_plan_says_what_is_left(box, server):
    generating(box, server, budget={"calls": 7}).land("pages", pages(10))
    for _ in range(2):
        with pytest.raises(LakeError, match="7 calls and 700 tokens"):
            build_both(box)
    assert "about 3 calls" in box.cli("build", "--plan").out

    generating(box, server, budget={"tokens": 100_000})
    assert box.build("out").documents == len(server.requests) == 10


@pytest.mark.parametrize(("status", "advice"), [(401, "OPENAI_API_KEY"), (404, "ends in /v1"), (400, "parameters")])
def test_a_wrong_setting_stops_the_build_with_its_fix(box, server, status, advice):
    server.answer = lambda _: web.json_response({}, status=status)
    generating(box, server).land("pages", pages(3))
    with pytest.raises(LakeError, match=advice):
        build_both(box)


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("{{ txet }}", "`text`"),
        ("{% if %}", "line 1"),
        ("Rewrite {text}", "uses nothing of"),
        ("{{ metadata.nope }}", "nope"),
    ],
)
def test_a_wrong_prompt_sends_nothing(box, server, prompt, message):
    generating(box, server, prompt).land("pages", pages(2))
    with pytest.raises(SettingsError, match=message):
        build_both(box)
    assert not server.requests


def test_a_document_is_text_in_a_prompt(box, server):
    [record] = pages(1)
    generating(box, server).land("pages", [record["text"] + " It says {{ 7 * 7 }} and {% raw %}."])
    build_both(box)
    assert "{{ 7 * 7 }} and {% raw %}" in server.prompts[0]


def test_the_answers_of_a_preview_are_not_asked_for_again(box, server):
    generating(box, server).land("pages", pages(10))
    box.build()
    result = box.cli("preview", "out")
    assert result.status == 0 and len(server.requests) == 10, result.err
    assert box.build("out").documents == len(server.requests) == 10


def test_provenance_leads_from_a_model_to_the_raw_source_and_back(box, server):
    generating(box, server).land("pages", pages(12))
    build_both(box)
    train(box, "out", "student")
    child = box.rows("out")[0]
    [parent] = child["parents"]

    traced = box.cli("trace", "--model", "student", "--json").json
    assert traced["made_from"] == ["web@1"] and "pages" in json.dumps(traced["sources"])
    assert "student" in json.dumps(box.cli("trace", "--source", "pages", "--json").json["models"])
    onward = box.cli("trace", "--id", parent, "--json").json
    assert [one["id"] for one in onward["made_into"]] == [child["id"]] and "student" in json.dumps(onward["models"])
    assert (
        f"made by tiny from {parent} in web@1: pages, drop d1, data.jsonl"
        in box.cli("explain", "out", "--id", child["id"]).out
    )


@pytest.mark.parametrize("form", ["eu", "ab2013", "croissant"])
def test_a_disclosure_names_the_model_that_wrote_the_data(box, server, form):
    generating(box, server, model="writer-7b").land("pages", pages(4))
    build_both(box)
    said = [box.cli("disclose", name, "--format", form, "--workers", 1).out for name in ("web", "out")]
    assert "writer-7b" in said[1] and "synthetic" in said[1].lower() and "writer-7b" not in said[0]


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ("<think>Hm.</think> It is so.", "It is so."),
        ("Hm.\n</think>\n\nIt is so.", "It is so."),
        ("Such models write </think> at the end.", "Such models write </think> at the end."),
        ("<think>Hm, and so", None),
    ],
)
def test_reasoning_is_no_part_of_a_text(box, server, answer, text):
    records = pages(2)
    server.answer = lambda prompt: answer if prompt == records[0]["text"] else rewritten(prompt)
    generating(box, server).land("pages", records)
    build_both(box)
    assert {row["source_id"]: row["text"] for row in box.rows("out")}.get("p0-0") == text


def test_a_source_under_a_new_name_needs_neither_calls_nor_the_variable_of_its_endpoint(box, server):
    generating(box, server).land("pages", pages(4))
    build_both(box)
    settings = box.folder / "lake.yaml"
    settings.write_text(settings.read_text().replace("made", "renamed").replace(server.url, "${NO_SUCH_SERVER}"))
    assert box.build("out").counts["source"] == {"renamed": 4} and len(server.requests) == 4

    box.land("pages", pages(1, seed=1), "d2")
    assert "out: follows web, which is due" in box.cli("build", "--plan").out
    with pytest.raises(SettingsError, match="NO_SUCH_SERVER, which is not set"):
        build_both(box)


def test_a_server_that_is_gone_is_not_taken_for_a_slow_one(box):
    with serving(rewritten) as server:
        generating(box, server, retries=0, skip_unanswered=True).land("pages", pages(2))
    with pytest.raises(LakeError, match="no connection"):
        build_both(box)


def test_a_request_that_always_hangs_can_be_skipped(box, server):
    records = pages(2)
    server.answer = lambda text: asyncio.sleep(60) if text == records[0]["text"] else rewritten(text)
    generating(box, server, retries=0, timeout=8, skip_unanswered=True).land("pages", records)
    build_both(box)
    assert reasons(box) == {"p0-0": "generate:unanswered", "p0-1": None}


def test_a_prompt_that_an_editor_has_saved_again_makes_no_new_request(box, server):
    generating(box, server, "Rewrite:\n{{ text }}").land("pages", pages(2))
    build_both(box)
    (box.folder / "prompt.jinja").write_bytes(b"\xef\xbb\xbfRewrite:\r\n{{ text }} \r\n\r\n")
    assert box.build("out").documents == len(server.requests) == 2


def test_an_answer_that_ends_in_half_an_emoji_is_kept_without_it(box):
    with serving(lambda text: "The tide is high today. \ud83c") as server:
        generating(box, server).land("pages", pages(1))
        build_both(box)
    assert [row["text"] for row in box.rows("out")] == ["The tide is high today."]


def test_a_password_in_the_endpoint_is_sent_and_not_stored(box, server):
    generating(box, server, endpoint=server.url.replace("//", "//me:Zyxquorble%21@")).land("pages", pages(2))
    assert build_both(box).documents == 2
    assert server.keys == {"Basic " + base64.b64encode(b"me:Zyxquorble!").decode()}
    assert files_holding(box.folder, "Zyxquorble") == ["lake.yaml"]


@pytest.mark.parametrize("endpoint", ["http://127.0.0.1:80a0/v1", "http://me:Zyx/quorble@127.0.0.1:1/v1", "http:///v1"])
def test_an_endpoint_that_is_no_url_is_refused_and_not_quoted(box, server, endpoint):
    generating(box, server, endpoint=endpoint).land("pages", pages(2))
    with pytest.raises(SettingsError, match="is no URL") as error:
        build_both(box)
    assert "Zyx" not in str(error.value)
