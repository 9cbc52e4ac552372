"""Search terms, training runs, models and the OpenLineage outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXT, _BIG = sa.String, sa.BigInteger


def _table(name: str, key: list[str], required: dict[str, type], optional: dict[str, type], indexed: list[str]) -> None:
    columns = [
        sa.Column[object](column, kind, nullable=column in optional) for column, kind in (required | optional).items()
    ]
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key))
    for column in indexed:
        op.create_index(f"ix_{name}_{column}", name, [column])


def _all(kind: type, *names: str) -> dict[str, type]:
    return dict.fromkeys(names, kind)


def upgrade() -> None:
    # The rows derive from manifests. The next build adds them again, with their terms.
    op.execute("DELETE FROM versions")
    op.add_column("versions", sa.Column("latest", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("ix_versions_latest", "versions", ["latest"])

    terms = _all(_TEXT, "dataset", "kind", "value") | {"number": sa.Integer, "documents": _BIG}
    _table("terms", ["dataset", "number", "kind", "value"], terms, {}, [])
    op.create_index("ix_terms_value", "terms", ["kind", "value", "dataset", "number"])

    runs = _all(_TEXT, "id", "name", "started", "launched", "completed", "failed") | {"attempt": sa.Integer}
    _table("runs", ["id"], runs, {}, ["name"])
    launches = _all(_TEXT, "id", "run", "time") | {"dirty": sa.Boolean, "params": sa.JSON}
    _table("launches", ["id"], launches, {"commit": _TEXT}, ["run"])
    _table("uses", ["run", "version"], _all(_TEXT, "run", "version", "fingerprint"), {}, ["version"])
    stretches = _all(_TEXT, "run", "id", "version", "began", "seed", "split") | {"closed": sa.Boolean}
    stretches |= _all(_BIG, "seq_len", "global_batch", "rank", "world_size", "start", "stop")
    _table("stretches", ["run", "id"], stretches | {"predecessors": sa.JSON}, {}, [])
    models = _all(_TEXT, "id", "name", "run", "logged") | {"metrics": sa.JSON}
    optional = {"uri": sa.Text, "step": _BIG, "parent": _TEXT}
    _table("models", ["id"], models, optional, ["name", "run", "logged", "parent"])
    _table("outbox", ["id"], {"id": sa.Integer, "event": sa.JSON}, {}, [])
