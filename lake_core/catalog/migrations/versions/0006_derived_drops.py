"""The shard or version that a drop was made from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("drops", sa.Column("made_from", sa.JSON(none_as_null=True)))
