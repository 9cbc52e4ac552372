"""What near dedup compares of conversations."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa
import xxhash

from lake_core.stages.chat.plain import render, turn
from lake_core.stages.dedup.policy import TextSignatures
from lake_format.schema import CHOSEN, CONVERSATION_COLUMNS

# Answers that are less of a conversation than this would hardly move its similarity.
_SHORT_ANSWERS = 0.2


@dataclass(frozen=True)
class ConversationSignatures(TextSignatures):
    """The turns are compared, and only between conversations that agree in the rest. Other texts are as usual.

    That rest is the system prompt, tools, label and weights, and the answers if they are judged or short. Its hash
    salts the shingles, so it adds nothing to a similarity where it is the same, and leaves none where it differs.
    """

    version = 2

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text", "messages", *CONVERSATION_COLUMNS)

    def keys_of(self, batch: pa.RecordBatch) -> npt.NDArray[np.uint64]:
        texts, salts = _compared(batch)
        keys = self.band_keys(texts)
        return np.where(keys == 0, keys, keys ^ salts[:, None])

    def features(self, batch: pa.RecordBatch) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
        texts, salts = _compared(batch)
        values, offsets = super().features(pa.record_batch({"text": texts}))
        values ^= np.repeat(salts, np.diff(offsets))
        for row in np.flatnonzero(salts):
            values[offsets[row] : offsets[row + 1]].sort()
        return values, offsets


def _compared(batch: pa.RecordBatch) -> tuple[pa.Array, npt.NDArray[np.uint64]]:
    if batch["messages"].null_count == len(batch):
        return batch["text"], np.zeros(len(batch), np.uint64)
    texts, salts = zip(*map(_divided, batch.to_pylist()), strict=True)
    return pa.array(texts, pa.string()), np.array(salts, np.uint64)


def _divided(row: dict[str, Any]) -> tuple[str, int]:
    if row["messages"] is None:
        return row["text"], 0
    messages = orjson.loads(row["messages"])
    spoken = [one for one in messages if turn(one)[0] != "system"]
    text, answers = render(spoken, reasoning=True), _words([one for one in spoken if turn(one)[0] == "assistant"])
    rest = [_words([one for one in messages if turn(one)[0] == "system"]), row["tools"]]
    weights = [one.get("weight", 1) for one in spoken if isinstance(one, dict) and one.get("role") == "assistant"]
    rest += [weights] * any(weight != 1 for weight in weights)
    if row["rejected"] or row["label"] is not None:
        first = next((at for at, one in enumerate(messages) if isinstance(one, dict) and one.get(CHOSEN)), -1)
        rest += [_words(messages[first:]), _words(orjson.loads(row["rejected"] or "[]")), str(row["label"])]
    elif len(answers) < _SHORT_ANSWERS * len(text):
        rest.append(answers)
    return text, xxhash.xxh3_64_intdigest(orjson.dumps(rest)) if any(rest) else 0


def _words(messages: list[Any]) -> str:
    return re.sub(r"\s+", " ", render(messages, reasoning=True).casefold()).strip()
