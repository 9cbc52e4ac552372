import sqlite3
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lake_core.catalog.database import REVISION_TABLE
from lake_core.catalog.tables import metadata
from lake_format.errors import NewerFormatError


def test_the_migrations_make_exactly_the_declared_tables(box):
    with box.lake.catalog.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": REVISION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_a_catalog_from_a_later_release_is_refused(box):
    with sqlite3.connect(box.lake.catalog.file) as connection:
        connection.execute(f"UPDATE {REVISION_TABLE} SET version_num = '9999'")
    with pytest.raises(NewerFormatError, match="Upgrade"):
        box.lake.catalog  # noqa: B018


def test_a_lock_frees_itself_when_its_holder_is_killed(box):
    code = "import sys; from lake_core.lake import Lake\nwith Lake(sys.argv[1]).catalog.lock('x'): print(); input()"
    with subprocess.Popen([sys.executable, "-uc", code, box.folder], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert box.lake.catalog.is_locked("x")
        holder.kill()
    assert not box.lake.catalog.is_locked("x")
