"""The index of the signed history."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _table(name: str, key: list[str], **columns: type) -> None:
    made = [sa.Column[object](column, kind, nullable=False, autoincrement=False) for column, kind in columns.items()]
    op.create_table(name, *made, sa.PrimaryKeyConstraint(*key))


def upgrade() -> None:
    text = sa.String
    _table("history", ["number"], number=sa.Integer, envelope=sa.Text)
    _table("history_head", ["number"], number=sa.Integer, sha256=text, public_key=text, drops=text, writing=sa.Boolean)
    _table("hashes", ["path"], path=text, sha256=text)
    _table("erasures", ["id"], id=text, done=sa.Boolean, sources=sa.JSON)
    op.create_index("ix_erasures_done", "erasures", ["done"])
    _table("erased", ["folder", "erasure"], folder=text, erasure=text, files=sa.JSON)
    op.add_column("drops", sa.Column("held", sa.JSON, nullable=False, server_default="[]"))
    _table("losses", ["path"], path=text)
