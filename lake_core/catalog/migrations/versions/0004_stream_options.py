"""The settings of a run's streams that format 1 did not know."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("stretches", sa.Column("options", sa.JSON, nullable=False, server_default="{}"))
