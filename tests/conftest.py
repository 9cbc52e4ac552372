import os

from hypothesis import settings

from tests.support import QUIET_ENVIRONMENT

os.environ.update(QUIET_ENVIRONMENT)
os.environ.pop("LAKE_HOME", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
