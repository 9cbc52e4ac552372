"""The lake's own Dagster instance, which the command line and the UI share."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import yaml

from lake_core.base.zones import OWN
from lake_core.lake import Lake
from lake_format.errors import LakeError, MissingExtraError, StorageError
from lake_format.storage import LocalStore, Store
from lake_format.storage.s3 import S3Store
from lake_resources.schema import SCHEMA

_HEADER = "# Written by `lake`, which keeps it up to date. Remove this line to keep your own changes.\n"
# The URL holds a password, and the UI shows dagster.yaml, so that file only names this variable.
_DATABASE_VARIABLE = "LAKE_DAGSTER_DATABASE"
_EVENT_LOG = {"module": "dagster._core.storage.event_log", "class": "ConsolidatedSqliteEventLogStorage"}
_NO_LOGS = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
_FORMER_EVENT_LOG = "lake_resources.event_log"  # the dagster.yaml of a format 1 lake names it; it wrote the same file


def dagster_home(lake: Lake) -> Path:
    """The folder for DAGSTER_HOME, with its dagster.yaml in place. This process and its children can then open it."""
    if not lake.catalog.file:
        os.environ[_DATABASE_VARIABLE] = _database(lake)
    home = lake.folder / ".dagster"
    home.mkdir(mode=0o700, exist_ok=True)
    store, wanted = LocalStore(home), (_HEADER + yaml.safe_dump(_configuration(lake, home))).encode()
    found = store.read("dagster.yaml") if store.exists("dagster.yaml") else _HEADER.encode()
    if found != wanted and found.startswith(_HEADER.encode()):
        store.write("dagster.yaml", wanted)
    elif _FORMER_EVENT_LOG.encode() in found:  # its user has kept their own changes
        renamed = found.decode().replace(_FORMER_EVENT_LOG, _EVENT_LOG["module"])
        store.write("dagster.yaml", re.sub(r"\bEventLog\b", _EVENT_LOG["class"], renamed).encode())
    return home


def terminal_overrides(home: Path) -> dict[str, Any]:
    """For runs on the command line, where capturing output would take the terminal from the progress bars."""
    is_users_own = not (home / "dagster.yaml").read_text().startswith(_HEADER)
    return {} if is_users_own else {"compute_logs": _NO_LOGS}


@contextmanager
def kept_open(home: Path) -> Iterator[None]:
    """Dagster connects to SQLite for each event, and a file's last connection merges and syncs its log on closing."""
    with ExitStack() as stack:
        for file in home.glob("*/*.db"):
            with suppress(sqlite3.Error):  # Dagster tells of it
                stack.enter_context(closing(sqlite3.connect(file))).execute("PRAGMA schema_version").fetchall()
        yield


@contextmanager
def explained_storage(lake: Lake) -> Iterator[None]:
    """Within it, a failure of Dagster's database is a plain error, with no traceback and no line per retry."""

    def is_news(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("Retrying failed database connection")

    logging.root.addFilter(is_news)
    try:
        yield
    except LakeError:
        raise
    except Exception as error:
        cause = next((one for one in _causes(error) if isinstance(one, sa.exc.OperationalError)), None)
        if cause is None:
            raise
        if lake.catalog.file:
            raise StorageError(
                f"Dagster cannot write its records in {lake.folder / '.dagster'}: {cause.orig}. "
                "If the disk is full, free some space and run it again."
            ) from None
        with lake.catalog.explained():
            raise cause from None
    finally:
        logging.root.removeFilter(is_news)


def _configuration(lake: Lake, home: Path) -> dict[str, Any]:
    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "python_logs": {"python_log_level": "WARNING"},
        # Each run uses every core. A second one lets a small drop pass a large one.
        "concurrency": {"runs": {"max_concurrent_runs": 2}},
        "sensors": {"use_threads": True, "num_workers": 2},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
        "compute_logs": _compute_logs(lake.zones.curated, home),
        **_storage(lake, home),
    }


def _compute_logs(curated: Store, home: Path) -> dict[str, Any]:
    """Only the pipeline can read the curated zone. boto3 finds the endpoint and the keys, so the file has neither."""
    if not isinstance(curated, S3Store):
        return _NO_LOGS
    config = {
        "bucket": curated.bucket,
        "prefix": curated.child(f"{OWN}/logs").prefix,
        "upload_extra_args": curated.object_settings,
        "local_dir": str(home / "compute_logs"),  # the default is a folder that other users can read
    }
    return {"module": "dagster_aws.s3.compute_log_manager", "class": "S3ComputeLogManager", "config": config}


def _storage(lake: Lake, home: Path) -> dict[str, Any]:
    if not lake.catalog.file:
        return {"storage": {"postgres": {"postgres_url": {"env": _DATABASE_VARIABLE}}}}
    # One file for all runs. The default makes and migrates a database for each.
    return {
        "event_log_storage": {
            **_EVENT_LOG,
            "config": {"base_dir": str(home / "events")},
        }
    }


def _database(lake: Lake) -> str:
    """The URL of Dagster's own schema in the catalog's database."""
    if find_spec("dagster_postgres") is None:
        raise MissingExtraError.of("postgres", "A PostgreSQL catalog")
    with lake.catalog.lock("Dagster's schema"), lake.catalog.write() as connection:
        # Even with IF NOT EXISTS, creating it needs a privilege that its user need not have.
        if not connection.exec_driver_sql(f"SELECT to_regnamespace('{SCHEMA}')").scalar():
            connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
    url = lake.catalog.url
    return url.update_query_dict({"plugin": "lake_dagster_schema"}, append=True).render_as_string(hide_password=False)


def _causes(error: BaseException) -> list[BaseException]:
    """The error, and what led to it. The chain can be a loop, as when an error is raised again out of its group."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain
