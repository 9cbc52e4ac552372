"""The columns of a shard."""

from collections.abc import Mapping
from itertools import chain

import pyarrow as pa

from lake_format.names import TRAIN_SPLIT as TRAIN_SPLIT

_DOCUMENT = [
    pa.field("id", pa.string(), nullable=False),  # first 128 bits of the SHA-256 of the published content, in hex
    pa.field("source", pa.string(), nullable=False),
    pa.field("split", pa.string(), nullable=False),
    pa.field("source_id", pa.string()),
    pa.field("url", pa.string()),
    pa.field("license", pa.string()),
    pa.field("language", pa.string()),
    pa.field("language_score", pa.float32()),
    pa.field("perplexity", pa.float32()),
    pa.field("quality_score", pa.float32()),
    pa.field("text", pa.string(), nullable=False),
    pa.field("messages", pa.string()),  # a conversation as JSON, which keeps tool calls and other keys intact
    pa.field("metadata", pa.string()),  # extra fields, as one JSON object
]
_IMAGE = [pa.field("image", pa.binary()), pa.field("width", pa.int32()), pa.field("height", pa.int32())]
_TOKENS = [
    pa.field("token_count", pa.int32(), nullable=False),
    # Little-endian ids, begin and end tokens included. Empty when the dataset has no tokenizer.
    pa.field("tokens", pa.binary(), nullable=False),
]


OPT_OUT = "opt_out"  # the signal that reserves a document; like a user's column, it is there if its stage has run
GENRE = "genre"  # of a text: prose, technical, maths, code or table. It is there in the same way
PARENTS = "parents"  # the ids of the documents that it was made from; a source with `from_dataset` adds it
COPIES = "copies"  # how many records a document stands for; it is joined to the rows, and is in no shard
REPEATS = "repeats"  # how often an epoch reads a document; it is there if the dataset has `upsample`
# What a source of conversations adds. The first two are JSON.
CONVERSATION_COLUMNS = {"tools": "string", "rejected": "string", "label": "bool"}
IMAGES = "images"  # the files of a conversation's pictures, in the order of its parts of the type `image`
CHAT_COLUMNS = CONVERSATION_COLUMNS | {IMAGES: "list<binary>"}  # versions of format 2 lack the last
CHOSEN = "chosen"  # marks the turn of `messages` at which `rejected` branches off, unless that is the last
LOSS_MASK = "loss_mask"  # a byte for each token, 1 if it is learned; conversations have it
_OF_MODALITY = {"image": _IMAGE}

BUILT_IN_COLUMNS = tuple(field.name for field in (*_DOCUMENT, *chain(*_OF_MODALITY.values()), *_TOKENS))


def column_type(name: str) -> pa.DataType:
    """From its name in a manifest, such as `int64` or `list<string>`."""
    if name.startswith("list<"):
        return pa.list_(pa.field("element", pa.type_for_alias(name[len("list<") : -1])))
    return pa.type_for_alias(name)


def type_name(kind: pa.DataType) -> str:
    return f"list<{kind.value_type}>" if pa.types.is_list(kind) else str(kind)


def shard_schema(modality: str, columns: Mapping[str, str] | None = None) -> pa.Schema:
    """`columns` are those that users' stages add, with the names of their types."""
    in_order = sorted((columns or {}).items(), key=lambda column: (column == (LOSS_MASK, "binary"), column))
    added = [pa.field(name, column_type(kind)) for name, kind in in_order]
    return pa.schema(_DOCUMENT + _OF_MODALITY.get(modality, []) + added + _TOKENS)


def has_masks(schema: pa.Schema) -> bool:
    return bool(LOSS_MASK in schema.names and schema.field(LOSS_MASK).type == pa.binary())


def schema_of(found: pa.Schema) -> pa.Schema:
    """The shard schema that has these columns."""
    modality = next((name for name, own in _OF_MODALITY.items() if own[0].name in found.names), "text")
    return shard_schema(
        modality, {field.name: type_name(field.type) for field in found if field.name not in BUILT_IN_COLUMNS}
    )
