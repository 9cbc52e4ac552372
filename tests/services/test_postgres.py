import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lake_core.base.tasks import InlineEngine
from lake_core.catalog.database import REVISION_TABLE
from lake_core.catalog.drops import drops_by_source
from lake_core.catalog.locks import LockHeldError, LockLostError
from lake_core.catalog.tables import metadata
from lake_core.pipeline.steps import run_source_stage
from tests.support.lakes import articles

_HOLD = """
import sys
from lake_core.lake import Lake
with Lake(sys.argv[1]).catalog.lock("a name"):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def box(box, database):
    return box.configure(top={"catalog": database})


def end_connections(postgres, database):
    name = sa.make_url(database).database
    postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")


def test_processes_that_start_together_make_the_schema_once(box):
    with ThreadPoolExecutor(3) as threads:
        catalogs = list(threads.map(lambda _: box.lake.catalog, range(3)))
    with catalogs[0].read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": REVISION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_shared_holds_admit_each_other_but_no_exclusive_one(box):
    one, other = box.lake.catalog, box.lake.catalog
    with one.lock("a name", shared=True), other.lock("a name", shared=True), other.lock("another"):
        with pytest.raises(LockHeldError), other.lock("a name", wait=False):
            pass
        one.confirm_locks()
    with other.lock("a name", wait=False):
        assert one.is_locked("a name")


def test_a_lock_frees_itself_when_its_holder_dies(box):
    catalog, pipes = box.lake.catalog, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _HOLD, box.folder], **pipes) as holder:
        assert holder.stdout.readline() == b"held\n" and catalog.is_locked("a name")
        holder.kill()
    with catalog.lock("a name"):
        catalog.confirm_locks()


def test_nothing_is_written_under_a_lock_that_was_lost(box, postgres, database):
    from lake_core.landing.copies import Incoming
    from lake_core.landing.drops import land

    def open_and_lose():
        end_connections(postgres, database)
        return (box.folder / "lake.yaml").open("rb")

    with pytest.raises(LockLostError, match="lock on the lake was lost"):
        land(box.lake, "news", "d1", [Incoming("a.txt", (box.folder / "lake.yaml").stat().st_size, open_and_lose)])
    assert drops_by_source(box.lake.catalog) == {}


def test_a_build_that_lost_its_lock_publishes_nothing(box, postgres, database):
    class Interrupted(InlineEngine):
        def _run(self, label, tasks, *needs):
            if label == "shards":
                end_connections(postgres, database)
            return super()._run(label, tasks, *needs)

    box.land("news", articles(5))
    with pytest.raises(LockLostError):
        box.build(engine=Interrupted())
    assert box.lake.published.numbers("web") == []
    assert box.build().name == "web@1"


def test_a_build_whose_database_goes_away_names_it(box, postgres, database, monkeypatch):

    def cut_off(*_):
        postgres.execute(f"ALTER DATABASE {sa.make_url(database).database} ALLOW_CONNECTIONS false")
        end_connections(postgres, database)
        return run_source_stage(*_)

    monkeypatch.setattr("lake_assets.sources.run_source_stage", cut_off)
    monkeypatch.setattr("dagster_postgres.utils.calculate_delay", lambda **_: 0)
    box.land("news", articles(3))
    result = box.cli("build")
    assert result.status == 1 and f"127.0.0.1:{postgres.port}/" in result.err and "secret" not in result.err
    assert box.lake.published.datasets() == []
