"""The lake's own Dagster instance, which the command line and the UI share."""

from pathlib import Path
from typing import Any

import yaml

from lake_core.lake import Lake
from lake_format.storage import LocalStore

_HEADER = "# Written by `lake`, which keeps it up to date. Remove this line to keep your own changes.\n"


def dagster_home(lake: Lake) -> Path:
    """The folder for DAGSTER_HOME, with its dagster.yaml in place."""
    home = lake.folder / ".dagster"
    home.mkdir(mode=0o700, exist_ok=True)
    store, wanted = LocalStore(home), (_HEADER + yaml.safe_dump(_configuration(lake, home))).encode()
    found = store.read("dagster.yaml") if store.exists("dagster.yaml") else _HEADER.encode()
    if found != wanted and found.startswith(_HEADER.encode()):
        store.write("dagster.yaml", wanted)
    return home


def _configuration(lake: Lake, home: Path) -> dict[str, Any]:
    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        # Each run uses every core. A second one lets a small drop pass a large one.
        "concurrency": {"runs": {"max_concurrent_runs": 2}},
        "sensors": {"use_threads": True, "num_workers": 2},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
        # Capturing output would take the terminal from the progress bars.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
        # One file for all runs. The default makes and migrates a database for each.
        "event_log_storage": {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": str(home / "events")},
        },
    }
