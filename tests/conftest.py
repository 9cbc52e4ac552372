import os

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
