import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from lake_core.catalog.outbox import count_waiting
from lake_core.lineage.run_reports import SET_ASIDE, catch_up, take_reports
from lake_core.questions import trace
from lake_format.errors import UsageError
from lake_reader import open_version, reporting, training_run
from tests.support import ROOT, need_module
from tests.support.lakes import articles
from tests.support.openlineage import written_events

JOB = """
import os, sys
from lake_reader import training_run
with training_run("job", sys.argv[1]) as run:
    stream = run.open("web").tokens(32, 4)
    next(stream)
    os.kill(os.getpid(), 9)
"""


def record(box, run):
    [found] = trace(box.lake, run=run)["records"]
    return found


def test_a_killed_job_is_on_record_with_its_commit(box, zone, tmp_path):
    script = tmp_path / "code" / "train.py"
    script.parent.mkdir()
    script.write_text(JOB)
    git = ["git", "-C", script.parent, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in ("init", "add .", "commit -m start"):
        subprocess.run([*git, *arguments.split()], check=True, capture_output=True)
    script.write_text(JOB + "# changed\n")
    job = subprocess.run([sys.executable, script, box.folder], env=os.environ | {"PYTHONPATH": str(ROOT)}, umask=0o077)
    assert job.returncode == -signal.SIGKILL
    assert {path.stat().st_mode & 0o777 for path in (box.folder / "runs").iterdir()} == {0o644}
    found, commit = record(box, "job"), subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert found["status"] == "started"
    assert found["opened"] == [
        {"version": "web@1", "fingerprint": zone.published.manifest("web").fingerprint, "documents": []}
    ]
    assert [(s["start"], s["closed"]) for s in found["streams"]] == [(0, False)]
    assert [(launch["commit"], launch["dirty"]) for launch in found["launches"]] == [(commit, True)]


def test_ranks_and_resumes_under_one_launcher_make_one_run(box, zone, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    for rank, world_size, start in [(0, 2, 0), (1, 2, 0), (0, 1, 2)]:
        with training_run("train", box.folder) as run:
            stream = run.open("web@1").tokens(32, 4, rank=rank, world_size=world_size, start_step=start)
            next(stream), next(stream)
            run.log_model("tiny", step=start + 2, metrics={"loss": np.float32(0.5), "norm": float("nan")})
    found = record(box, "train")
    assert (found["run"], found["status"]) == ("train-77", "completed")
    assert [(s["start"], s["stop"], s["world_size"]) for s in found["streams"]] == [(0, 2, 2), (2, 4, 1)]
    assert [(m["step"], m["metrics"]) for m in found["models"]] == [(n, {"loss": 0.5, "norm": None}) for n in (2, 4)]


def test_a_version_that_was_sent_to_a_worker_still_reports_to_its_run(box, zone):
    with training_run("train", box.folder) as run:
        steps = len(list(pickle.loads(pickle.dumps(run.open("web"))).tokens(32, 4)))
    assert [stream["stop"] for stream in record(box, "train")["streams"]] == [steps]


def test_one_failed_rank_fails_the_run(box, zone):
    with (
        training_run("train", box.folder, run_id="x"),
        pytest.raises(ZeroDivisionError),
        training_run("train", box.folder, run_id="x"),
    ):
        raise ZeroDivisionError
    assert record(box, "x")["status"] == "failed"


def test_a_long_stream_reports_its_progress(box, zone, monkeypatch):
    monkeypatch.setattr(reporting, "PROGRESS_SECONDS", -1)
    stream = training_run("train", box.folder).open("web").tokens(32, 4)
    next(stream), next(stream)
    for thread in threading.enumerate():
        if thread.name == "lake-report":
            thread.join()
    assert [(s["stop"], s["closed"]) for s in record(box, "train")["streams"]] == [(2, False)]


def test_reports_give_the_same_record_one_by_one_backwards_and_twice(box, zone, tmp_path):
    with training_run("train", box.folder, params={"lr": 1}) as run:
        list(run.open("web").tokens(32, 4))
        run.log_model("tiny", step=3)
    reports = {path: path.read_bytes() for path in sorted((box.folder / "runs").iterdir())}
    for path in reports:
        path.unlink()
    for path in reversed(reports):
        path.write_bytes(reports[path])
        assert take_reports(box.lake) == 1
    first, events = record(box, "train"), count_waiting(box.lake.catalog)
    for path, data in reports.items():
        path.write_bytes(data)
    assert (record(box, "train"), count_waiting(box.lake.catalog)) == (first, events)
    assert (first["status"], first["streams"][0]["closed"]) == ("completed", True)
    assert not any((box.folder / "runs").iterdir())


GOOD = {"format": 1, "run": "r", "name": "n", "time": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    "report",
    [
        b"",
        b"\xff{",
        b"[]",
        b" " * (2 << 20),
        GOOD | {"run": 5},
        GOOD | {"time": "soon"},
        GOOD | {"other": 1},
        GOOD | {"use": {"version": "../raw@1", "fingerprint": "f"}},
        GOOD | {"model": {"name": "a\0b"}},
        GOOD | {"model": {"name": "m", "step": 1 << 63}},
        GOOD | {"launch": {"params": json.loads('{"a":' * 300 + "1" + "}" * 300)}},
    ],
    ids=range(11),
)
def test_a_malformed_report_is_set_aside_and_the_rest_are_taken(box, report):
    box.lake.prepare()
    data = report if isinstance(report, bytes) else json.dumps(report).encode()
    (box.folder / "runs" / "bad.json").write_bytes(data)
    (box.folder / "runs" / "good.json").write_text(json.dumps(GOOD))
    result = box.cli("trace", "--run", "r", "--json")
    assert result.json["runs"] == ["r"]
    assert "set aside" in result.err
    assert [path.read_bytes() for path in (box.folder / "curated" / SET_ASIDE).iterdir()] == [data]


def test_links_and_reports_of_a_later_release_are_left_where_they_are(box):
    box.lake.prepare()
    (box.folder / "runs" / "link.json").symlink_to(box.folder / "lake.yaml")
    (box.folder / "runs" / "new.json").write_text(json.dumps(GOOD | {"format": 3}))
    assert take_reports(box.lake) == 0
    assert len(list((box.folder / "runs").iterdir())) == 2


def test_secrets_in_parameters_and_uris_reach_no_file(box, zone):
    params = {"hub": {"hf_token": "s3cr3t"}, "db": "postgresql://me:s3cr3t@db/x", "eos_token": "</s>", "out": Path("o")}
    with training_run("train", box.folder, params=params) as run:
        run.log_model("tiny", uri="https://store/tiny?X-Amz-Signature=s3cr3t")
    assert not any(b"s3cr3t" in path.read_bytes() for path in (box.folder / "runs").iterdir())
    kept = {"hub": {"hf_token": "(hidden)"}, "db": "postgresql://db/x", "eos_token": "</s>", "out": "o"}
    assert record(box, "train")["launches"][0]["params"] == kept


def test_tokens_outside_a_run_warn_and_a_setting_forbids_them(box, zone):
    with pytest.warns(UserWarning, match="outside a training run"):
        open_version("web", box.folder).tokens(32, 4)
    box.configure(top={"require_run": True}).lake.prepare()
    with pytest.raises(UsageError, match="require_run"):
        open_version("web", box.folder).tokens(32, 4)
    with warnings.catch_warnings(action="error"), training_run("train", box.folder) as run:
        assert next(run.open("web").tokens(32, 4)).shape == (4, 32)


def test_an_active_mlflow_run_is_tagged(box, zone, tmp_path, monkeypatch):
    need_module("mlflow")
    import mlflow

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    with mlflow.start_run() as active, training_run("train", box.folder) as run:
        version = run.open("web")
    tags = mlflow.get_run(active.info.run_id).data.tags
    assert (tags["lake.version"], tags["lake.fingerprint"]) == ("web@1", version.fingerprint)


WANDB_JOB = """
import sys, wandb
from lake_reader import training_run

quiet = wandb.Settings(console="off", x_disable_meta=True, x_disable_stats=True, x_disable_machine_info=True)
with wandb.init(project="tiny", settings=quiet), training_run("train", sys.argv[1], run_id="first") as run:
    run.open("web")
    run.open("other")
"""


def test_an_offline_wandb_run_holds_the_versions(box, tmp_path):
    need_module("wandb")
    from wandb.proto.wandb_internal_pb2 import Record

    box.configure(datasets={"web": {}, "other": {"tokenizer": "none"}}).land("news", articles(3))
    fingerprints = [box.build(name).fingerprint for name in ("web", "other")]
    folders = {f"WANDB_{kind}DIR": str(tmp_path) for kind in ("", "CACHE_", "CONFIG_", "DATA_")}
    environment = os.environ | folders | {"PYTHONPATH": str(ROOT)}
    subprocess.run(
        [sys.executable, "-c", WANDB_JOB, box.folder], cwd=tmp_path, env=environment, check=True, timeout=300
    )
    [log] = tmp_path.glob("wandb/offline-run-*/*.wandb")
    data, at, config = log.read_bytes(), 7, {}
    while at < len(data):  # LevelDB's log format: after the file's header, each record has 7 bytes of its own
        size = int.from_bytes(data[at + 4 : at + 6], "little")
        record, at = Record.FromString(data[at + 7 : at + 7 + size]), at + 7 + size
        config |= {item.key: json.loads(item.value_json) for item in record.config.update}
    assert (config["lake.version"], config["lake.fingerprint"]) == ("web@1,other@1", ",".join(fingerprints))
    assert config["lake.run"] == "first"


def test_a_tracker_that_fails_only_warns_and_the_other_is_still_told(box, zone, monkeypatch):
    told = {}
    monkeypatch.setitem(sys.modules, "mlflow", SimpleNamespace(active_run=lambda: 1 / 0))
    config = SimpleNamespace(update=lambda tags, allow_val_change: told.update(tags))
    monkeypatch.setitem(sys.modules, "wandb", SimpleNamespace(run=SimpleNamespace(config=config)))
    with pytest.warns(UserWarning, match="MLflow run could not be tagged"), training_run("train", box.folder) as run:
        run.open("web")
    assert told["lake.version"] == "web@1"


def test_no_event_follows_the_end_of_its_run(box):
    box.land("news", articles(3))
    box.build()
    with training_run("late", box.folder) as run:
        run.open("web")
    catch_up(box.lake)
    run.log_model("afterwards")
    catch_up(box.lake)
    events = [event for event in written_events(box.folder) if event["job"]["name"] == "train/late"]
    assert [event["eventType"] for event in events] == ["START", "COMPLETE"] * 2
    assert len({event["run"]["runId"] for event in events}) == 2 and events[-1]["outputs"]
