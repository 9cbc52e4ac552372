"""Helpers that tests share."""

import importlib.util
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# With these, no library looks for cloud metadata or reports usage.
QUIET_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NO_GCE_CHECK": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}


def missing(reason):
    """Skip for want of something, except under .ci/run, which must provide everything."""
    if os.environ.get("LAKE_TESTS_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def public_data(name):
    """A file or folder of the public data sets, which are not part of the repository."""
    path = Path(os.environ.get("LAKE_PUBLIC_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        missing(f"{path} is missing: set LAKE_PUBLIC_DATA to the folder of public data sets")
    return path


def need_module(name):
    if parent := name.rpartition(".")[0]:
        need_module(parent)
    if importlib.util.find_spec(name) is None:
        missing(f"{name} is not installed")
