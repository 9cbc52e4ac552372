"""The columns of a shard."""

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


def shard_schema(modality: str) -> pa.Schema:
    return pa.schema(_DOCUMENT + (_IMAGE if modality == "image" else []) + _TOKENS)
