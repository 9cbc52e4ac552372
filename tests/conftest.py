import os
import re
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import QUIET_ENVIRONMENT, ROOT

os.environ.update(QUIET_ENVIRONMENT)
os.environ.pop("LAKE_HOME", None)
os.environ["LAKE_IMAGE_MODELS"] = os.path.join(sys.prefix, "image-models")  # which `make test` lays out

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# These go through whole commands, services or other frameworks. The slowest come first, so that no core ends up idle.
SLOW_FOLDERS = ("app", "neighbours", "services", "defaults", "docs", "soak", "benchmarks")
CLOUD_SCHEMES = {"s3", "gs", "az"}  # parameters, for which a fixture starts an emulator
SERVICES = {"minio", "gcs", "azurite", "postgres"}  # fixtures


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def place(item):
        folder = item.path.relative_to(ROOT / "tests").parts[0]
        return SLOW_FOLDERS.index(folder) if folder in SLOW_FOLDERS else len(SLOW_FOLDERS)

    items.sort(key=place)
    for item in items:
        parameters = getattr(item, "callspec", None) and item.callspec.params.values()
        in_a_cloud = any(isinstance(value, str) and value in CLOUD_SCHEMES for value in parameters or ())
        if place(item) < len(SLOW_FOLDERS) or in_a_cloud or not SERVICES.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def box(tmp_path):
    from tests.support.lakes import Sandbox

    return Sandbox(tmp_path / "lake")


def pytest_pyfunc_call(pyfuncitem):
    """A test that forks runs in a new process, since a child can crash on the threads that other tests have left."""
    if pyfuncitem.get_closest_marker("forks") and not os.environ.get("LAKE_TESTS_ALONE"):
        command = [sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", pyfuncitem.nodeid]
        options = {"cwd": pyfuncitem.config.rootpath, "env": os.environ | {"LAKE_TESTS_ALONE": "1"}}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        if skipped := re.search(r"^SKIPPED \[1\] \S+ (.*)", done.stdout, re.M):
            pytest.skip(skipped[1])
        return True
    return None
