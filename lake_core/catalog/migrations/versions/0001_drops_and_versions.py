"""Drops, attempts, versions and exports."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: type, *names: str) -> list[sa.Column[object]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "drops",
        *_required(sa.String, "source", "name", "digest", "landed"),
        *_required(sa.Integer, "files", "revision"),
        *_required(sa.BigInteger, "bytes"),
        *_required(sa.JSON, "set_aside", "offsets"),
        sa.PrimaryKeyConstraint("source", "name"),
    )
    op.create_table(
        "attempts",
        *_required(sa.String, "kind", "name", "key", "outcome", "updated"),
        *_required(sa.Integer, "tries"),
        *_required(sa.Text, "message"),
        sa.PrimaryKeyConstraint("kind", "name"),
    )
    op.create_table(
        "versions",
        *_required(sa.String, "dataset", "status", "fingerprint", "modality", "created"),
        *_required(sa.Integer, "number", "position"),
        *_required(sa.BigInteger, "documents", "tokens", "bytes"),
        sa.Column("replaced_by", sa.String),
        sa.PrimaryKeyConstraint("dataset", "number"),
    )
    op.create_table(
        "exports",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.String, "version", "fingerprint", "format", "exported", "exported_by"),
        *_required(sa.Text, "location"),
    )
    op.create_index("ix_exports_version", "exports", ["version"])
