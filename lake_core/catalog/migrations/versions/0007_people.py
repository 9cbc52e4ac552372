"""The keys that may sign the next entry."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("history_head", sa.Column("team", sa.JSON(none_as_null=True)))
