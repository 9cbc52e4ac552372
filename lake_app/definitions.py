"""The code location that `lake ui` and `dagster dev` load."""

import os
from pathlib import Path

import dagster as dg

from lake_app.demo import DEMO_FOLDER
from lake_app.wiring import lake_definitions
from lake_core.settings.load import SETTINGS_FILE


@dg.definitions
def definitions() -> dg.Definitions:
    """For the lake at LAKE_HOME; else the one in the current folder; else the one that `make demo` leaves there."""
    default = "." if Path(SETTINGS_FILE).exists() else DEMO_FOLDER
    return lake_definitions(Path(os.environ.get("LAKE_HOME") or default).expanduser().resolve())
