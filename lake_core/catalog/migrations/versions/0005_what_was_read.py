"""Which splits a run read as whole documents, and where its streams stood when it logged a model."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("uses", sa.Column("documents", sa.JSON(none_as_null=True)))
    op.add_column("models", sa.Column("positions", sa.JSON, nullable=False, server_default="{}"))
