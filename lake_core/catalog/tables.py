"""The catalog's tables. A change here needs a migration, and a test fails without one."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, MetaData, String, Table, Text, false

metadata = MetaData()

# Every table but the attempts and the outbox is an index of what storage holds, and `lake repair` can make it again.

# The entries of the history that the catalog has taken in.
history = Table(
    "history",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("envelope", Text, nullable=False),
)

# One row, for the last of them.
history_head = Table(
    "history_head",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("sha256", String, nullable=False),
    Column("public_key", String, nullable=False),  # that readers are given
    Column("drops", String, nullable=False),  # the sum of the hashes of the rows of `drops`
    Column("writing", Boolean, nullable=False),  # whether the next may be in storage, its writer having died
    Column("team", JSON(none_as_null=True)),  # the keys that may sign the next, unless that is only the one above
)

# What the history last said of each file that it names.
hashes = Table(
    "hashes",
    metadata,
    Column("path", String, primary_key=True),
    Column("sha256", String, nullable=False),  # empty if an erasure is due in a file that it could not read
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", String, primary_key=True),
    Column("done", Boolean, nullable=False, index=True),
    Column("sources", JSON, nullable=False),  # that it took whole
)

erased = Table(
    "erased",
    metadata,
    Column("folder", String, primary_key=True),
    Column("erasure", String, primary_key=True),
    Column("files", JSON, nullable=False),
)

# What is beyond repair, and has been given up.
losses = Table("losses", metadata, Column("path", String, primary_key=True))

# A drop's file names are in the curated zone, where erasure can reach them.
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
    Column("held", JSON, nullable=False, server_default="[]"),
    Column("made_from", JSON(none_as_null=True)),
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
    Column("latest", Boolean, nullable=False, server_default=false(), index=True),  # what the bare name means
)

# What a version is found by: each source, origin, part, owner, language and licence, and its description.
terms = Table(
    "terms",
    metadata,
    Column("dataset", String, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("kind", String, primary_key=True),
    Column("value", String, primary_key=True),
    Column("documents", BigInteger, nullable=False),
    Index("ix_terms_value", "kind", "value", "dataset", "number"),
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

# Training runs. Of each time the latest is kept, so the order in which reports come does not matter.
runs = Table(
    "runs",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False, index=True),
    Column("started", String, nullable=False),
    Column("launched", String, nullable=False),  # this and the next two are empty until it happens
    Column("completed", String, nullable=False),
    Column("failed", String, nullable=False),
    Column("attempt", Integer, nullable=False),  # how often it was seen to start again after an end
)

# Each different code and parameters that a run was started or resumed with.
launches = Table(
    "launches",
    metadata,
    Column("id", String, primary_key=True),
    Column("run", String, nullable=False, index=True),
    Column("time", String, nullable=False),
    Column("commit", String),
    Column("dirty", Boolean, nullable=False),
    Column("params", JSON, nullable=False),
)

uses = Table(
    "uses",
    metadata,
    Column("run", String, primary_key=True),
    Column("version", String, primary_key=True, index=True),
    Column("fingerprint", String, nullable=False),
    Column("documents", JSON(none_as_null=True)),
)

# The columns are those of `lake_format.run_report.Stretch`.
stretches = Table(
    "stretches",
    metadata,
    Column("run", String, primary_key=True),
    Column("id", String, primary_key=True),
    Column("version", String, nullable=False),
    Column("began", String, nullable=False),
    Column("seq_len", BigInteger, nullable=False),
    Column("global_batch", BigInteger, nullable=False),
    Column("seed", String, nullable=False),
    Column("split", String, nullable=False),
    Column("rank", BigInteger, nullable=False),
    Column("world_size", BigInteger, nullable=False),
    Column("start", BigInteger, nullable=False),
    Column("stop", BigInteger, nullable=False),
    Column("closed", Boolean, nullable=False),
    Column("predecessors", JSON, nullable=False),
    Column("options", JSON, nullable=False, server_default="{}"),
)

# A name may be logged at several steps, and by several runs.
models = Table(
    "models",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False, index=True),
    Column("run", String, nullable=False, index=True),
    Column("logged", String, nullable=False, index=True),
    Column("uri", Text),
    Column("step", BigInteger),
    Column("metrics", JSON, nullable=False),
    Column("parent", String, index=True),
    Column("positions", JSON, nullable=False, server_default="{}"),
)

# OpenLineage events that no transport has accepted yet.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("event", JSON, nullable=False),
)
