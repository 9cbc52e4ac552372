"""The catalog's tables. A change here needs a migration, and a test fails without one."""

from sqlalchemy import JSON, BigInteger, Column, Integer, MetaData, String, Table, Text

metadata = MetaData()

# Inserting the row is what lands a drop. Its file names are in the curated zone, where erasure can reach them.
drops = Table(
    "drops",
    metadata,
    Column("source", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("digest", String, nullable=False),
    Column("files", Integer, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("landed", String, nullable=False),
    Column("set_aside", JSON, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("offsets", JSON, nullable=False),
)

# The last attempt to bring each source, dataset and mix up to date.
attempts = Table(
    "attempts",
    metadata,
    Column("kind", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("key", String, nullable=False),
    Column("outcome", String, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("message", Text, nullable=False),
    Column("updated", String, nullable=False),
)

# Derived from the manifests and withdrawal notices, which are the truth.
versions = Table(
    "versions",
    metadata,
    Column("dataset", String, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("status", String, nullable=False),
    Column("replaced_by", String),
    Column("fingerprint", String, nullable=False),
    Column("modality", String, nullable=False),
    Column("created", String, nullable=False),
    Column("documents", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("bytes", BigInteger, nullable=False),
)

# Copies outside the lake, which an erasure's receipt must name.
exports = Table(
    "exports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("version", String, nullable=False, index=True),
    Column("fingerprint", String, nullable=False),
    Column("format", String, nullable=False),
    Column("location", Text, nullable=False),
    Column("exported", String, nullable=False),
    Column("exported_by", String, nullable=False),
)
