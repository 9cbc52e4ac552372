"""Published conversations as the examples that TRL's trainers take."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson
import pyarrow as pa

from lake_format.errors import UsageError
from lake_format.manifest import Manifest
from lake_format.schema import CHOSEN, CONVERSATION_COLUMNS, IMAGES

COLUMNS = ["id", "messages", *CONVERSATION_COLUMNS]
# The keys of each form's examples, beside `id` and `tools`.
FORMS = {
    "pairs": ("prompt", "chosen", "rejected"),
    "labelled": ("prompt", "completion", "label"),
    "messages": ("messages",),
    "prompts": ("prompt",),
}


def check_form(manifest: Manifest, form: str) -> None:
    if form not in FORMS:
        raise UsageError(f"`form` must be one of {', '.join(map(repr, FORMS))}, not {form!r}.")
    if not CONVERSATION_COLUMNS.items() <= manifest.columns.items():
        raise UsageError(f"{manifest.name} has no conversations in the one form. Build it from a `kind: chat` source.")


def _turns(text: str | None, row: dict[str, Any]) -> Any:
    """Beside pictures every content is a list of parts, or TRL would add places for them to the first that is not."""
    turns = orjson.loads(text or "null")
    for turn in turns if turns and IMAGES in row else ():
        if isinstance(turn["content"], str):
            turn["content"] = [{"type": "text", "text": turn["content"]}]
    return turns


def _pictures(row: dict[str, Any]) -> dict[str, Any]:
    """If they were read: in RGB and upright."""
    if IMAGES not in row:
        return {}
    from PIL import Image, ImageOps

    upright = (ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA") for file in row[IMAGES] or ())
    return {
        IMAGES: [Image.alpha_composite(Image.new("RGBA", one.size, "white"), one).convert("RGB") for one in upright]
    }


def reward_columns(batches: Iterable[pa.RecordBatch]) -> list[str]:
    """The keys of the prompts' metadata. A trainer wants each in every example."""
    found = (text for batch in batches for text in batch["metadata"].drop_null().to_pylist())
    return sorted({"answer", *(name for text in found for name in json.loads(text))} - {"id", "prompt", "tools"})


def prompts(batches: Iterable[pa.RecordBatch], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each conversation up to its last answer, with what a reward function may need."""
    for row in (row for batch in batches for row in batch.to_pylist() if row["messages"]):
        messages = _turns(row["messages"], row)
        asked = max((at for at, turn in enumerate(messages) if turn["role"] == "user"), default=None)
        if asked is None:
            continue
        known = json.loads(row["metadata"] or "{}")  # orjson would round a long integer
        if _has_answer(messages[asked:]):
            is_right = row["label"] is not False and messages[-1]["role"] == "assistant"
            known.setdefault("answer", orjson.loads(row["messages"])[-1]["content"] if is_right else None)
            messages = messages[: asked + 1]
        own = {key: known.get(key) for key in columns}
        yield {"id": row["id"], "prompt": messages, "tools": row["tools"], **own, **_pictures(row)}


def _has_answer(turns: list[dict[str, Any]]) -> bool:
    return any(turn["role"] == "assistant" and turn.get("weight") != 0 for turn in turns)


def examples(batches: Iterable[pa.RecordBatch], form: str, *, unanswered: bool = False) -> Iterator[dict[str, Any]]:
    """Of the documents that have this form. With `unanswered`, also those that are only a prompt."""
    for row in (row for batch in batches for row in batch.to_pylist()):
        fits = {"pairs": row["rejected"], "labelled": row["label"] is not None, "messages": row["label"] is not False}
        if row["messages"] and fits[form]:
            messages = _turns(row["messages"], row)
            if form == "messages" and not unanswered and not _has_answer(messages):
                continue
            first = next((at for at, turn in enumerate(messages) if turn.pop(CHOSEN, False)), -1)
            parts = {
                "messages": messages,
                "prompt": messages[:first],
                "chosen": messages[first:],
                "completion": messages[first:],
                "rejected": _turns(row["rejected"], row),
                "label": row["label"],
            }
            yield {"id": row["id"], **{name: parts[name] for name in FORMS[form]}, "tools": row["tools"]} | _pictures(
                row
            )
