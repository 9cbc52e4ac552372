import contextlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lake_core.catalog.outbox import count_waiting
from lake_core.events.delivery import try_delivery
from lake_core.lineage.run_reports import catch_up, take_reports
from lake_reader import training_run
from tests.support.minio import free_port
from tests.support.openlineage import models_below, validate, written_events


@contextlib.contextmanager
def collector(port, received, most=None):
    """It answers 503 once it holds `most` events."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event, full = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), len(received) == most
            received.extend([] if full else [event])
            self.send_response(503 if full else 201)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield
        server.shutdown()


def train(box, name, run_id=None):
    with training_run(name, box.folder, run_id=run_id) as run:
        run.open("web")
        run.log_model(name)
    take_reports(box.lake)


def told(events):
    return [(event["job"]["name"], event["eventType"]) for event in events]


def test_the_events_alone_lead_from_each_source_to_exactly_its_models(history, reached):
    catch_up(history.lake)
    events = written_events(history.folder)
    assert {source: models_below(events, source) for source in reached} == reached
    assert {"lifecycleStateChange", "outputStatistics", "schema", "symlinks", "version"} <= validate(events)


@pytest.mark.parametrize("kind", ["http", "async_http", "composite", "environment"])
def test_a_collector_that_stops_and_starts_again_loses_nothing(box, zone, monkeypatch, kind):
    received, port = [], free_port()
    http = {"type": "http", "url": f"http://me:s3cr3t@127.0.0.1:{port}"}
    if kind == "environment":
        monkeypatch.setattr(os, "environ", {**os.environ, "OPENLINEAGE_URL": http["url"]})
    else:
        parts = [{"type": "file", "log_file_path": "copy.jsonl", "append": True}, http]
        transport = {"type": kind, "transports": parts} if kind == "composite" else http | {"type": kind}
        box.configure(top={"lineage": {"transport": transport}})
    train(box, "a")
    with collector(port, received, most=1):
        assert "waiting (1)" in try_delivery(box.lake)
    train(box, "b")
    problem = try_delivery(box.lake)
    assert "waiting (3)" in problem
    assert "s3cr3t" not in problem
    with collector(port, received):
        assert try_delivery(box.lake) is None
    assert told(received) == [(f"train/{name}", kind) for name in "ab" for kind in ("START", "COMPLETE")]
    assert count_waiting(box.lake.catalog) == 0


def test_half_a_line_from_a_crash_does_not_spoil_the_file(box, zone):
    train(box, "a")
    catch_up(box.lake)
    with open(box.folder / "lineage" / "events.jsonl", "a") as file:
        file.write('{"eventTime": "20')
    train(box, "b")
    catch_up(box.lake)
    assert len(written_events(box.folder)) == 4


def test_a_failed_run_that_resumes_is_two_runs_to_a_collector(box, zone):
    with pytest.raises(ZeroDivisionError), training_run("a", box.folder, run_id="x") as run:
        take_reports(box.lake)
        run.open("web")
        take_reports(box.lake)
        raise ZeroDivisionError
    take_reports(box.lake)
    train(box, "a", run_id="x")
    catch_up(box.lake)
    events = written_events(box.folder)
    assert [event["eventType"] for event in events] == ["START", "RUNNING", "FAIL", "START", "COMPLETE"]
    assert len({event["run"]["runId"] for event in events}) == 2
