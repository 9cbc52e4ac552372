"""Published conversations as the examples that TRL's trainers take."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson
import pyarrow as pa

from lake_format.errors import UsageError
from lake_format.manifest import Manifest
from lake_format.schema import CHOSEN, CONVERSATION_COLUMNS

COLUMNS = ["id", "messages", *CONVERSATION_COLUMNS]
# The keys of each form's examples, beside `id` and `tools`.
FORMS = {
    "pairs": ("prompt", "chosen", "rejected"),
    "labelled": ("prompt", "completion", "label"),
    "messages": ("messages",),
}


def check_form(manifest: Manifest, form: str) -> None:
    if form not in FORMS:
        raise UsageError(f"`form` must be one of {', '.join(map(repr, FORMS))}, not {form!r}.")
    if not CONVERSATION_COLUMNS.items() <= manifest.columns.items():
        raise UsageError(f"{manifest.name} has no conversations in the one form. Build it from a `kind: chat` source.")


def examples(batches: Iterable[pa.RecordBatch], form: str) -> Iterator[dict[str, Any]]:
    """Of the documents that have this form."""
    for row in (row for batch in batches for row in batch.to_pylist()):
        fits = {"pairs": row["rejected"], "labelled": row["label"] is not None, "messages": row["label"] is not False}
        if row["messages"] and fits[form]:
            messages = orjson.loads(row["messages"])
            first = next((at for at, turn in enumerate(messages) if turn.pop(CHOSEN, False)), -1)
            parts = {
                "messages": messages,
                "prompt": messages[:first],
                "chosen": messages[first:],
                "completion": messages[first:],
                "rejected": orjson.loads(row["rejected"] or "null"),
                "label": row["label"],
            }
            yield {"id": row["id"], **{name: parts[name] for name in FORMS[form]}, "tools": row["tools"]}
