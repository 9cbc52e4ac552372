import os
import re
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import QUIET_ENVIRONMENT

os.environ.update(QUIET_ENVIRONMENT)
os.environ.pop("LAKE_HOME", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
