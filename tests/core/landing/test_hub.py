"""`hf://` URLs, against a small Hub on loopback.

The library reads HF_ENDPOINT as it is imported, so each command runs in a process of its own.
"""

import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.lakes import articles, cli_process, jsonl

pytestmark = pytest.mark.slow

TEXTS = articles(6)
NEW, OLD = "a" * 40, "b" * 40
REFUSED, TRAIN = "secret/a.jsonl", "data/train-00000-of-00001.jsonl"
COMMITS = {
    NEW: {
        ".gitattributes": b"",
        "README.md": b"---\nlicense: mit\n---\n",
        TRAIN: jsonl(TEXTS[:4]),
        "data/test-00000-of-00001.jsonl": jsonl(TEXTS[4:]),
        "more/a [1].jsonl": jsonl(TEXTS[:1]),
        REFUSED: jsonl(TEXTS[:1]),
    },
    OLD: {"old.jsonl": jsonl(TEXTS[:1])},
}
REVISIONS = {"main": NEW, "refs/convert/parquet": OLD, NEW: NEW, OLD: OLD}
URL = "hf://datasets/ann/news"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        route = r"(?:/api)?/datasets/ann/(\w+)(?:/(revision|tree|resolve|paths-info)/([^/]+)/?(.*))?"
        found = re.fullmatch(route, urlsplit(self.path).path)
        name, action, revision, path = (unquote(part or "") for part in found.groups())
        commit = REVISIONS.get(revision or "main")
        if name != "news":
            self.answer(b"", 401 if name == "gated" else 404, "GatedRepo" if name == "gated" else "RepoNotFound")
        elif commit is None:
            self.answer(b"", 404, "RevisionNotFound")
        elif action == "resolve":
            self.send_file(path, COMMITS[commit][path])
        elif action == "tree":
            self.send_tree(COMMITS[commit], f"{path}/" if path else "")
        else:
            self.answer(json.dumps({"id": "ann/news", "sha": commit}).encode())

    def send_file(self, path, data):
        self.server.seen.append((path, self.headers["Range"]))
        if path == REFUSED:
            self.answer(b"", 403)
        elif self.server.faults and path == TRAIN:
            self.misbehave(self.server.faults.pop(0), data)
        elif self.headers["Range"]:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.answer(data[first : last + 1], 206)
        else:
            self.answer(data)

    def misbehave(self, fault, data):
        if fault == "other bytes":
            self.answer(data.swapcase())
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()

    def send_tree(self, files, prefix):
        entries = {name.rpartition("/")[0]: {"type": "directory"} for name in files if "/" in name}
        for name, data in files.items():
            lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
            entries[name] = {"type": "file", "size": len(data)} | ({"lfs": lfs} if name.startswith("data/") else {})
        deep = "recursive=true" in self.path.lower()
        own = [name for name in entries if name.startswith(prefix) and (deep or "/" not in name[len(prefix) :])]
        body = json.dumps([{"path": name, "oid": NEW} | entries[name] for name in own]).encode()
        self.answer(*((body,) if own else (b"", 404, "EntryNotFound")))

    def answer(self, body, status=200, error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Error-Code", error)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Proxy(BaseHTTPRequestHandler):
    """It notes each request, and passes none on."""

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.send_error(403)

    do_GET = do_HEAD = do_POST = do_CONNECT

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.seen, server.faults, server.address = [], [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hub():
    with serving(Hub) as server:
        yield server


@pytest.fixture
def ingest(box, hub, tmp_path):
    """Runs `lake ingest`, and fails if any request passes the Hub by."""

    def run(*arguments, **changes):
        inherited = {name: v for name, v in os.environ.items() if not re.search("^HF_|^HUGGING|_PROXY$", name, re.I)}
        with serving(Proxy) as proxy:
            own = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), f"http://{proxy.address}") | {
                "NO_PROXY": "127.0.0.1",
                "HF_ENDPOINT": f"http://{hub.address}",
                "HF_HOME": str(tmp_path / "hf"),
                "HF_HUB_DISABLE_TELEMETRY": "1",
                "HF_HUB_DISABLE_XET": "1",
            }
            result = cli_process("--lake", box.folder, "ingest", "a", *arguments, env=inherited | own | changes)
        assert not proxy.seen, "A request passed the Hub by"
        return result

    return run


def test_a_request_that_passes_the_hub_by_fails_a_test(ingest, hub):
    with pytest.raises(AssertionError, match="passed the Hub by"):
        ingest(URL, HF_ENDPOINT=f"https://{hub.address}", NO_PROXY="")


def test_a_dataset_lands_with_its_splits_and_licence_and_each_file_is_fetched_once(box, hub, ingest, tmp_path):
    result = ingest(URL, "--exclude", "more/", "--exclude", "secret/")
    assert result.status == 0 and f"at commit {NEW}" in result.err
    assert sorted(path for path, _ in hub.seen if path != "README.md") == sorted([*COMMITS[NEW]][2:4])
    assert not [path for path in (tmp_path / "hf").rglob("*") if path.is_file()]
    box.build()
    assert {row["text"]: (row["split"], row["license"]) for row in box.rows()} == {
        text: ("train" if number < 4 else "test", "mit") for number, text in enumerate(TEXTS)
    }


@pytest.mark.parametrize(
    ("rest", "splits"),
    [
        ("/more/", {"README.md": None, "more/a [1].jsonl": None}),
        ("@main/data/test-00000-of-00001.jsonl", {"README.md": None, "data/test-00000-of-00001.jsonl": "test"}),
        ("/data/train-*.jsonl", {"README.md": None, TRAIN: None}),
        ("/more/a [1].jsonl", {"README.md": None, "more/a [1].jsonl": None}),
        ("@refs/convert/parquet", {"old.jsonl": None}),
    ],
)
def test_a_revision_and_a_path(hub, ingest, listed, rest, splits):
    assert ingest(URL + rest).status == 0
    assert {name: file.split for name, file in listed().items()} == splits
    assert {path for path, _ in hub.seen} == splits.keys()


def test_a_download_outlasts_broken_connections_is_checked_and_is_not_repeated(box, hub, ingest):
    hub.faults = ["other bytes"]
    assert "other bytes than its origin lists" in ingest(f"{URL}/data").err and not box.lake.history.drops()
    hub.faults = ["cut off"] * 3
    hub.seen.clear()
    assert ingest(f"{URL}/data").status == 0
    assert {path for path, _ in hub.seen} == {"README.md", TRAIN}
    box.build()
    assert box.texts() == sorted(TEXTS)


def test_a_dry_run_fetches_only_ranges(hub, ingest):
    kinds = ingest(f"{URL}/data", "--dry-run", "--json").json["kinds"]
    assert [kind["records"][0]["text"] for kind in kinds[:2]] == [TEXTS[0][:200], TEXTS[4][:200]]
    assert hub.seen and all(span for _, span in hub.seen)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["hf://ann/news"], "Write hf://datasets/OWNER/NAME"),
        (["hf://datasets/news"], "Write hf://datasets/OWNER/NAME"),
        (["hf://datasets/ann/other"], "Check the name"),
        (["hf://datasets/ann/gated"], "Accept its terms"),
        ([f"{URL}@v9"], "no such revision"),
        ([f"{URL}/nothing"], "Check the path"),
        ([URL, "--in-place"], "without --in-place"),
        ([URL], f"Cannot get {URL}@{NEW}/{REFUSED}"),
    ],
)
def test_a_failure_says_why_and_lands_nothing(box, ingest, arguments, problem):
    result = ingest(*arguments)
    assert result.status and problem in result.err and "Traceback" not in result.err
    assert not box.lake.history.drops()
