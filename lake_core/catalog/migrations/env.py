"""Alembic's entry point. `Catalog` hands it an open connection."""

from alembic import context

from lake_core.catalog.database import REVISION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=REVISION_TABLE)
with context.begin_transaction():
    context.run_migrations()
