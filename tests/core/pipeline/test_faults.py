import pytest

from tests.support.faults import KINDS, Scenario

pytestmark = pytest.mark.slow

# `make bench ARGS=faults` takes every operation.
_EVERY = 29


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_leaves_versions_whole_and_a_rerun_gives_the_same_shards(tmp_path, kind):
    scenario, at = Scenario(tmp_path), 3 + 9 * KINDS.index(kind)
    while scenario.inject(kind, at):
        at += _EVERY
    assert at > 60
