"""Training runs: the record of what a job read, and of the models that came of it."""

import contextlib
import dataclasses
import os
import sys
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import orjson

from lake_format.commit import commit_of
from lake_format.errors import StorageError, UsageError
from lake_format.manifest import Manifest
from lake_format.published import Published
from lake_format.run_report import Launch, Model, check_name_of
from lake_format.storage import open_store
from lake_format.storage.s3 import S3Store
from lake_reader.arguments import whole_number
from lake_reader.cache import Cache
from lake_reader.fetch import TIMEOUT, through_outages
from lake_reader.location import Location, find_published
from lake_reader.reporting import Reporter, StreamReporters, use_of
from lake_reader.trackers import tag_active_runs
from lake_reader.version import Version, open_published

# What launchers set to the same value on every rank of a job.
_LAUNCHER_IDS = ("SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PBS_JOBID", "LSB_JOBID")


def training_run(
    name: str,
    lake: Location | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    run_id: str | None = None,
    public_key: Location | bytes | None = None,
) -> "TrainingRun":
    """Start the record of a training run. Use it in a `with` block, on every rank.

    Processes with the same `run_id` make one run, be they ranks or resumes. It defaults to LAKE_RUN_ID, else to the
    name with the launcher's job id, else to the name with a random ending. `public_key` is as for `open_version`.
    """
    return TrainingRun(check_name_of("name", name), find_published(lake, public_key), params or {}, run_id)


class TrainingRun:
    def __init__(self, name: str, published: Published, params: Mapping[str, Any], run_id: str | None) -> None:
        agreed = _agreed_id(name) if run_id is None else check_name_of("run_id", str(run_id), 400)
        self.name, self.id = name, f"{name}-{uuid.uuid4().hex[:12]}" if agreed is None else agreed
        self._published = published
        info = published.info()
        zone = open_store(info.runs, published.store.local_path())
        zone = dataclasses.replace(zone, kms_key=info.kms_key) if isinstance(zone, S3Store) else zone
        self._history: list[str] = []  # the entries that published the opened versions
        self._reporter = Reporter(zone, self.id, name, agreed is not None)
        self._streams = StreamReporters(self._reporter)
        self._opened: dict[str, str] = {}
        self._launch(params)

    def open(
        self, ref: str, *, cache: Location | None = None, cache_size: int | str = "50GB", follow_erasures: bool = False
    ) -> Version:
        """As `open_version`. The version goes on record, and so does each of its token streams."""
        kept = None if cache is None else Cache.at(cache, cache_size, self._published)
        version = open_published(self._published, ref, kept, follow_erasures)
        self._note(version.manifest)
        return version._observed_by(self._streams)

    def log_model(
        self,
        name: str,
        uri: Location | None = None,
        *,
        step: int | None = None,
        metrics: Mapping[str, Any] | None = None,
        parent: str | None = None,
    ) -> None:
        """Record a model after `step` global batches. `parent` names the model that it was fine-tuned from."""
        model = Model(
            name=check_name_of("name", name),
            uri=None if uri is None else str(uri),
            step=None if step is None else whole_number("step", step, 0),
            metrics=_json_values(metrics or {}, "metrics"),
            parent=None if parent is None else check_name_of("parent", parent),
            positions=self._streams.positions(),
        )
        through_outages(partial(self._reporter.send, model=model), TIMEOUT)
        self._tag_trackers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        failed = error is not None and not (isinstance(error, SystemExit) and not error.code)
        self._streams.report_progress(closed=True)
        self._reporter.send_or_warn(outcome="failed" if failed else "completed")
        self._tag_trackers()

    def __repr__(self) -> str:
        return f"<TrainingRun {self.id}>"

    def _launch(self, params: Mapping[str, Any]) -> None:
        self._reporter.send(launch=Launch(params=_json_values(params, "params"), **_code()))

    def _note(self, manifest: Manifest) -> None:
        if manifest.name not in self._opened:
            self._reporter.send(use=use_of(manifest))
            self._opened[manifest.name] = manifest.fingerprint
            with contextlib.suppress(StorageError):
                if said := self._published.statement(manifest.dataset, manifest.number):
                    self._history.append("{number}:{sha256}".format_map(said["history"]))
        self._tag_trackers()

    def _tag_trackers(self) -> None:
        if self._opened:
            tags = {"lake.version": ",".join(self._opened), "lake.fingerprint": ",".join(self._opened.values())}
            tags |= {"lake.history": ",".join(self._history)} if self._history else {}
            tag_active_runs(tags | {"lake.run": self.id})


def _agreed_id(name: str) -> str | None:
    job = next((value for key in _LAUNCHER_IDS if (value := os.environ.get(key)) not in (None, "", "none")), None)
    job = job or _ray_job()
    return os.environ.get("LAKE_RUN_ID") or (job and f"{name}-{job}")


def _ray_job() -> str | None:
    """Every Ray cluster counts its jobs from 1, so an id means one job only together with the cluster's session."""
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return f"{context.get_session_name()}-{context.get_job_id()}"


def _code() -> dict[str, Any]:
    """The commit of the repository that holds the script, or else the current folder."""
    script = Path(getattr(sys.modules.get("__main__"), "__file__", None) or "script").resolve()
    for folder in (script.parent, Path.cwd()):
        root = next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), None)
        if root and "site-packages" not in folder.parts and (commit := commit_of(root)):
            return {"commit": commit.sha, "dirty": commit.dirty}
    return {}


def _json_values(values: Any, what: str) -> Any:
    """Configurations come as dataclasses, paths, NumPy numbers and tensors, too."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        return value.tolist() if hasattr(value, "tolist") else str(value)

    if not isinstance(values, Mapping) and not dataclasses.is_dataclass(values):
        raise UsageError(f"`{what}` must map names to values. For parsed arguments, pass vars(arguments).")
    try:
        return orjson.loads(orjson.dumps(values, plain, orjson.OPT_NON_STR_KEYS))
    except TypeError as error:
        raise UsageError(f"`{what}` cannot be written as JSON: {error}. Pass such a value as text.") from None
